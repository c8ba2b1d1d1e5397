"""A compiled plan: what the compiler hands to the runtime."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from types import CodeType
from typing import Any, NamedTuple

from ..modules.description import Module, Operation, Parameter

#: What a slot holds before it is set. Compiled code spells it `...`, which loads faster than a name.
UNSET: Any = ...
#: The cells that every run provides: the turns left before the meter is due, the largest size of a value, and a size
#: up to which a new value need not be reported to the meter.
METERED = ("fuel", "most", "small")


class Location(NamedTuple):
    """Where a statement stands: its first line, and the ids of the steps around it from the outermost in."""

    line: int
    steps: tuple[str, ...]
    #: The function that it stands in. Its `steps` are then those inside that function.
    function: str | None = None

    @property
    def step(self) -> str | None:
        return self.steps[-1] if self.steps else None


class Unit:
    """The code of one `async def unit(scope)`, whose free variables are slots. It is compiled on first use."""

    def __init__(self, build: Callable[[], CodeType], writes: tuple[str, ...]) -> None:
        self._build = build
        #: The slots that it may set.
        self.writes = writes

    @cached_property
    def code(self) -> CodeType:
        code = self._build()
        self._build = lambda: code  # which frees the syntax tree
        return code


@dataclass(slots=True, eq=False)
class FunctionCode:
    """A function that the plan defines."""

    unit: Unit
    #: The slots of its parameters.
    parameters: tuple[str, ...]
    #: Whether its variables are Python's own locals, and its parameters those of the unit. That is much faster to call.
    keeps_locals: bool


@dataclass(slots=True)
class Site:
    """One action of the plan."""

    #: Its line and offset, from which the ids of its calls are made.
    key: str
    place: Location
    module: Module
    #: None if only the run can tell.
    operation: Operation | None
    #: The arguments that the checker could not prove, each with the types that need no fitting.
    checks: tuple[tuple[str, frozenset[type], Parameter], ...]
    #: Whether the arguments must also be checked together, or against the permissions.
    guarded: bool
    #: Whether it makes a change that is not idempotent, and whose success rules out a retry of its step.
    ends_try: bool = False


class Policy(NamedTuple):
    """One step, as the runtime needs it."""

    id: str
    desc: str
    place: Location
    retries: int
    #: Whether its tries have a `TryLog`.
    has_changes: bool


class UndoBlock(NamedTuple):
    """The `undo` of the step with this id."""

    step: str
    #: Its line and offset, from which the ids of its calls are made.
    key: str
    unit: Unit
    #: All that it uses. Their values are kept from the moment that the step completes.
    slots: tuple[str, ...]


class EarlyStatement(NamedTuple):
    """One statement of a stretch in which read-only calls may start early."""

    #: None if it may not, or need not, run ahead of its turn.
    unit: Unit | None
    #: For each slot that it uses, the position of the statement that sets it last before this one, or -1.
    sources: dict[str, int]
    #: The positions of the statements that must have ended before it starts.
    after: tuple[int, ...]
    #: The ids of the steps around it.
    steps: tuple[str, ...]
    #: Whether all the calls in it are `independent` or pure.
    is_independent: bool


class Program(NamedTuple):
    main: Unit
    #: The objects that the code names.
    constants: dict[str, Any]
    #: A line number in the code is an index into these.
    places: list[Location]
    has_undo: bool
    #: The variables that are known to be plain only where this code reads them.
    partly_checked: Collection[str] = ()
