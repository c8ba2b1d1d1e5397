"""What each operator means. The compiler's fast paths are guards in front of these."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from ..errors import PlanFailed
from .budget import paced, reserve, spend
from .kinds import EXACT, Future, Number, describe, in_range, parse_number, to_number
from .plain import measure
from .text import text_of, to_text

# The flags of an `origin`, which says where the operands of a `+` come from. Numeric text from data could be meant
# as a number or as text, and `+` refuses to guess.
LEFT_FIELD = 1
RIGHT_FIELD = 2
#: The right side is text that the plan itself wrote.
RIGHT_LITERAL = 4

_NUMBERS = (int, float)
_JOINABLE = (str, int, float, bool)


def add(a: Any, b: Any, origin: int = 0) -> Any:
    """`a + b`: adds numbers, joins lists and text, merges objects."""
    left, right = type(a), type(b)
    if left in _NUMBERS and right in _NUMBERS:
        return in_range(a + b)
    if left is right and (left is list or left is dict):
        reserve(len(a) + len(b))
        return a + b if left is list else a | b
    piece = addend(a, b, origin)
    if left is not str:
        a = to_text(a)
    reserve(len(a) + len(piece), 1)
    return a + piece


def addend(a: Any, b: Any, origin: int) -> str:
    """The text that `a + b` puts after `a`, where the result is text."""
    left, right = type(a), type(b)
    if left not in _JOINABLE or right not in _JOINABLE or (left is not str and right is not str):
        raise _cannot_add(a, b)
    if left in _NUMBERS:
        unclear = not origin & RIGHT_LITERAL and _numeric_text(b)
    elif origin & LEFT_FIELD:
        may_be_number = right in _NUMBERS or (bool(origin & RIGHT_FIELD) and _numeric_text(b))
        unclear = may_be_number and _numeric_text(a)
    else:
        unclear = False
    if unclear:
        raise PlanFailed(
            f"{describe(a)} + {describe(b)} could add or join: put number() around the text to add, "
            "or str() around both sides to join"
        )
    return b if right is str else to_text(b)


def _cannot_add(a: Any, b: Any) -> PlanFailed:
    hint = ""
    if type(a) is str and type(b) in (list, dict):
        hint = "; use str() to make it text"
    elif a is None or b is None:
        hint = "; `?? default` gives null a value"
    elif type(a) is list:
        hint = "; to append an item, write `list + [item]`"
    return PlanFailed(f"cannot add {'text' if type(a) is str else describe(a)} and {describe(b)}{hint}")


def _numeric_text(value: Any) -> bool:
    return type(value) is str and parse_number(value) is not None


def subtract(a: Any, b: Any) -> Number:
    return in_range(to_number(a, "'-'") - to_number(b, "'-'"))


def multiply(a: Any, b: Any) -> Number:
    return in_range(to_number(a, "'*'") * to_number(b, "'*'"))


def divide(a: Any, b: Any) -> Number:
    a = to_number(a, "'/'")
    b = _divisor(to_number(b, "'/'"))
    result: Number = a / b
    if -EXACT < result < EXACT:
        return result
    return a // b if type(a) is int and type(b) is int and a % b == 0 else in_range(result)


def modulo(a: Any, b: Any) -> Number:
    return to_number(a, "'%'") % _divisor(to_number(b, "'%'"))


def _divisor(number: Number) -> Number:
    if number == 0:
        raise PlanFailed("division by zero")
    return number


def equal(a: Any, b: Any) -> bool:
    """`a == b`: by value, and a number equals numeric text of the same value."""
    kind = type(a)
    if kind is type(b) and (kind is list or kind is dict) and len(a) == len(b):
        measure(a)
    return _equal(a, b)


def _equal(a: Any, b: Any) -> bool:
    left, right = type(a), type(b)
    if left is right:
        if left is list:
            return len(a) == len(b) and all(map(_equal, a, b))
        if left is dict:
            return len(a) == len(b) and a.keys() == b.keys() and all(map(_equal, a.values(), map(b.__getitem__, a)))
    elif left is bool or right is bool:
        if left is Future or right is Future:
            (a if left is Future else b).refuse()
        return False
    elif left is str and right in _NUMBERS:
        a = parse_number(a)
    elif right is str and left in _NUMBERS:
        b = parse_number(b)
    is_equal: bool = a == b
    return is_equal


def fingerprint(value: Any) -> Hashable:
    """A hashable that is the same for any two equal values. Measure the value first."""
    kind = type(value)
    if kind is list:
        return tuple(map(fingerprint, value))
    if kind is dict:
        return frozenset(zip(value, map(fingerprint, value.values())))
    if kind is Future:
        value.refuse()
    if kind is str and (number := parse_number(value)) is not None:
        value = number
    # Python gives all multiples of 2**61 - 1 one hash, so data full of them would make a lookup slow. Text is safe.
    return hex(int(value)) if type(value) in _NUMBERS and abs(value) >= EXACT else value


def contains(item: Any, where: Any) -> bool:
    """`item in where`: in a list, in text, or among an object's keys."""
    kind = type(where)
    if kind is dict:
        return item is not None and to_key(item) in where
    if kind is str:
        spend(len(where) >> 4)
        return text_of(item, "'in' over text") in where
    if kind is not list:
        raise PlanFailed(f"'in' needs a list, text or an object on its right, but got {describe(where)}")
    spend(len(where))
    if item is None or (type(item) is str and parse_number(item) is None):
        return item in where
    if type(item) is str:
        return item in where or (not _only(where, {str}) and _is_among(item, where))
    if type(item) in _NUMBERS and item not in (0, 1):  # Python would find 1 in [True].
        return item in where or (not _only(where, {int, float}) and _is_among(item, where))
    spend(measure(item) * len(where) >> 4)
    return _is_among(item, where)


def _is_among(item: Any, items: list[Any]) -> bool:
    return any(_equal(item, other) for other in paced(items, 8))


def _only(items: list[Any], kinds: set[type]) -> bool:
    return set(map(type, items)) <= kinds


def to_key(value: Any) -> str:
    """The key of an object: text, or a number or boolean as text."""
    return value if type(value) is str else text_of(value, "an object's key")


def compare(a: Any, b: Any) -> int:
    """Below, at or above 0 as `a` orders before, with or after `b`."""
    x = parse_number(a) if type(a) is str else a
    if type(x) is int or type(x) is float:
        y = parse_number(b) if type(b) is str else b
        if type(y) is int or type(y) is float:
            return (x > y) - (x < y)
    if type(a) is str and type(b) is str:
        return (a > b) - (a < b)
    raise PlanFailed(f"cannot order {describe(a)} and {describe(b)}")


def sort_key(items: list[Any], label: str) -> Callable[[Any], Any] | None:
    """The key that orders `items`: as numbers if every one is numeric, else as text. None for their own order."""
    spend(len(items) * 4)
    kinds = set(map(type, paced(items, 1)))
    if kinds <= {int, float}:
        return None
    if kinds <= {int, float, str}:
        texts = (item for item in paced(items, 15) if type(item) is str)
        if None not in map(parse_number, texts):
            return to_number
    if kinds == {str}:
        return None
    odd = next((item for item in items if type(item) not in (int, float, str)), None)
    found = "numbers mixed with text" if kinds <= {int, float, str} else describe(odd)
    raise PlanFailed(f"{label} orders numbers or text, but got {found}")


def exists(value: Any) -> bool:
    return value is not None and (type(value) is not str or value != "")
