"""Finding the plan in what a model says."""

import pytest

from qplan import ModuleRegistry
from qplan.planner.chat import ProviderError
from qplan.planner.replies import plan_in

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
