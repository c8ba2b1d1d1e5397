"""Keeping within the limits where the size of a result is not known ahead."""

from qplan import LimitExceeded
from qplan.values import reserve
from qplan.values.budget import current

_BATCH = 65_536


class Tally:
    """The size of a value that is built piece by piece. Raises `LimitExceeded` once it grows too large."""

    def __init__(self) -> None:
        self.size = self.due = 0

    def add(self, size: int) -> None:
        self.size += size
        if self.size >= self.due:
            reserve(self.size, 1)
            self.due = min(self.size + _BATCH, current.get().value_size + 1)


class BoundExceeded(LimitExceeded):
    """A bound that a module fixes. It ends the run like any limit, but no option raises it."""

    def __init__(self, limit: str, message: str) -> None:
        super().__init__(limit, message)
        self.message = message
