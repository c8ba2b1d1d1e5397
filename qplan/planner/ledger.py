"""The calls that a task's earlier plans made, so that a new plan for it does not repeat their effects."""

from __future__ import annotations

import os
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import ModuleError
from ..modules.arguments import call_targets
from ..runtime.futures import spawn
from ..runtime.outcomes import Outcome, may_repeat, outcome_of, signature
from ..values import Future, plain_copy

if TYPE_CHECKING:
    from ..plan import Plan
    from ..runtime.dispatch import Call, Layer, Proceed


@dataclass(eq=False)
class _Entry:
    label: str
    signature: str
    line: int
    is_change: bool
    files: set[str]
    #: Also `NOT_DONE` once a later write has overtaken it.
    outcome: Outcome = Outcome.IN_DOUBT
    result: Any = None
    is_future: bool = False

    @property
    def had_effect(self) -> bool:
        return self.is_change and self.outcome is not Outcome.NOT_DONE


class Ledger:
    """Give every run of one task `layers=[ledger.layer(plan)]`.

    A change that an earlier run made is answered from the record when the same call, with the same arguments, comes
    again. So are the reads that came before it: a plan that reads a count and writes one less must not go down twice.
    """

    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    def changes(self) -> list[str]:
        """The calls that had an effect, or may have had one, without their arguments."""
        counts = Counter((each.label, each.line, each.outcome) for each in self._entries if each.had_effect)
        return [
            f"`{label}` on line {line}, {count} time{'s' * (count > 1)}"
            + (" (with an unknown outcome: leave it out)" if outcome is Outcome.IN_DOUBT else "")
            for (label, line, outcome), count in counts.items()
        ]

    def layer(self, plan: Plan) -> Layer:
        """The dispatch layer for one run of this plan."""
        while self._entries and not self._entries[-1].had_effect:
            self._entries.pop()  # A read after the last change is made afresh.
        earlier: dict[str, deque[tuple[int, _Entry]]] = defaultdict(deque)
        by_file: dict[str, list[_Entry]] = defaultdict(list)
        for place, entry in enumerate(self._entries):
            for path in entry.files:
                by_file[path].append(entry)
            if entry.outcome is Outcome.DONE or entry.had_effect:
                earlier[entry.signature].append((place, entry))
        # The places of the changes that this run has not come to yet.
        ahead = dict.fromkeys(place for place, entry in enumerate(self._entries) if entry.had_effect)

        async def layer(call: Call, proceed: Proceed) -> Any:
            operation = call.operation
            traits = operation.traits
            if traits.pure or (traits.harmless and (traits.waits or not traits.idempotent)):
                return await proceed(call)  # No change depends on the value of a wait, a question or a print.
            mark = signature(operation, plain_copy(call.arguments))
            place, entry = earlier[mark].popleft() if earlier.get(mark) else (0, None)
            is_before_a_change = place < next(reversed(ahead), 0)
            if entry and entry.outcome is not Outcome.NOT_DONE and (entry.is_change or is_before_a_change):
                ahead.pop(place, None)
                if entry.outcome is Outcome.DONE:
                    return spawn(call.scope, _result_of(entry)) if entry.is_future else await _result_of(entry)
                if not may_repeat(operation, entry.outcome):
                    message = "an earlier plan began this call, and it may have had its effect: check by hand"
                    raise ModuleError(message, code="unknown-outcome", retry=False)
            if not plan.effects.changes:
                return await proceed(call)
            made = _Entry(operation.label, mark, call.line, operation.is_change, _files(call))
            result = await self._record(made, call, proceed)
            for path in made.files if made.is_change else ():
                for overtaken in by_file[path]:
                    if operation.traits.idempotent or not overtaken.is_change:
                        overtaken.outcome = Outcome.NOT_DONE
            return result

        return layer

    async def _record(self, entry: _Entry, call: Call, proceed: Proceed) -> Any:
        self._entries.append(entry)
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
            entry.result = plain_copy(result)
        return result


def _settle(entry: _Entry, task: Any) -> None:
    """The future that a call gave has ended. If it was cancelled, the call stays in doubt."""
    if task.cancelled():
        return
    if error := task.exception():
        entry.outcome = outcome_of(error)
    elif type(task.result()) is not Future:
        entry.outcome = Outcome.DONE
        entry.result = plain_copy(task.result())


async def _result_of(entry: _Entry) -> Any:
    return plain_copy(entry.result)


def _files(call: Call) -> set[str]:
    found = call_targets(call.operation, call.arguments)
    return {os.path.normpath(target) for access, target in found if access != "net"}
