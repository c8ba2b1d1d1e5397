"""JSON text with every digit of a `Written` or `Exact` number, which the `json` module would take for a double.

`dumps` is for output. `dumps_stored` and `loads_stored` are for a run's record, from which each number comes back as it
was. That is ordinary JSON too. Such a number is marked by three zeros at the start of its exponent, which Python never
writes and which change no value: `1.50E000` was read as 1.50, and `1e0003` as 1e3. `e000` marks a quotient that does
not end, written with enough decimals to tell it from every other fraction as simple.
"""

from __future__ import annotations

import gc
import json
import os
import re
from collections.abc import Callable
from typing import Any

from . import arithmetic
from .numbers import (
    EXACT,
    Exact,
    Number,
    Written,
    ends,
    from_float,
    from_ratio,
    number_text,
    parse_number,
    parse_written,
)

#: The encoder has no hook for numbers, so they pass through it as text between two of these. No data can guess it.
_FENCE = os.urandom(12).hex()
_EXPONENT = re.compile(r"([eE][+-]?)")
_MARKED = re.compile(r"(.*)([eE][+-]?)000([0-9]*)")
#: The decimals of a stored quotient, beyond twice the digits of its denominator.
_SPARE_PLACES = 20
_JSON_TYPES = {dict, list, tuple, str, int, float, bool, type(None)}


def fenced(number: Number) -> str:
    """What to encode in place of a number, for `unfenced` to turn back into one."""
    return _FENCE + number_text(number) + _FENCE


def unfenced(text: str) -> str:
    return text.replace(f'"{_FENCE}', "").replace(f'{_FENCE}"', "")


def dumps(value: Any, **options: Any) -> str:
    """`json.dumps`, with its options."""
    return _dumps(value, fenced, options)


def dumps_stored(value: Any, **options: Any) -> str:
    return _dumps(value, _marked, options)


def loads_stored(text: str) -> Any:
    """The value that `dumps_stored` wrote, or that `json.dumps` did."""
    return _decode_stored(text)


def _dumps(value: Any, replace: Callable[[Any], str], options: dict[str, Any]) -> str:
    return unfenced(json.dumps(_replaced(value, replace) if _holds_digits(value) else value, **options))


def _holds_digits(value: Any) -> bool:
    """Whether there is a `Written` or `Exact` number in it. It takes a level at a time, so built-ins do the looping."""
    level = [value]
    while level:
        kinds = set(map(type, level))
        if Written in kinds or Exact in kinds:
            return True
        holders = level if kinds <= _JSON_TYPES else [each for each in level if type(each) in _JSON_TYPES]
        level = gc.get_referents(*holders)
    return False


def _replaced(value: Any, replace: Callable[[Any], str]) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else _replaced(item, replace) for key, item in value.items()}
    if kind is list or kind is tuple:
        return [item if type(item) is str else _replaced(item, replace) for item in value]
    return replace(value) if kind is Written or kind is Exact else value


def _marked(number: Written | Exact) -> str:
    if type(number) is Exact and not ends(number.denominator):
        text = arithmetic.fixed(number, 2 * len(str(number.denominator)) + _SPARE_PLACES) + "e000"
    else:
        text, has_exponent = _EXPONENT.subn(r"\g<1>000", number_text(number))
        text += "" if has_exponent else "E000"
    return _FENCE + text + _FENCE


def _unmarked(text: str) -> Number | None:
    marked = _MARKED.fullmatch(text) if "000" in text else None
    if marked is None:
        double = float(text)
        return double if -EXACT <= double <= EXACT else from_float(double)
    digits, letter, exponent = marked.groups()
    if exponent:
        return parse_written(digits + letter + exponent)
    if letter == "E":
        return parse_written(digits) if "." in digits else parse_number(digits + ".0")
    from fractions import Fraction

    denominator_digits = (len(digits.partition(".")[2]) - _SPARE_PLACES) // 2
    return from_ratio(*Fraction(digits).limit_denominator(10**denominator_digits).as_integer_ratio())


_decode_stored = json.JSONDecoder(parse_float=_unmarked).decode
