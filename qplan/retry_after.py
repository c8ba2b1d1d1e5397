"""The wait that an HTTP reply asks for."""

import re
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

#: Some 30 years. A longer wait means the same, and this one is a number that JSON can hold.
_LONGEST = 1e9
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `Retry-After` gives as a number or as a date. None if it is missing or is neither.

    `Retry-After-Ms`, which some APIs send as well, is more exact and comes first.
    A date counts from the reply's own `Date`, since the server's clock may differ from ours.

    >>> retry_after({"retry-after": "120"})
    120.0
    >>> retry_after({"retry-after": "Fri, 01 Jan 2027 12:00:30 GMT", "date": "Fri, 01 Jan 2027 12:00:00 GMT"})
    30.0
    """
    milliseconds = headers.get("retry-after-ms", "").strip()
    if _NUMBER.fullmatch(milliseconds):
        return min(float(milliseconds) / 1000, _LONGEST)
    asked = headers.get("retry-after", "").strip()
    if _NUMBER.fullmatch(asked):
        return min(float(asked), _LONGEST)
    until = _timestamp(asked)
    if until is None:
        return None
    now = _timestamp(headers.get("date", "")) or time.time()
    return max(until - now, 0.0)


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()  # one of HTTP's date formats names no zone
