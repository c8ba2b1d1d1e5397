"""Resuming a run that failed and was undone. Its journal holds results that are no longer true.

The run goes back to the first call that was undone: each entry from there on is set aside, under a new id. The plan
then goes on as a retry does. What was undone is made again, and a change that still stands gives its first result.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections import defaultdict, deque
from typing import Any

from ...runtime.call import Call, Proceed
from ...runtime.outcomes import Outcome, signature
from ..sqlite.database import EARLIER_CALL, Entry
from ..sqlite.journal import Journal
from .approvals import QUESTION, USE
from .calls import IN_DOUBT, Calls, stored_arguments

#: The kinds of entry: an `undo` that has run, a going back, and whatever was set aside but for an `EARLIER_CALL`.
_UNDO = "undo"
_REWIND = "rewind"
_EARLIER = "earlier"
#: The kinds that are never set aside.
_LASTING = (_REWIND, EARLIER_CALL, _EARLIER, QUESTION, USE, "print")


def undo_entry(path: str, call_ids: list[str], left: Outcome) -> Entry:
    """`left` is the outcome in which the `undo` has left these calls."""
    return Entry(path, _UNDO, left.value, time.time(), {"calls": call_ids})


class Rewinding:
    """The way back for a run whose error has these causes. For most runs there is none."""

    def __init__(self, journal: Journal, causes: list[str]) -> None:
        self._journal = journal
        self._causes = set(causes)
        self._undos: list[Entry] = []
        #: The number of the first entry to be set aside.
        self._first = len(journal.past) + 1
        undos = [entry for entry in journal.past.values() if entry.kind == _UNDO]
        self._paths = {undo.id for undo in undos}
        starts = self._starts(undos) if self._causes & self._paths else {}
        # An earlier `undo` goes back whole, with what it took back, or else not at all.
        for undo in sorted(undos, key=lambda each: (each.id in self._causes, each.number), reverse=True):
            if undo.id in self._causes or undo.number >= self._first:
                self._undos.append(undo)
                self._first = min(self._first, starts[undo.id])

    def _starts(self, undos: list[Entry]) -> dict[str, int]:
        """For each `undo`, the number of the first entry that it made or spoilt."""
        starts = {undo.id: min(each.number for each in (undo, *self._spoilt_by(undo))) for undo in undos}
        for entry in self._journal.past.values():
            for path in self._undos_around(entry):
                starts[path] = min(starts[path], entry.number)
        return starts

    def _undos_around(self, entry: Entry) -> list[str]:
        paths = (entry.id[: end + 1] for end, character in enumerate(entry.id) if character == "/")
        return [path for path in paths if path in self._paths]

    def _spoilt_by(self, undo: Entry) -> list[Entry]:
        past = self._journal.past
        return [] if undo.state == Outcome.DONE.value else [past[name] for name in undo.facts["calls"] if name in past]

    def _left(self, outcome: Outcome) -> list[Entry]:
        return [entry for undo in self._undos if undo.state == outcome.value for entry in self._spoilt_by(undo)]

    def doubt_half_undone(self) -> None:
        """After an `undo` that failed half way, a person must say whether each change of its step still stands."""
        for entry in self._left(Outcome.IN_DOUBT):
            if entry.state == "done" and _is_change(entry):
                entry.state = "started"
                entry.facts["half_undone"] = True
                self._journal.stage(entry)

    def go_back(self) -> None:
        if not self._undos:
            return
        journal = self._journal
        rounds = _Rounds(journal)
        later = [each for each in journal.past.values() if each.number >= self._first and each.kind not in _LASTING]
        undone = set(self._left(Outcome.NOT_DONE))
        calls = [each for each in later if each.kind == "call" and not (each in undone or self._undos_around(each))]
        # A change that stands may rest on the reads and errors before it, and is known again only if they are the same.
        last_change = max((each.number for each in calls if _may_have_acted(each)), default=0)
        for entry in calls:
            if entry.number <= last_change and entry.state != "open":
                entry.facts.update(kept=True, key=rounds.key_of(entry))
        ids = {entry.id for entry in later}
        uses = [each for each in journal.past.values() if each.kind == USE and each.facts["call"] in ids]
        for entry in uses:  # The approval stays used, so a change that is made again is reviewed again.
            entry.facts["call"] = f"{rounds.count}~{entry.facts['call']}"
        for entry in later:
            if entry in undone and entry.state == "done" and _is_change(entry):
                entry.state = "undone"
            entry.kind = EARLIER_CALL if entry.kind == "call" else _EARLIER
        for entry in (*later, *uses):
            del journal.past[entry.id]
            entry.id = f"{rounds.count}~{entry.id}"
            journal.past[entry.id] = entry
            journal.stage(entry)
        mark = Entry(f"{_REWIND}#{rounds.count + 1}", _REWIND, "done", time.time())
        journal.past[mark.id] = mark
        journal.stage(mark)


def _is_change(entry: Entry) -> bool:
    return bool(entry.facts.get("change"))


def _may_have_acted(entry: Entry) -> bool:
    did_nothing = entry.state == "open" or (entry.state == "failed" and not entry.facts.get("in_doubt"))
    return _is_change(entry) and not did_nothing


def _is_unsure(entry: Entry) -> bool:
    """Whether it is in doubt, or was until a person gave its result."""
    facts = entry.facts
    return not facts["repeatable"] and bool(entry.state in IN_DOUBT or facts.get("in_doubt") or facts.get("given"))


class _Rounds:
    """A run is in round 0 until it first goes back. A call of a later round has a `ctx.call_id` of its own, or else a
    service would take it for the one that was undone.
    """

    def __init__(self, journal: Journal) -> None:
        self._starts = sorted(entry.number for entry in journal.past.values() if entry.kind == _REWIND)
        self.count = len(self._starts)

    def key_of(self, entry: Entry) -> str:
        """Its `ctx.call_id`, without the run's id."""
        number = bisect_left(self._starts, entry.number)
        return str(entry.facts.get("key") or (f"{entry.id}~{number}" if number else entry.id))


def has_gone_back(journal: Journal) -> bool:
    return f"{_REWIND}#1" in journal.past


class KeptCalls:
    """The layer, outside the journal's own, that gives a run which has gone back the calls that still hold."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._journal = calls.journal
        self._rounds = _Rounds(self._journal)
        self._by_signature: dict[tuple[str, str], deque[Entry]] = defaultdict(deque)
        #: A call in doubt is not made again unasked, even if its arguments now hold another booking's number.
        self._unsure: dict[str, Entry] = {}
        #: Each `ctx.call_id` as it is in this round. A retry may ask for one again.
        self._keys: dict[str | None, str] = {}
        for entry in sorted(self._journal.past.values(), key=lambda each: each.number):
            if entry.facts.get("kept"):
                self._by_signature[_statement_of(entry.id), entry.facts["signature"]].append(entry)
                if _is_unsure(entry):
                    self._unsure[entry.id.partition("~")[2]] = entry

    async def layer(self, call: Call, proceed: Proceed) -> Any:
        if call.operation.traits.pure:
            return await proceed(call)
        if call.scope.is_early:
            call.scope.early.leave_to_its_turn()
        if self._calls.is_new(call):
            self._take_kept(call)
        entry = self._journal.past.get(call.id)
        key = self._rounds.key_of(entry) if entry else f"{call.id}~{self._rounds.count}"
        call.ctx.call_id = self._keys.setdefault(call.ctx.call_id, f"{call.ctx.run_id}:{key}")
        return await proceed(call)

    def _take_kept(self, call: Call) -> None:
        """Put a copy of the earlier call that this one repeats, if there is one, in its place in the journal."""
        mark = signature(call.operation, stored_arguments(call))
        alike = self._by_signature.get((_statement_of(call.id), mark), deque())
        while alike and not alike[0].facts.get("kept"):
            alike.popleft()
        earlier = alike[0] if alike else self._unsure.get(call.id)
        if earlier is None or not earlier.facts.pop("kept", False):
            return
        facts = dict(earlier.facts)
        if facts["signature"] != mark:
            facts.update(signature=mark, key=None)  # If a person asks for it again, it is another request.
        if "error" in facts:
            facts["error"] = facts["error"] | {"causes": [call.id]}
        copy = Entry(call.id, "call", earlier.state, earlier.started, facts, earlier.ended, earlier.value)
        if facts.pop("half_undone", False) and earlier.state == "started":
            # If the call is made again, this is the only record of its first result.
            earlier.state = "half undone"
            copy.ended = None
            copy.value = None
        else:
            earlier.kind = _EARLIER
        self._journal.put(earlier)
        self._calls.add(copy)


def _statement_of(call_id: str) -> str:
    return call_id.rpartition("/")[2].rpartition("~")[2].partition("#")[0]
