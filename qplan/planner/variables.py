"""The variables that one plan leaves to the next."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..check.checker import check
from ..check.facts import Checked
from ..errors import PlanFailed
from ..flows.records import Origins, Source, Sources, in_order
from ..modules.registry import ModuleRegistry
from ..plan import Plan
from ..syntax.tokens import identifier
from ..values import measure
from ..values.shapes import Shape
from .samples import shape_of
from .signatures import short_type

MOST_VARIABLES = 200
#: In characters and items, as `Limits.value_size` counts. A table of 20,000 short rows has about a million.
KEEP = 10_000_000


@dataclass(slots=True, eq=False)
class Variable:
    #: Never changed: a plan copies a shared value first.
    value: Any
    shape: Shape
    #: None until it is measured, which takes a walk over all of it.
    size: float | None = None
    #: The value as JSON text, once a saved state has held it. An agent saves its state after every plan.
    stored: str | None = None

    def summary(self) -> dict[str, Any]:
        """Its shape, and the number of its items, fields or characters."""
        summary: dict[str, Any] = {"shape": short_type(self.shape)}
        if isinstance(self.value, list | dict | str):
            summary["size"] = len(self.value)
        return summary

    def is_clearly_over(self, size: float) -> bool:
        """Whether its own items, and those of its rows, come to more than a size. That takes no walk over all of it."""
        if self.size is not None:
            return self.size > size
        if not isinstance(self.value, list | dict | str):
            return False
        if len(self.value) > size or not isinstance(self.value, list):
            return len(self.value) > size
        return len(self.value) + sum(len(row) for row in self.value if type(row) in (list, dict)) > size

    def measure(self) -> None:
        try:
            self.size = measure(self.value)
        except PlanFailed:  # It is past the limit on a value's size or depth.
            self.size = math.inf


def names_in(source: str) -> frozenset[str]:
    """Every word of a plan that could be a variable's name."""
    return frozenset(re.findall(r"(?:\w|[^\x00-\x7f\s])+", identifier(source)))


class Variables:
    """The variables by name, with the one that was used longest ago first, and where their values came from."""

    def __init__(self, keep: int) -> None:
        self.by_name: dict[str, Variable] = {}
        self.sources: dict[str, Sources] = {}
        #: The sources of the values that the model has been shown. It can copy those into any literal.
        self.seen: Sources = ()
        self._keep = keep

    def origins(self, names: Collection[str]) -> Origins | None:
        """What a plan starts with that is given these variables."""
        sources = tuple([(name, self.sources[name]) for name in names if name in self.sources])
        return _origins(sources, self.seen) if sources or self.seen else None

    def follow(self, plan: Plan, names: Collection[str], has_failed: bool) -> None:
        """Note the sources of the variables that a plan has ended with. One that it left alone may have gained some."""
        found = plan.flows.variables(has_failed) if names else {}
        for name in names:
            if found.get(name):
                self.sources[name] = found[name]
            elif name in found:
                self.sources.pop(name, None)

    def show(self, sources: Iterable[Source]) -> None:
        """Note that the model has seen values from these. One for each module and host keeps the list short."""
        known = {(each.module, each.host): each for each in [*sources, *self.seen]}
        if len(known) > len(self.seen):
            self.seen = in_order(known.values())

    def among(self, names: frozenset[str]) -> dict[str, Variable]:
        return {name: variable for name, variable in self.by_name.items() if name in names}

    def update(self, values: Mapping[str, Any], given: Mapping[str, Variable]) -> dict[str, Variable]:
        """Keep what a plan ended with, having been `given` some of it. Gives the variables that it has set."""
        new = {}
        for name, value in values.items():
            if name not in given or given[name].value is not value:
                self.by_name.pop(name, None)
                self.by_name[name] = new[name] = Variable(value, shape_of(value))
            elif name in self.by_name:
                self.by_name[name] = self.by_name.pop(name)
        return new

    def unmeasured(self) -> list[Variable]:
        return [variable for variable in self.by_name.values() if variable.size is None]

    def copy(self) -> Variables:
        other = Variables(self._keep)
        other.by_name = self.by_name.copy()
        other.sources = self.sources.copy()
        other.seen = self.seen
        return other

    def trim(self) -> list[str]:
        """Forget the oldest variables until those that are measured fit, and give their names."""
        forgotten = self._left_out(self._keep)
        for name in forgotten:
            del self.by_name[name]
            self.sources.pop(name, None)
        return forgotten

    def fitting(self, keep: int | None) -> dict[str, Variable]:
        """The variables that fit in `keep`, and in the usual bound."""
        room = self._keep if keep is None else min(keep, self._keep)
        long = {name for name, each in self.by_name.items() if each.is_clearly_over(room)}
        measure_all([each for name, each in self.by_name.items() if name not in long])
        left_out = {*long, *self._left_out(room)}
        return {name: variable for name, variable in self.by_name.items() if name not in left_out}

    def _left_out(self, room: float) -> list[str]:
        count = 0
        names = []
        for name, variable in reversed(self.by_name.items()):
            size = variable.size or 0
            if size <= room and count < MOST_VARIABLES:
                room -= size
                count += 1
            else:
                names.append(name)
        return names


@lru_cache(maxsize=256)  # A conversation asks for the same ones plan after plan.
def _origins(variables: tuple[tuple[str, Sources], ...], literals: Sources) -> Origins:
    return Origins(dict(variables), literals)


def check_with(plan: Plan, variables: Mapping[str, Variable], registry: ModuleRegistry | None = None) -> Checked:
    """The plan checked again, against the shapes of the variables that it is given, and perhaps other modules."""
    first = plan._prepared.checked
    if not variables and registry is None:
        return first
    registry = registry or plan.registry
    shapes = {name: variable.shape for name, variable in variables.items()}
    checked = check(first.tree, registry, plan._params, False, shapes)
    if variables and set(checked.diagnostics) - set(first.diagnostics):
        # Those shapes came from a sample, which may lack what one row in a thousand has.
        shapes = {name: shape_of(variable.value, in_full=True) for name, variable in variables.items()}
        checked = check(first.tree, registry, plan._params, False, shapes)
    return checked


def measure_all(variables: list[Variable]) -> None:
    for variable in variables:
        if variable.size is None:
            variable.measure()
