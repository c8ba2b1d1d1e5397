"""The present moment, in the named formats of `date` and `time`."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from .moments import Moment, since_epoch, time_zone

TimeFormat = Literal[
    "time", "iso", "epochMs", "epochSec", "local", "object", "ms", "sec", "s", "epochs", "ISO", "epochms", "epochsec"
]
DateFormat = Literal["date", "datetime", TimeFormat]

_SYNONYMS = {"ms": "epochMs", "epochms": "epochMs"} | dict.fromkeys(("s", "sec", "epochs", "epochsec"), "epochSec")
_DATE_FIELDS = ("year", "month", "day", "date", "datetime")


def clock(format: str, zone: str | None, with_date: bool) -> Any:
    at = datetime.now(UTC).astimezone(time_zone(zone) if zone else None)
    fields = {
        **{name: getattr(at, name) for name in ("year", "month", "day", "hour", "minute", "second")},
        "date": f"{at:%Y-%m-%d}",
        "time": f"{at:%H:%M:%S}",
        "datetime": f"{at:%Y-%m-%d %H:%M:%S}",
        "iso": Moment(at.astimezone(UTC).replace(microsecond=at.microsecond // 1000 * 1000), fraction=True).iso(),
        "epochMs": since_epoch(at, timedelta(milliseconds=1)),
        "epochSec": since_epoch(at, timedelta(seconds=1)),
        "local": f"{at:%a %b %d %Y %H:%M:%S GMT%z (%Z)}",
    }
    format = format.lower()
    if format == "object":
        return {name: value for name, value in fields.items() if with_date or name not in _DATE_FIELDS}
    return fields[_SYNONYMS.get(format, format)]
