"""Values on their way between a plan and Python: converted, copied and measured."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import hypot, isfinite
from operator import itemgetter
from typing import Any

from ..errors import PlanFailed
from .budget import checkpoint, current, reserve, spend
from .conversions import NotPlain, convert
from .kinds import Future
from .numbers import EXACT, LARGEST, NUMBER_TYPES, Exact, Number, Written, from_float, shortest_text, to_python

MAX_NESTING = 200
#: The items that are copied, and the lists and objects that are measured, between two checkpoints.
_STRIDE = 8192
#: About as many rows as stay in a processor's cache from one pass over them to the next.
BATCH = 2048
#: A list is copied in bulk if it has at least so many items, and lies no deeper than this. Bulk takes more stack.
_LEAST_IN_BULK = 32
_DEEPEST_IN_BULK = 8
_ROWS_IN_A_BATCH = 512
_MOST_COLUMNS = 64
_PLAIN = NUMBER_TYPES | {type(None), bool, str, list, dict}


class TooDeep(PlanFailed):
    """A value nests too deeply. Unlike the other limits this one cannot be raised, since Python's stack sets it."""

    recoverable = False
    code = "depth"

    def __init__(self, message: str = f"a value nests more than {MAX_NESTING} deep, which is past the depth limit"):
        super().__init__(message)


def measure(value: Any) -> int:
    """The characters and items in a value, counting a repeated part each time. Raises if that is past the limit.

    Each distinct part is visited once, so a value that doubles itself is refused at once.
    """
    kind = type(value)
    if kind is not list and kind is not dict:
        return len(value) if kind is str else 1
    seen: dict[int, int] = {}
    size = _measure(value, seen, 1)
    budget = current.get()
    if size > budget.value_size:
        raise budget.too_large()
    spend(size)
    return size


def _measure(container: Any, seen: dict[int, int], depth: int) -> int:
    if depth > MAX_NESTING:
        raise TooDeep
    size = len(container)
    if size > 100:
        checkpoint(10 * size)
    elif len(seen) % _STRIDE == _STRIDE - 1:
        checkpoint(10 * _STRIDE)
    if type(container) is dict:
        size += sum(len(key) for key in container if type(key) is str)
        container = container.values()
    for item in container:
        kind = type(item)
        if kind is str:
            size += len(item)
        elif kind is list or kind is dict:
            if (known := seen.get(id(item))) is None:
                known = seen[id(item)] = _measure(item, seen, depth + 1)
            size += known
    return size


def plain_copy(value: Any, name: str = "the value", exact_as: Callable[[Number], Any] | None = None) -> Any:
    """A copy that holds only JSON's values and shares nothing mutable with `value`.

    Whatever `conversions` knows is converted, and whole doubles become integers.
    Anything else is an error that gives its path, starting at `name`.
    `exact_as` gives what stands for each `Written` or `Exact` number, if that is not to be kept.

    >>> plain_copy({"xs": (1, 2.0)})
    {'xs': [1, 2]}
    """
    if type(value) is str:
        reserve(len(value), 0)
        return value
    if value is None or type(value) is bool or (type(value) is float and value % 1 > 0):
        return value
    copier = _Copier(value, exact_as)
    try:
        result = copier.copy(value, 1)
    except NotPlain as error:
        path = "".join(f"[{key}]" if type(key) is int else f".{key}" for key in reversed(error.path))
        raise PlanFailed(f"{name}{path} is {error.message}, which a plan cannot hold") from None
    reserve(copier.items + copier.characters, 0)
    return result


class _Copier:
    """Makes one `plain_copy`, and counts its size as it goes.

    It goes over copies and never over the host's own lists and objects, which may change while this runs in a thread.
    """

    __slots__ = ("_exact_as", "_is_measured", "_next_checkpoint", "_root", "_sampled", "characters", "items")

    def __init__(self, root: Any, exact_as: Callable[[Number], Any] | None) -> None:
        self.items = 0
        self.characters = 0
        self._root = root
        self._exact_as = exact_as
        self._next_checkpoint = _STRIDE
        self._is_measured = False
        self._sampled: set[int] = set()

    def copy(self, value: Any, depth: int, is_batch: bool = False) -> Any:
        """A batch is a part of a list, or of a table's column. It has been counted, and is copied item by item."""
        kind = type(value)
        if kind is dict or kind is list:
            if depth > MAX_NESTING:
                raise TooDeep
            if not is_batch:
                self.items += len(value)
                if self.items > self._next_checkpoint:
                    self._checkpoint(value)
                if kind is list and len(value) >= _LEAST_IN_BULK and depth < _DEEPEST_IN_BULK:
                    return self._long_list(value.copy(), depth)
            result = value.copy()
            for key, item in result.items() if kind is dict else enumerate(result):
                if kind is dict and type(key) is not str:
                    return self.copy(_text_keys(value), depth)
                inner = type(item)
                if inner is str:
                    self.characters += len(item)
                elif not (
                    (inner is int and item.bit_length() < 1024)
                    or (inner is float and item % 1 > 0)  # not whole, and so neither NaN nor infinite
                    or item is None
                    or inner is bool
                ):
                    try:
                        result[key] = self.copy(item, depth + 1)
                    except NotPlain as error:
                        error.path.append(key)
                        raise
            return result
        if kind is float or kind is int:
            if not -LARGEST <= value <= LARGEST:
                raise NotPlain("NaN" if value != value else "a number beyond the range of a double")
            value = from_float(value) if kind is float else value
            kind = type(value)
        if self._exact_as and (kind is Written or kind is Exact):
            return self._exact_as(value)
        if kind is str:
            self.characters += len(value)
        return value if kind in _PLAIN else self.copy(convert(value), depth)

    def _checkpoint(self, part: Any) -> None:
        checkpoint(3 * (self.items - self._next_checkpoint + _STRIDE) + 27 * len(part))
        spend(_STRIDE)
        self._next_checkpoint = self.items + _STRIDE
        # Repeated parts can make a copy far larger than its source: find out before it fills the memory.
        # Measuring takes as long as copying, so it waits until a checkpoint comes to the same part again.
        if id(part) in self._sampled and not self._is_measured:
            self._is_measured = True
            reserve(measure(self._root), 0)
        self._sampled.add(id(part))
        if self.items + self.characters > current.get().value_size:
            raise current.get().too_large()

    def _long_list(self, items: list[Any], depth: int) -> list[Any]:
        """Replaces the items with their copies."""
        for start in range(0, len(items), _ROWS_IN_A_BATCH):
            checkpoint()
            end = start + _ROWS_IN_A_BATCH
            try:
                items[start:end] = self._batch(items[start:end], depth)
            except NotPlain as error:
                error.path[-1] = start + int(error.path[-1])
                raise
        return items

    def _batch(self, values: list[Any], depth: int) -> list[Any]:
        """The copies of the values, or the very same list if none needs one. Where it can, built-ins do the looping."""
        kinds = kinds_of(values)
        present = values if type(None) not in kinds else filter(None, values)
        kinds_present = kinds - {type(None)}
        if kinds_present == {str}:
            self.characters += sum(map(len, present))
            return values
        if kinds_present <= {int, bool} and _are_in_range(present, has_floats=False):
            return values
        if kinds == {float} and not any(map(float.is_integer, values)) and isfinite(sum(values)):
            return values
        may_be_table = kinds in ({dict}, {list}) and depth < _DEEPEST_IN_BULK
        rows = self._table(values, depth + 1) if may_be_table else None
        return rows or self.copy(values, depth, is_batch=True)

    def _table(self, originals: list[Any], depth: int) -> list[Any] | None:
        """Copies rows a column at a time. Gives None unless all have the same few indexes, or the same text keys."""
        width = len(originals[0])
        cells = width * len(originals)
        if width > _MOST_COLUMNS or sum(map(len, originals)) != cells:
            return None
        kind = type(originals[0])
        rows = list(map(kind.copy, originals))
        # CPython lists a dict's keys beside its values, unless they are all text.
        if len(rows[0]) != width or len(gc.get_referents(*rows)) != cells:
            return None
        try:
            columns = {key: list(map(itemgetter(key), rows)) for key in (rows[0] if kind is dict else range(width))}
        except LookupError:
            return None
        self.items += cells
        if self.items > self._next_checkpoint:
            self._checkpoint(originals[0])
        for key, column in columns.items():
            try:
                copies = self._batch(column, depth)
            except NotPlain as error:
                error.path.insert(-1, key)
                raise
            if copies is not column:
                for row, cell in zip(rows, copies):
                    row[key] = cell
        return rows


def python_copy(value: Any) -> Any:
    """A `plain_copy` for the host, whose numbers are all Python's own integers and floats."""
    return plain_copy(value, exact_as=to_python)


def shown(value: Any) -> Any:
    """A copy of a plan's value for an onlooker, who may keep or change it. A future is null."""
    measure(value)
    return _shown(value)


def _shown(value: Any) -> Any:
    if type(value) is dict:
        return {key: _shown(inner) for key, inner in value.items()}
    if type(value) is list:
        return [_shown(inner) for inner in value]
    if isinstance(value, Written):
        return to_python(value)
    return None if type(value) is Future else value


def adopt(value: Any, name: str) -> Any:
    """The host's value itself if it is plain already, else a plain copy. A plan copies it before any change."""
    with suppress(RecursionError):
        if _are_plain([value], 1, [current.get().value_size]):
            return value
    return plain_copy(value, name)


def _are_plain(values: list[Any], depth: int, room: list[int]) -> bool:
    """Whether the values are all plain. `room` holds the one number of items that may still be looked at.

    It takes a whole level of a value at a time, and a table a column at a time, so that built-ins do the looping.
    """
    checkpoint(len(values) * (10 if len(values) > BATCH else 1))
    if len(values) > BATCH:
        return all(_are_plain(values[at : at + BATCH], depth, room) for at in range(0, len(values), BATCH))
    return is_plain_batch(values, kinds_of(values), depth, room)


def is_plain_batch(values: list[Any], kinds: set[type], depth: int, room: list[int]) -> bool:
    """The same for at most a `BATCH` of values, which are of these kinds."""
    if not kinds <= _PLAIN or depth > MAX_NESTING:
        return False
    if kinds & {int, float}:
        numbers = values if kinds <= {int, float} else [x for x in values if type(x) in (int, float)]
        if not _are_in_range(numbers, has_floats=float in kinds):
            return False
    if not kinds <= {dict, list}:
        values = [x for x in values if type(x) is dict or type(x) is list] if kinds & {dict, list} else []
    count = sum(map(len, values))
    room[0] -= count
    if not count or room[0] < 0:
        return not count
    # One call gives all the items. CPython lists a dict's keys too, unless they are all text.
    items = values[0] if kinds == {list} and len(values) == 1 else gc.get_referents(*values)
    is_table = len(values) >= 100 and count <= _MOST_COLUMNS * len(values) and count % len(values) == 0
    width = count // len(values) if is_table else 1
    return len(items) == count and all(_are_plain(items[at::width], depth + 1, room) for at in range(width))


def kinds_of(values: list[Any]) -> set[type]:
    """Most lists hold one kind, and counting it is quicker than making a set."""
    types = list(map(type, values))
    return {types[0]} if types.count(types[0]) == len(types) else set(types)


def _are_in_range(numbers: Iterable[Any], has_floats: bool) -> bool:
    """If so, none is NaN, out of range, or a float too large to stay one. `hypot` is at least the largest of them."""
    try:
        return hypot(*numbers) <= EXACT if has_floats else isfinite(sum(numbers, 0.0))
    except OverflowError:
        return False


def _text_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    result = {}
    for key, item in mapping.items():
        name = key if type(key) in _PLAIN else convert(key)
        if type(name) is not str and type(name) not in NUMBER_TYPES:
            raise NotPlain(f"an object with the key {key!r}")
        result[name if type(name) is str else shortest_text(name)] = item
    if len(result) < len(mapping):
        raise NotPlain("an object with two keys that are the same as text")
    return result
