"""What the built-in functions do; `builtins.py` lists them. The standard modules of the same meaning call these too.

A `label` names the function in an error.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from typing import Any

from ..errors import PlanFailed
from . import arithmetic
from .budget import checkpoint, paced, reserve, spend
from .kinds import Future, describe, to_integer, to_number
from .numbers import NUMBER_TYPES, Number
from .numerals import read_number
from .operators import divide, fingerprint, same
from .ordering import compare, sort_key
from .plain import measure
from .text import text_of, to_text

#: Long text is worked on in sections of about this length, since no other thread can run during one `str` method.
_SECTION = 200_000
_NAMES_BY_TYPE = {type(None): "null", bool: "bool", int: "number", str: "text", list: "list", dict: "object"}
#: What `type()` can give.
TYPE_NAMES = tuple(_NAMES_BY_TYPE.values())


def list_of(value: Any, label: str) -> list[Any]:
    if type(value) is not list:
        raise PlanFailed(f"{label} needs a list, but got {describe(value)}")
    spend(len(value))
    return value


def length(value: Any) -> int:
    if type(value) not in (list, str, dict):
        raise PlanFailed(f"len() needs a list, text or an object, but got {describe(value)}")
    return len(value)


def total(items: Any, label: str = "sum()") -> Number:
    types = set(map(type, paced(list_of(items, label), 1)))
    if types <= NUMBER_TYPES:
        return arithmetic.total(items, types)
    return total([to_number(item, label) for item in paced(items, 8)])


def average(items: Any) -> Number:
    return divide(total(_not_empty(items, "avg()"), "avg()"), len(items))


def smallest(*values: Any) -> Any:
    if len(values) == 2:
        return values[compare(*values) > 0]
    items = _not_empty(values[0], "min()") if len(values) == 1 else list(values)
    return min(items, key=sort_key(items, "min()"))


def largest(*values: Any) -> Any:
    if len(values) == 2:
        return values[compare(*values) < 0]
    items = _not_empty(values[0], "max()") if len(values) == 1 else list(values)
    return max(items, key=sort_key(items, "max()"))


def _not_empty(items: Any, label: str) -> list[Any]:
    filled = list_of(items, label)
    if not filled:
        raise PlanFailed(f"{label} of an empty list has no value; test `if list` first")
    return filled


def only_item(items: Any) -> Any:
    if type(items) is not list:
        list_of(items, "one()")
    if len(items) != 1:
        found = f"has {len(items):,}; first() takes the first" if items else "is empty; first() gives null for that"
        raise PlanFailed(f"one() needs a list of exactly one item, but this one {found}")
    return items[0]


def first_item(items: Any) -> Any:
    if type(items) is not list:
        list_of(items, "first()")
    return items[0] if items else None


def type_name(value: Any) -> str:
    if type(value) is Future:
        value.refuse()
    return _NAMES_BY_TYPE[int if type(value) in NUMBER_TYPES else type(value)]


def as_number(value: Any, decimal: Any = None) -> Number:
    if decimal not in (None, ".", ","):
        raise PlanFailed(f'the decimal mark for number() is "." or ",", not {describe(decimal)}')
    return read_number(value, decimal) if type(value) is str else to_number(value, "number()")


def rounded(value: Any, digits: Any = 0) -> Number:
    """Half away from zero: 2.675 to two digits is 2.68."""
    if type(value) is float and type(digits) is int:
        return arithmetic.rounded(value, digits)
    return arithmetic.rounded(to_number(value, "round()"), to_integer(digits, "round()"))


def fixed(value: Any, digits: Any) -> str:
    """Text with exactly `digits` decimals."""
    places = to_integer(digits, "fixed()")
    if not 0 <= places <= 100:
        raise PlanFailed(f"fixed() takes 0 to 100 digits, not {places}")
    return arithmetic.fixed(to_number(value, "fixed()"), places)


def lazy_range(*bounds: Any) -> range:
    """`range(…)`, not built: a loop can go over it as it is."""
    for bound in bounds:
        if type(bound) is not int:
            return lazy_range(*[to_integer(each, "range()") for each in bounds])
    if bounds[2:] == (0,):
        raise PlanFailed("range() cannot take a step of 0")
    return range(*bounds)[: 2**62]  # No run gets further, and len() fails on a longer range.


def range_list(*bounds: Any) -> list[int]:
    numbers = lazy_range(*bounds)
    bytes_each = 40 + abs(numbers.stop).bit_length() // 8
    reserve(len(numbers), bytes_each)
    return list(numbers)


def entries_of(value: Any, label: str = "entries()") -> Collection[tuple[str, Any]]:
    """An object's keys and values, not built: a loop can go over them as they are."""
    if type(value) is not dict:
        hint = "; `each (item, index) in list` numbers a list" if type(value) is list else ""
        raise PlanFailed(f"{label} needs an object, but got {describe(value)}{hint}")
    return value.items()


def keys(value: Any) -> list[str]:
    entries_of(value, "keys()")
    reserve(len(value))
    return list(value)


def values(value: Any) -> list[Any]:
    entries_of(value, "values()")
    reserve(len(value))
    return list(value.values())


def entries(value: Any) -> list[list[Any]]:
    pairs = entries_of(value)
    reserve(len(value), 80)
    return list(map(list, paced(pairs, 4)))


def _text_or_number(value: Any, label: str) -> str:
    if type(value) is bool:
        raise PlanFailed(f"{label} needs text, but got the boolean {describe(value)}; test it as it is, or use str()")
    return text_of(value, label)


def lower(text: Any) -> str:
    return _recased(_text_or_number(text, "lower()"), str.lower)


def upper(text: Any) -> str:
    return _recased(_text_or_number(text, "upper()"), str.upper)


def _recased(text: str, change: Callable[[str], str]) -> str:
    if len(text) <= _SECTION:
        return _sized(change(text))
    checkpoint(len(text) // 8)
    sections = []
    start = 0
    while start < len(text):
        # A section ends between words, since the lower case of Σ depends on whether it ends its word.
        end = text.find(" ", start + _SECTION) + 1 or len(text)
        sections.append(change(text[start:end]))
        start = end
    return _sized("".join(sections))


def trim(text: Any) -> str:
    return _sized(_text_or_number(text, "trim()").strip())


def _sized(text: str) -> str:
    reserve(len(text), 0)
    return text


def split(text: Any, separator: Any) -> list[str]:
    source = _text_or_number(text, "split()")
    mark = text_of(separator, "split()")
    spend(len(source))
    reserve(source.count(mark), 64)
    if not mark:
        return list(paced(source, 1))
    if len(source) <= _SECTION:
        return source.split(mark)
    checkpoint(len(source) // 4)
    pieces: list[str] = []
    start = 0
    while (found := source.find(mark, start + _SECTION)) >= 0:
        end = found + len(mark)
        pieces += source[start:end].split(mark)
        start = end - len(pieces.pop())  # The last piece may go on in the next section.
    pieces += source[start:].split(mark)
    return pieces


def join(items: Any, separator: Any) -> str:
    mark = text_of(separator, "join()")
    if not set(map(type, paced(list_of(items, "join()"), 1))) <= {str}:
        measure(items)
        items = ["" if item is None else to_text(item) for item in paced(items, 10)]
    reserve(sum(map(len, items)) + len(mark) * max(0, len(items) - 1), 1)
    return mark.join(items)


def replace(text: Any, old: Any, new: Any) -> str:
    source = _text_or_number(text, "replace()")
    search = text_of(old, "replace()")
    replacement = text_of(new, "replace()")
    if not search:
        return source
    reserve(len(source) + source.count(search) * (len(replacement) - len(search)), 1)
    return source.replace(search, replacement)


def starts_with(text: Any, start: Any) -> bool:
    return text_of(text, "startsWith()").startswith(text_of(start, "startsWith()"))


def ends_with(text: Any, end: Any) -> bool:
    return text_of(text, "endsWith()").endswith(text_of(end, "endsWith()"))


def sorted_list(items: Any) -> list[Any]:
    reserve(len(list_of(items, "sorted()")))
    checkpoint(len(items) * 3)
    blanks = items.count("")
    filled = [item for item in items if item != ""] if blanks else items
    return sorted(filled, key=sort_key(filled, "sorted()")) + [""] * blanks


def unique(items: Any, marks: list[Any] | None = None) -> list[Any]:
    """The first of each set of equal items. With `marks`, one for each item, those are compared instead."""
    reserve(len(list_of(items, "unique()")), 100)
    if marks is None and set(map(type, items)) <= {str}:
        return list(dict.fromkeys(paced(items, 4)))
    marks = items if marks is None else marks
    measure(marks)
    seen: dict[Hashable, list[Any]] = {}
    kept = []
    for item, mark in zip(paced(items, 50), marks):
        alike = seen.setdefault(fingerprint(mark), [])
        spend(len(alike))
        if not any(same(mark, other) for other in alike):
            alike.append(mark)
            kept.append(item)
    return kept


def any_true(items: Any) -> bool:
    return any(list_of(items, "any()"))


def all_true(items: Any) -> bool:
    return all(list_of(items, "all()"))


def zipped(*lists: Any) -> list[list[Any]]:
    reserve(min(len(list_of(items, "zip()")) for items in lists), 64 + 8 * len(lists))
    return list(map(list, zip(paced(lists[0], 4), *lists[1:])))
