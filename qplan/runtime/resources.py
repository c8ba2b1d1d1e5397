"""What the calls of a run share through `ctx.resource`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from .waiting import all_ended

Factory = Callable[[], AbstractAsyncContextManager[Any]]


class _Resource:
    """A task of its own enters and leaves it, so that neither is cut short when the call that asked is cancelled."""

    def __init__(self, factory: Factory) -> None:
        loop = asyncio.get_running_loop()
        self.value: Any = None
        #: The error of entering it, and that of leaving it.
        self.open_error: Exception | None = None
        self.close_error: Exception | None = None
        self.has_opened = asyncio.Event()
        self.ending: asyncio.Future[BaseException | None] = loop.create_future()
        self.task = loop.create_task(self._hold(factory))

    async def _hold(self, factory: Factory) -> None:
        ending = None
        try:
            async with factory() as self.value:
                self.has_opened.set()
                if ending := await self.ending:
                    raise ending
        except BaseException as error:
            if isinstance(error, Exception) and not self.has_opened.is_set():
                self.open_error = error
            elif isinstance(error, Exception) and error is not ending:
                self.close_error = error
        finally:
            self.has_opened.set()


class Resources:
    def __init__(self) -> None:
        self._asked_for: dict[str, _Resource] = {}
        #: In the order in which they opened, so that one which uses another is left before it.
        self._opened: dict[_Resource, None] = {}

    @property
    def are_in_use(self) -> bool:
        return bool(self._asked_for)

    async def get(self, key: str, factory: Factory) -> Any:
        resource = self._asked_for.get(key)
        if resource is None or resource.open_error:
            resource = self._asked_for[key] = _Resource(factory)
        await resource.has_opened.wait()
        if resource.open_error:
            raise resource.open_error
        self._opened[resource] = None
        return resource.value

    async def close(self, ending: BaseException | None) -> Exception | None:
        """Leave each with the run's exception, which none can hide from the others. Gives the first one's own error."""
        if not self._asked_for:
            return None
        leaving = asyncio.ensure_future(self._leave_all(ending))
        await all_ended([leaving], pass_on=False)
        return leaving.result()

    async def _leave_all(self, ending: BaseException | None) -> Exception | None:
        close_error = None
        for resource in reversed([*(self._opened | dict.fromkeys(self._asked_for.values()))]):
            if not resource.has_opened.is_set():
                resource.task.cancel()
            if not resource.ending.done():
                resource.ending.set_result(ending or close_error)
            await all_ended([resource.task])
            close_error = close_error or resource.close_error
        return close_error
