"""Telling a range from one date. A parser takes the spare number for a year, an hour or an offset."""

import re

_MONTH = r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(?<![\d:])\d\d?(?:st|nd|rd|th)?(?![\d:])"
_TO = r" ?(?:[-–—/&+]|to|and) ?"
_TWO_DAYS = re.compile(rf"{_MONTH} {_DAY}{_TO}{_DAY}|{_DAY}{_TO}{_DAY} {_MONTH}", re.I)
_HALF_DAY = r" ?[ap]\.?m\b\.?"
#: 9:30 or 9:30:15.5 pm, 9 pm, 9h30, or 0930 after a year.
_CLOCK = (
    rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_HALF_DAY})?|\d\d?{_HALF_DAY}|\d\d?h(?: ?\d\d(?!\d))?"
    r"|(?<=\d{4}[ T])\d{4}(?:\d\d)?(?!\d)"
)
_OFFSET = rf" ?(?:GMT|UTC)? ?[+-]\d\d?(?::?\d\d)?(?![\d:]|{_HALF_DAY})"
_TIME = re.compile(rf"(?<!\d)(?:{_CLOCK})(?:{_OFFSET})?", re.I)
#: The second time looks like an offset, but one that follows no seconds and no T.
_TWO_TIMES = re.compile(rf"(?<![\d:T])(\d\d?)(?::\d\d|(?::\d\d)?{_HALF_DAY})( ?- ?)(\d\d?)(?::\d\d)?(?![\d./-])", re.I)
_WEST_OFFSET = re.compile(r":\d\d(?:[.,]\d+)? ?-(\d\d)(?::?\d\d)?$")
_RANGE = "it has more parts than one date; split a range and read each end"


def refuse_range_of_times(text: str) -> None:
    if found := _TWO_TIMES.search(text):
        start, dash, end = found.groups()
        is_spaced_like_an_offset = dash == " -" and len(end) == 2
        if not is_spaced_like_an_offset and (dash != "-" or len(end) == 1 or int(end) >= int(start)):
            raise ValueError(_RANGE)
    if (offset := _WEST_OFFSET.search(text)) and int(offset[1]) > 12:  # No zone is that far west.
        raise ValueError(_RANGE)


def refuse_several_dates(text: str) -> None:
    """Besides one time of day, a date has three parts."""
    date = _TIME.sub(" ", text, count=1)
    if len(re.findall(rf"\d+|{_MONTH}", date, re.I)) > 3 or _TWO_DAYS.search(text):
        raise ValueError(_RANGE)
