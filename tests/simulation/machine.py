"""An event loop in virtual time, with clocks and threads to match, so that a seed decides the order of everything.

The libraries for this let real threads set the pace, or cannot stop between two callbacks.
"""

import asyncio
import concurrent.futures
import contextvars
import selectors
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from .invariants import require

_EPOCH = 1_700_000_000
#: Each turn of the loop takes this long, so that time passes for code that polls.
_TURN_SECONDS = 0.00001
_MOST_TURNS = 1_000_000


class _Selector(selectors.SelectSelector):
    """Skips the time that it is asked to wait."""

    now = 0.0
    turns = 0

    def select(self, timeout=None):
        self.turns += 1
        require(timeout is not None, "stuck", "nothing will ever happen again")
        require(self.turns < _MOST_TURNS, "stuck", "the event loop spins")
        self.now += timeout + _TURN_SECONDS
        return []


class Machine(asyncio.SelectorEventLoop):
    """A thread runs on the loop and in one go, `thread_delay()` seconds after it is started."""

    def __init__(self, thread_delay):
        self._clock = _Selector()
        self.thread_delay = thread_delay
        #: Called before each callback, which is wherever a task can be waiting.
        self.moment = lambda: None
        #: What `perf_counter` adds to each span that it measures. A store commits in a thread if its disk is slow.
        self.slowness = 0.0
        self._measured = 0.0
        self._threads = []
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def measure(self):
        self._measured += self.slowness
        return self._measured

    def call_soon(self, callback, *arguments, context=None):
        return super().call_soon(self._after_a_moment, callback, arguments, context=context)

    def call_soon_threadsafe(self, callback, *arguments, context=None):
        return self.call_soon(callback, *arguments, context=context)

    def _after_a_moment(self, callback, arguments):
        self.moment()
        callback(*arguments)

    def start_thread(self, work):
        self._threads.append(work)
        self.call_later(self.thread_delay(), self.run_threads, 1)

    def run_threads(self, most=None):
        """Let the threads that were started first run, each to its end."""
        for _ in self._threads[:most]:
            if self._threads:
                contextvars.Context().run(self._threads.pop(0))

    def run_in_executor(self, executor, function, *arguments):
        outcome = concurrent.futures.Future()

        def work():
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function(*arguments))
                except Exception as error:
                    outcome.set_exception(error)

        self.start_thread(work)
        return asyncio.wrap_future(outcome)

    def close(self):
        self.run_threads()
        super().close()


def _on_a_machine(real, virtual):
    """A function that does `virtual(machine, …)` where the running loop is a `Machine`, and `real(…)` elsewhere."""

    def function(*arguments, **named):
        loop = asyncio._get_running_loop()
        return virtual(loop, *arguments, **named) if type(loop) is Machine else real(*arguments, **named)

    return function


def _wait_for_threads(machine, event, timeout=None):
    machine.run_threads()
    require(event.is_set() or timeout, "stuck", "the event loop's thread waits for ever")
    return event.is_set()


_CLOCKS = {
    time.time: lambda machine: _EPOCH + machine.time(),
    time.monotonic: Machine.time,
    time.perf_counter: Machine.measure,
}


@contextmanager
def virtual_time():
    """While this lasts, qplan has the clocks and threads of the `Machine` that it runs on."""
    start = _on_a_machine(threading.Thread.start, lambda machine, thread: machine.start_thread(thread.run))
    with ExitStack() as patches:
        patches.enter_context(patch("threading.Thread.start", start))
        patches.enter_context(patch("threading.Event.wait", _on_a_machine(threading.Event.wait, _wait_for_threads)))
        # A thread that stayed for more work would hold up the loop.
        patches.enter_context(patch.multiple("qplan.runtime.threads", _IDLE_SECONDS=0, _idle=[]))
        for module in [time, *(module for name, module in sys.modules.items() if name.startswith("qplan."))]:
            for real, virtual in _CLOCKS.items():
                if vars(module).get(real.__name__) is real:
                    patches.enter_context(patch.object(module, real.__name__, _on_a_machine(real, virtual)))
        yield
