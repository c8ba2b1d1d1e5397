"""Running statements in a thread: within the limits, interruptible, and with errors that say what was done."""

import asyncio
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, CursorResult, Engine, inspect
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from qplan import ModuleError
from qplan.values import measure, plain_copy

from .._limits import Tally
from .._tables.columns import Rows, column_names, rows_of
from .statements import Statement

T = TypeVar("T")

READS_ONLY = "`query` only reads; a change needs `execute`, which a database has if it was opened for writing"

_FIRST_BATCH = 16
_LARGEST_BATCH = 2048
_SECONDS_BETWEEN_INTERRUPTS = 0.1


class Database(ABC):
    """A subclass has what differs from one product to another."""

    product: str
    has_arrays: bool
    files: tuple[str, ...] = ()

    def __init__(self, url: URL, write: bool) -> None:
        self._reader = self.reading_engine(url)
        self._writer = self.writing_engine(url) if write else self._reader
        for engine in {self._reader, self._writer}:
            weakref.finalize(self, engine.dispose)

    @abstractmethod
    def reading_engine(self, url: URL) -> Engine:
        """No statement on its connections can change the database."""

    @abstractmethod
    def writing_engine(self, url: URL) -> Engine: ...

    @abstractmethod
    def parameter(self, value: Any) -> Any:
        """A plan's value as the driver takes it."""

    @abstractmethod
    def interrupt(self, driver_connection: Any) -> None:
        """Stop the statement that another thread runs."""

    @abstractmethod
    def explained(self, error: Any) -> ModuleError:
        """A driver's error, as one that may be retried only if it can pass."""

    def check_query(self, sql: str) -> None:  # noqa: B027 (most products need no check)
        """Refuse a query that could act in a way that the database does not count as a write."""

    def changed_rows(self, result: CursorResult[Any], sql: str) -> int:
        """Negative for a statement of a kind that changes no rows."""
        return result.rowcount

    async def query(self, sql: str, params: dict[str, Any]) -> Rows:
        def work(connection: Connection, _is_wanted: Callable[[], bool]) -> Rows:
            self.check_query(sql)
            statement = Statement(sql, self.has_arrays)
            values = self._values(statement, params)
            # On PostgreSQL this declares a cursor, which takes a single query and nothing else.
            with connection.execute(statement.clause, values, execution_options={"stream_results": True}) as result:
                return _rows(result, Tally())

        return await self._in_thread(self._reader, work)

    async def tables(self) -> dict[str, dict[str, str]]:
        def work(connection: Connection, _is_wanted: Callable[[], bool]) -> dict[str, dict[str, str]]:
            inspector = inspect(connection)
            names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
            return {name: {each["name"]: str(each["type"]) for each in inspector.get_columns(name)} for name in names}

        return await self._in_thread(self._reader, work)

    async def execute(self, sql: str, each_params: list[dict[str, Any]]) -> tuple[int, Rows]:
        def work(connection: Connection, is_wanted: Callable[[], bool]) -> tuple[int, Rows]:
            statement = Statement(sql, self.has_arrays)
            tally = Tally()
            count = 0
            rows: Rows = []
            each_values = [self._values(statement, params) for params in each_params]
            done = 0
            size = 1
            while done < len(each_values) and is_wanted():
                with connection.execute(statement.clause, each_values[done : done + size]) as result:
                    returned = _rows(result, tally)
                    rows += returned
                    count += max(self.changed_rows(result, sql), len(returned))
                    done += size
                    # The drivers take many params at once only for a statement that changes rows and gives none.
                    if result.rowcount >= 0 and not result.returns_rows and not statement.expanded:
                        size = _LARGEST_BATCH
            if is_wanted():
                self._commit(connection)
            return count, rows

        return await self._in_thread(self._writer, work)

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except DBAPIError as error:
            if error.connection_invalidated:
                message = "the connection broke during the commit, so the change may or may not be made"
                raise ModuleError(message, code="network", in_doubt=True) from None
            raise

    def _values(self, statement: Statement, params: dict[str, Any]) -> dict[str, Any]:
        measure(params)
        return {
            name: list(map(self.parameter, value)) if name in statement.expanded else self.parameter(value)
            for name, value in statement.values(params).items()
        }

    async def _in_thread(self, engine: Engine, work: Callable[[Connection, Callable[[], bool]], T]) -> T:
        """`work` gets a connection, and a test of whether it is still wanted. What it does not commit is undone."""
        running: list[Any] = []
        is_cancelled = False

        def connected() -> T:
            with engine.connect() as connection:
                running.append(connection.connection.driver_connection)
                try:
                    if is_cancelled:
                        raise asyncio.CancelledError
                    return work(connection, lambda: not is_cancelled)
                finally:
                    running.clear()

        job = asyncio.ensure_future(asyncio.to_thread(connected))
        job.add_done_callback(lambda done: done.cancelled() or done.exception())  # Nobody reads it after a cancel.
        try:
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            is_cancelled = True
            while running:  # An interrupt that comes just before the statement starts is lost.
                with suppress(Exception):
                    self.interrupt(running[0])
                await asyncio.wait([job], timeout=_SECONDS_BETWEEN_INTERRUPTS)
            raise
        except DBAPIError as error:
            raise self.explained(error.orig) from None
        except SQLAlchemyError as error:
            raise ModuleError(str(getattr(error, "orig", None) or error.args[0]), retry=False) from None


def _rows(result: CursorResult[Any], tally: Tally) -> Rows:
    if not result.returns_rows:
        return []
    columns: dict[str, list[Any]] = {name: [] for name in column_names(list(result.keys()))}
    size = _FIRST_BATCH  # Batches grow, so that a few huge rows meet the limits before many are fetched.
    while batch := result.fetchmany(size):
        for (name, column), cells in zip(columns.items(), zip(*batch)):
            values = plain_copy(list(cells), f"the column {name}")
            tally.add(measure(values))
            column += values
        size = min(2 * size, _LARGEST_BATCH)
    return rows_of(columns)
