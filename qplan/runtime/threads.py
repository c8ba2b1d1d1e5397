"""Worker threads for sync modules. `ThreadPoolExecutor` will not do: a hung call would keep Python from exiting."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from ..policy.gates import GRACE_SECONDS

_IDLE_SECONDS = 2

#: The mailboxes of the threads that wait for work.
_idle: list[SimpleQueue[Job]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Job:
    """A function that is running in a thread. Cancelling `outcome` cannot stop it: `is_running` tells."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        self._work = partial(context.run, function, *arguments)
        #: The function's value and None, or None and its exception.
        self.outcome: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()
        self.is_running = True
        self._lock = threading.Lock()
        self._on_end: list[Callable[[], None]] = []
        try:
            mailbox = _idle.pop()
        except IndexError:
            mailbox = SimpleQueue()
            threading.Thread(target=_serve, args=(mailbox,), name="qplan", daemon=True).start()
        mailbox.put(self)

    def run(self, then: Callable[[], None]) -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = self._work(), None
        except BaseException as error:
            outcome = None, error
        del self._work
        with self._lock:
            self.is_running = False
        for callback in self._on_end:
            callback()
        then()
        with suppress(RuntimeError):  # the event loop has closed
            self._loop.call_soon_threadsafe(self._deliver, outcome)

    def when_ended(self, callback: Callable[[], None]) -> None:
        """Call back once the function has returned, even if the event loop is gone by then."""
        with self._lock:
            if self.is_running:
                self._on_end.append(callback)
                return
        callback()

    def _deliver(self, outcome: tuple[Any, BaseException | None]) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


async def runs_on(is_running: Callable[[], bool]) -> bool:
    """Whether jobs that were given up on are still running once they have had their time to end."""
    for _ in range(GRACE_SECONDS * 100):
        if not is_running():
            return False
        await asyncio.sleep(0.01)
    return True


def _serve(mailbox: SimpleQueue[Job]) -> None:
    while True:
        try:
            mailbox.get(timeout=_IDLE_SECONDS).run(then=lambda: _idle.append(mailbox))
        except Empty:
            with suppress(ValueError):  # it has just been given a job
                _idle.remove(mailbox)
                return
