"""The work before a run's first statement: checking the plan and its params, and compiling."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from types import CoroutineType
from typing import Any, Protocol, TypeVar

from ..errors import PlanAborted
from ..policy.limits import Limits
from ..values.budget import current
from .meter import out_of_time
from .offload import OffloadingBudget

T = TypeVar("T")

#: Seconds between two looks at the time, and at whether the run was aborted.
_POLL_SECONDS = 0.01


class Abortable(Protocol):
    is_aborted: bool


class Preparation:
    """Does such work without holding the event loop, and counts its time in `seconds`.

    Work that is in a thread ends in `LimitExceeded` after `timeout`, and in `PlanAborted` once `control` is aborted.
    """

    def __init__(
        self, source: str, timeout: float | None, seconds: float = 0, control: Abortable | None = None
    ) -> None:
        self.seconds = seconds
        # Runs of one plan queue up, so that all but the first find it checked and compiled.
        self._queue: Hashable = source if isinstance(source, str) else None
        self._timeout = timeout
        self._control = control

    async def do(self, function: Callable[..., T], *arguments: Any) -> T:
        # The loop's own clock, which stands still in a Temporal workflow and so replays the same.
        clock = asyncio.get_running_loop().time
        started = clock() - self.seconds
        budget = OffloadingBudget(Limits.value_size, self._queue)
        token = current.set(budget)
        try:
            value: T = budget.compute(function, *arguments)
        finally:
            current.reset(token)
        if isinstance(value, CoroutineType):
            work = asyncio.ensure_future(value)
            try:
                while not work.done():
                    await asyncio.wait([work], timeout=_POLL_SECONDS)
                    self._check(clock() - started)
            finally:
                if not work.cancel() and not work.cancelled():
                    work.exception()  # or asyncio would log it, if the wait was cancelled just as the work failed
            value = work.result()
        self.seconds = clock() - started
        return value

    def _check(self, seconds: float) -> None:
        if self._control and self._control.is_aborted:
            raise PlanAborted("the run was aborted")
        if self._timeout is not None and seconds > self._timeout:
            raise out_of_time(self._timeout)
