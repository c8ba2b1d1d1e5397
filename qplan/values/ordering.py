"""The order of values. Text orders by code point only where it spells neither a number nor a date."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import filterfalse, islice, product
from math import ceil
from operator import itemgetter
from typing import Any

from ..errors import PlanFailed
from .budget import paced, spend
from .kinds import describe, to_number
from .numbers import NUMBER_TYPES, parse_number
from .numerals import LONGEST_NUMERAL, is_number_like

Key = Callable[[Any], Any]

_ORDERED = NUMBER_TYPES | {str}

# What a text spells.
_WORDS = "words"
_NUMBER = "number"
_ISO_DATE = "ISO date"
_OTHER_DATE = "other date"
_TIME_OF_DAY = "time of day"

_DAYS_AND_MONTHS = "mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
#: Those in any letter case. Text whose first three characters are other letters is words, which is quick to test.
DATE_WORDS = frozenset(
    "".join(letters) for name in _DAYS_AND_MONTHS.split("|") for letters in product(*zip(name, name.upper()))
)
#: All but words start so: with a digit, or with no more than a sign, a unit, a day or a month before one.
_MORE_THAN_WORDS = (
    rf"\s*+(?:[A-Z]{{0,2}}\$|(?ai:{_DAYS_AND_MONTHS})[^0-9]{{0,20}})?"
    r"\W{0,5}(?:[A-Z]{0,2}\$ ?)?[0-9]"
)
_may_be_more_than_words = re.compile(_MORE_THAN_WORDS).match
is_words = re.compile(f"(?!{_MORE_THAN_WORDS})").match
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
#: Those of one length, and with the same groups, order as their code points do.
_plain_iso = re.compile(
    rf"{_DAY}(?:([T ])[0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]+)?)?(Z|[-+][0-9:]{{5}})?)?"
).fullmatch
_LONGEST_TIME = len("2026-03-01T10:00:00.123456789+02:00")
#: Against a day with no time, these do.
_starts_with_a_day = re.compile(rf"{_DAY}(?![0-9])").match
#: The start of an ISO date, such as `2026` or `2026-03-`, is a sound bound for one.
_starts_as_iso = re.compile(r"[0-9]{4}(?:-|\Z)").match

_READ_NUMBERS = "read each with number() first"
_READ_DATES = "turn each into an ISO date with `date parse` first"


def compare(a: Any, b: Any) -> int:
    """Below, at or above 0 as `a` orders before, with or after `b`."""
    if type(a) is str and type(b) is str:
        if not _order_by_code_point(a, b):
            a, b = _comparable(a, b)
        return (a > b) - (a < b)  # type: ignore[no-any-return]
    x: Any = parse_number(a) if type(a) is str else a
    y: Any = parse_number(b) if type(b) is str else b
    if type(x) in NUMBER_TYPES and type(y) in NUMBER_TYPES:
        return (x > y) - (x < y)  # type: ignore[no-any-return]
    hint = "; read the text with number() first" if any(type(z) is str and is_number_like(z) for z in (a, b)) else ""
    raise PlanFailed(f"cannot order {describe(a)} and {describe(b)}{hint}")


def _order_by_code_point(a: str, b: str) -> bool:
    """A quick test for the usual texts."""
    if (x := a[:3]).isalpha() and (y := b[:3]).isalpha() and x not in DATE_WORDS and y not in DATE_WORDS:
        return True
    if len(a) == len("2026-03-01") or len(b) == len("2026-03-01"):
        if _starts_with_a_day(a) and _starts_with_a_day(b):
            return True
    elif len(a) == len(b):
        if len(a) == 1:
            return True  # A single character is no amount: `c >= "0" and c <= "9"` tests for a digit.
        if (first := _plain_iso(a)) and (second := _plain_iso(b)):
            return first.groups() == second.groups()
    return not (_may_be_more_than_words(a) or _may_be_more_than_words(b))


def quick_test_against(text: str) -> Callable[[str], object] | None:
    """A test, if there is one, that another text orders against this one by code point."""
    if len(text) == len("2026-03-01") and _starts_with_a_day(text):
        return _starts_with_a_day
    return is_words if is_words(text) else _test_for_form_of(text)


def _test_for_form_of(text: str) -> Callable[[str], object] | None:
    """For an ISO day or time, a test that another text differs from it only in the digits before the offset."""
    found = _plain_iso(text) if len(text) <= _LONGEST_TIME else None
    if found is None:
        return None
    offset = found[2] or ""
    form = re.sub("[0-9]", "[0-9]", re.escape(text.removesuffix(offset)))
    return re.compile(form + re.escape(offset)).fullmatch


def _comparable(a: str, b: str) -> tuple[Any, Any]:
    """Two values that Python orders as the language orders these texts."""
    if (x := parse_number(a)) is not None and (y := parse_number(b)) is not None:
        return x, y
    spellings = {_spelling(a), _spelling(b)}
    if spellings == {_ISO_DATE}:
        return _comparable_dates(a, b)
    if spellings == {_TIME_OF_DAY}:
        from .times import time_of_day

        return time_of_day(a), time_of_day(b)
    if _OTHER_DATE in spellings:
        hint = _READ_DATES
    elif _ISO_DATE in spellings:
        if _starts_as_iso(a) and _starts_as_iso(b):
            return a, b
        hint = "test for a date with EXISTS, or make both ISO dates with `date parse`"
    elif _NUMBER in spellings:
        hint = _READ_NUMBERS
    else:
        return a, b
    raise PlanFailed(f"cannot order {describe(a)} and {describe(b)}: {hint}")


def _comparable_dates(a: str, b: str) -> tuple[Any, Any]:
    from .times import iso_time

    x = iso_time(a)
    y = iso_time(b)
    assert x and y
    if x.offset is None or y.offset is None or x.offset == y.offset:
        return x.on_the_wall(), y.on_the_wall()
    return x.instant(), y.instant()


def _spelling(text: str) -> str:
    return _spelling_with_digits(text) if len(text) <= LONGEST_NUMERAL and _may_be_more_than_words(text) else _WORDS


@lru_cache(maxsize=256)
def _spelling_with_digits(text: str) -> str:
    from . import times  # Its patterns take a while to compile, and few plans need them.

    if times.iso_time(text):
        return _ISO_DATE
    if is_number_like(text):
        return _NUMBER
    if times.is_other_date(text):
        return _OTHER_DATE
    return _WORDS if times.time_of_day(text) is None else _TIME_OF_DAY


def sort_key(items: list[Any], label: str) -> Key | None:
    """The key that orders `items`, or None for their own order. A list is what most of its filled items are."""
    spend(len(items) * 4)
    kinds = set(map(type, paced(items, 1)))
    if kinds <= NUMBER_TYPES:
        return None
    if not kinds <= _ORDERED:
        odd = next(item for item in items if type(item) not in _ORDERED)
        raise PlanFailed(f"{label} orders numbers or text, but got {describe(odd)}")
    texts = items if kinds == {str} else [item for item in items if type(item) is str]
    if None not in map(parse_number, paced(texts, 15)):
        return to_number
    if kinds != {str}:
        raise _not_all_numbers(texts, f"{label} got numbers mixed with text")
    return _text_key(texts, label)


def _text_key(texts: list[str], label: str) -> Key | None:
    has_same_form = _test_for_form_of(texts[0])
    if has_same_form and all(map(has_same_form, paced(texts, 3))):
        return None
    half = (len(texts) - texts.count("")) / 2
    if texts[0][:3].isalpha():
        starts = filter(str.isalpha, map(itemgetter(slice(3)), paced(texts, 2)))
        if _has_at_least(half, filterfalse(DATE_WORDS.__contains__, starts)):
            return None
    if _has_at_least(half, filter(is_words, filter(None, paced(texts, 3)))):
        return None
    spellings = list(map(_spelling, paced(texts, 60)))
    if spellings.count(_NUMBER) > half:
        raise _not_all_numbers(texts, f"{label} got text that is mostly numbers")
    if spellings.count(_ISO_DATE) == len(texts):
        return _date_key(texts, label)
    if spellings.count(_ISO_DATE) + spellings.count(_OTHER_DATE) > half:
        odd = next(text for text, spelling in zip(texts, spellings) if spelling != _ISO_DATE)
        raise PlanFailed(f"{label} cannot order {describe(odd)} among dates: leave it out, or {_READ_DATES}")
    if spellings.count(_TIME_OF_DAY) == len(texts):
        from .times import time_of_day

        return time_of_day
    return None


def _has_at_least(count: float, items: Iterable[str]) -> bool:
    return len(list(islice(items, ceil(count)))) >= count


def _not_all_numbers(texts: list[str], problem: str) -> PlanFailed:
    not_plain = [text for text in paced(texts, 15) if parse_number(text) is None]
    odd = next((text for text in paced(not_plain, 40) if not is_number_like(text)), None)
    if odd is None:
        return PlanFailed(f"{problem}, such as {describe(not_plain[0])}: {_READ_NUMBERS}")
    return PlanFailed(
        f"{problem}, and {describe(odd)} is no number: leave it out and read the others with number(), "
        'or order by code point with `list sort as="text"`'
    )


def _date_key(texts: list[str], label: str) -> Key:
    from .times import iso_time

    times = {text: time for text in paced(texts, 30) if (time := iso_time(text))}
    if len({time.offset for time in times.values()} - {None}) <= 1:
        return lambda text: times[text].on_the_wall()
    for text, time in times.items():
        if time.offset is None and time.seconds >= 0:
            raise PlanFailed(
                f"{label} cannot order {describe(text)}, which has no offset, among times of several zones: "
                "give it one with `date parse zone=…`"
            )
    return lambda text: times[text].instant()
