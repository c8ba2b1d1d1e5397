"""One pass through a plan against its journal: the options that make an execution durable."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

from ...compile.program import Policy, Site, Unit
from ...errors import PlanFailed, PlanWaiting
from ...modules.description import Operation
from ...runtime.approvals import Approvals, Reviewer
from ...runtime.call import Call, Proceed
from ...runtime.failures import FAILURES, Ending, located
from ...runtime.outcomes import Outcome, may_repeat
from ...runtime.parallel import Ended, Fan, Strand, refuse_lost
from ...runtime.settings import Output, Settings
from ...runtime.state import Clock, Scope
from ...runtime.undo_log import Completion
from ...runtime.waiting import Late, all_ended
from ..failures import blame, causes
from ..records import digest
from ..sqlite.database import Entry
from ..sqlite.journal import Held, Journal
from .approvals import StoredApprovals
from .calls import Calls, attempt
from .regions import Activity, Region, TurnCounter
from .rewinding import KeptCalls, has_gone_back, undo_entry

#: A run that waits for a person keeps its process for a sleep only if that ends within this time.
_SHORT_SECONDS = 2


class Replay(Clock):
    def __init__(self, journal: Journal, retry: Callable[[str], bool]) -> None:
        self._journal, self._needs_person = journal, asyncio.get_running_loop().create_future()
        self.calls = Calls(journal, retry, self._release_sleeps)
        #: How many strands of each `parallel` have left a trace in the journal.
        self._begun: dict[str, int] = {}
        for name in journal.past:
            parts = name.split("/")
            for at in range(1, len(parts) - 1):
                if parts[at].isdecimal():
                    fan = "/".join(parts[:at])
                    self._begun[fan] = max(self._begun.get(fan, 0), int(parts[at]) + 1)

    def changes_to(self, settings: Settings) -> dict[str, Any]:
        """The settings that a run needs beside this clock."""
        self.calls.runs_ahead = not settings.layers
        kept = [KeptCalls(self.calls).layer] if has_gone_back(self._journal) else []
        return {
            "layers": [*kept, self.calls.outer, *(settings.layers or ()), self.calls.inner],
            "approver": self.calls.approver(settings.approver),
            "output": _Output(self.calls, settings.output),
        }

    async def take(self, scope: Scope, early: Scope, site: Site) -> None:
        await self.calls.take(scope, early, site.key)

    def approvals(self, reviewer: Reviewer | None) -> Approvals:
        return StoredApprovals(reviewer, self.calls)

    async def take_kept(self, kept: Proceed, call: Call) -> Any:
        return await self.calls.take_kept(kept, call)

    async def sending(self, operation: Operation) -> None:
        await self.calls.sending(operation)

    def latest_first(self, completions: list[Completion]) -> list[Completion]:
        """A replay could not tell which of two branches was first, so they are undone against their written order."""
        return completions[::-1]

    def undone(self, path: str, call_ids: list[str], left: Outcome) -> None:
        if path not in self._journal.past:
            self._journal.put(undo_entry(path, call_ids, left))

    def repeats_as_stored(self, scope: Scope, call_id: str | None = None) -> bool:
        return self.calls.repeats_as_stored(scope, call_id)

    async def may_retry(self, scope: Scope, step: Policy, failure: PlanFailed) -> bool:
        name = scope.next_id(f"{step.id}:retry")
        entry = self._journal.past.get(name)
        if not (entry and entry.state == "cut"):
            if await super().may_retry(scope, step, failure):
                return True
            self._decide(name, "retry", {})
        blame(failure, [name])
        return False

    async def sleep(self, scope: Scope, step: Policy, seconds: float) -> None:
        name, region = scope.next_id(f"{step.id}:backoff"), self.calls.region_of(scope)
        entry = self._journal.past.get(name)
        if not (entry and entry.state == "done"):
            with Activity(region):
                entry = await self._sleep(name, region, seconds, True)
            entry.state, entry.ended = "done", time.time()
            self._journal.put(entry)

    async def wait(self, seconds: float) -> None:
        made = attempt.get()
        if made is None or made.entry is None:
            return await asyncio.sleep(seconds)
        made.sleeps += 1
        # A future's sleep comes after its call has returned, and belongs to no try.
        region = self.calls.root if made.is_over else made.region
        await self._sleep(f"{made.call.id}/sleep#{made.sleeps}", region, seconds, may_repeat(made.call.operation))
        return None

    async def _sleep(self, name: str, region: Region, seconds: float, may_leave: bool) -> Entry:
        entry, now = self._journal.past.get(name), time.time()
        if entry is None:
            entry = Entry(name, "sleep", "started", now, {"until": now + seconds, "deadlines": region.deadlines()})
            self._journal.put(entry)
        until = entry.facts["until"]
        region.keep(entry.facts["deadlines"], until)
        if may_leave and until - now > _SHORT_SECONDS:
            await asyncio.wait([self._needs_person], timeout=until - now - _SHORT_SECONDS)
            if self.has_asked:
                raise Held
        await asyncio.sleep(until - time.time())
        return entry

    @property
    def has_asked(self) -> bool:
        """Whether anything in this pass needed a person."""
        return self._needs_person.done()

    def _release_sleeps(self) -> None:
        if not self.has_asked:
            self._needs_person.set_result(None)

    async def within(self, scope: Scope, step: Policy, seconds: float, unit: Unit) -> Any:
        region = self._region(scope, scope.next_id(f"{step.id}:timeout"))
        if not region.is_decided:
            region.cut_at(time.time() + seconds)
        try:
            value = await self._enter(scope, unit, region, region.id)
        except PlanWaiting:
            if not region.is_cut or self._journal.fault:
                raise
            if not region.is_decided:
                self._decide(region.id, "timeout", {"stops": region.stops})
            raise Late([region.id]) from None
        finally:
            region.leave()
        if region.is_decided:
            self._journal.refuse(f"the step {step.id} ends where it had timed out")
        return value

    async def fan(self, fan: Fan, strands: Iterator[Strand], ended: Ended) -> None:
        """A strand that waits keeps its lane, and the others go on."""
        region, first = self._region(fan.scope, fan.id), [*islice(strands, fan.lanes)]
        decision = self._journal.past[fan.id].facts if region.is_decided else None
        # Whether an error keeps a strand from starting must not hang on how quickly the journal answers.
        least = decision["begun"] if decision else max(len(first), self._begun.get(fan.id, 0))
        strands, begun, is_held = chain(first, strands), 0, False
        errors: dict[int, Exception] = {}

        async def lane() -> None:
            nonlocal begun, is_held
            while (begun < least or not region.is_cut) and (strand := next(strands, None)):
                begun, scope = begun + 1, fan.scope_of(strand)
                try:
                    await self._enter(scope, strand[1], region, scope.path)
                except PlanWaiting:
                    is_held = True
                    return
                except Exception as error:
                    ended(strand[0], scope, error)
                    if not fan.ignores(error):
                        errors[strand[0]] = error
                        region.cut()
                else:
                    ended(strand[0], scope, None)

        fan.reserve_lanes(len(first))
        lanes = [asyncio.create_task(lane()) for _ in first]
        await all_ended(lanes)
        if self._journal.fault or (is_held and not errors and not decision):
            raise Held
        if not errors and not region.is_cut:
            refuse_lost(lanes)
        if decision and decision["first"] not in errors:
            self._journal.refuse(f"the parallel on line {fan.id.rpartition('/')[2].partition('.')[0]} does not fail")
        if errors:
            index = decision["first"] if decision else next(iter(errors))
            error = errors.pop(index)
            blame(error, [fan.id, *(name for other in errors.values() for name in causes(other))])
            # Any other error ends the run, and need not come again: a limit may be raised before the resume.
            is_lasting = isinstance(error, Ending) or (isinstance(error, FAILURES) and located(error).recoverable)
            if is_lasting and not decision:
                self._decide(fan.id, "parallel", {"stops": region.stops, "first": index, "begun": begun})
            raise error

    def _region(self, scope: Scope, name: str) -> Region:
        return Region(name, self.calls.region_of(scope), self._journal.past.get(name))

    async def _enter(self, scope: Scope, unit: Unit, region: Region, name: str) -> Any:
        counter = TurnCounter(scope, partial(region.check_loop, name))
        with self._inside(scope, region), counter.in_place():
            value = await scope.enter(unit)
            await counter.settle()
            return value

    @contextmanager
    def _inside(self, scope: Scope, region: Region) -> Iterator[None]:
        regions = self.calls.regions
        outer, regions[scope] = regions.get(scope), region
        try:
            yield
        finally:
            if outer:
                regions[scope] = outer
            else:
                del regions[scope]

    def _decide(self, name: str, kind: str, facts: dict[str, Any]) -> None:
        entry = self._journal.past.get(name) or Entry(name, kind, "cut", time.time())
        entry.state, entry.facts = "cut", facts
        self._journal.put(entry)


class _Output:
    """Leaves out the lines that an earlier pass wrote. They are counted by their text, as their order may differ."""

    def __init__(self, calls: Calls, output: Output | None) -> None:
        self._calls, self._journal, self._output = calls, calls.journal, output
        self._seen: dict[str, int] = {}

    def isatty(self) -> bool:
        output = self._output or sys.stdout
        return hasattr(output, "isatty") and output.isatty()

    def write(self, text: str) -> None:
        made, output, entry = attempt.get(), self._output or sys.stdout, None
        # What a module prints comes again only if its call does.
        if made is None or made.call.operation.traits.pure:
            name = f"print:{digest(text, 16)}"
            entry, times = self._journal.past.get(name), self._seen.get(name, 0) + 1
            if self._journal.row.is_finished or (entry and times <= entry.facts["times"]):
                self._seen[name] = times
                return
            entry = entry or Entry(name, "print", "done", time.time())
            if self._calls.runs_ahead:
                self._calls.runs_ahead = False
                self._journal.save()
        output.write(text)
        if hasattr(output, "flush"):
            output.flush()
        if entry:
            self._journal.past[name], self._seen[name], entry.facts["times"] = entry, times, times
            self._journal.put(entry)
