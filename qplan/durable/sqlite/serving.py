"""Resumes the runs of a store that need no person: those that are ready, and those whose process has gone."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ...errors import PlanFailed, PlanWaiting, QPlanError
from ...modules.registry import ModuleRegistry
from ...runtime.waiting import wind_up
from ..records import StoreError
from .connection import Connection, Lease, RunTaken
from .database import Database
from .driver import Driver, NotDue

logger = logging.getLogger("qplan.worker")

_POLL_SECONDS = 0.2
#: How long a run that could not be resumed is left alone. Its cause, such as a full disk, may pass.
_SET_ASIDE_SECONDS = 60
#: How long the changes in flight get to end once the worker is told to stop.
_DRAIN_SECONDS = 30
_MOST_RUNS = 2000


class _SetAside(NamedTuple):
    until: float
    reason: str


class Worker:
    """`options_for` gets what a run was started with, and gives the options of its resume."""

    def __init__(
        self,
        connection: Connection,
        registry: ModuleRegistry | None,
        options_for: Callable[[dict[str, Any]], dict[str, Any]],
    ) -> None:
        self._connection = connection
        self._registry = registry
        self._options_for = options_for
        #: Both by the run's key.
        self._running: dict[int, tuple[asyncio.Task[None], Driver]] = {}
        self._set_aside: dict[int, _SetAside] = {}
        self._store_problem = ""

    async def serve(self, stop: asyncio.Event) -> None:
        async with Lease(self._connection, creates=True) as lease:
            await lease.write(lambda _: None)  # A store that cannot be used is refused here, and an old one upgraded.
        logger.info("serving the runs in %s", self._connection.path)
        try:
            while not stop.is_set():
                await self._start_due_runs()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await stop.wait()
            await self._drain()
        finally:
            await wind_up([task for task, _ in self._running.values()])

    async def _start_due_runs(self) -> None:
        busy = {*self._running}
        now = time.monotonic()
        passed_over = busy | {key for key, aside in self._set_aside.items() if aside.until > now}

        def look(database: Database) -> tuple[dict[int, str], list[int]]:
            runs = database.unsettled()
            free = (key for key in runs if key not in passed_over and not database.locks.is_run_held(key))
            return runs, [*islice(free, _MOST_RUNS - len(busy))]

        try:
            async with Lease(self._connection) as lease:
                runs, due = await lease.read(look)
        except StoreError as error:
            if str(error) != self._store_problem:
                logger.error("%s", error)
            self._store_problem = str(error)
            return
        self._store_problem = ""
        self._set_aside = {key: aside for key, aside in self._set_aside.items() if key in runs or key in busy}
        for key in due:
            driver = Driver(self._connection, only_if_due=True)
            self._running[key] = asyncio.create_task(self._resume(key, runs[key], driver)), driver

    async def _resume(self, key: int, run_id: str, driver: Driver) -> None:
        try:
            async with Lease(self._connection) as lease:
                start = await lease.read(lambda database: database.plan(database.row(run_id).key))
                plan, options = await driver.resumption(run_id, self._registry, self._options_for(start))
                ctx = await plan.run(**options)
            logger.info("the run %s is %s", run_id, ctx.status)
        except (RunTaken, NotDue):
            pass  # Another process was quicker, or this one is stopping.
        except PlanWaiting as waiting:
            logger.info("%s", waiting)
        except PlanFailed as failed:
            logger.warning("the run %s has failed: %s", run_id, failed)
        except Exception as error:
            earlier = self._set_aside.get(key)
            self._set_aside[key] = _SetAside(time.monotonic() + _SET_ASIDE_SECONDS, str(error))
            if earlier is None or earlier.reason != str(error):
                is_unforeseen = not isinstance(error, QPlanError)
                logger.warning("cannot resume the run %s: %s", run_id, error, exc_info=is_unforeseen)
        finally:
            del self._running[key]

    async def _drain(self) -> None:
        """Start no further call, and let the changes in flight end, which would otherwise be in doubt."""
        for _, driver in self._running.values():
            driver.hold()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while any(driver.has_changes_in_flight for _, driver in self._running.values()):
                    await asyncio.sleep(0.01)
