"""A run whose journal is in memory, and that can pause while someone else makes a call for it.

A paused run is JSON text and holds no process. It goes on as a stored run does: from its start, with each finished
call answered from the journal.
"""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from ..errors import PlanFailed, PlanWaiting
from ..launch import Launch
from ..runtime.call import Layer
from ..runtime.context import ExecutionContext
from ..values.json_numbers import dumps_stored
from .failures import encoded
from .replay.calls import Attempt, attempt
from .replay.clock import Replay
from .sqlite.database import Entry, Row
from .sqlite.journal import Held, Journal

#: Users store paused runs with their conversations, so a change to the entries needs a new number.
_FORMAT = 1
_FIELDS = ("id", "kind", "state", "started", "facts", "ended", "value")


class _MemoryJournal(Journal):
    def __init__(self, entries: list[Entry]) -> None:
        self.row = Row(0, "", None, 0, 0, "running", None, [])
        self.past = {entry.id: entry for entry in entries}
        self.entries = dict(self.past)
        self.answers = {}
        self.fault = None
        self.staged = set()
        #: The values of this pass's calls. Most runs never pause, so these are written out only by `MemoryRun.save`.
        self.values: dict[Entry, Any] = {}

    def set_value(self, entry: Entry, value: Any) -> None:
        self.values[entry] = value  # It cannot change, as a plan copies a shared value first.

    def put(self, entry: Entry) -> None:
        self.entries[entry.id] = entry

    def put_row(self) -> None:
        pass

    def save(self) -> None:
        pass

    async def synced(self) -> None:
        if self.fault:
            raise Held


class MemoryRun:
    """One pass through a plan. `saved` is what `save` gave after the pass before."""

    def __init__(self, saved: str | None = None) -> None:
        data: dict[str, Any] = json.loads(saved) if saved else {"format": _FORMAT, "id": "", "entries": []}
        if data["format"] != _FORMAT:
            raise ValueError(f"a plan was paused in format {data['format']}, not in {_FORMAT}: upgrade qplan")
        self._journal = _MemoryJournal([Entry(**fields) for fields in data["entries"]])
        self._journal.row.id = data["id"]
        self._handed_over: dict[str, Attempt] = {}

    async def drive(self, launch: Launch, outside: Sequence[Layer]) -> ExecutionContext:
        """The layers in `outside` see the calls of earlier passes again, and the others see each call once."""
        row = self._journal.row
        row.id = row.id or launch.settings.run_id
        replay = Replay(self._journal, lambda _: False)
        inside = [layer for layer in launch.settings.layers or () if layer not in outside]
        run = launch.new_run(replay, layers=[*outside, replay.calls.outer, *inside, replay.calls.inner], run_id=row.id)
        token = attempt.set(None)  # A tool of one run may start another.
        try:
            return await launch.execute(run)
        except PlanWaiting:
            if self.handed_over and not self._journal.fault:
                raise
            reason = self._journal.fault or "a call in doubt stands in its way"
            failure = PlanFailed(f"the paused plan cannot go on: {reason}")
            failure.ctx = ExecutionContext(run.scope)
            raise failure from None
        finally:
            attempt.reset(token)

    def hand_over(self, name: str) -> NoReturn:
        """For a module: leave the call that it is making to someone else. The run's other branches go on."""
        made = attempt.get()
        assert made and made.entry, "only a call that is not pure can be handed over"
        made.entry.facts["handed_over"] = name
        self._journal.put(made.entry)
        self._handed_over[name] = made
        raise Held

    @property
    def handed_over(self) -> list[str]:
        """The names of the calls that the run waits for. One whose try or `parallel` has ended is no longer wanted."""
        return [name for name, made in self._handed_over.items() if not made.region.is_over]

    def give(self, outcomes: dict[str, Any]) -> None:
        """Record how the calls that were handed over ended: each in a value, or in a `PlanFailed`."""
        for entry in self._journal.entries.values():
            name = entry.facts.pop("handed_over", None)
            if name not in outcomes:
                continue
            outcome = outcomes[name]
            entry.ended = time.time()
            if isinstance(outcome, PlanFailed):
                entry.state = "failed"
                entry.facts.update(error=encoded(outcome), in_doubt=outcome.in_doubt)
            else:
                entry.state = "done"
                entry.value = dumps_stored(outcome)

    def save(self) -> str:
        for entry, value in self._journal.values.items():
            entry.value = dumps_stored(value)
        entries = [{name: getattr(entry, name) for name in _FIELDS} for entry in self._journal.entries.values()]
        return json.dumps({"format": _FORMAT, "id": self._journal.row.id, "entries": entries})
