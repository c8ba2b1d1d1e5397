"""Bounds the calls in flight."""

from __future__ import annotations

import asyncio
from collections import deque


class Gate:
    """Unlike a semaphore's, its count can be read and taken with no `await`: a call that never waits skips it."""

    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        """Wait until a call that is in flight hands its place over."""
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                return
        self.free += 1
