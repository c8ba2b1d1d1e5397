"""The calls that a task's earlier plans made, so that a new plan for it does not repeat their effects."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import ModuleError
from ..modules.arguments import call_targets
from ..values import Future, plain_copy

if TYPE_CHECKING:
    from ..plan import Plan
    from ..runtime.dispatch import Call, Layer, Proceed


@dataclass(eq=False)
class _Entry:
    label: str
    key: str
    line: int
    is_change: bool
    files: set[str]
    #: "done"; "void" if it failed or was overtaken; "unknown" if it was cancelled, is in doubt or gave a future.
    state: str = "unknown"
    result: Any = None


class Ledger:
    """Give every run of one task `layers=[ledger.layer(plan)]`.

    A change that an earlier run made is answered from the record when the same call, with the same arguments, comes
    again. So are the reads that came before it: a plan that reads a count and writes one less must not go down twice.
    """

    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    def changes(self) -> list[str]:
        """The calls that had an effect, or may have had one, without their arguments."""
        counts = Counter((each.label, each.line, each.state) for each in self._entries if _had_effect(each))
        return [
            f"`{label}` on line {line}, {count} time{'s' * (count > 1)}"
            + (" (with an unknown outcome: leave it out)" if state == "unknown" else "")
            for (label, line, state), count in counts.items()
        ]

    def layer(self, plan: Plan) -> Layer:
        """The dispatch layer for one run of this plan."""
        while self._entries and not _had_effect(self._entries[-1]):
            self._entries.pop()  # no change rests on it
        earlier: dict[str, deque[tuple[int, _Entry]]] = defaultdict(deque)
        by_file: dict[str, list[_Entry]] = defaultdict(list)
        for place, entry in enumerate(self._entries):
            for path in entry.files:
                by_file[path].append(entry)
            if entry.state == "done" or _had_effect(entry):
                earlier[entry.key].append((place, entry))
        # The places of the changes that this run has not come to yet.
        ahead = dict.fromkeys(place for place, entry in enumerate(self._entries) if _had_effect(entry))
        changing = set(plan.effects.changes)

        async def layer(call: Call, proceed: Proceed) -> Any:
            operation = call.operation
            is_change = bool({operation.label, f"{operation.module} *"} & changing) and not operation.read_only
            if operation.pure or not (is_change or operation.read_only or operation.module == "ai"):
                return await proceed(call)
            key = json.dumps([operation.label, call.arguments], sort_keys=True, default=repr)
            place, entry = earlier[key].popleft() if earlier.get(key) else (0, None)
            if entry is not None and entry.state != "void" and (entry.is_change or place < next(reversed(ahead), 0)):
                ahead.pop(place, None)
                if entry.state == "done":
                    return plain_copy(entry.result)
                if not operation.idempotent:
                    message = "an earlier plan began this call, and it may have had its effect: check by hand"
                    raise ModuleError(message, code="unknown-outcome", retry=False)
            if not changing:
                return await proceed(call)
            made = _Entry(operation.label, key, call.line, is_change, _files(call))
            result = await self._record(made, proceed(call))
            for path in made.files if is_change else ():
                for overtaken in by_file[path]:
                    if operation.idempotent or not overtaken.is_change:
                        overtaken.state = "void"
            return result

        return layer

    async def _record(self, entry: _Entry, outcome: Awaitable[Any]) -> Any:
        self._entries.append(entry)
        try:
            result = await outcome
        except Exception as error:
            entry.state = "unknown" if getattr(error, "in_doubt", False) else "void"
            raise
        if type(result) is not Future:
            entry.state, entry.result = "done", plain_copy(result)
        return result


def _files(call: Call) -> set[str]:
    found = call_targets(call.operation, call.arguments)
    return {os.path.normpath(target) for access, target in found if access != "net"}


def _had_effect(entry: _Entry) -> bool:
    return entry.is_change and entry.state != "void"
