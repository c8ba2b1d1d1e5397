"""A session's conversation, as the model that plans may see it."""

from __future__ import annotations

from typing import Any

from ..values import to_json
from .chat import Message, field, text_of
from .instructions import as_message

#: The key of an answer's metadata that holds the `source` and the `status` of its plan.
PLAN = "qplan_plan"
#: The statuses of a turn that ended as the model meant it to.
ANSWERED = ("success", "needs input", "cannot plan")


async def history_of(context: Any, show_values: bool = False) -> list[Message]:
    """The instructions and earlier turns. An answer is made of results, so its plan stands in its place."""
    history = []
    for message in await context.get_messages_for_request() if context is not None else ():
        role = field(message, "role")
        text = text_of(field(message, "content"))
        if role == "assistant":
            source, status = (field(field(field(message, "metadata"), PLAN), key) for key in ("source", "status"))
            parts = [as_message(source).content] if isinstance(source, str) else []
            parts += [f"This plan did not complete: {status}."] if status not in (None, *ANSWERED) else []
            parts += [f"The answer was: {text}"] if show_values else []
            history.append(Message(role, "\n".join(parts) or "(an answer that is not shown)"))
        elif role in ("system", "developer", "user") and text.strip():
            history.append(Message("user" if role == "user" else "system", text))
    return history


def answer_text(result: Any) -> str:
    """What a plan returned, for a person to read."""
    return result if isinstance(result, str) else to_json(result, 2)
