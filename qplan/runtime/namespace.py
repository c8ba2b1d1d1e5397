"""Everything that compiled code can name. It has no builtins."""

from __future__ import annotations

import math
import sys
from types import CoroutineType
from typing import Any

from ..compile.program import Program
from ..errors import PlanFailed
from ..values import arithmetic, changes, operators, ordering, paths, rows
from ..values.allowed import is_allowed
from ..values.budget import reserve
from ..values.builtins import FUNCTIONS
from ..values.functions import entries_of, lazy_range
from ..values.kinds import seconds
from ..values.plain import measure
from ..values.text import concat, to_text
from ..values.unpacking import are_lists_of, unclear_pairs, unpacked
from . import names, policies, undo
from .dispatch import dispatch, start
from .failures import FAILURES, PLACES, Ending, fail, located
from .functions import bind_function, call_function
from .meter import COUNTDOWNS
from .overlap import EarlyStarts
from .parallel import Fan
from .retries import end_tries, turns
from .state import Scope
from .tries import TryLog


def sized(value: Any) -> Any:
    """A text, list or object that has just been built, if it is within the limits."""
    reserve(len(value), 0)
    return value


def insert(value: Any, name: str) -> str:
    """`${name}`"""
    if value is None:
        raise PlanFailed(f"{name} is null where a value is needed; `?? default` gives it one")
    return to_text(value)


def keep(scope: Scope, box: list[Any], value: Any) -> Any:
    """Keep a value for the later turns of a loop, unless a durable run has put in a meter that counts on every turn."""
    if scope.meter is scope.run.meter:
        box.append(value)
    return value


def unless_pairs(scope: Scope, items: Any, names: tuple[str, str]) -> Any:
    """What `each (a, b)` goes over, unless its author is likely to have meant `each [a, b]`."""
    if are_lists_of(2, items) and not scope.run.clock.repeats_as_stored(scope):
        raise PlanFailed("; ".join(unclear_pairs(*names)))
    return items


_BY_OWN_NAME: list[Any] = [
    *(abs, dict, float, int, len, list, str, type, math.ceil, math.floor),
    *(arithmetic.plus, arithmetic.minus, arithmetic.times, arithmetic.quotient, arithmetic.remainder),
    *(operators.add, operators.subtract, operators.multiply, operators.divide, operators.modulo, operators.addend),
    *(ordering.compare, operators.contains, operators.equal, operators.exists, operators.to_key, is_allowed),
    *(
        paths.slice_of,
        paths.items_of,
        paths.pairs_of,
        paths.read,
        paths.absent,
        changes.extend,
        changes.put,
        rows.note_rows,
    ),
    *(concat, entries_of, insert, keep, measure, sized, lazy_range, names.bound_only, names.resolve, names.unset),
    *(policies.handle, policies.jump, policies.retry, policies.retry_codes, seconds, policies.within),
    *(unpacked, unless_pairs, located, undo.completed, undo.reraise, undo.start_logged, undo.undo_branch),
    *(dispatch, start, fail, Ending, Fan, TryLog, end_tries, turns, bind_function, call_function),
]
_NAMES = {
    "__builtins__": {},
    **{each.__name__: each for each in _BY_OWN_NAME},
    **{f"{name}()": function.run for name, function in FUNCTIONS.items()},
    "coroutine": CoroutineType,
    "countdowns": COUNTDOWNS,
    "early": EarlyStarts,
    "failures": FAILURES,
    "refcount": sys.getrefcount,
    "scalars": frozenset({int, float, str, bool}),
    "plain_text": frozenset({int, str}),
    "growing": frozenset({list, str, dict}),
}


def namespace_of(program: Program) -> dict[str, Any]:
    """The program's globals. They are the same for every run, which lets CPython specialise its code."""
    if PLACES not in program.constants:
        program.constants.update(_NAMES, **{PLACES: program.places})
    return program.constants
