"""Spares most plans the analysis of their flows while they are checked."""

from __future__ import annotations

from ..check.facts import Checked
from ..modules.description import Operation, Parameter
from ..syntax import nodes as n
from .records import Origins


def trusted_parameter(operation: Operation, name: str) -> Parameter | None:
    """The parameter that an argument fills, if that or a part of it is trusted."""
    parameter = operation.parameter(name)
    if parameter is None or parameter.trusted:
        return parameter
    if operation.wraps_params and operation.takes_trusted and name == "params":
        # The tool gets the fields of this one as its arguments.
        fields = {name: each.schema for name, each in operation.parameters.items()}
        return parameter._replace(schema={"properties": fields})
    return None


def may_reach_trusted(checked: Checked, origins: Origins | None) -> bool:
    """False if each trusted parameter plainly gets nothing but literals, and params that the plan never sets."""
    passed = (
        each.value
        for call in checked.facts.calls.values()
        for operation in call.possible_operations
        if operation.takes_trusted
        for each in call.arguments
        if trusted_parameter(operation, each.name)
    )
    symbols = checked.resolved.symbols
    params = {each for each in checked.resolved.params if each.step is None}
    read = set()
    for value in passed:
        names = {symbols.get(node) for node in n.walk([value]) if type(node) is n.Name}
        if origins or not names <= params:
            return True
        read |= names
    return bool(read) and any(type(node) is n.Target and symbol in read for node, symbol in symbols.items())
