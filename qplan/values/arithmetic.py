"""Decimal arithmetic on the numbers of `numbers.py`.

Each operation is defined on numerators and denominators. A short cut comes first, for numbers with few decimals: times
a power of ten they are whole, and doubles add and multiply whole numbers exactly. If the result has at most 15 digits,
dividing it by the power of ten gives the double that prints as it.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from itertools import repeat

from ..errors import PlanFailed
from .budget import paced, spend
from .numbers import Exact, Number, ends, from_ratio, in_range, is_whole, out_of_range, ratio

#: A result whose numerator and denominator have both got to this size is rounded to `PRECISION` digits.
_TOO_LONG = 10**60
PRECISION = 40
#: Rounding a quotient that does not end puts this prime in its denominator, so that it still does not end.
_ENDLESS = 2**31 - 1
#: Adding this and taking it away again rounds a double below 2**51 to a whole one, faster than `round`.
ROUNDER = 1.5 * 2**52
_SCALES = tuple(10.0**places for places in range(9))


def _bounded(numerator: int, denominator: int) -> Number:
    """The result of an operation, which is never so long that the next one is slow."""
    number = from_ratio(numerator, denominator)
    if type(number) is not Exact or number.denominator < _TOO_LONG or abs(number.numerator) < _TOO_LONG:
        return number
    places = max(0, PRECISION - 1 - math.floor(math.log10(abs(number))))
    if ends(number.denominator):
        return from_ratio(_nearest(numerator * 10**places, denominator), 10**places)
    scale = _ENDLESS * 10**places
    return from_ratio(_nearest(numerator * scale, denominator), scale)


def _nearest(numerator: int, denominator: int) -> int:
    """The quotient, rounded half away from zero."""
    size = (2 * abs(numerator) + denominator) // (2 * denominator)
    return size if numerator >= 0 else -size


def plus(a: Number, b: Number) -> Number:
    if type(a) is int and type(b) is int:
        return in_range(a + b)
    if type(a) is not Exact and type(b) is not Exact:
        x = a * 1e5 + ROUNDER - ROUNDER
        y = b * 1e5 + ROUNDER - ROUNDER
        if x / 1e5 == a and y / 1e5 == b and -5e14 < x < 5e14 and -5e14 < y < 5e14:
            return (x + y) / 1e5
    n, d = ratio(a)
    m, e = ratio(b)
    return _bounded(n * e + m * d, d * e)


def negative(number: Number) -> Number:
    return from_ratio(-number.numerator, number.denominator) if type(number) is Exact else 0 - number


def minus(a: Number, b: Number) -> Number:
    return plus(a, negative(b))


def times(a: Number, b: Number) -> Number:
    if type(a) is int and type(b) is int:
        return in_range(a * b)
    if type(a) is not Exact and type(b) is not Exact:
        x = a * 1e4 + ROUNDER - ROUNDER
        y = b * 1e4 + ROUNDER - ROUNDER
        if x / 1e4 == a and y / 1e4 == b:
            product = x * y
            if -1e15 < product < 1e15:
                return product / 1e8
            if -1e15 < x < 1e15 and -1e15 < y < 1e15:
                whole = int(x) * int(y)
                if not whole % 10**4 and -(10**19) < whole < 10**19:
                    return whole / 10**8
    n, d = ratio(a)
    m, e = ratio(b)
    return _bounded(n * m, d * e)


def quotient(a: Number, b: Number) -> Number:
    if not b:
        raise PlanFailed("division by zero")
    if type(a) is int and type(b) is int:
        if not a % b:
            return a // b
        if b > 0 and a * 10**6 % b:
            return _bounded(a, b)
    if type(a) is not Exact and type(b) is int:
        x = a * 1e6 + ROUNDER - ROUNDER
        if x / 1e6 == a and -1e15 < x < 1e15 and not x % b:
            return x / b / 1e6
    n, d = ratio(a)
    m, e = ratio(b)
    return _bounded(n * e, d * m) if m > 0 else _bounded(-n * e, -d * m)


def remainder(a: Number, b: Number) -> Number:
    """It has the sign of `b`."""
    if not b:
        raise PlanFailed("division by zero")
    if type(a) is int and type(b) is int:
        return a % b
    n, d = ratio(a)
    m, e = ratio(b)
    return _bounded(n * e % (m * d), d * e)


def total(numbers: list[Number], types: set[type]) -> Number:
    """The sum of numbers that are of these types."""
    if types <= {int}:
        return in_range(int(sum(numbers)))
    if Exact not in types and min(numbers) > -1e9 and max(numbers) < 1e9:
        scaled = list(map(float.__round__, map(operator.mul, paced(numbers, 3), repeat(1e6))))
        if list(map(operator.truediv, paced(scaled, 1), repeat(1e6))) == numbers:
            return from_ratio(sum(scaled), 10**6)
    spend(len(numbers) * 10)
    by_denominator: defaultdict[int, int] = defaultdict(int)
    for numerator, denominator in map(ratio, paced(numbers, 12)):
        by_denominator[denominator] += numerator
    result: Number = 0
    for denominator, numerator in paced(by_denominator.items(), 60):
        n, d = ratio(result)
        result = _bounded(n * denominator + numerator * d, d * denominator)
    return result


def rounded(number: Number, places: int) -> Number:
    """Half away from zero: 2.675 to two places is 2.68."""
    if type(number) is int and places >= 0:
        return number
    if type(number) is not Exact and 0 <= places <= 8:
        scale = _SCALES[places]
        size = abs(number)
        if size * scale < 1e14:
            units = size * scale // 1
            if size >= (units + 0.5) / scale:  # This is the very double that prints as the half.
                units += 1
            if number < 0:
                units = 0 - units
            return units / scale if places else int(units)
    places = max(-400, min(places, 1400))  # Beyond these, no number has a digit to round.
    if places <= 0:
        n, d = ratio(number)
        return in_range(_nearest(n, d * 10**-places) * 10**-places)
    return from_ratio(_units(number, places), 10**places)


def _units(number: Number, places: int) -> int:
    n, d = ratio(number)
    return _nearest(n * 10**places, d)


def fixed(number: Number, places: int) -> str:
    """Text with exactly this many decimals."""
    if type(number) is not Exact and places <= 8 and abs(number) * _SCALES[places] < 1e14:
        return format(rounded(number, places), f".{places}f")
    units = _units(number, places)
    whole, fraction = divmod(abs(units), 10**places)
    sign = "-" if units < 0 else ""
    return f"{sign}{whole}.{fraction:0{places}}" if places else f"{sign}{whole}"


def power(base: Number, exponent: Number) -> Number:
    """By repeated squaring, so a result that is out of range is refused long before it is built."""
    if not is_whole(exponent):
        return _real_power(base, exponent)
    if exponent < 0:
        return power(quotient(1, base), negative(exponent))
    result: Number = 1
    for bit in f"{int(exponent):b}":
        result = times(result, result)
        if bit == "1":
            result = times(result, base)
    return result


def _real_power(base: Number, exponent: Number) -> Number:
    """A power of a base that is not negative. It is exact where it is short, as the square root of 1.21 is.

    Any other is taken not to end, so it has `PRECISION` digits and is written as its nearest double.
    """
    from decimal import Context

    wide = Context(prec=PRECISION + 10, traps=[])
    value = wide.power(wide.divide(*ratio(base)), wide.divide(*ratio(exponent)))
    if not value.is_finite():
        raise out_of_range()
    if not float(value):
        return 0
    near = Context(prec=PRECISION).normalize(value)
    numerator, denominator = near.as_integer_ratio()
    if len(near.as_tuple().digits) < PRECISION - 10:
        return from_ratio(numerator, denominator)
    scale = _ENDLESS * 10 ** max(0, PRECISION - near.adjusted())
    return from_ratio(numerator * scale // denominator + 1, scale)
