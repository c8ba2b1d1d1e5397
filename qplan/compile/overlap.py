"""Finds where read-only calls may start early, and what each statement there has to wait for.

A barrier is a statement that no later call may start ahead of: it has an effect, or may keep that call from being
made. A stretch is the statements up to and including the next barrier.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..check.facts import Checked
from ..syntax import nodes as n
from .program import EarlyStatement
from .writer import Code, unit_of


class Stretches:
    def __init__(self, checked: Checked) -> None:
        self.outline = checked.outline
        self.calls = checked.facts.calls
        self.function_uses = checked.resolved.calls
        #: Whether the plan has calls that could overlap at all.
        self.any = sum(map(self.is_slow_read, self.calls)) > 1
        self._barriers: dict[n.Statement, bool] = {}
        if self.any:
            # A `return` at the end of a step keeps nothing from running.
            last_statements = [step.body[-1] for step in self.outline.steps if step.body]
            self._barriers = {node: self._calls_function(node) for node in last_statements if type(node) is n.Return}

    def is_slow_read(self, node: n.Statement) -> bool:
        call = self.calls.get(node) if type(node) is n.Action and not node.is_async else None
        operation = call.operation if call else None
        return operation is not None and operation.read_only and not operation.traits.pure

    def is_independent(self, node: n.Statement) -> bool:
        """Whether no call in the statement may guard a later one, or depend on an earlier one."""
        operations = (self.calls[inner].operation for inner in n.walk([node]) if type(inner) is n.Action)
        return all(each is not None and (each.traits.independent or each.traits.pure) for each in operations)

    def may_run_ahead(self, node: n.Statement) -> bool:
        if type(node) is not n.Action:
            return isinstance(node, (n.Assign, n.Return))
        operation = self.calls[node].operation
        return not (node.is_async or operation is None or operation.traits.in_turn)

    def is_barrier(self, node: n.Statement) -> bool:
        if node not in self._barriers:
            self._barriers[node] = self._calls_function(node) or self._is_barrier(node)
        return self._barriers[node]

    def _calls_function(self, node: n.Statement) -> bool:
        """One of the plan's own may `fail`, and runs only in the plan's own line of work."""
        return bool(self.function_uses) and any(inner in self.function_uses for inner in n.walk([node]))

    def _is_barrier(self, node: n.Statement) -> bool:
        match node:
            case n.Assign() | n.Print() | n.Yield():
                return False
            case n.Action():
                operation = self.calls[node].operation
                return operation is None or not operation.read_only
            case n.Step() if node.undo:
                return True
            case n.Step() if self.outline.steps[node].then == "jump" or self._is_jumped_into(node):
                return True
            case n.Step() | n.Block() | n.Each():
                return any(map(self.is_barrier, node.body))
            case n.If():
                return any(self.is_barrier(inner) for arm in node.arms for inner in arm.body)
            case n.Parallel():
                return any(map(self.is_barrier, node.branches))
            case _:
                return True  # which is always safe, for a new kind of statement too

    def _is_jumped_into(self, node: n.Step | n.Block) -> bool:
        return any(inner in self.outline.entries for inner in node.body)

    def open_body(self, node: n.Statement) -> n.Body | None:
        """The body of a statement that a stretch goes on into, or None."""
        if not isinstance(node, (n.Step, n.Block)) or self._is_jumped_into(node):
            return None
        if isinstance(node, n.Step) and self.outline.steps[node].timeout:
            return None  # An early start would give a call more than that time.
        if isinstance(node, n.Step) and node.undo:
            return None  # Its calls are made between its start and its completion.
        return node.body

    def extent(self, body: n.Body, start: int = 0) -> tuple[int, int]:
        """Where the stretch that starts here ends, and how many calls in it could overlap."""
        slow_reads = 0
        for index in range(start, len(body)):
            node = body[index]
            if inner := self.open_body(node):
                _, inner_reads = self.extent(inner)
                slow_reads += inner_reads
            elif self.is_slow_read(node):
                slow_reads += 1
            if self.is_barrier(node):
                return index + 1, slow_reads
        return len(body), slow_reads


class _Noted(NamedTuple):
    """An `EarlyStatement`, before it is known whether it needs code of its own."""

    code: Code | None
    sources: dict[str, int]
    written: list[str]
    after: tuple[int, ...]
    steps: tuple[str, ...]
    is_slow_read: bool
    is_independent: bool


class Recorder:
    """The statements of one stretch, noted as they are compiled."""

    def __init__(self) -> None:
        self._noted: list[_Noted] = []
        #: For each slot, the position of the latest statement that sets it.
        self._setters: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._noted)

    def note(
        self,
        code: Code | None,
        used: list[str],
        written: list[str],
        steps: tuple[str, ...],
        *,
        after: Iterable[int] = (),
        is_slow_read: bool = False,
        is_independent: bool = True,
    ) -> None:
        """`code` is None for a statement that runs only in its turn."""
        sources = {slot: self._setters.get(slot, -1) for slot in used}
        waits_for = tuple({*sources.values(), *after} - {-1})
        self._setters.update(dict.fromkeys(written, len(self._noted)))
        self._noted.append(_Noted(code, sources, written, waits_for, steps, is_slow_read, is_independent))

    def seal(self, start: int, steps: tuple[str, ...]) -> None:
        """End a step that handles errors. What it set, from `start` on, is known only once all of it has run."""
        written = [slot for noted in self._noted[start:] for slot in noted.written]
        self.note([], written, written, steps, after=range(start, len(self._noted)))

    def early_statements(self) -> list[EarlyStatement]:
        """Only the slow reads, and what they wait for, get code that can run ahead."""
        needed: set[int] = set()
        found = []
        for position, noted in reversed(list(enumerate(self._noted))):
            unit = None
            if noted.code is not None and (noted.is_slow_read or position in needed):
                needed.update(noted.after)
                unit = unit_of(noted.code, [*noted.sources, *noted.written], noted.written)
            found.append(EarlyStatement(unit, noted.sources, noted.after, noted.steps, noted.is_independent))
        return found[::-1]
