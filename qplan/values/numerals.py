"""Number-like text: a number as people write it, perhaps with a sign, a unit, thousands marks or brackets."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from ..errors import PlanFailed
from .kinds import describe
from .numbers import Number, parse_number

#: Longer text is not looked at, so that the question is quick to ask of any text.
LONGEST_NUMERAL = 1000

_SIGN = "[-+\u2212]"
_CURRENCY = "(?:[A-Z]{0,2}[$]|[¢-¥֏؋৳฿៛\u20a0-\u20c0﷼＄￠￡￥￦])"
_GROUPING = "' \u00a0\u2009\u202f’"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})"
_IP_ADDRESS = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_starts_as_numeral = re.compile(r"\W*+(?:[A-Z]{1,2}[$]\W*+)?[0-9]").match
_ZERO_PADDED = re.compile(r"\s*+[-+]?0[0-9]")
_NO_MARKS = dict.fromkeys(map(ord, ".," + _GROUPING))


@cache  # These patterns are slow to compile, and most plans need none of them.
def _written_pattern() -> re.Pattern[str]:
    return re.compile(
        rf"""
        (?P<sign>{_SIGN})? (?:(?P<before>{_CURRENCY})\s?)? (?P<open>\()?
        (?P<inner_sign>{_SIGN})? (?:(?P<inner_before>{_CURRENCY})\s?)?
        (?P<digits>[.,]?[0-9]++(?:[.,{_GROUPING}][0-9]++)*+)
        (?P<early_close>\))? (?:\s?(?P<after>%|{_CURRENCY}))? (?P<close>\))?
        """,
        re.VERBOSE,
    )


@cache
def _digits_pattern(decimal: str) -> re.Pattern[str]:
    other = "," if decimal == "." else "."
    in_threes = rf"[1-9][0-9]{{0,2}}(?P<mark>[{other}{_GROUPING}])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    in_lakhs = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if other == "," else ""
    return re.compile(rf"(?P<whole>{in_threes}|{in_lakhs}[0-9]*)(?:[{decimal}](?P<fraction>[0-9]+))?")


class Numeral(NamedTuple):
    """The readings of number-like text, as plain numeric text with all its digits. At least one is not None."""

    #: If the decimal mark is a dot.
    with_dot: str | None
    #: If the decimal mark is a comma.
    with_comma: str | None
    #: A currency sign, "%" or "".
    unit: str

    def plain(self, decimal: str) -> str | None:
        return self.with_dot if decimal == "." else self.with_comma


def numeral(text: str) -> Numeral | None:
    """How the text can be read as a number, or None if it is not number-like.

    >>> numeral("($1,200.50)")
    Numeral(with_dot='-1200.50', with_comma=None, unit='$')
    >>> numeral("1,200")
    Numeral(with_dot='1200', with_comma='1.200', unit='')
    """
    if len(text) > LONGEST_NUMERAL or not _starts_as_numeral(text):
        return None
    text = text.strip()
    found = _written_pattern().fullmatch(text)
    if found is None:  # Only plain numeric text may have an exponent, or end in its dot.
        return None if parse_number(text) is None else Numeral(text, None if "." in text else text, "")
    signs = [sign for sign in found.group("sign", "inner_sign", "open") if sign]
    units = [unit for unit in found.group("before", "inner_before", "after") if unit]
    if len(signs) > 1 or len(units) > 1 or text.count("(") != text.count(")") or _IP_ADDRESS.fullmatch(text):
        return None
    sign = "-" if signs and signs != ["+"] else ""
    with_dot = _plain(sign, found["digits"], ".")
    with_comma = _plain(sign, found["digits"], ",")
    return Numeral(with_dot, with_comma, "".join(units)) if with_dot or with_comma else None


def _plain(sign: str, digits: str, decimal: str) -> str | None:
    found = _digits_pattern(decimal).fullmatch(digits)
    if found is None:
        return None
    plain = sign + (found["whole"].translate(_NO_MARKS) or "0")
    if found["fraction"]:
        plain += "." + found["fraction"]
    return None if parse_number(plain) is None else plain


def is_number_like(text: str) -> bool:
    """
    >>> [is_number_like(text) for text in ("12", "-5%", "1.200,50 €", "1.2.3", "12 kg")]
    [True, True, True, False, False]
    """
    return numeral(text) is not None


def is_marked_number(text: str) -> bool:
    """Whether text is number-like but not plain, so that only `number()` reads it."""
    return is_number_like(text) and parse_number(text) is None


def may_mean(text: str, number: Number) -> bool:
    """Whether `number()` reads the text as this number, with either decimal mark.

    >>> may_mean("$5.00", 5), may_mean("1,200", 1200), may_mean("1,200", 1.2), may_mean("$5", 6)
    (True, True, True, False)
    """
    found = numeral(text)
    return found is not None and any(parse_number(found.plain(mark) or "") == number for mark in ".,")


def is_zero_padded(text: str) -> bool:
    """Whether numeric text has a zero before its digits, as a code such as 007 does."""
    return _ZERO_PADDED.match(text) is not None


def read_number(text: str, decimal: str | None = None) -> Number:
    """`number(text, decimal)`. Without `decimal`, a lone dot is the decimal mark, and a lone comma may be either.

    >>> read_number("(5)"), read_number("1,200", "."), read_number("1,25")
    (-5, 1200, 1.25)
    """
    if decimal != "," and (number := parse_number(text)) is not None:
        return number
    found = numeral(text)
    if found is None:
        plain = text
    elif decimal is not None:
        plain = found.plain(decimal) or ""
    elif found.with_dot and found.with_comma and _is_ambiguous(text, found):
        raise PlanFailed(
            f"{describe(text)} could be {found.with_dot} or {found.with_comma}: "
            'give the decimal mark, as in number(x, ".") or number(x, ",")'
        )
    else:
        plain = found.with_dot or found.with_comma or ""
    number = parse_number(plain)
    if number is None:
        wanted = f"a number whose decimal mark is {decimal!r}" if found else "a number"
        raise PlanFailed(f"number() needs {wanted}, but got {describe(text)}")
    return number


def _is_ambiguous(text: str, found: Numeral) -> bool:
    # Most who write euros put a dot between thousands, so there a dot settles nothing.
    return found.with_dot != found.with_comma and ("," in text or found.unit == "€")
