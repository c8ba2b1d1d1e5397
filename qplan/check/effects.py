"""What a plan may touch, and whether the paths and URLs that it spells out are allowed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import Diagnostic, PermissionDenied, QPlanError
from ..modules.arguments import targets
from ..policy.permissions import Permissions
from ..syntax import nodes as n
from ..values.paths import MISSING
from .calls import constant
from .facts import CallFacts, Checked

_ORIGIN = r"(?i)(https?://([^/?#*\\]*))(?:[/?#]|$)"


class Effects(NamedTuple):
    """What a plan may touch. A `*` stands for a part that only the run can tell."""

    modules: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    hosts: tuple[str, ...]
    #: The calls that are not read-only, as a module's id and its operation.
    changes: tuple[str, ...]

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(sorted({*self.reads, *self.writes}))


class Reach(NamedTuple):
    """A path or URL that is passed to a module."""

    at: int
    access: str
    pattern: str
    is_literal: bool


def effects_of(checked: Checked) -> Effects:
    calls = checked.facts.calls.values()
    reached: dict[str, set[str]] = {"read": set(), "write": set(), "net": set()}
    for _, access, pattern, _ in reaches_of(checked):
        origin = re.match(_ORIGIN, pattern)
        reached[access].add(pattern if access != "net" else origin[2].rpartition("@")[2].lower() if origin else "*")
    changes = {
        call.operation.label if call.operation else f"{call.module.id} *"
        for call in calls
        if any(each.is_change for each in ([call.operation] if call.operation else call.module.operations.values()))
    }
    return Effects(*(tuple(sorted(each)) for each in ({call.module.id for call in calls}, *reached.values(), changes)))


def reaches_of(checked: Checked) -> list[Reach]:
    return [*dict.fromkeys(reach for call in checked.facts.calls.values() for reach in _reaches(call))]


def _reaches(call: CallFacts) -> Iterator[Reach]:
    for operation in [call.operation] if call.operation else call.module.operations.values():
        for name, value, _ in call.arguments:
            parameter = operation.parameter(name)
            if parameter is None or not parameter.access:
                continue
            if call.operation and (known := constant(value)) is not MISSING:
                yield from (Reach(value.at, *target, True) for target in targets(parameter, known))
            else:
                pattern = re.sub(r"\*+", "*", _pattern(value))
                yield from (Reach(value.at, access, pattern, False) for access in sorted(parameter.access))


def _pattern(expr: n.Expr) -> str:
    expr = n.ungrouped(expr)
    if type(expr) is n.Const and type(expr.value) is str:
        return expr.value
    if type(expr) is n.Arithmetic and set(expr.operators) == {"+"}:
        return "".join(map(_pattern, expr.operands))
    return "".join(map(_pattern, expr.parts)) if type(expr) is n.Template else "*"


def denials(checked: Checked, reaches: list[Reach], permissions: Permissions) -> list[Diagnostic]:
    """An error for each literal path, and each URL with a literal host, that is not allowed."""
    found = []
    for at, access, pattern, is_literal in reaches:
        origin = re.match(_ORIGIN, pattern) if access == "net" else None
        try:
            if is_literal or origin:
                permissions.check(access, pattern if is_literal or not origin else origin[1])
        except PermissionDenied as error:
            found.append(checked.tree.source.diagnostic(at, "permission", error.message))
        except QPlanError:
            pass  # a malformed path or URL is an ordinary error, for the step's policy
    return found
