"""A run whose journal is in memory, and that can pause while someone else makes a call for it.

A paused run is JSON text and holds no process. It goes on as a stored run does: from its start, with each finished
call answered from the journal. The journal is saved in parts, so that no pause writes a finished entry again.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

from ..errors import PlanFailed, PlanWaiting
from ..launch import Launch
from ..runtime.call import Call, Layer, Proceed, failure_of
from ..runtime.context import ExecutionContext
from ..runtime.dispatch import stacked
from ..values.json_numbers import dumps_stored
from .failures import encoded
from .replay.calls import Attempt, Calls, attempt
from .replay.clock import Replay
from .sqlite.database import Entry, Row
from .sqlite.journal import Held, Journal

#: Users store paused runs with their conversations, so a change to the entries needs a new number.
_FORMAT = 1
_FIELDS = ("id", "kind", "state", "started", "facts", "ended", "value")


class _MemoryJournal(Journal):
    def __init__(self, run_id: str, past: dict[str, Entry]) -> None:
        self.row = Row(0, run_id, None, 0, 0, "running", None, [])
        self.past = past
        self.entries = dict(past)
        #: The entries that go into the next part.
        self.unsaved: dict[str, Entry] = {}
        self.answers = {}
        self.fault = None
        self.staged = set()
        #: The values of this pass's calls. Most runs never pause, so these are written out only by `MemoryRun.save`.
        self.values: dict[Entry, Any] = {}

    def set_value(self, entry: Entry, value: Any) -> None:
        self.values[entry] = value  # It cannot change, as a plan copies a shared value first.

    def put(self, entry: Entry) -> None:
        self.entries[entry.id] = self.unsaved[entry.id] = entry

    def put_row(self) -> None:
        pass

    def save(self) -> None:
        pass

    async def synced(self) -> None:
        if self.fault:
            raise Held


class MemoryRun:
    """One pass through a plan. `parts` is what `save` gave at the last pause."""

    def __init__(self, parts: Iterable[str] = ()) -> None:
        self._parts = [*parts]
        run_id = ""
        past: dict[str, Entry] = {}
        for data in map(json.loads, self._parts):
            if data["format"] != _FORMAT:
                raise ValueError(f"a plan was paused in format {data['format']}, not in {_FORMAT}: upgrade qplan")
            run_id = data["id"]
            past.update({fields["id"]: Entry(**fields) for fields in data["entries"]})
        self._journal = _MemoryJournal(run_id, past)
        #: The calls that this pass has handed over, by name.
        self._handed_over: dict[str, Attempt] = {}
        #: The calls that `give` has answered and the plan has not come to yet, with the time that their steps had left.
        self._given: dict[str, dict[str, float]] = {}

    @property
    def id(self) -> str:
        return self._journal.row.id

    async def drive(self, launch: Launch, outside: Sequence[Layer]) -> ExecutionContext:
        """The layers in `outside` see the calls of earlier passes again.

        The others see each call once, and one that is handed over a second time, when its outcome has come.
        """
        row = self._journal.row
        row.id = row.id or launch.settings.run_id
        replay = Replay(self._journal, lambda _: False)
        inside = [layer for layer in launch.settings.layers or () if layer not in outside]
        layers = [*outside, partial(self._take_given, replay.calls, inside), replay.calls.outer]
        run = launch.new_run(replay, layers=[*layers, *inside, replay.calls.inner], run_id=row.id)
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
        now = time.time()
        seconds_left = {region: deadline - now for region, deadline in made.region.deadlines().items()}
        made.entry.facts.update(handed_over=name, seconds_left=seconds_left)
        self._journal.put(made.entry)
        self._handed_over[name] = made
        raise Held

    @property
    def handed_over(self) -> list[str]:
        """The names of the calls that the run waits for. One whose try or `parallel` has ended is no longer wanted."""
        return [name for name, made in self._handed_over.items() if not made.region.is_over]

    def only_call_handed_over(self, call_id: str) -> Attempt | None:
        """This call, if the run waits for it and for nothing else."""
        waiting = [self._handed_over[name] for name in self.handed_over]
        return waiting[0] if [each.call.id for each in waiting] == [call_id] and not self._journal.fault else None

    def save(self) -> list[str]:
        """The earlier parts, and one more with the entries that have changed since."""
        for entry, value in self._journal.values.items():
            entry.value = dumps_stored(value)
        entries = [{name: getattr(entry, name) for name in _FIELDS} for entry in self._journal.unsaved.values()]
        self._parts = [*self._parts, json.dumps({"format": _FORMAT, "id": self.id, "entries": entries})]
        self._journal.unsaved.clear()
        self._journal.values.clear()
        return self._parts

    def give(self, outcomes: dict[str, Any]) -> None:
        """Record how the calls that were handed over ended: each in a value, or in a `PlanFailed`."""
        # A pass that is still alive knows its calls, and need not search the whole journal at each pause.
        own = [made.entry for made in self._handed_over.values() if made.entry]
        for entry in own or self._journal.past.values():
            if entry.facts.get("handed_over") in outcomes:
                self._given[entry.id] = entry.facts.pop("seconds_left")
                self._record(entry, outcomes[entry.facts.pop("handed_over")])
        self._handed_over.clear()

    def calls(self) -> list[Entry]:
        """The calls of all passes so far."""
        return [entry for entry in self._journal.entries.values() if entry.kind == "call"]

    def _record(self, entry: Entry, outcome: Any) -> None:
        entry.ended = time.time()
        if isinstance(outcome, PlanFailed):
            entry.state = "failed"
            entry.value = None
            entry.facts.update(error=encoded(outcome), in_doubt=outcome.in_doubt)
        else:
            entry.state = "done"
            entry.value = dumps_stored(outcome)
        self._journal.put(entry)

    async def _take_given(self, calls: Calls, layers: Sequence[Layer], call: Call, proceed: Proceed) -> Any:
        """The layer just outside the journal, where the plan goes on after a pause."""
        seconds_left = self._given.pop(call.id, None)
        if seconds_left is None:
            return await proceed(call)
        # Otherwise each pass would give a step its whole time anew, and a loop that polls would never time out.
        for region in calls.region_of(call.scope).lineage:
            if region.id in seconds_left:
                region.cut_at(time.time() + seconds_left[region.id])
        if not layers:
            return await proceed(call)
        outcome = await _outcome_of(proceed, call)
        call.delivery.may_have_acted = not isinstance(outcome, PlanFailed) or outcome.in_doubt
        # The layers may hide part of a result, or handle an error.
        outcome = await _outcome_of(stacked(layers, partial(_known, outcome)), call)
        self._record(self._journal.past[call.id], outcome)
        return await _known(outcome, call)


async def _outcome_of(proceed: Proceed, call: Call) -> Any:
    """The call's value, or its `PlanFailed`."""
    try:
        return await proceed(call)
    except (PlanWaiting, MemoryError):
        raise
    except Exception as error:
        return failure_of(call, error)


async def _known(outcome: Any, _call: Call) -> Any:
    """Takes the place of the module in a call whose outcome is known."""
    if isinstance(outcome, PlanFailed):
        raise outcome
    return outcome
