"""How a plan holds numbers, which are decimal, and how they are read and written.

A number is an `int` or a `float`, and a float stands for the decimal that it prints as. Two subclasses of `float`
hold what that cannot say: `Written` has the digits that it was read with, and `Exact` a value that no double prints
as. Python's own comparisons, hashes, `abs`, `floor` and `ceil` are right for any mix of these. Its arithmetic is not:
use `arithmetic.py`. Code that knows nothing of the subclasses sees the nearest double.
"""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Callable
from math import fabs, gcd
from typing import TYPE_CHECKING, Any

from ..errors import PlanFailed

if TYPE_CHECKING:
    from decimal import Decimal

Number = int | float

LARGEST = sys.float_info.max
#: Doubles hold every integer up to here. No plain float in a plan is larger, or it would compare wrongly with an int.
EXACT = 2.0**53
#: A double prints any decimal of up to this many significant digits as it is.
SAFE_DIGITS = sys.float_info.dig
#: Of a number in text, this many significant digits are read.
MOST_DIGITS = 1000

_NUMERIC = re.compile(r"\s*+[+-]?(?:[0-9]++(\.[0-9]*+)?|(\.[0-9]++))([eE][+-]?[0-9]++)?\s*+")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?")


class Written(float):
    """A number that was read as `text`, such as 1.50, and is written so again."""

    __slots__ = ("text",)
    text: str | None


def _by_exact_value(compare: Callable[[Any, Any], bool]) -> Callable[[Exact, Any], bool]:
    def method(self: Exact, other: Any) -> bool:
        if not isinstance(other, int | float):
            return NotImplemented  # type: ignore[no-any-return]
        if isinstance(other, float) and float.__ne__(self, other):
            return compare(float(self), float(other))
        numerator, denominator = ratio(other)
        return compare(self.numerator * denominator, numerator * self.denominator)

    return method


class Exact(Written):
    """A fraction in lowest terms, with the text that it was read as, if any. As a float it is the nearest double.

    Python asks a subclass first, so its comparisons are used whichever side of a `Written` or a float it stands on.
    """

    __slots__ = ("denominator", "numerator")
    numerator: int
    denominator: int

    __eq__ = _by_exact_value(operator.eq)
    __ne__ = _by_exact_value(operator.ne)
    __lt__ = _by_exact_value(operator.lt)
    __le__ = _by_exact_value(operator.le)
    __gt__ = _by_exact_value(operator.gt)
    __ge__ = _by_exact_value(operator.ge)

    def __hash__(self) -> int:
        return hash(self.numerator if self.denominator == 1 else (self.numerator, self.denominator))

    def __abs__(self) -> float:
        return _exact(fabs(self), abs(self.numerator), self.denominator)

    def __floor__(self) -> int:
        return self.numerator // self.denominator

    def __ceil__(self) -> int:
        return -(-self.numerator // self.denominator)

    def __int__(self) -> int:
        return self.__floor__() if self.numerator > 0 else self.__ceil__()

    def is_integer(self) -> bool:
        return self.denominator == 1


#: Test for a number with `type(value) in NUMBER_TYPES`. `isinstance` would let a boolean through.
NUMBER_TYPES = frozenset({int, float, Written, Exact})


def _exact(double: float, numerator: int, denominator: int, text: str | None = None) -> Exact:
    number = Exact(double)
    number.numerator = numerator
    number.denominator = denominator
    number.text = text
    return number


def out_of_range() -> PlanFailed:
    return PlanFailed("the result is beyond the range of a number (about 1.8e308)")


def in_range(number: int) -> int:
    """A result of integer arithmetic, if it is within the range of a double."""
    if -LARGEST <= number <= LARGEST:
        return number
    raise out_of_range()


def is_whole(number: Number) -> bool:
    return isinstance(number, int) or number.is_integer()


# As a numerator and a denominator


def ratio(number: Number) -> tuple[int, int]:
    """A numerator and a positive denominator, not always in lowest terms."""
    if type(number) is Exact:
        return number.numerator, number.denominator
    if type(number) is int:
        return number, 1
    return _text_ratio(float.__repr__(number))


def _text_ratio(text: str) -> tuple[int, int]:
    """Of numeric text in lower case. A double can hold it, so its exponent is no danger."""
    if len(text) > MOST_DIGITS:
        from decimal import Context

        return Context(prec=MOST_DIGITS, traps=[]).create_decimal(text).as_integer_ratio()
    digits, _, exponent = text.partition("e")
    whole, _, fraction = digits.partition(".")
    places = len(fraction) - int(exponent) if exponent else len(fraction)
    if places < 0:
        return int(whole + fraction) * 10**-places, 1
    return int(whole + fraction), 10**places


def from_ratio(numerator: int, denominator: int) -> Number:
    """The number in its simplest form. The denominator is positive. What is too small for a double is 0."""
    common = gcd(numerator, denominator)
    numerator //= common
    denominator //= common
    if denominator == 1 and -EXACT <= numerator <= EXACT:
        return numerator
    try:
        double = numerator / denominator
    except OverflowError:
        raise out_of_range() from None
    if not double:
        return 0
    if denominator == 1:
        printed, scale = ratio(double)
        if printed != numerator * scale:
            return numerator
    # A double prints at most 17 digits, and a decimal has no fewer than its numerator.
    elif -(10**17) < numerator < 10**17 and ends(denominator):
        printed, scale = _text_ratio(repr(double))
        if printed * denominator == numerator * scale:
            return double
    return _exact(double, numerator, denominator)


def ends(denominator: int) -> bool:
    """Whether a fraction in lowest terms with this denominator has a last decimal."""
    return denominator % 3 != 0 and not 10 ** denominator.bit_length() % denominator


# From and to Python's numbers


def from_float(double: float) -> Number:
    """A finite double from outside, as the decimal that it prints as. A whole one becomes an integer."""
    if not double.is_integer():
        return double
    return int(double) if -EXACT <= double <= EXACT else from_ratio(*ratio(double))


def from_decimal(value: Decimal) -> Number | None:
    """Its whole value, or None if it is not a number within the range of a double."""
    number = parse_number(str(value))
    return int(number) if number is not None and is_whole(number) else number


def to_decimal(number: Number) -> Decimal:
    """Exact, with the digits that it was read with. A quotient that does not end has 28 digits, as Python gives it."""
    from decimal import Context, Decimal

    if type(number) is Exact and not ends(number.denominator):
        return Context(prec=28).divide(number.numerator, number.denominator)
    return Decimal(number_text(number))


def to_python(number: Number) -> Number:
    """A plain `int` if it is whole, else the nearest plain `float`. What is written with an exponent stays a float."""
    if type(number) is Exact:
        if number.text is not None and number.denominator == 1:
            return to_python(from_ratio(number.numerator, 1))
        return float(number)
    return int(number) if is_whole(number) else float(number)


# From and to text


def parse_number(text: str) -> Number | None:
    """The number that numeric text holds, or None.

    >>> parse_number(" -3.50 "), parse_number("1_000")
    (-3.5, None)
    """
    found = _NUMERIC.fullmatch(text)
    if found is None:
        return None
    text = text.strip()
    has_only_digits = found.lastindex is None
    if has_only_digits and len(text) <= sys.float_info.max_10_exp:
        return int(text)
    double = float(text)
    if not double or (len(text) <= SAFE_DIGITS and 1e-300 < abs(double) < EXACT):
        return double + 0.0  # which turns -0.0 into 0.0
    return from_ratio(*_text_ratio(text.lower())) if -LARGEST <= double <= LARGEST else None


def parse_written(text: str) -> Number | None:
    """Like `parse_number`, but the number is written again with the same digits, if JSON allows them.

    >>> number_text(parse_written("1.50")), parse_written("1.50") == 1.5
    ('1.50', True)
    """
    number = parse_number(text)
    if number is None or number_text(number) == text:
        return number
    text = text.strip().removeprefix("+")
    if len(text) > MOST_DIGITS or not _JSON_NUMBER.fullmatch(text) or text.lstrip("-").isdigit():
        return number
    if type(number) is Exact or abs(number) > EXACT:
        return _exact(float(number), *ratio(number), text)
    written = Written(number)
    written.text = text
    return written


def number_text(number: Number) -> str:
    """With the digits that it was read with, and otherwise as `shortest_text` writes it."""
    return getattr(number, "text", None) or shortest_text(number)


def shortest_text(number: Number) -> str:
    """The same for any two equal numbers below 1e21. A quotient that does not end is written as its nearest double.

    As in JavaScript, there is an exponent only below 1e-6 and from 1e21.
    """
    if type(number) is int:
        return str(number)
    if type(number) is Exact and ends(number.denominator):
        return _all_digits(number)
    text = repr(number + 0.0)
    if "e" not in text:
        return text.removesuffix(".0")
    if 1e-6 <= abs(float(number)) < 1e21:
        from decimal import Decimal

        return format(Decimal(text), "f")
    return text.replace("e-0", "e-")


def _all_digits(number: Exact) -> str:
    from decimal import Context

    if number.denominator == 1:
        return shortest_text(to_python(number))
    enough = Context(prec=number.numerator.bit_length() + number.denominator.bit_length())
    return format(enough.divide(number.numerator, number.denominator), "e" if abs(number) < 1e-6 else "f")
