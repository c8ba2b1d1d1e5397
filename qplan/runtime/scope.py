"""The state of one line of work: the run's own, a parallel branch's, or a future's."""

from __future__ import annotations

from collections.abc import Coroutine, Hashable, Iterable, Iterator
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

from ..compile.program import UNSET, Unit
from .context import ExecutionContext

if TYPE_CHECKING:
    from ..policy.gates import Gate
    from .execution import Execution
    from .meter import Meter
    from .retries import Change, Tries


class Scope:
    """Slots live in cells, which compiled code uses as its own variables. A slot that is not here is the parent's."""

    __slots__ = (
        *("cells", "counts", "ctx", "early", "gate", "instance", "is_early", "last_change"),
        *("meter", "parent", "path", "place", "run", "tries"),
    )

    def __init__(self, run: Execution, parent: Scope | None, path: str, cells: dict[str, CellType]) -> None:
        self.run, self.parent, self.path, self.cells = run, parent, path, cells
        self.gate: Gate = parent.gate if parent else run.gate
        self.meter: Meter = parent.meter if parent else run.meter
        #: The number of the step that is running, if the run is traced.
        self.instance: int | None = parent.instance if parent else None
        #: What serves the calls that may start early.
        self.early: Any = None
        #: Whether it runs a statement ahead of its turn.
        self.is_early = False
        #: The nearest step around that has a retry, and the turns of the loops that are going on inside the outermost.
        self.tries: Tries | None = parent.tries if parent else None
        self.place: Hashable = parent.place if parent else None
        #: What a `fail` here would reject.
        self.last_change: Change | None = None
        self.counts: dict[str, int] = {}
        self.ctx = ExecutionContext(self)

    def fork(self, path: str, own: Iterable[str] = ()) -> Scope:
        """A scope that starts with this one's values, and keeps its changes to the `own` slots to itself."""
        return Scope(self.run, self, path, {slot: CellType(self.cell(slot).cell_contents) for slot in own})

    def lineage(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def cell(self, slot: str) -> CellType:
        cell = self.cells.get(slot)
        if cell is None:
            return self.parent.cell(slot) if self.parent else self.cells.setdefault(slot, CellType(UNSET))
        return cell

    def value(self, slot: str) -> Any:
        if slot in self.cells:
            return self.cells[slot].cell_contents
        return self.parent.value(slot) if self.parent else UNSET

    def enter(self, unit: Unit) -> Coroutine[Any, Any, int | None]:
        code = unit.code
        run = self.run
        function = FunctionType(code, run.namespace, None, None, tuple(map(self.cell, code.co_freevars)))
        coroutine: Coroutine[Any, Any, int | None] = function(self)
        if len(run.entered) > run.most_entered:
            run.forget_ended()
        run.entered.append(coroutine)
        return coroutine

    def next_id(self, key: str) -> str:
        """An id for what the statement with this key does now. It never depends on timing."""
        count = self.counts[key] = self.counts.get(key, 0) + 1
        return f"{self.path}{key}#{count}"
