"""Finds the straight runs in which read-only calls may start early, and what each statement of one waits for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..check.facts import Checked
from ..syntax import nodes as n
from .program import EarlyStatement
from .writer import Code, unit_of


class Runs:
    """A barrier is a statement that no later call may start ahead of: it has an effect, or may keep it from running."""

    def __init__(self, checked: Checked) -> None:
        self.outline, self.calls = checked.outline, checked.facts.calls
        self.any = sum(self.is_slow_read(call.node) for call in self.calls.values()) > 1
        self._barriers: dict[int, bool] = {}
        for step in self.outline.steps.values() if self.any else ():
            if step.node.body and type(step.node.body[-1]) is n.Return:
                self._barriers[id(step.node.body[-1])] = False

    def is_slow_read(self, node: n.Statement) -> bool:
        operation = self.calls[id(node)].operation if type(node) is n.Action and not node.is_async else None
        return operation is not None and operation.read_only and not operation.traits.pure

    def is_independent(self, node: n.Statement) -> bool:
        """Whether no call in the statement may guard a later one, or depend on an earlier one."""
        operations = (self.calls[id(inner)].operation for inner in n.walk(node) if type(inner) is n.Action)
        return all(each is not None and (each.traits.independent or each.traits.pure) for each in operations)

    def may_run_ahead(self, node: n.Statement) -> bool:
        if type(node) is not n.Action:
            return isinstance(node, n.Assign | n.Return)
        operation = self.calls[id(node)].operation
        return not (node.is_async or operation is None or operation.traits.in_turn)

    def is_barrier(self, node: n.Statement) -> bool:
        if id(node) not in self._barriers:
            self._barriers[id(node)] = self._bars(node)
        return self._barriers[id(node)]

    def _bars(self, node: n.Statement) -> bool:
        match node:
            case n.Action():
                operation = self.calls[id(node)].operation
                return operation is None or not operation.read_only
            case n.Step() if self.outline.steps[id(node)].then == "jump" or self._is_jumped_into(node):
                return True
            case n.Step() | n.Block() | n.Each():
                return any(map(self.is_barrier, node.body))
            case n.If():
                return any(self.is_barrier(inner) for arm in node.arms for inner in arm.body)
            case n.Parallel():
                return any(map(self.is_barrier, node.branches))
        return not isinstance(node, n.Assign | n.Print | n.Yield)

    def _is_jumped_into(self, node: n.Step | n.Block) -> bool:
        return any(id(inner) in self.outline.entries for inner in node.body)

    def is_open(self, node: n.Statement) -> bool:
        """Whether a run goes on inside the statement. An early start would give a call more than its `timeout`."""
        if type(node) is n.Step:
            return not self.outline.steps[id(node)].timeout and not self._is_jumped_into(node)
        return type(node) is n.Block and not self._is_jumped_into(node)

    def extent(self, body: Sequence[n.Statement], start: int = 0) -> tuple[int, int]:
        """Where the run that starts here ends, its barrier included, and how many calls in it could overlap."""
        reads = 0
        for index in range(start, len(body)):
            node = body[index]
            reads += self.extent(node.body)[1] if self.is_open(node) else self.is_slow_read(node)  # type: ignore[union-attr]
            if self.is_barrier(node):
                return index + 1, reads
        return len(body), reads


class _Noted(NamedTuple):
    code: Code | None
    sources: dict[str, int]
    written: list[str]
    after: tuple[int, ...]
    is_slow_read: bool
    steps: tuple[str, ...]
    is_independent: bool


class Recorder:
    """The statements of one run, noted as they are compiled."""

    def __init__(self) -> None:
        self._noted: list[_Noted] = []
        self._setters: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._noted)

    def note(
        self,
        code: Code | None,
        used: list[str],
        written: list[str],
        is_slow_read: bool = False,
        after: Iterable[int] = (),
        steps: tuple[str, ...] = (),
        is_independent: bool = True,
    ) -> None:
        """`code` is None for a statement that runs only in its turn."""
        sources = {slot: self._setters.get(slot, -1) for slot in used}
        waits = tuple({*sources.values(), *after} - {-1})
        self._setters.update(dict.fromkeys(written, len(self._noted)))
        self._noted.append(_Noted(code, sources, written, waits, is_slow_read, steps, is_independent))

    def seal(self, start: int, steps: tuple[str, ...]) -> None:
        """What the statements from `start` on have set is known only once none of them has failed."""
        written = [slot for noted in self._noted[start:] for slot in noted.written]
        self.note([], written, written, after=range(start, len(self._noted)), steps=steps)

    def early_statements(self) -> list[EarlyStatement]:
        needed: set[int] = set()
        found = []
        for position, noted in reversed(list(enumerate(self._noted))):
            unit = None
            if noted.code is not None and (noted.is_slow_read or position in needed):
                needed.update(noted.after)
                unit = unit_of(noted.code, [*noted.sources, *noted.written], noted.written)
            found.append(EarlyStatement(unit, noted.sources, noted.after, noted.steps, noted.is_independent))
        return found[::-1]
