"""Spares most plans the analysis of their flows while they are checked."""

from __future__ import annotations

from ..check.facts import Checked
from ..syntax import nodes as n
from .records import Origins


def may_reach_trusted(checked: Checked, origins: Origins | None) -> bool:
    """False if each trusted parameter plainly gets nothing but literals, and params that the plan never sets."""
    passed = [
        each.value
        for call in checked.facts.calls.values()
        for operation in call.possible_operations
        if operation.takes_trusted
        for each in call.arguments
        if (parameter := operation.parameter(each.name)) and parameter.trusted
    ]
    if passed and origins:
        return True
    symbols = checked.resolved.symbols
    read = {symbols.get(node) for node in n.walk(passed) if type(node) is n.Name}
    if not read:
        return False
    unchanged = {each for each in checked.resolved.params if each.step is None}
    unchanged -= {symbol for node, symbol in symbols.items() if type(node) is n.Target}
    return not read <= unchanged
