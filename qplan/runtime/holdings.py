"""Measures the memory that one run holds, by following references from its code.

Only plain values and the run's own bookkeeping are followed. What runs share, such as modules and compiled plans, and
what belongs to the host, such as params and the locals of a module, is not the run's.
"""

from __future__ import annotations

import asyncio
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from types import CellType, CoroutineType, FrameType, FunctionType
from typing import Any

from ..values.budget import Budget, checkpoint
from ..values.numbers import NUMBER_TYPES

IsForeign = Callable[[object], bool]

#: About what a task takes, with its coroutines, frames and timer, and what any other object that is no value does.
_TASK_BYTES = 2000
_OBJECT_BYTES = 100
_BATCH = 4096
_LONG = 64
_CONTAINERS: tuple[type, ...] = (tuple, set, deque, CellType, Iterator, type({}.items()))
_BOOKKEEPING = ("qplan.runtime.", "qplan.values.", "qplan.planner.ledger")


def held_by(roots: list[Any], params: list[Any], left_out: list[Any], is_foreign: IsForeign, most: int) -> int:
    """The bytes that the roots and the running code lead to, or some number above `most`.

    Nothing that is part of `params` counts. Objects that are `left_out`, or belong to another run, are not followed.
    This misses the operands of an expression that is being evaluated, which Python shows only while its code waits.
    """
    seen = set(map(id, left_out))
    _size(params, is_foreign, seen, sys.maxsize)
    return _size([*roots, *_running_locals(sys._getframe(1))], is_foreign, seen, most)


def _running_locals(frame: FrameType | None) -> list[Any]:
    """The locals of the run's code that has led to this call."""
    found: list[Any] = []
    while frame and _is_ours(frame.f_globals) and frame.f_locals is not frame.f_globals:
        variables = frame.f_locals
        found += variables.values()
        if type(variables) is dict:
            variables.clear()  # Before Python 3.13 this is a copy, which would keep the values alive.
        frame = frame.f_back
    return found


def _is_ours(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of qplan's code, or of a compiled plan, which has no builtins."""
    return namespace.get("__name__", "").startswith("qplan.") or not namespace.get("__builtins__")


def _size(pending: list[Any], is_foreign: IsForeign, seen: set[int], most: int) -> int:
    """The bytes of all that these objects lead to and that is not in `seen`."""
    total = 0
    # The items of long lists come last: the lists alone may be past the limit, and their items are often the same.
    long_lists: list[Iterator[Any]] = []
    while total <= most and (pending or long_lists):
        checkpoint(_BATCH * 5)
        if not pending:
            pending += islice(long_lists[-1], _BATCH)
            if len(pending) < _BATCH:
                long_lists.pop()
            if seen.issuperset(map(id, pending)):
                pending.clear()
        for _ in range(_BATCH):
            if not pending:
                break
            item = pending.pop()
            # To note every object would take as much memory again. One with a single holder cannot be met twice.
            if sys.getrefcount(item) > _ONE_HOLDER:
                if id(item) in seen:
                    continue
                seen.add(id(item))
            kind = type(item)
            if kind is list:
                if len(item) > _LONG:
                    long_lists.append(iter(item))
                else:
                    pending += item
            elif kind is dict:
                pending += item
                pending += item.values()
            elif kind is not str and kind not in NUMBER_TYPES:
                pending += _parts(item, is_foreign)
                total += _TASK_BYTES if issubclass(kind, asyncio.Future) else _OBJECT_BYTES
                continue
            # Python allocates memory in multiples of 16 bytes.
            total += (sys.getsizeof(item) + 15) & -16
    return total


def _parts(item: Any, is_foreign: IsForeign) -> Iterable[Any]:
    """What an object that is no plain value holds for the run."""
    kind: type = type(item)
    if kind is CoroutineType:
        frame = item.cr_frame
        return gc.get_referents(item) if frame and _is_ours(frame.f_globals) else ()
    if kind is FunctionType:
        return (item.__closure__ or ()) if _is_ours(item.__globals__) else ()
    if isinstance(item, asyncio.Future):
        return [getattr(item, "_result", None)]  # `result()` would mark an error as retrieved
    if is_foreign(item):
        return ()
    return gc.get_referents(item) if _is_followed(kind) else ()


@cache
def _is_followed(kind: type) -> bool:
    if kind.__module__ in ("builtins", "collections", "itertools"):
        return issubclass(kind, _CONTAINERS)
    return kind.__module__.startswith(_BOOKKEEPING) and not issubclass(kind, Budget)


def _references_with_one_holder() -> int:
    """What `getrefcount` gives in `_size`. It differs between versions of Python."""
    holder: list[Any] = [[]]
    item = holder.copy().pop()
    return sys.getrefcount(item)


_ONE_HOLDER = _references_with_one_holder()
