"""What a planner's model may send besides a plan: a look, a question or a refusal."""

from __future__ import annotations

import re

from ..plan import Plan
from ..syntax.parser import parse
from ..values import to_json, visible
from .chat import Message
from .errors import CannotPlan, NeedsInput, NoPlan

_REPLIES = """# Your reply
The plan is checked, then run without you, so all logic goes in it. Where the data is not as you expect, `fail` rather \
than give a wrong answer.
If the task lacks something that only the user knows, reply with just `@ask "your question"`. If the modules cannot do \
the task, reply with just `@cannot "the reason"`. Never `return` a question or an excuse."""
_LOOKS = """Do not guess what data looks like. If the plan depends on something that the modules' types do not tell \
(field names, how a name, status, date or amount is spelled, which of several records is meant, what a page or file \
holds), look first: send a plan that starts with the line `@look`, only reads, and sets variables. You are then shown \
{shown}, and asked again; the variables stay set for your next plan. You have {looks}."""
_SHAPES = "their types, sizes and text formats, but no values"
_VALUES = "their types and a sample of their values, and what the look returns, so return the rows that matter"

_LONGEST_MESSAGE = 2000
_NO_PLAN = {kind.word: kind for kind in (NeedsInput, CannotPlan)}
#: Models put these lines inside a fence, on its first line, in backticks or bare.
_NO_PLAN_LINE = re.compile(r"(?m)^[ \t]*+(?:`{3,}+\w*+[ \t]*+|`)?(@(?:ask|cannot)\b)")
_LOOK_LINE = re.compile(r"(?m)^[ \t`]*+(?:qplan[ \t]++)?@look[ \t`]*+$")


def reply_rules(max_looks: int, show_values: bool) -> str:
    """The part of the system prompt that follows the guide and the modules."""
    looks = _LOOKS.format(shown=_VALUES if show_values else _SHAPES, looks=looks_text(max_looks))
    return f"{_REPLIES}\n{looks}" if max_looks else _REPLIES


def looks_text(count: int) -> str:
    return f"{count or 'no'} look{'s' * (count != 1)}"


def is_look(plan: Plan) -> bool:
    """Whether the model sent this plan to see the data, and not to do the task."""
    return any(line.name == "look" for line in plan._prepared.checked.tree.header)


def with_look_mark(source: str, reply: str) -> str:
    """A look whose mark stands outside its fence must not be taken for the answer."""
    is_outside = len(_LOOK_LINE.findall(reply)) > len(_LOOK_LINE.findall(source))
    return f"@look\n{source}" if is_outside else source


def no_plan_in(reply: str, source: str | None) -> NoPlan | None:
    """The question or refusal in the header of a reply's plan or, where it has no plan, anywhere in it."""
    if source is None or not (found := _no_plan(source)):
        outside = reply.replace(source.rstrip("\n"), "") if source else reply
        line = _NO_PLAN_LINE.search(outside)
        return _no_plan(outside[line.start(1) :].strip().removesuffix("`")) if line else None
    return found


def _no_plan(source: str) -> NoPlan | None:
    for line in parse(source).header if "@" in source else ():
        if line.name in _NO_PLAN and line.value.strip():
            return _NO_PLAN[line.name](visible(line.value.strip()[:_LONGEST_MESSAGE]))
    return None


def as_message(source: str) -> Message:
    """A plan as the model's own turn of a conversation."""
    return Message("assistant", f"```qplan\n{source}```")


def as_source(said: NoPlan) -> str:
    """A question or a refusal as the model wrote it."""
    return f"@{said.word} {to_json(said.message)}\n"
