"""What a plan may touch, and whether the paths and URLs that it spells out are allowed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..diagnostics import Diagnostic
from ..errors import PermissionDenied, QPlanError
from ..modules.arguments import targets
from ..policy.permissions import Permissions
from ..syntax import nodes as n
from ..syntax.written import constant
from ..values.paths import MISSING
from .facts import CallFacts, Checked

_ORIGIN = r"(?i)(?P<origin>https?://(?P<authority>[^/?#*\\]*))(?:[/?#]|$)"


class Touched(NamedTuple):
    """What a plan may touch. A `*` stands for a part that only the run can tell."""

    modules: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    hosts: tuple[str, ...]
    #: The calls that are not read-only, as a module's id and its operation.
    changes: tuple[str, ...]


class Reach(NamedTuple):
    """A path or URL that is passed to a module."""

    value: n.Expr
    #: "read", "write" or "net".
    access: str
    pattern: str
    is_literal: bool


def touched_by(checked: Checked) -> Touched:
    calls = checked.facts.calls.values()
    reaches = reaches_of(checked)
    changing = [call for call in calls if any(each.is_change for each in call.possible_operations)]
    modules = {call.module.id for call in calls}
    reads = {reach.pattern for reach in reaches if reach.access == "read"}
    writes = {reach.pattern for reach in reaches if reach.access == "write"}
    hosts = {host_in(reach.pattern) for reach in reaches if reach.access == "net"}
    for operation in (each for call in calls for each in call.possible_operations):
        reads.update(operation.touches.get("read", ()))
        writes.update(operation.touches.get("write", ()))
        hosts.update(operation.touches.get("net", ()))
    changes = {call.operation.label if call.operation else f"{call.module.id} *" for call in changing}
    return Touched(*(tuple(sorted(each)) for each in (modules, reads, writes, hosts, changes)))


def host_of(call: CallFacts) -> str | None:
    """The one host that a call's URLs spell out, "*" if there is none such, and None if it takes no URL."""
    if not any(each.needs("net") for each in call.possible_operations):
        return None
    hosts = {host_in(reach.pattern) for reach in _reaches(call) if reach.access == "net"}
    return hosts.pop() if len(hosts) == 1 else "*"


def host_in(url: str) -> str:
    found = re.match(_ORIGIN, url)
    return found["authority"].rpartition("@")[2].lower() if found else "*"


def reaches_of(checked: Checked) -> list[Reach]:
    return [*dict.fromkeys(reach for call in checked.facts.calls.values() for reach in _reaches(call))]


def _reaches(call: CallFacts) -> Iterator[Reach]:
    for operation in call.possible_operations:
        for passed in call.arguments:
            parameter = operation.parameter(passed.name)
            if parameter is None or not parameter.access:
                continue
            known = constant(passed.value)
            if call.operation and known is not MISSING:
                for access, target in targets(parameter, known):
                    yield Reach(passed.value, access, target, is_literal=True)
            else:
                pattern = re.sub(r"\*+", "*", _pattern(passed.value))
                for access in sorted(parameter.access):
                    yield Reach(passed.value, access, pattern, is_literal=False)


def _pattern(expr: n.Expr) -> str:
    """The text of an expression, with a `*` for each part that only the run can tell."""
    expr = n.ungrouped(expr)
    if type(expr) is n.Const and type(expr.value) is str:
        return expr.value
    if type(expr) is n.Arithmetic and set(expr.operators) == {"+"}:
        return "".join(map(_pattern, expr.operands))
    if type(expr) is n.Template:
        return "".join(map(_pattern, expr.parts))
    return "*"


def denials(checked: Checked, reaches: list[Reach], permissions: Permissions) -> list[Diagnostic]:
    """An error for each literal path, and each URL with a literal host, that is not allowed."""
    found = []
    for reach in reaches:
        try:
            if reach.is_literal:
                permissions.check(reach.access, reach.pattern)
            elif reach.access == "net" and (url := re.match(_ORIGIN, reach.pattern)):
                permissions.check(reach.access, url["origin"])
        except PermissionDenied as error:
            found.append(checked.tree.source.diagnostic(reach.value, "permission", error.message))
        except QPlanError:
            pass  # A malformed path or URL is an ordinary error, for the step's policy to handle.
    return found
