"""What a workflow asks people, and their answers. Both approvals and calls in doubt are questions."""

from __future__ import annotations

from typing import Any

from temporalio import workflow

from ..failures import final
from ..records import Wait
from .differences import Differences
from .payloads import LARGEST, pack, too_large


class Questions:
    def __init__(self, differences: Differences) -> None:
        self.open: dict[str, Wait] = {}
        #: The id of the call behind each question that there has been.
        self.places: dict[str, str] = {}
        self._answers: dict[str, Any] = {}
        self._differences = differences

    async def ask(self, wait: Wait, call_id: str) -> Any:
        if len(data := pack(wait)) > LARGEST // 2:
            raise final(too_large("the question takes", data, LARGEST // 2), "payload")
        asker = workflow.instance()
        if not self.open:
            workflow.upsert_memo({"status": "waiting"})
        self.open[wait.id] = wait
        self.places[wait.id] = call_id
        try:
            await workflow.wait_condition(lambda: wait.id in self._answers)
            return self._answers[wait.id]
        finally:
            self.open.pop(wait.id, None)
            self._answers.pop(wait.id, None)
            # Once its worker has stopped, the garbage collector ends a workflow, perhaps while another is running.
            if not self.open and workflow.in_workflow() and workflow.instance() is asker:
                workflow.upsert_memo({"status": "running"})

    def is_unanswered(self, wait_id: str) -> bool:
        return wait_id in self.open and wait_id not in self._answers

    def take(self, wait_id: str, answer: Any, place: str | None, question: str) -> bool:
        """False for an answer that comes too late. `place` and `question` are those that the person was shown."""
        if wait_id not in self.places:
            # An id comes from the question's text, so the worker that showed this one had other values.
            approvals = [wait for wait in self.open.values() if wait.kind == "approval" and self.is_unanswered(wait.id)]
            meant = [wait for wait in approvals if place in (None, self.places[wait.id])]
            if len(meant) == 1 and meant[0].is_review:  # Accepting this would approve changes that nobody has seen.
                self._differences.refuse(f"line {meant[0].line} has other changes than those that were reviewed")
            elif len(meant) == 1:
                text = f"it asks for {str(meant[0])[:400]}, where the answer was to {question}"
                self._differences.note(text, wait_id + meant[0].id)
                wait_id = meant[0].id
        if not self.is_unanswered(wait_id):
            return False
        self._answers[wait_id] = answer
        return True

    def listed(self) -> list[Wait]:
        """As many of the open ones as one payload holds. The rest come up once those are answered."""
        waits = [*self.open.values()]
        while len(waits) > 1 and len(pack(waits)) > LARGEST // 2:
            del waits[len(waits) // 2 :]
        return waits
