"""Finding the plan in what a model says."""

import pytest

from qplan import ModuleRegistry
from qplan.planner.chat import ProviderError
from qplan.planner.replies import plan_in, without_reasoning

PLAN = 'csv read path="a.csv" -> rows\nreturn len(rows)\n'


@pytest.mark.parametrize(
    "reply",
    [
        PLAN,
        f"```qplan\n{PLAN}```",
        f"Sure!\r\n\r\n```\r\n{PLAN}```\r\nThat counts them.",
        f"~~~ QPlan title\n{PLAN}~~~",
        f"The file:\n```csv\na,b\n```\nThe plan:\n```qplan\n{PLAN}```",
        f"<think>\n```qplan\nreturn 0\n```\n</think>\n```qplan\n{PLAN}```",
        f"Here is the plan:\n\n{PLAN}\nIt counts the rows.",
    ],
)
def test_the_plan_is_found(reply):
    assert plan_in(reply, ModuleRegistry()) == PLAN


def test_a_misspelled_first_line_is_not_taken_for_prose():
    assert plan_in(PLAN.replace("csv r", "Cvs r"), ModuleRegistry()).startswith("Cvs read")


def test_a_longer_fence_may_hold_a_shorter_one():
    assert plan_in('````qplan\nreturn "\n```\n"\n````', ()) == 'return "\n```\n"\n'


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (" \n", "empty"),
        ("<think>Let me see", "empty"),
        ("I'm sorry, I can't help with that.", "no plan. It said: I'm sorry"),
        ("You could:\n- open the file\n- count the rows", "no plan"),
        ("```qplan\n```", "no plan"),
        (f"```qplan\n{PLAN}", "cut off"),
        (f"```qplan\n{PLAN}```\nand then\n```qplan\nreturn 2\n```", "2 code blocks"),
    ],
)
def test_anything_else_names_its_cause(reply, words):
    with pytest.raises(ProviderError, match=words):
        plan_in(reply, ModuleRegistry())


DRAFT = 'A try:\n```qplan\nreturn "draft"\n```\nThat is wrong, the user said "count'


@pytest.mark.parametrize("answer", [PLAN, f"```\n{PLAN}```"])
@pytest.mark.parametrize(
    "reasoning",
    [
        f"{DRAFT}\n</think>\n\n",
        f"{DRAFT}.</think>",
        f"[THINK]{DRAFT}[/THINK]",
        f"<thinking>{DRAFT}</thinking>\n",
        f"<seed:think>{DRAFT}</seed:think>",
        f"Sure.\n<think>\n{DRAFT}\n</think>\n",
        f"<think>a</think><think>{DRAFT}</think>",
        f'<think>I will end with "</think>". {DRAFT}</think>',
        "<think>\n```qplan\nreturn 0\n</think>\n",
    ],
)
def test_a_draft_in_the_reasoning_is_not_the_plan(reasoning, answer):
    assert plan_in(reasoning + answer, ModuleRegistry()) == PLAN


@pytest.mark.parametrize("wrapping", ["{}", "Here it is:\n{}", "```qplan\n{}```", "Hm.</think>\n```\n{}```\nDone."])
@pytest.mark.parametrize(
    "plan",
    [
        'set help = "Try this:\n```\nreturn 404\n```\n"\nreturn len(help) > 0\n',
        "set help = 'Try this:\n```qplan\nreturn 404\n```\n'\nreturn help\n",
        'return {\n  note: "one \\" fence:\n```\n"\n}\n',
        '# a lone " here\nreturn "\n~~~\nreturn 404\n~~~\n"\n',
        'return "a</think>b"\n',
        'set tags = "\n<think>\nx\n</think>\n"\nreturn tags\n',
    ],
)
def test_a_fence_or_a_tag_in_a_string_is_text(wrapping, plan):
    assert plan_in(wrapping.format(plan), ModuleRegistry()) == plan


@pytest.mark.parametrize(
    "answer",
    [
        "Such models end with </think> and then answer.",
        "Use `</think>`.",
        "It writes <think>notes</think> first.",
        "Like so:\n```\n<think>\nnotes\n</think>\n```",
        '{"tag": "</think>"}',
        "4\n[Thinking]\nTwo and two.",
    ],
)
def test_an_answer_that_speaks_of_the_tags_stays_whole(answer):
    assert without_reasoning(answer) == answer
    assert without_reasoning(f"Maybe 3.\n</think>\n{answer}") == answer
