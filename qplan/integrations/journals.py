"""The journal of a plan that may pause many times. It is saved in parts, so that no pause writes an entry again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..durable.memory import MemoryRun
from ..durable.sqlite.database import Entry


class PausingRun(MemoryRun):
    """`parts` is what `save_parts` gave at the last pause."""

    def __init__(self, parts: Iterable[str] = ()) -> None:
        super().__init__()
        self._parts = [*parts]
        for part in self._parts:
            earlier = MemoryRun(part)._journal
            self._journal.past.update(earlier.past)
            self._journal.row.id = earlier.row.id
        self._keep_unfinished(self._journal.past.values())

    def _keep_unfinished(self, entries: Iterable[Entry]) -> None:
        """The next part holds the calls that are handed over now, and whatever is put in the journal from now on."""
        self._journal.entries = {entry.id: entry for entry in entries if "handed_over" in entry.facts}
        self._journal.values.clear()

    def save_parts(self) -> list[str]:
        """The earlier parts, and one more with the entries that have changed since."""
        self._parts = [*self._parts, self.save()]
        self._keep_unfinished(self._journal.entries.values())
        return self._parts

    def give(self, outcomes: dict[str, Any]) -> None:
        super().give(outcomes)
        self._handed_over.clear()

    def only_call_handed_over(self, call_id: str) -> Entry | None:
        """The entry of this call, if the run waits for it and for nothing else."""
        waiting = [self._handed_over[name] for name in self.handed_over]
        is_only = [each.call.id for each in waiting] == [call_id] and not self._journal.fault
        return waiting[0].entry if is_only else None

    @property
    def id(self) -> str:
        return self._journal.row.id

    def calls(self) -> list[Entry]:
        """The calls of all passes so far."""
        entries = PausingRun([*self._parts, self.save()])._journal.past.values()
        return [entry for entry in entries if entry.kind == "call"]
