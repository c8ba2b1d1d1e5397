"""Running async work from sync code."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Where an event loop is running, as in a notebook, this uses another in a thread. Ctrl-C cancels the work."""
    if not has_running_loop():
        return asyncio.run(work())
    interrupted = threading.Event()

    async def watched() -> T:
        task = asyncio.ensure_future(work())
        while not task.done() and not interrupted.is_set():
            await asyncio.wait([task], timeout=0.05)
        task.cancel()
        return await task

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(contextvars.copy_context().run, asyncio.run, watched()).result()
        finally:
            interrupted.set()


def has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
