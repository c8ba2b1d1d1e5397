"""What a run's reviewer has approved, and the results that were got ahead in order to ask."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from ..awaiting import settled
from ..changes import Change
from ..errors import PlanFailed

Reviewer = Callable[[list[Change]], bool | Awaitable[bool]]


class Question(NamedTuple):
    #: The id of the call that has come to a change with no approval.
    call_id: str
    #: How many questions the run has put before it.
    number: int
    changes: list[Change]
    #: For each change: its place in the plan, and the signature of its arguments.
    keys: list[str]


class Approvals:
    """Each approval lets one call with its key through. A durable run has a subclass that stores all this."""

    def __init__(self, reviewer: Reviewer | None) -> None:
        self.reviewer = reviewer
        self.questions = 0
        self.unused: Counter[str] = Counter()
        #: The key of each approval that is in use, by the id of its call.
        self.used: dict[str, str] = {}
        #: The results of calls that were made ahead of their turn, by their `ReadNames`.
        self.kept: dict[str, Any] = {}
        #: The errors of those that failed.
        self.kept_failures: dict[str, PlanFailed] = {}

    def take(self, call_id: str, key: str) -> bool:
        """Whether the call is approved. A resume, or the retry of an idempotent change, may come to it again."""
        if self.used.get(call_id) != key:
            if self.unused[key] <= 0:
                return False
            self.unused[key] -= 1
            self.used[call_id] = key
        return True

    def give_back(self, call_id: str) -> None:
        """The call has changed nothing, and is about to be tried again under another id."""
        if key := self.used.pop(call_id, None):
            self.unused[key] += 1

    def keep(self, name: str, value: Any) -> None:
        self.kept[name] = value

    def keep_failure(self, name: str, failure: PlanFailed) -> None:
        self.kept_failures[name] = failure

    def spend_failure(self, name: str) -> None:
        """The call has had its turn. If its error ends the run, a resume makes it afresh."""

    def open_question(self, key: str) -> Question | None:
        """A question that has been put already, and decides about this key."""
        return None

    def shortened(self, question: Question) -> Question:
        """As much of the question as can be put at once."""
        return question

    async def ask(self, question: Question) -> bool:
        assert self.reviewer
        return await settled(self.reviewer(question.changes)) is True
