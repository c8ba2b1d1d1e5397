"""strftime formats, and the slips in them that would give a wrong date and no error."""

import re
from functools import lru_cache
from typing import NoReturn

from qplan import ModuleError

CODE = re.compile("%(-?)(.?)", re.DOTALL)
_KNOWN = frozenset("aAbBcCdDeFgGhHIjmMnpRsStTuUVwWxXyYzZf%")
#: The codes that strptime lacks in some versions of Python.
_SPELLED_OUT = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "e": "%d", "h": "%b"}
#: The codes that give the month, or the day or week of the year.
_MONTHS = frozenset("mbBhjUWVcxDF")
_MINUTES_WITHOUT_HOUR = re.compile("(?<![HI])M")


def codes_of(format: str) -> set[str]:
    """The letters of a format's codes."""
    in_order = [code[2] for code in CODE.finditer(format)]
    codes = set(in_order)
    if not codes or not codes <= _KNOWN:
        _refuse(format, 'write strftime codes, as in "%Y-%m-%d %H:%M" or "%A %-d %B"')
    if codes & set("Yyde") and not codes & _MONTHS and _MINUTES_WITHOUT_HOUR.search("".join(in_order)):
        _refuse(format, "%M is the minutes; write %m for the month")
    if re.search("%-?[HI]:%-?m", format):
        _refuse(format, "%m is the month; write %M for the minutes")
    return codes


@lru_cache(maxsize=64)
def for_reading(format: str) -> str:
    """The format as strptime takes it. That ignores a code which it cannot use, and makes up what is missing."""
    spelled = CODE.sub(lambda code: _SPELLED_OUT.get(code[2], "%" + code[2]), format)
    codes = codes_of(spelled)
    if not codes & set("YyGcx"):
        _refuse(format, "it has no year (%Y)")
    if "d" in codes and not codes & _MONTHS:
        _refuse(format, "it has a day but no month (%m)")
    if codes & set("UW") and not codes & set("aAuwdj"):
        _refuse(format, "it has a week but no day of the week (%u)")
    if "p" in codes and "I" not in codes:
        _refuse(format, "%H counts 24 hours and ignores %p; write %I with %p")
    if "I" in codes and "p" not in codes:
        _refuse(format, "%I counts 12 hours; add %p for AM or PM, or write %H")
    return spelled


def _refuse(format: str, reason: str) -> NoReturn:
    raise ModuleError(f"{format[:60]!r} cannot be the format: {reason}", retry=False)
