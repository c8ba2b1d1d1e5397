"""A review's questions, the use of its approvals and the results of its look-aheads, as entries of the journal."""

from __future__ import annotations

import time

from ...changes import Change
from ...errors import PlanFailed
from ...runtime.approvals import Approvals, Question, Reviewer
from ...values.json_numbers import loads_stored
from ..failures import decoded, encoded
from ..records import review_id, review_wait
from ..sqlite.database import Entry
from .calls import Calls, attempt

#: The kinds of entry: a question, the approval that one call has taken, and a result that was got ahead of its turn.
QUESTION = "review"
USE = "reviewed"
_KEPT = "ahead"


class StoredApprovals(Approvals):
    """With no `reviewer`, the run waits for each answer."""

    def __init__(self, reviewer: Reviewer | None, calls: Calls) -> None:
        super().__init__(reviewer)
        self._calls = calls
        self._journal = journal = calls.journal
        #: The questions that wait, by each of their keys, and one that was refused.
        self._open: dict[str, Question] = {}
        self._refused: Question | None = None
        for entry in journal.past.values():
            if entry.kind == QUESTION:
                self._load_question(entry)
            elif entry.kind == USE and entry.state == "used":
                self.used[entry.facts["call"]] = entry.facts["key"]
                self.unused[entry.facts["key"]] -= 1
            elif entry.kind == _KEPT and entry.state == "failed":
                self.kept_failures[entry.facts["name"]] = decoded(entry.facts["error"])
            elif entry.kind == _KEPT and entry.state == "done":
                self.kept[entry.facts["name"]] = loads_stored(entry.value or "null")

    def _load_question(self, entry: Entry) -> None:
        facts = entry.facts
        self.questions += 1
        answer = self._answer(entry)
        if answer:
            self.unused.update(facts["keys"])
            return
        question = Question(facts["call"], facts["number"], [*map(Change.from_data, facts["changes"])], facts["keys"])
        if answer is None:
            self._open.update(dict.fromkeys(question.keys, question))
        else:
            self._refused = question

    def _answer(self, entry: Entry) -> bool | None:
        if entry.state != "asked":
            return entry.state == "approved"
        answer, _ = self._journal.answers.get(entry.id, (None, 0))
        return answer

    def take(self, call_id: str, key: str) -> bool:
        was_taken = self.used.get(call_id) == key
        is_taken = super().take(call_id, key)
        if is_taken and not was_taken:
            self._put_use(call_id, key, "used")  # It reaches the disk no later than the start of its call.
        return is_taken

    def give_back(self, call_id: str) -> None:
        if call_id in self.used:
            self._put_use(call_id, self.used[call_id], "given back")
        super().give_back(call_id)

    def _put_use(self, call_id: str, key: str, state: str) -> None:
        entry = self._entry(f"{call_id}/{USE}:{key.rpartition(' ')[2]}", USE)
        entry.state = state
        entry.facts = {"call": call_id, "key": key}
        self._journal.put(entry)

    def keep(self, name: str, value: object) -> None:
        super().keep(name, value)
        entry = self._entry(f"{_KEPT}:{name}", _KEPT)
        entry.state = "done"
        entry.facts = {"name": name}
        self._journal.set_value(entry, value)
        self._journal.put(entry)

    def keep_failure(self, name: str, failure: PlanFailed) -> None:
        super().keep_failure(name, failure)
        entry = self._entry(f"{_KEPT}:{name}", _KEPT)
        entry.state = "failed"
        entry.facts = {"name": name, "error": encoded(failure)}
        self._journal.put(entry)

    def spend_failure(self, name: str) -> None:
        entry = self._entry(f"{_KEPT}:{name}", _KEPT)
        entry.state = "spent"
        self._journal.put(entry)

    def _entry(self, name: str, kind: str) -> Entry:
        return self._journal.past.setdefault(name, Entry(name, kind, "asked", time.time()))

    def open_question(self, key: str) -> Question | None:
        return self._refused or self._open.get(key)

    async def ask(self, question: Question) -> bool:
        entry = self._entry(review_id(question), QUESTION)
        if not entry.facts:
            changes = [change.as_data() for change in question.changes]
            entry.facts = {
                "call": question.call_id,
                "number": question.number,
                "keys": question.keys,
                "changes": changes,
            }
            self._journal.put(entry)
            self._open.update(dict.fromkeys(question.keys, question))
        if self._answer(entry) is False:
            return False
        if self.reviewer is None:
            made = attempt.get()
            self._calls.wait_for(review_wait(entry.id, question.changes), made.region if made else self._calls.root)
        await self._journal.synced()
        is_approved = await super().ask(question)
        entry.state = "approved" if is_approved else "rejected"
        entry.ended = time.time()
        self._journal.put(entry)
        for key in question.keys:
            self._open.pop(key, None)
        return is_approved
