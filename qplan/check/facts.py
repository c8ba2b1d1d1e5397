"""What the checker hands to the compiler."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import Diagnostic
from ..modules.description import Module, Operation, Parameter
from ..syntax import nodes as n
from ..syntax.parser import Tree
from ..values.shapes import Shape
from .header import Meta
from .outline import Outline


class Read(NamedTuple):
    """What a name means where it is read: a variable's slot, a step's id, or both."""

    slot: str | None
    step: str | None = None
    may_be_unset: bool = False


class Passed(NamedTuple):
    """An argument. `parameter` is None if the checker proved that the value fits as it is."""

    name: str
    value: n.Expr
    parameter: Parameter | None


class CallFacts(NamedTuple):
    node: n.Action
    module: Module
    #: None if the operation is known only at run time, as the argument `module.op_key`.
    operation: Operation | None
    arguments: tuple[Passed, ...]


class DefaultResult(NamedTuple):
    """A step's result where it reaches its end: the names bound in it, with whether each is sure to be."""

    fields: dict[str, bool]
    #: Whether the value of its last action may be needed instead.
    uses_last: bool


class Facts:
    """Tables keyed by the `id()` of a node."""

    def __init__(self) -> None:
        self.shapes: dict[int, Shape] = {}
        self.reads: dict[int, Read] = {}
        self.calls: dict[int, CallFacts] = {}
        self.results: dict[int, DefaultResult] = {}
        #: Every variable that the plan sets, in written order.
        self.variables: dict[str, None] = {}


class Checked(NamedTuple):
    tree: Tree
    meta: Meta
    outline: Outline
    facts: Facts
    diagnostics: list[Diagnostic]
