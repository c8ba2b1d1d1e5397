"""Today's date, and calendar arithmetic."""

from datetime import timedelta
from typing import Any, Literal

from qplan import ModuleError, action
from qplan.values.arithmetic import quotient

from .clock import DateFormat, clock
from .moments import OUT_OF_RANGE, read, shifted, write

Unit = Literal["years", "months", "weeks", "days", "hours", "minutes", "seconds", "ms"]


class Date:
    """Dates are ISO 8601 text, and a plain date stays plain. A `zone` is like "Europe/Paris"."""

    id = "date"
    usage = (
        "date -> today\n"
        'date parse text="03/04/2026" format="%d/%m/%Y" -> sent\n'
        "date add date=sent days=30 -> due\n"
        'date diff from=today to=due unit="days" -> left'
    )
    read_only = borrows = True
    trusted = True
    in_turn = (None, "now", "iso")

    @action(default=True)
    async def current(self, format: DateFormat = "date", zone: str | None = None) -> Any:
        """Today or now, in the local zone or `zone`."""
        return clock(format, zone, with_date=True)

    @action
    async def now(self, format: DateFormat = "date", zone: str | None = None) -> Any:
        return await self.current(format, zone)

    @action
    async def iso(self) -> str:
        """Now, in UTC."""
        return str(clock("iso", None, with_date=True))

    @action(pure=True)
    def parse(self, text: str, format: str | None = None, zone: str | None = None) -> str:
        """ISO text. `format` is strftime codes, "epochSec" or "epochMs"; 03/04/2026 needs one."""
        return read(text, format).within(zone).iso()

    @action(pure=True)
    def add(
        self,
        date: str,
        years: int = 0,
        months: int = 0,
        weeks: float = 0,
        days: float = 0,
        hours: float = 0,
        minutes: float = 0,
        seconds: float = 0,
        zone: str | None = None,
    ) -> str:
        """Negative amounts go back. With `zone` it follows daylight saving."""
        moment = read(date)
        try:
            elapsed = timedelta(hours=hours, minutes=minutes, seconds=seconds)
            return shifted(moment, 12 * years + months, timedelta(weeks=weeks, days=days), elapsed, zone).iso()
        except (ValueError, OverflowError):
            raise ModuleError(OUT_OF_RANGE, retry=False) from None

    @action(pure=True)
    def diff(self, from_: str, to: str, unit: Unit = "days") -> float:
        """`to` minus `from`. Months and years are the completed ones; other units may give a fraction."""
        first = read(from_)
        last = read(to)
        start = first.at
        end = last.at
        if (start.tzinfo is None) != (end.tzinfo is None):
            if not (first.plain or last.plain):
                message = f"only one of {first.iso()} and {last.iso()} has a zone; `date parse` with zone= adds one"
                raise ModuleError(message, retry=False)
            start = start.replace(tzinfo=None)
            end = end.replace(tzinfo=None)
        if unit in ("years", "months"):
            from dateutil.relativedelta import relativedelta

            gap = relativedelta(end, start)
            return gap.years if unit == "years" else gap.years * 12 + gap.months
        length = timedelta(**{"milliseconds" if unit == "ms" else unit: 1})
        return quotient((end - start) // timedelta.resolution, length // timedelta.resolution)

    @action(pure=True)
    def format(self, date: str, format: str, zone: str | None = None) -> str:
        """Text by strftime codes: "%A %-d %B %Y" is the weekday, day, month and year."""
        return write(read(date).within(zone), format)


MODULE = Date()
