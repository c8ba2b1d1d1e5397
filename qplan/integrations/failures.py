"""Errors that pass between a framework and a plan: a tool's, for the plan, and those that end the agent's run."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..compile.program import Location
from ..durable.failures import decoded, encoded, final
from ..durable.memory import MemoryRun
from ..durable.replay.calls import IN_DOUBT
from ..durable.sqlite.database import Entry
from ..errors import PlanFailed
from ..policy.redaction import Redactor
from ..runtime.failures import in_doubt, of_call
from ..values.plain import plain_copy
from .notes import ToolCall

logger = logging.getLogger("qplan.integrations")

#: The key of `described`'s details in the metadata of a tool's message.
FAILURE = "qplan_failure"
_NOWHERE = Location(0, ())
#: The changes before the last of these many are only counted.
_MOST_LISTED = 50


def described(error: BaseException, name: str) -> tuple[str, dict[str, Any]]:
    """A tool's error as the text of a message, which the framework may redact, and the details that policies need."""
    details = encoded(of_call(error, name, _NOWHERE))
    return details.pop("message"), details


def failure_from(text: str, details: Mapping[str, Any]) -> PlanFailed:
    """The error that was `described`."""
    return decoded({**details, "message": text})


def outcome_of(call: ToolCall, result: Callable[[], Any] | None) -> Any:
    """The value of a call that was handed over, or its error."""
    if result is None:
        return in_doubt(final(f"the conversation went on without a result of {call.name}", "unknown-outcome"))
    try:
        value = result()
    except Exception as error:
        return of_call(error, call.name, _NOWHERE)
    try:
        return plain_copy(value, "the result")
    except Exception as error:
        return in_doubt(of_call(error, call.name, _NOWHERE))


def changes_of(run: MemoryRun, changing: Collection[str]) -> list[str]:
    """A line for each call of the `changing` modules that was made, or may have been."""
    changes = [entry for entry in run.calls() if entry.facts["call"] in changing and _effect(entry)]
    counts = Counter((_place(entry), _effect(entry)) for entry in changes[:-_MOST_LISTED])
    counted = [f"{place} ({effect}, {count:,} in all)" for (place, effect), count in counts.items()]
    redactor = Redactor()
    listed = [f"{_place(each)} {_arguments(each, redactor)} ({_effect(each)})" for each in changes[-_MOST_LISTED:]]
    return counted + listed


def note_changes(error: BaseException, run: MemoryRun, changing: Collection[str]) -> None:
    """The error ends the agent's run, so the model gets no answer. Tell the user what the plan has done."""
    heading = f"The plan {run.id} did not finish. Its changes so far:"
    is_noted = any(note.startswith(heading) for note in getattr(error, "__notes__", ()))
    if is_noted or not (changes := changes_of(run, changing)):
        return
    text = "\n  ".join([heading, *changes])
    error.add_note(text)
    if not isinstance(error, Exception):  # Each task has its own cancellation, and the user may never see this one.
        logger.warning("%s", text)


def _place(entry: Entry) -> str:
    return f"line {entry.facts['line']}: {entry.facts['call']}"


def _effect(entry: Entry) -> str | None:
    if entry.state in ("done", "answered"):
        return "done"
    return "in doubt" if entry.state in IN_DOUBT or entry.facts.get("in_doubt") else None


def _arguments(entry: Entry, redactor: Redactor) -> str:
    try:
        return json.dumps(redactor.value(json.loads(entry.facts["arguments"])), ensure_ascii=False)
    except ValueError:  # The journal has only the start of long arguments, in which secrets cannot be told by name.
        return "{…}"
