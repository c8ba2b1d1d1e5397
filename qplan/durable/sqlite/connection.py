"""The one connection that a process has to a store, and the queue of those who want to use it.

The work is done in a thread, and all writes that wait there share a commit. Opening and closing are work in the same
queue, so a task that is cancelled can close nothing under that thread.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar
from weakref import WeakValueDictionary

from ...policy.permissions import reserve_files
from ..records import StoreError
from . import locks
from .database import Busy, Change, Database, Row

T = TypeVar("T")
Work = Callable[[Database], T]
#: "append" is a write that is small enough for the event loop's own thread.
Kind = Literal["read", "write", "append", "leave"]

#: How long work waits for another process that is writing, and how often it tries meanwhile.
_BUSY_SECONDS = 30
_RETRY_SECONDS = 0.001
#: A quicker commit is made in the event loop's own thread, as handing it over and back would take about as long.
_QUICK_SECONDS = 0.002
_MOST_QUICK_REQUESTS = 100
#: How long the thread waits for more work while the store is in use.
_IDLE_SECONDS = 0.1
#: How long a cancelled task waits for its last commit, which otherwise goes on without it.
_GRACE_SECONDS = 1


class RunTaken(StoreError):
    """The run's lock is held."""


class _Request(Future[Any]):
    """It can be cancelled until its transaction has begun."""

    def __init__(self, lease: Lease, kind: Kind, work: Work[Any]) -> None:
        super().__init__()
        self.lease = lease
        self.kind = kind
        self.work = work
        self.deadline = time.monotonic() + _BUSY_SECONDS


class Connection:
    """The file is open while anyone has a `Lease`. Any thread and any event loop may take one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        files = [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
        lock_file = locks.path_of(path)
        reserve_files(self, [*files, lock_file], lock_file.parent)
        self.reset()

    def reset(self) -> None:
        self.database = Database(self.path)
        #: Held by the thread that is using `database`.
        self.mutex = threading.Lock()
        self.leases: set[Lease] = set()
        #: How many of the leases have a run's lock.
        self.runs = 0
        self._queue: dict[_Request, None] = {}
        self._work_came = threading.Event()
        self._thread_mutex = threading.RLock()
        self._has_thread = False
        self._is_quick = True

    def submit(self, lease: Lease, kind: Kind, work: Work[T]) -> Future[T]:
        request = _Request(lease, kind, work)
        self._queue[request] = None
        if kind != "append":
            self._wake_thread()
        else:
            # The other runs that are ready in this turn of the event loop will share the commit.
            asyncio.get_running_loop().call_soon(self._commit_if_quick)
        return request

    def append_now(self, changes: Sequence[Change]) -> bool:
        """Commit in this thread, if the disk is fast and there is no other run to share the commit with."""
        if not self._is_quick or self.runs > 1 or self._queue or not self.mutex.acquire(blocking=False):
            return False
        try:
            started = time.perf_counter()
            is_written = self.database.append(changes)
            self._is_quick = time.perf_counter() - started < _QUICK_SECONDS
            return is_written
        finally:
            self.mutex.release()

    def _commit_if_quick(self) -> None:
        if self._is_quick and 0 < len(self._queue) <= _MOST_QUICK_REQUESTS and self.mutex.acquire(blocking=False):
            try:
                requests = [*self._queue]
                if requests and all(each.kind == "append" for each in requests):
                    self._transact(requests, is_write=True)
            finally:
                self.mutex.release()
        if self._queue:
            self._wake_thread()

    def _wake_thread(self) -> None:
        with self._thread_mutex:
            self._work_came.set()
            if not self._has_thread:
                # Not a daemon: what a cancelled run has left to write is written before Python exits.
                threading.Thread(target=self._work_off_queue, name="qplan store", daemon=False).start()
                self._has_thread = True

    def _work_off_queue(self) -> None:
        while True:
            self._work_came.clear()
            if not self._queue and self.leases:
                self._work_came.wait(_IDLE_SECONDS)
            with self._thread_mutex:
                if not self._queue:
                    self._has_thread = False
                    return
            with self.mutex:
                requests = [*self._queue]
                self._serve(requests)
            if any(each in self._queue for each in requests):
                time.sleep(_RETRY_SECONDS)

    def _serve(self, requests: list[_Request]) -> None:
        """The writes go first. What finds the file busy stays in the queue, and so does all that its lease has left."""
        for request in filter(_Request.cancelled, requests):
            del self._queue[request]
        requests = [each for each in requests if each in self._queue]
        writes = [each for each in requests if each.kind in ("write", "append")]
        if writes:
            self._transact(writes, is_write=True)
        behind: set[Lease] = set()
        for request in requests:
            if request.lease not in behind and request.kind == "read":
                self._transact([request], is_write=False)
            elif request.lease not in behind and request.kind == "leave":
                self._settle(request, *self._attempt(request, is_shared=False))
            if request in self._queue:
                behind.add(request.lease)

    def _transact(self, requests: list[_Request], is_write: bool) -> None:
        """Do the work in one transaction. A request that fails is undone alone."""
        started = time.perf_counter()
        outcomes: dict[_Request, tuple[Any, BaseException | None]] = {}
        is_shared = len(requests) > 1
        try:
            with self.database.transaction(is_write, create=any(each.lease.creates for each in requests)):
                for request in requests:
                    if request.set_running_or_notify_cancel():
                        outcomes[request] = self._attempt(request, is_shared)
        except Busy:
            late = StoreError(f"another process has kept {self.path} locked for {_BUSY_SECONDS} seconds: end it")
            now = time.monotonic()
            requests = [each for each in requests if each.running() or each.deadline < now]
            outcomes = dict.fromkeys(requests, (None, late))
        except BaseException as error:
            outcomes = dict.fromkeys(requests, (None, error))
            if not isinstance(error, Exception):
                raise
        else:
            if is_write:
                self._is_quick = time.perf_counter() - started < _QUICK_SECONDS
        finally:
            for request in requests:
                self._settle(request, *outcomes.get(request, (None, None)))

    def _attempt(self, request: _Request, is_shared: bool) -> tuple[Any, BaseException | None]:
        try:
            with self.database.savepoint() if is_shared else nullcontext(), self.database.guarded():
                return request.work(self.database), None
        except Exception as error:
            if request.kind == "leave" or (is_shared and self.database.in_transaction):
                return None, error
            raise

    def _settle(self, request: _Request, value: Any, error: BaseException | None) -> None:
        del self._queue[request]
        with suppress(InvalidStateError):  # It was cancelled.
            if error:
                request.set_exception(error)
            else:
                request.set_result(value)


class Lease:
    """One user's hold on a connection, as an async context manager. Leaving it ends the lock that it took.

    With `creates`, a store that is not there is made.
    """

    def __init__(self, connection: Connection, creates: bool = False) -> None:
        self.creates = creates
        self._connection = connection
        self._locked: int | None = None

    async def __aenter__(self) -> Lease:
        self._connection.leases.add(self)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        left = self.submit("leave", self._leave)
        if kind is GeneratorExit:
            return  # The task was dropped, and can await nothing more.
        ended = asyncio.wrap_future(left)
        is_cancelled = kind is asyncio.CancelledError
        # Giving up is safe: whatever this process asks of the store next is behind `left` in the queue.
        deadline = time.monotonic() + (_GRACE_SECONDS if is_cancelled else _BUSY_SECONDS)
        cancellation = None
        while not ended.done() and time.monotonic() < deadline:
            try:
                await asyncio.wait([ended], timeout=_GRACE_SECONDS)
            except asyncio.CancelledError as error:
                cancellation = cancellation or error
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        if cancellation and not is_cancelled:
            raise cancellation

    def submit(self, kind: Kind, work: Work[T]) -> Future[T]:
        return self._connection.submit(self, kind, work)

    def append_now(self, changes: Sequence[Change]) -> bool:
        return self._connection.append_now(changes)

    async def read(self, work: Work[T]) -> T:
        return await self._outcome(self.submit("read", work))

    async def write(self, work: Work[T]) -> T:
        """When it returns, what `work` wrote is on the disk. If `work` raises, nothing is."""
        return await self._outcome(self.submit("write", work))

    def lock(self, database: Database, row: Row) -> None:
        """Take a run's lock. Only in a write: a read may not see the last commit of whoever had the lock before."""
        if not database.locks.acquire_run(row.key):
            raise RunTaken(f"the run {row.id} is going on in another process: let that end, or stop it")
        self._locked = row.key
        self._connection.runs += 1

    @staticmethod
    async def _outcome(request: Future[T]) -> T:
        try:
            return await asyncio.wrap_future(request)
        finally:
            request.cancel()

    def _leave(self, database: Database) -> None:
        self._connection.leases.discard(self)
        if self._locked is not None:
            self._connection.runs -= 1
            database.locks.release(self._locked)
        if not self._connection.leases:
            database.close()


_connections: WeakValueDictionary[Path, Connection] = WeakValueDictionary()
_connections_mutex = threading.Lock()
_forking: list[Connection] = []


def connection_to(path: Path) -> Connection:
    with _connections_mutex:
        connection = _connections.get(path)
        if connection is None:
            connection = _connections[path] = Connection(path)
        return connection


def _before_fork() -> None:
    """A child that inherits an open database believes that it has its parent's locks, and so takes none of its own."""
    _connections_mutex.acquire()
    _forking.extend(_connections.values())
    for connection in _forking:
        connection.mutex.acquire()
        connection.database.disconnect()


def _after_fork_in_parent() -> None:
    while _forking:
        _forking.pop().mutex.release()
    _connections_mutex.release()


def _after_fork_in_child() -> None:
    locks.forget_inherited()
    while _forking:
        _forking.pop().reset()
    _connections_mutex.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
