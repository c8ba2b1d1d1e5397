"""A review on Temporal. Its answers are in the history, and a replay works out all the rest again."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from ...runtime.approvals import Approvals, Question
from ..records import Wait, review_id, review_wait
from .payloads import LARGEST, pack


class WorkflowApprovals(Approvals):
    """`ask_person` gets a wait and the id of its call."""

    def __init__(self, ask_person: Callable[[Wait, str], Awaitable[bool]]) -> None:
        super().__init__(None)
        self._ask_person = ask_person

    def shortened(self, question: Question) -> Question:
        while len(question.keys) > 1 and len(pack(_wait_of(question))) > LARGEST // 2:
            half = len(question.keys) // 2
            question = question._replace(changes=question.changes[:half], keys=question.keys[:half])
        return question

    async def ask(self, question: Question) -> bool:
        return await self._ask_person(_wait_of(question), question.call_id)


def _wait_of(question: Question) -> Wait:
    return review_wait(review_id(question), question.changes)
