"""A session's conversation, as the model that plans may see it."""

from __future__ import annotations

from typing import Any

from ..flows.records import Source, Sources
from ..values import to_json
from .chat import Message, field, text_of
from .instructions import as_message

#: The key of an answer's metadata that holds the `source` and the `status` of its plan, and the answer's `sources`.
PLAN = "qplan_plan"
#: The statuses of a turn that ended as the model meant it to.
ANSWERED = ("success", "needs input", "cannot plan")
_UNKNOWN = Source("an earlier answer", 1, earlier=True)


class Shown(Message):
    """An earlier turn that shows the model values from outside."""

    sources: Sources


def _shown(content: str, stored: Any) -> Shown:
    """Where no sources were stored with an answer, nothing is known of where it came from."""
    turn = Shown("assistant", content)
    turn.sources = tuple(Source(**each) for each in stored) if isinstance(stored, list) else (_UNKNOWN,)
    return turn


async def history_of(context: Any, show_values: bool = False) -> list[Message]:
    """The instructions and earlier turns. An answer is made of results, so its plan stands in its place."""
    history = []
    for message in await context.get_messages_for_request() if context is not None else ():
        role = field(message, "role")
        text = text_of(field(message, "content"))
        if role == "assistant":
            about = field(field(message, "metadata"), PLAN)
            source = field(about, "source")
            status = field(about, "status")
            parts = [as_message(source).content] if isinstance(source, str) else []
            parts += [f"This plan did not complete: {status}."] if status not in (None, *ANSWERED) else []
            parts += [f"The answer was: {text}"] if show_values else []
            content = "\n".join(parts) or "(an answer that is not shown)"
            history.append(_shown(content, field(about, "sources")) if show_values else Message(role, content))
        elif role in ("system", "developer", "user") and text.strip():
            history.append(Message("user" if role == "user" else "system", text))
    return history


def answer_text(result: Any) -> str:
    """What a plan returned, for a person to read."""
    return result if isinstance(result, str) else to_json(result, 2)
