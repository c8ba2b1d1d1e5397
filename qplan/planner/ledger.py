"""The calls that a task's earlier plans made, so that a new plan for it does not repeat their effects."""

from __future__ import annotations

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import ModuleError
from ..modules.arguments import call_targets
from ..runtime.futures import spawn
from ..runtime.outcomes import Outcome, may_repeat, outcome_of, signature
from ..values import Future, from_json, plain_copy, to_json

if TYPE_CHECKING:
    from ..modules.description import Operation
    from ..plan import Plan
    from ..runtime.call import Call, Layer, Proceed

_IMMUTABLE = frozenset({str, int, bool, type(None)})


@dataclass(eq=False, slots=True)
class Entry:
    """One call. Most plans complete and their entries are never looked up, so making one is cheap."""

    module: str
    operation: str | None
    arguments: dict[str, Any]
    line: int
    is_change: bool
    files: list[str]
    #: The run's id, a colon, and the call's id in that run.
    call_id: str
    #: Also `NOT_DONE` once a later write has overtaken it, or an `undo` has taken it back.
    outcome: Outcome = Outcome.IN_DOUBT
    #: Shared with the plan, which copies a shared value before it changes it.
    result: Any = None
    is_future: bool = False

    @property
    def label(self) -> str:
        return f"{self.module} {self.operation}" if self.operation else self.module

    @property
    def had_effect(self) -> bool:
        return self.is_change and self.outcome is not Outcome.NOT_DONE


class Ledger:
    """Give every run of one task `layers=[ledger.layer(plan)]`.

    A change that an earlier run made is answered from the record when the same call, with the same arguments, comes
    again. So are the reads that came before it: a plan that reads a count and writes one less must not go down twice.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        #: The changes that came again, and were not made again.
        self.skipped: list[Entry] = []

    def changes(self) -> list[str]:
        """The calls that had an effect, or may have had one, without their arguments."""
        counts = Counter((each.label, each.line, each.outcome) for each in self.entries if each.had_effect)
        return [
            f"`{label}` on line {line}, {count} time{'s' * (count > 1)}"
            + (" (with an unknown outcome: leave it out)" if outcome is Outcome.IN_DOUBT else "")
            for (label, line, outcome), count in counts.items()
        ]

    def layer(self, plan: Plan) -> Layer:
        """The dispatch layer for one run of this plan."""
        while self.entries and not self.entries[-1].had_effect:
            self.entries.pop()  # A read after the last change is made afresh.
        earlier: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        by_file: dict[str, list[Entry]] = defaultdict(list)
        for place, entry in enumerate(self.entries):
            for path in entry.files:
                by_file[path].append(entry)
            if entry.outcome is Outcome.DONE or entry.had_effect:
                earlier[entry.module, entry.operation].append(place)
        # The places of the changes that this run has not come to yet.
        ahead = dict.fromkeys(place for place, entry in enumerate(self.entries) if entry.had_effect)
        by_signature: dict[str, deque[int]] = defaultdict(deque)

        def take_earlier(operation: Operation, arguments: dict[str, Any]) -> int | None:
            """The place of the first earlier call like this one that has not come again yet."""
            for place in earlier.pop((operation.module, operation.name), ()):
                by_signature[_signature(operation, self.entries[place].arguments)].append(place)
            places = by_signature.get(_signature(operation, arguments)) if by_signature else None
            return places.popleft() if places else None

        def holds(place: int) -> bool:
            """A read holds only while a change that may rest on it is still to come."""
            entry = self.entries[place]
            return entry.outcome is not Outcome.NOT_DONE and (entry.is_change or place < next(reversed(ahead), 0))

        async def layer(call: Call, proceed: Proceed) -> Any:
            operation = call.operation
            traits = operation.traits
            if traits.pure or (traits.harmless and (traits.waits or not traits.idempotent)):
                return await proceed(call)  # No change depends on the value of a wait, a question or a print.
            arguments = _own_copy(call.arguments)
            undo = call.scope.undo
            place = None if undo and undo.is_undoing else take_earlier(operation, arguments)
            if place is not None and holds(place):
                entry = self.entries[place]
                self._follow_undo(entry, call)
                ahead.pop(place, None)
                if entry.is_change and (entry.outcome is Outcome.DONE or not may_repeat(operation)):
                    self.skipped.append(entry)
                if entry.outcome is Outcome.DONE:
                    return spawn(call.scope, _result_of(entry)) if entry.is_future else await _result_of(entry)
                if not may_repeat(operation, entry.outcome):
                    message = "an earlier plan began this call, and it may have had its effect: check by hand"
                    raise ModuleError(message, code="unknown-outcome", retry=False)
            if not plan.effects.changes:
                return await proceed(call)
            files = _files(operation, arguments) if call.site.guarded else []
            call_id = f"{call.scope.run.id}:{call.id}"
            made = Entry(operation.module, operation.name, arguments, call.line, operation.is_change, files, call_id)
            result = await self._record(made, call, proceed)
            for path in made.files if made.is_change else ():
                for overtaken in by_file[path]:
                    if operation.traits.idempotent or not overtaken.is_change:
                        overtaken.outcome = Outcome.NOT_DONE
            return result

        def answered_changes() -> Iterator[str]:
            """The changes that are still to be answered from the record, so that no reviewer is asked about them."""
            for entry in (self.entries[place] for place in ahead):
                module = plan.registry.describe(entry.module)
                operation = module.operations.get(entry.operation) if module else None
                if operation and entry.outcome is Outcome.DONE:
                    yield signature(operation, entry.arguments)

        layer.answered_changes = answered_changes  # type: ignore[attr-defined]
        # With no earlier change to hold back, a stored run may be resumed without this layer.
        layer.only_watches = not ahead  # type: ignore[attr-defined]
        return layer

    def _follow_undo(self, entry: Entry, call: Call) -> None:
        """What an `undo` takes back is made again by the next plan."""

        def note(left: Outcome) -> None:
            if entry.outcome is not Outcome.NOT_DONE:
                entry.outcome = left if entry.is_change else Outcome.NOT_DONE
            if entry.outcome is Outcome.NOT_DONE and entry in self.skipped:
                self.skipped.remove(entry)

        if call.scope.undo:
            call.scope.undo.watch(call.id, note)

    async def _record(self, entry: Entry, call: Call, proceed: Proceed) -> Any:
        self.entries.append(entry)
        self._follow_undo(entry, call)
        try:
            result = await proceed(call)
        except BaseException as error:
            entry.outcome = call.delivery.outcome(error)
            raise
        if type(result) is Future:
            entry.is_future = True
            result.task.add_done_callback(lambda task: _settle(entry, task))
        else:
            entry.outcome = Outcome.DONE
            entry.result = result
        return result


def _settle(entry: Entry, task: Any) -> None:
    """The future that a call gave has ended. If it was cancelled, the call stays in doubt."""
    if task.cancelled():
        return
    if error := task.exception():
        entry.outcome = outcome_of(error)
    elif type(task.result()) is not Future:
        entry.outcome = Outcome.DONE
        entry.result = task.result()


async def _result_of(entry: Entry) -> Any:
    return plain_copy(entry.result)


def _signature(operation: Operation, arguments: dict[str, Any]) -> str:
    """Entries may have been saved as JSON, which does not tell a large whole double from an integer."""
    return signature(operation, from_json(to_json(arguments)))


def _own_copy(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as they are now, since the module may change them."""
    is_flat = _IMMUTABLE.issuperset(map(type, arguments.values()))
    return arguments.copy() if is_flat else plain_copy(arguments)


def _files(operation: Operation, arguments: dict[str, Any]) -> list[str]:
    found = call_targets(operation, arguments)
    return sorted({os.path.normpath(target) for access, target in found if access != "net"})
