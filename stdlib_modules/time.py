"""The time of day."""

from typing import Any

from qplan import action

from .date.clock import TimeFormat, clock


class Time:
    """The time now: HH:MM:SS in the local zone or `zone`, unless `format` says otherwise."""

    id = "time"
    usage = 'time -> clock\ntime format="epochMs" -> started'
    read_only = in_turn = borrows = True
    trusted = True

    @action(default=True)
    async def current(self, format: TimeFormat = "time", zone: str | None = None) -> Any:
        return clock(format, zone, with_date=False)

    @action
    async def now(self, format: TimeFormat = "time", zone: str | None = None) -> Any:
        return await self.current(format, zone)

    @action
    async def iso(self) -> str:
        """Now, in UTC."""
        return str(clock("iso", None, with_date=False))


MODULE = Time()
