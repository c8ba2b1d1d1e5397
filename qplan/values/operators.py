"""What each operator means. The compiler's fast paths are guards in front of these."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Set
from itertools import repeat
from typing import Any

from ..errors import PlanFailed
from .arithmetic import minus, plus, quotient, remainder, times
from .budget import paced, reserve, spend
from .kinds import Future, describe, to_number
from .numbers import EXACT, NUMBER_TYPES, Exact, Number, parse_number, ratio, shortest_text
from .numerals import LONGEST_NUMERAL, is_number_like, is_zero_padded, may_mean
from .plain import measure
from .text import text_of, to_text

_JOINABLE = NUMBER_TYPES | {str, bool}
#: Told of text and another value that differ, though the plan's author may take them to be equal.
_OnDoubt = Callable[[str, Any], None] | None


def add(a: Any, b: Any, joins: bool = False) -> Any:
    """`a + b`: adds numbers, joins lists and text, merges objects.

    `joins` says that one side is text which the plan itself made. Any other text that looks like a number could be
    meant as one, and `+` refuses to guess.
    """
    left, right = type(a), type(b)
    if left in NUMBER_TYPES and right in NUMBER_TYPES:
        return plus(a, b)
    if left is right and (left is list or left is dict):
        reserve(len(a) + len(b))
        return a + b if left is list else a | b
    piece = addend(a, b, joins)
    if left is not str:
        a = to_text(a)
    reserve(len(a) + len(piece), 1)
    return a + piece


def addend(a: Any, b: Any, joins: bool) -> str:
    """The text that `a + b` puts after `a`, where the result is text."""
    left, right = type(a), type(b)
    if left not in _JOINABLE or right not in _JOINABLE or (left is not str and right is not str):
        raise _cannot_add(a, b)
    if not joins and _may_be_number(a) and _may_be_number(b):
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


def _may_be_number(value: Any) -> bool:
    return is_number_like(value) if type(value) is str else type(value) in NUMBER_TYPES


def subtract(a: Any, b: Any) -> Number:
    return minus(to_number(a, "'-'"), to_number(b, "'-'"))


def multiply(a: Any, b: Any) -> Number:
    if type(a) in NUMBER_TYPES and type(b) in NUMBER_TYPES:
        return times(a, b)
    return times(to_number(a, "'*'"), to_number(b, "'*'"))


def divide(a: Any, b: Any) -> Number:
    return quotient(to_number(a, "'/'"), to_number(b, "'/'"))


def modulo(a: Any, b: Any) -> Number:
    return remainder(to_number(a, "'%'"), to_number(b, "'%'"))


def equal(a: Any, b: Any) -> bool:
    """`a == b`: by value, and a number equals numeric text of the same value. Where that is doubtful it is an error."""
    return _are_alike(a, b, _refuse_doubt)


def same(a: Any, b: Any) -> bool:
    """Whether two keys are one: as `equal`, but a doubtful pair, such as "007" and 7, differs."""
    return _are_alike(a, b, None)


def _are_alike(a: Any, b: Any, on_doubt: _OnDoubt) -> bool:
    kind = type(a)
    if kind is type(b) and (kind is list or kind is dict) and len(a) == len(b):
        measure(a)
    return _equal(a, b, on_doubt)


def _equal(a: Any, b: Any, on_doubt: _OnDoubt) -> bool:
    left, right = type(a), type(b)
    if left is right:
        if left is list:
            return len(a) == len(b) and all(map(_equal, a, b, repeat(on_doubt)))
        if left is dict:
            theirs = map(b.__getitem__, a)
            return len(a) == len(b) and a.keys() == b.keys() and all(map(_equal, a.values(), theirs, repeat(on_doubt)))
    elif left is Future or right is Future:
        (a if left is Future else b).refuse()
    elif left is str:
        return _text_equals(a, b, on_doubt)
    elif right is str:
        return _text_equals(b, a, on_doubt)
    elif left is bool or right is bool:
        return False
    is_equal: bool = a == b
    return is_equal


def _text_equals(text: str, other: Any, on_doubt: _OnDoubt) -> bool:
    if type(other) not in NUMBER_TYPES:
        is_doubtful = type(other) is bool and spells_boolean(text)
    elif (number := parse_number(text)) is None:
        is_doubtful = may_mean(text, other)
    elif number == other and not is_zero_padded(text):
        return True
    else:
        is_doubtful = number == other
    if is_doubtful and on_doubt:
        on_doubt(text, other)
    return False


def spells_boolean(text: str) -> bool:
    return len(text) < 6 and text.lower() in ("true", "false")


def is_word(text: str) -> bool:
    """Whether text spells no number or boolean, and so compares with any value as Python's text does."""
    if len(text) > LONGEST_NUMERAL:
        return parse_number(text) is None
    return not (is_number_like(text) or spells_boolean(text))


def _refuse_doubt(text: str, other: Any) -> None:
    _refuse_unless_code(text, other)
    raise PlanFailed(
        f"{describe(text)} has a zero before its digits, so it may be a code and not {describe(other)}: "
        "put number() around it to compare numbers, or compare it with text"
    )


def _refuse_unless_code(text: str, other: Any) -> None:
    """Of the doubtful pairs, only a code such as "007" and its number simply differ in a list."""
    if type(other) is bool:
        raise PlanFailed(
            f"{describe(text)} is compared with the boolean {describe(other)}, and text never equals a boolean: "
            f'write {text.lower()} without quotes for a boolean, or lower(x) == "{text.lower()}" for text'
        )
    if parse_number(text) is None:
        raise PlanFailed(
            f"{describe(text)} is compared with {describe(other)}, which it may mean: "
            "put number() around it to compare numbers, or compare it with text"
        )


def fingerprint(value: Any) -> Hashable:
    """A hashable that is the same for any two equal values. Measure the value first."""
    kind = type(value)
    if kind is list:
        return tuple(map(fingerprint, value))
    if kind is dict:
        return frozenset(zip(value, map(fingerprint, value.values())))
    if kind is Future:
        value.refuse()
    if kind is str and (number := parse_number(value)) is not None and not is_zero_padded(value):
        value = number
    # Python gives all multiples of 2**61 - 1 one hash, so data full of them would make a lookup slow. Text is safe.
    if type(value) is Exact or (type(value) is int and abs(value) > EXACT):
        return "{:x}/{:x}".format(*ratio(value))
    return value  # type: ignore[no-any-return]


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
    if item is None or (type(item) is str and is_word(item)):
        return item in where
    if type(item) is str:
        return item in where or (not _only(where, {str}) and _is_among(item, where))
    if type(item) in NUMBER_TYPES and item not in (0, 1):  # Python would find 1 in [True].
        return item in where or (not _only(where, NUMBER_TYPES) and _is_among(item, where))
    spend(measure(item) * len(where) >> 4)
    return _is_among(item, where)


def _is_among(item: Any, items: list[Any]) -> bool:
    return any(_equal(item, other, _refuse_unless_code) for other in paced(items, 8))


def _only(items: list[Any], kinds: Set[type]) -> bool:
    return set(map(type, items)) <= kinds


def to_key(value: Any) -> str:
    """The key of an object: text, or a number or boolean as text. Equal numbers give one key."""
    if type(value) is str:
        return value
    return shortest_text(value) if type(value) in NUMBER_TYPES else text_of(value, "an object's key")


def exists(value: Any) -> bool:
    return value is not None and (type(value) is not str or value != "")
