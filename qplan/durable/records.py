"""What a store tells of its runs, and how a person's words pick out what they answer."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..changes import Change
from ..errors import PlanWaiting, QPlanError
from ..flows.records import Origins
from ..runtime.approvals import Question
from ..values.json_numbers import dumps, dumps_stored
from ..values.plain import plain_copy, python_copy

_LONGEST_ID = 200
_REVIEW = "review-"
#: The differences from a stored run that one report spells out.
MOST_LISTED = 20
_LONGEST_PREVIEW = 400


class StoreError(QPlanError):
    """A store could not do what was asked, and its runs are as they were."""


class Wait(NamedTuple):
    """Something that a run needs a person for."""

    id: str
    #: "approval", or "call" for one that was in flight and may have had its effect.
    kind: str
    line: int | None
    #: The question, or the module and operation of the call.
    message: str
    #: The question's data, or the start of the call's arguments as JSON text.
    data: Any = None

    @property
    def is_review(self) -> bool:
        """Whether it is the approval of a review, whose `data` lists the changes as `Change.as_data` gives them."""
        return self.id.startswith(_REVIEW)

    def __str__(self) -> str:
        if self.kind == "call":
            return f"call {self.id}, line {self.line}: `{self.message}` {self.data} may or may not have had its effect"
        data = "" if self.data is None or self.is_review else " " + json.dumps(self.data, ensure_ascii=False)
        # On one line, so that a question cannot pose as a further one.
        return " ".join(f"approval {self.id}, line {self.line}: {self.message}{data}".splitlines())


class RunWaiting(PlanWaiting):
    """The `PlanWaiting` that a store raises. `waits` lists what the run `run_id` needs a person for."""

    def __init__(self, run_id: str, waits: Sequence[Wait]) -> None:
        super().__init__(run_id, waits)
        self.run_id, self.waits = run_id, list(waits)

    def __str__(self) -> str:
        return "\n".join([f"the run {self.run_id} is waiting:", *(f"  {each}" for each in self.waits)])


class Decisions(NamedTuple):
    """What a person has said of the calls in doubt: which to make again, and the results of others."""

    retry: bool | Collection[str]
    results: Mapping[str | None, Any]
    #: The id of a report of calls whose arguments differ, which are to stand as they are stored.
    accept: str | None = None

    def answers(self, run_id: str, waits: Sequence[Wait]) -> dict[str, Any]:
        """By the id of a wait: "retry", or the call's `value` and whether it came as a `future`."""
        retried = [self.retry] if isinstance(self.retry, str) else self.retry or []
        retried = [each.id for each in waits if each.kind == "call"] if retried is True else retried
        answers: dict[str, Any] = {choose(run_id, waits, "call", name).id: "retry" for name in retried}
        for name, value in self.results.items():
            is_future = type(value) is dict and [*value] == ["__future"]
            value = plain_copy(value["__future"] if is_future else value, "the result")
            answers[choose(run_id, waits, "call", name).id] = {"value": value, "future": is_future}
        return answers


class CallInfo(NamedTuple):
    """One call of a run. Times are seconds since 1970."""

    id: str
    line: int
    call: str
    #: The start of the arguments as JSON text.
    arguments: str
    #: "done", "failed", "started", "cancelled", "answered", "open", "undone" or "half undone".
    state: str
    started: float
    ended: float | None
    result: Any = None
    error: str | None = None


class RunInfo(NamedTuple):
    """One stored run. A listing leaves `source`, `params` and `calls` empty."""

    id: str
    #: "running", "interrupted", "waiting", "ready", "failed", "aborted", "completed" or "stopped".
    status: str
    title: str | None
    created: float
    updated: float
    error: str | None = None
    waits: Sequence[Wait] = ()
    source: str = ""
    params: Any = None
    calls: Sequence[CallInfo] = ()


def digest(text: str, length: int = 32) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def handle(entry_id: str) -> str:
    """An id that a person can type."""
    return digest(entry_id, 10)


def approval_id(call_id: str | None, message: str, data: Any) -> str:
    """An answer holds for the very question that was shown, in the one call that asked it."""
    return f"{call_id}/approval:{digest(json.dumps([message, data], sort_keys=True), 16)}"


def review_id(question: Question) -> str:
    """An answer holds for the very changes that were shown, and only once."""
    return _REVIEW + handle(json.dumps([question.call_id, question.number, question.keys]))


def review_wait(wait_id: str, changes: Sequence[Change]) -> Wait:
    message = f"review {len(changes):,} change{'s' * (len(changes) > 1)}"
    return Wait(wait_id, "approval", changes[0].line, message, [change.as_data() for change in changes])


def preview(arguments: dict[str, Any]) -> str:
    text = dumps(arguments, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_PREVIEW else text[:_LONGEST_PREVIEW] + "…"


def origins_of(start: Mapping[str, Any]) -> Origins | None:
    """Those that a stored run was started with."""
    return Origins.from_json(start["origins"]) if start.get("origins") else None


def checked_id(run_id: Any) -> str:
    if type(run_id) is not str or not 0 < len(run_id) <= _LONGEST_ID or not run_id.isprintable():
        raise StoreError(f"{run_id!r} cannot be a run's id: use 1 to {_LONGEST_ID} printable characters")
    return run_id


def refuse_changes(run_id: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    if origins_of(stored) not in (None, origins_of(given)):
        raise StoreError(f"the run {run_id} was started with other origins: resume it, or give this one another id")
    for name, what in (("source", "another plan"), ("params", "other params"), ("inject_quoted", "other options")):
        # Format 1 kept only the double that is nearest to a number.
        spellings = [dumps_stored(each, sort_keys=True) for each in (given[name], python_copy(given[name]))]
        if dumps_stored(stored[name], sort_keys=True) not in spellings:
            raise StoreError(
                f"the run {run_id} was started with {what}: resume it as it was, or give this one another id"
            )


def choose(run_id: str, waits: Sequence[Wait], kind: str, wanted: str | None) -> Wait:
    """The wait of this kind that has the id, or else the only one."""
    found = [each for each in waits if each.kind == kind]
    matching = [each for each in found if wanted in (None, each.id)]
    if len(matching) == 1:
        return matching[0]
    if not found:
        raise StoreError(f"the run {run_id} waits for no {'approval' if kind == 'approval' else 'call in flight'}")
    problem = f"several {kind}s" if wanted is None else f"no {kind} {wanted!r}"
    raise StoreError("\n  ".join([f"the run {run_id} waits for {problem}; give the id of one:", *map(str, found)]))
