"""Dates and times as text: reading the spellings that people use, and writing ISO 8601 or a given format."""

import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from qplan import ModuleError
from qplan.values import checkpoint, describe, parse_number, reserve

from .formats import CODE, codes_of, for_reading
from .ranges import refuse_range_of_times, refuse_several_dates

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_UNITS = {"epochsec": "seconds", "epochms": "milliseconds"}
_DOTTED_TIME = re.compile(r"(?<= )(\d\d?)\.(\d\d)(?= ?[ap]\.?m\b)", re.I)
_ISO = re.compile(r"(\d{4}-(?:\d\d-\d\d|W\d\d-\d)|\d{8})([T ]\d\d(?::?\d\d){0,2}([.,]\d+)?(?:Z|[+-][\d:]+)?)?")
_NUMERIC = re.compile(r"(?<![\d:])(\d{1,4})([-/. ]) ?\d{1,2}\2 ?(\d{1,4})(?![\d:])")
#: The abbreviations that mail and feeds use, which their standard fixes.
_OFFSETS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_LONGEST = 200
OUT_OF_RANGE = "the result is outside the years 1 to 9999"


class Moment(NamedTuple):
    at: datetime
    #: A date with no time of day.
    plain: bool = False
    #: It was written with a fraction of a second, and keeps one.
    fraction: bool = False

    def iso(self) -> str:
        if self.plain:
            return self.at.date().isoformat()
        millis = self.at.microsecond % 1000 == 0 and (self.fraction or self.at.microsecond > 0)
        text = self.at.isoformat(timespec="milliseconds" if millis else "auto")
        return text.replace("+00:00", "Z")

    def within(self, zone: str | None) -> "Moment":
        """The same instant in a zone. A time with no offset is taken to be in that zone; a plain date has none."""
        if not zone:
            return self
        place = time_zone(zone)
        if self.plain:
            return self
        if self.at.tzinfo:
            return self._replace(at=_converted(self.at, place))
        at = self.at.replace(tzinfo=place)
        if _converted(at, place).replace(tzinfo=None) != self.at:
            message = f"{self.iso()} does not exist in {zone}, where the clocks skip it; correct it or give its offset"
            raise ModuleError(message, retry=False)
        return self._replace(at=at)


def _converted(at: datetime, place: tzinfo) -> datetime:
    """By way of UTC, so that a time which the clocks skip moves on by as much as they do."""
    try:
        return at.astimezone(UTC).astimezone(place)
    except OverflowError:
        raise ModuleError(OUT_OF_RANGE, retry=False) from None


def shifted(moment: Moment, months: int, days: timedelta, elapsed: timedelta, zone: str | None) -> Moment:
    """Months and days move the calendar and keep the time of day. `elapsed` is time that passes."""
    at = moment.within(zone).at
    if months:
        from dateutil.relativedelta import relativedelta

        at += relativedelta(months=months)
    if days:  # Even a zero would make the second of a repeated hour the first.
        at += days
    if zone and (not moment.plain or elapsed or at.time() != time.min):
        place = time_zone(zone)
        at = _converted(at.replace(tzinfo=place).astimezone(UTC) + elapsed, place)
    else:
        at += elapsed
    return moment._replace(at=at, plain=moment.plain and at.time() == time.min)


@lru_cache(maxsize=64)
def time_zone(name: str) -> tzinfo:
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name[:_LONGEST])
    except (KeyError, ValueError, OSError):
        message = f"{name[:60]!r} is not a time zone: write one such as 'Europe/Paris', 'UTC' or '+05:30'"
        raise ModuleError(message, retry=False) from None


def read(text: str, format: str | None = None) -> Moment:
    """A date in the given format, or in any spelling that can mean only one day."""
    text = text.strip()
    try:
        if len(text) > _LONGEST:
            raise ValueError("it is too long")
        if format and format.lower() != "iso":
            return _read_as(text, format)
        iso = _ISO.fullmatch(text.upper())
        if not iso or "-" in (iso[2] or ""):
            refuse_range_of_times(text)
        if iso:
            return Moment(datetime.fromisoformat(iso[0]), iso[2] is None, iso[3] is not None)
        return _read_freely(text)
    except (ValueError, ArithmeticError, re.error) as error:
        fix = "" if format else '; `date parse` takes a format such as "%d/%m/%Y"'
        raise ModuleError(
            f"cannot read {describe(text)} as a date: {str(error)[:_LONGEST]}{fix}", retry=False
        ) from None


def _read_as(text: str, format: str) -> Moment:
    if unit := _EPOCH_UNITS.get("epochsec" if format == "%s" else format.lower()):
        if (number := parse_number(text)) is None:
            raise ValueError(f"it is not a number of {unit}")
        return Moment(_EPOCH + timedelta(**{unit: number}))
    format = for_reading(format[:_LONGEST])
    codes = codes_of(format)
    if "Z" in codes and "z" not in codes:  # strptime would read the name and drop it
        named = re.search(rf"\b(?:UTC|GMT|{'|'.join(_OFFSETS)})\b", text)
        if named is None:
            raise ValueError("it names no single zone, so leave out %Z and pass zone=")
        at = datetime.strptime(text.replace(named[0], "UTC"), format)
        return Moment(at.replace(tzinfo=timezone(timedelta(hours=_OFFSETS.get(named[0], 0)))))
    return Moment(datetime.strptime(text, format), not codes & set("HIMSfcXz"))


@lru_cache(maxsize=4096)
def _read_freely(text: str) -> Moment:
    """This is slow, and a column of dates has each day many times."""
    from dateutil.parser import parse

    if parse_number(text) is not None:
        raise ValueError('a number needs format="epochSec" or format="epochMs"')
    text = _DOTTED_TIME.sub(r"\1:\2", text)  # dateutil would drop the minutes.
    # dateutil reads GMT+2 as POSIX does, two hours west; people mean east.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)| \([A-Za-z ]+\)$", " ", text)
    refuse_several_dates(text)
    numeric = _NUMERIC.search(text)
    orders: list[dict[str, Any]] = [{}]
    if numeric and len(numeric[1]) < 3:
        orders += [{"dayfirst": True}, {"yearfirst": len(numeric[3]) < 3}]
    # What differs between two defaults is what the text leaves out.
    first, *others = (parse(text, default=datetime(2000, 1, 1), tzinfos=_named_zone, **order) for order in orders)
    second = parse(text, default=datetime(2004, 3, 2, 1), tzinfos=_named_zone)
    if first.date() != second.date():
        raise ValueError("it lacks a year, a month or a day")
    if len(days := dict.fromkeys(each.date() for each in (first, *others))) > 1:
        raise ValueError("it could be " + " or ".join(f"{day} ({day.day} {day:%B})" for day in days))
    if numeric and len(numeric[1]) > 2 and first.month != int(re.findall(r"\d+", numeric[0])[1]):
        raise ValueError("its month is not between 1 and 12")
    return Moment(first, first.hour != second.hour)


def _named_zone(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name is not None and name not in _OFFSETS:
        raise ValueError(f"{name} names no single zone, so leave it out and pass zone=")
    return None if name is None else timezone(timedelta(hours=_OFFSETS[name]))


def write(moment: Moment, format: str) -> str:
    """A format with `%-d`, `%s` or unusual text is written one code at a time, to mean the same on every system."""
    if format.lower() == "iso":
        return moment.iso()
    checkpoint(len(format) * 8)
    codes_of(format)
    reserve(len(format) + 24 * format.count("%"), 8)
    if format.isascii() and format.isprintable() and "%-" not in format and "%s" not in format:
        return moment.at.strftime(format)

    def expand(code: re.Match[str]) -> str:
        if code[2] == "s":
            return str(since_epoch(moment.at, timedelta(seconds=1)))
        text = moment.at.strftime("%" + code[2])
        return text[:-1].lstrip("0 ") + text[-1:] if code[1] else text

    return CODE.sub(expand, format)


def since_epoch(at: datetime, unit: timedelta) -> int:
    """A time with no offset counts as UTC, so that the result does not depend on the machine."""
    return ((at if at.tzinfo else at.replace(tzinfo=UTC)) - _EPOCH) // unit
