"""Text that spells a date or a time of day, which code points would put in the wrong order."""

from __future__ import annotations

import re
from typing import NamedTuple

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY = r"(?:[0-2]?[0-9]|3[01])"
_NTH_DAY = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_YEAR = "[12][0-9]{3}"

_ISO = re.compile(
    r"""
    \s*+ (?P<date>[0-9]{4}-(?:[0-9]{2}-[0-9]{2}|0[1-9]|1[0-2]))
    (?: [Tt ] (?P<hour>[0-9]{1,2})
        (?: :(?P<minute>[0-9]{2}) (?: :(?P<second>[0-9]{2}) (?:[.,](?P<fraction>[0-9]++))? )? )?
        (?: \ ? (?P<zone>[Zz]|UTC|GMT|(?P<sign>[-+])(?P<hours>[0-9]{2})(?::?(?P<minutes>[0-9]{2}))?) (?:\[[^\]]*+\])? )?
    )? \s*+
    """,
    re.VERBOSE,
)
_OTHER_DATE = re.compile(
    rf"""
    \s*+ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}}\.?,?\ )?
    (?: {_DAY} (?P<mark>[-/.]) {_DAY} (?P=mark) {_YEAR}
      | {_DAY} / {_DAY} / [0-9]{{2}}
      | [0-3][0-9] (?P<short_mark>[-.]) [01][0-9] (?P=short_mark) [0-9]{{2}}
      | {_YEAR} (?P<year_mark>[-/.]) [01]?[0-9] (?P=year_mark) {_DAY}
      | (?:0?[1-9]|1[0-2]) [-/] (?:19|20)[0-9]{{2}}
      | {_NTH_DAY} (?:[-/\ ]|\ of\ )? {_MONTH} (?:,?[-/\ ]? (?:{_YEAR}|[0-9]{{2}}))?
      | {_MONTH} [-/\ ] (?: {_NTH_DAY} (?:,?[-/\ ] (?:{_YEAR}|[0-9]{{2}}))? | {_YEAR} )
    )
    (?: (?:T|,?\ (?:at\ )?) [0-9]{{1,2}}:[0-9]{{2}} .{{0,40}} )? \s*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\s*+([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))? ?(?:([ap])\.?m\.?)?\s*+", re.IGNORECASE)


class IsoTime(NamedTuple):
    """A month, a day or a time. Its first three fields order as the clock on the wall does."""

    date: str
    #: Since midnight, or -1 if there is no time, so that a day comes before its times.
    seconds: int
    #: The digits of the part of a second.
    fraction: str
    #: Seconds ahead of UTC, if it says.
    offset: int | None

    def on_the_wall(self) -> tuple[str, int, str]:
        return self.date, self.seconds, self.fraction

    def instant(self) -> tuple[int, str]:
        """A key that orders instants. A day that its month lacks, such as 02-31, runs on into the next."""
        from datetime import date

        year, month, day = map(int, f"{self.date}-01".split("-")[:3])
        days = date(max(year, 1), min(max(month, 1), 12), 1).toordinal() + day
        return days * 86400 + self.seconds - (self.offset or 0), self.fraction


def iso_time(text: str) -> IsoTime | None:
    """
    >>> iso_time("2026-03-01 10:00+02:00")
    IsoTime(date='2026-03-01', seconds=36000, fraction='', offset=7200)
    """
    found = _ISO.fullmatch(text)
    if found is None:
        return None
    seconds = _seconds(*found.group("hour", "minute", "second")) if found["hour"] else -1
    offset = None
    if found["zone"]:
        offset = _seconds(found["hours"], found["minutes"], None) * (-1 if found["sign"] == "-" else 1)
    return IsoTime(found["date"], seconds, (found["fraction"] or "").rstrip("0"), offset)


def is_other_date(text: str) -> bool:
    """Whether text that is not ISO is a date all the same.

    >>> [is_other_date(text) for text in ("25/01/2026", "March 14, 2026", "1.2.3", "May")]
    [True, True, False, False]
    """
    return _OTHER_DATE.fullmatch(text) is not None


def time_of_day(text: str) -> int | None:
    """The seconds in a time such as `9:30` or `1:30 PM`."""
    found = _TIME_OF_DAY.fullmatch(text)
    if found is None:
        return None
    seconds = _seconds(found[1], found[2], found[3])
    if found[4] is None:
        return seconds
    half_a_day = 12 * 3600
    return seconds % half_a_day + (half_a_day if found[4] in "pP" else 0)


def _seconds(hours: str | None, minutes: str | None, seconds: str | None) -> int:
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + int(seconds or 0)
