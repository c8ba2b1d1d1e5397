"""What the checker hands to the compiler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..diagnostics import Diagnostic
from ..modules.description import Module, Operation, Parameter
from ..syntax import nodes as n
from ..syntax.parser import Tree
from ..values.shapes import NOTHING, Shape
from .definitions import Function
from .header import Meta
from .outline import Outline
from .resolver import Resolved
from .step_options import StepOutline


class Read(NamedTuple):
    """Which of a name's meanings it may have where it is read: a variable's slot, a step's id, or both."""

    slot: str | None
    step: str | None = None
    may_be_unset: bool = False


class Passed(NamedTuple):
    """An argument. `parameter` is None if the checker proved that the value fits as it is."""

    name: str
    value: n.Expr
    parameter: Parameter | None


class CallFacts(NamedTuple):
    module: Module
    #: None if the operation is known only at run time, as the argument `module.op_key`.
    operation: Operation | None
    arguments: tuple[Passed, ...]

    @property
    def possible_operations(self) -> list[Operation]:
        return [self.operation] if self.operation else [*self.module.operations.values()]


class DefaultResult(NamedTuple):
    """A step's result where it reaches its end."""

    #: The names that are bound in it, each with whether it is sure to be.
    fields: dict[str, bool]
    #: Whether the value of its last action may be needed instead.
    uses_last: bool
    #: The names among its fields that two parallel branches bind.
    clashes: tuple[str, ...] = ()


class Facts:
    """What following the paths through a plan has found out about its nodes."""

    def __init__(self) -> None:
        self.shapes: dict[n.Expr, Shape] = {}
        #: For every name that is read, but for a comprehension's own.
        self.reads: dict[n.Name, Read] = {}
        self.calls: dict[n.Action, CallFacts] = {}
        self.results: dict[n.Step, DefaultResult] = {}
        #: The value of the plan, or of the function.
        self.returned = NOTHING
        #: The `in` tests that let a value through to a trusted parameter. The analysis of flows finds them.
        self.exact_tests: set[n.Compare] = set()
        #: The paths whose every key is known to be that of a field which is there: see `tables.py`.
        self.cells: set[n.Path] = set()
        #: The variables that hold such a table or its rows, whose other columns may not be plain.
        self.partly_checked: set[str] = set()


class Checked(NamedTuple):
    tree: Tree
    meta: Meta
    outline: Outline
    resolved: Resolved
    facts: Facts
    diagnostics: list[Diagnostic]
    #: The body of each function, after those that it calls. The plan's `facts.calls` has their calls too.
    functions: Mapping[str, Checked] = {}
    #: Set if this is such a body.
    function: Function | None = None

    @property
    def all_steps(self) -> list[StepOutline]:
        """Those of its functions too."""
        return [step for each in (self, *self.functions.values()) for step in each.outline.steps.values()]

    @property
    def has_undo(self) -> bool:
        return any(step.node.undo for step in self.all_steps)

    @property
    def variables(self) -> list[str]:
        """The params, and then every variable that the plan sets, in written order."""
        return [*self.resolved.table.variables]
