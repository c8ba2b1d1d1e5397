"""Values as text, and JSON."""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import Any, NoReturn

from ..errors import PlanFailed
from .budget import checkpoint, reserve
from .json_numbers import fenced, unfenced
from .kinds import describe
from .numbers import NUMBER_TYPES, SAFE_DIGITS, Number, number_text, parse_number, parse_written
from .plain import TooDeep, adopt, plain_copy

#: The items that are written as JSON in one call.
_BATCH = 2048
#: How many objects deep a long list or object is looked for.
_DEEPEST_SPLIT = 3
#: Characters of JSON that are read in some 20 ms.
_LONG_TEXT = 1_000_000
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def to_text(value: Any) -> str:
    """A value as `str()`, `print` and `${…}` write it.

    >>> to_text(2.0), to_text(True), to_text({"a": [1, None]})
    ('2', 'true', '{"a":[1,null]}')
    """
    kind = type(value)
    if kind is str or kind is int:
        return str(value)
    if kind in NUMBER_TYPES:
        return number_text(value)
    return to_json(value)


def to_json(value: Any, indent: int = 0) -> str:
    """JSON text, compact unless `indent` is given."""
    value = plain_copy(value, exact_as=fenced)
    if not indent:
        text = _compact(value, _DEEPEST_SPLIT)
        reserve(len(text), 0)
        return text
    pieces = []
    size = 0
    for piece in json.JSONEncoder(ensure_ascii=False, indent=min(indent, 10)).iterencode(value):
        pieces.append(piece)
        size += len(piece)
        if len(pieces) % 4096 == 0:  # indentation can be thousands of times the size of the value
            reserve(size, 0)
            checkpoint(4096 * 5)
    reserve(size, 1)
    return _respelled("".join(pieces))


def _compact(value: Any, depth: int) -> str:
    """A long list or object near the top is written in batches, since no other thread can run during `json.dumps`."""
    kind = type(value)
    if (kind is list or kind is dict) and len(value) > _BATCH:
        items = iter(value if kind is list else value.items())
        batches = iter(lambda: kind(islice(items, _BATCH)), kind())
        inner = ",".join([_compact(batch, 0)[1:-1] for batch in batches])
        return f"[{inner}]" if kind is list else f"{{{inner}}}"
    if depth and kind is dict and _leads_to_long(value, depth):
        return "{" + ",".join([f"{_compact(key, 0)}:{_compact(item, depth - 1)}" for key, item in value.items()]) + "}"
    text = _encode(value)
    if len(text) > 1000:
        checkpoint(len(text) // 4)
    return _respelled(text)


def _leads_to_long(fields: dict[str, Any], depth: int) -> bool:
    for item in fields.values():
        kind = type(item)
        if (kind is list or kind is dict) and len(item) > _BATCH:
            return True
        if kind is dict and depth > 1 and _leads_to_long(item, depth - 1):
            return True
    return False


def _respelled(text: str) -> str:
    """JSON text with its numbers as `to_text` writes them."""
    if "e-0" in text:
        tokens = r'"(?:[^"\\]++|\\.)*+"|(?<![\d.])(\d[\d.]*+e-\d++)'
        text = re.sub(tokens, lambda found: number_text(float(found[1])) if found[1] else found[0], text)
    return unfenced(text)


def from_json(text: str) -> Any:
    """The value in JSON text, whose numbers keep their digits. NaN and numbers out of range are errors."""
    checkpoint(len(text) // 2)
    reserve(text.count(",") + text.count("[") + text.count("{"), 64)
    # Other threads can run during `json.loads` only while it calls back into Python.
    hooks: dict[str, Any] = {"parse_constant": _no_constant, "parse_int": _integer, "parse_float": _fractional}
    if len(text) > _LONG_TEXT:
        hooks["object_hook"] = lambda fields: fields
    try:
        value = json.loads(text.removeprefix("\ufeff"), **hooks)
    except json.JSONDecodeError as error:
        raise PlanFailed(f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise TooDeep from None
    return adopt(value, "the JSON value")


def _integer(digits: str) -> Number:
    return int(digits) if len(digits) < 300 else _within_range(parse_number(digits))


def _fractional(digits: str) -> Number:
    double = float(digits)
    prints_the_same = len(digits) <= SAFE_DIGITS or repr(double) == digits
    if prints_the_same and digits[-1] != "0" and "e" not in digits and "E" not in digits and abs(double) >= 1e-6:
        return double
    return _within_range(parse_written(digits))


def _within_range(number: Number | None) -> Number:
    if number is None:
        raise PlanFailed("the JSON has a number beyond the range of a double (about 1.8e308)")
    return number


def _no_constant(word: str) -> NoReturn:
    raise PlanFailed(f"not valid JSON: {word} is not a number")


def text_of(value: Any, label: str) -> str:
    """Text, or a number or boolean as text. `label` names what needs it, for the error."""
    if type(value) is str:
        return value
    if type(value) in NUMBER_TYPES or type(value) is bool:
        return to_text(value)
    raise PlanFailed(f"{label} needs text, but got {describe(value)}")


def concat(*pieces: str) -> str:
    """The pieces joined, if the result is within the limits."""
    reserve(sum(map(len, pieces)), 1)
    return "".join(pieces)


def visible(text: str) -> str:
    r"""Text with its control characters spelled out, so that a terminal shows them and does not obey them.

    >>> visible("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
