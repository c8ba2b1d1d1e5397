"""SQLite. A query's connection opens the file read-only, and SQLite's authorizer lets it do nothing but select."""

import os
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import URL, CursorResult, Engine, QueuePool, create_engine, event

from qplan import ModuleError
from qplan.values import to_json, to_text
from qplan.values.numbers import NUMBER_TYPES, to_python

from .database import READS_ONLY, Database

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
#: `data_version` is asked by full-text tables.
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"),
    *("data_version", "database_list"),
}
_LONGEST_VALUE = 100_000_000
_STARTS_WITH_WITH = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+with\b", re.IGNORECASE | re.DOTALL)


class Sqlite(Database):
    product = "SQLite"
    has_arrays = False

    def __init__(self, url: URL, write: bool) -> None:
        path = url.database or ":memory:"
        if url.query.get("uri"):
            path = path.removeprefix("file:")
        self._is_in_memory = path == ":memory:"
        self._path = Path(path).absolute()
        if not self._is_in_memory:
            self.files = tuple(f"{self._path}{ending}" for ending in ("", "-journal", "-wal", "-shm"))
        # Connections share a database in memory by its name.
        self._uri = f"file:/{os.urandom(8).hex()}?vfs=memdb&" if self._is_in_memory else f"{self._path.as_uri()}?"
        super().__init__(url, write)

    def reading_engine(self, url: URL) -> Engine:
        return self._engine("rwc" if self._is_in_memory else "ro", "query_only", _only_reading)

    def writing_engine(self, url: URL) -> Engine:
        engine = self._engine("rwc", "foreign_keys", _no_other_files)
        # The driver begins a transaction only before a statement that starts with INSERT, UPDATE or DELETE.
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("begin immediate"))
        return engine

    def _engine(self, mode: str, pragma: str, authorizer: Callable[..., int]) -> Engine:
        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(f"{self._uri}mode={mode}", uri=True, check_same_thread=False)
            connection.execute(f"pragma {pragma} = on")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            return connection

        engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, max_overflow=-1)
        # This runs after SQLAlchemy has set the connection up, for which it needs more rights.
        event.listen(engine, "checkout", lambda connection, *_: connection.set_authorizer(authorizer))
        return engine

    def parameter(self, value: Any) -> Any:
        if type(value) in NUMBER_TYPES:
            number = to_python(value)
            return number if -(2**63) <= number < 2**63 or type(number) is float else to_text(number)
        return to_json(value) if type(value) in (list, dict) else value

    def changed_rows(self, result: CursorResult[Any], sql: str) -> int:
        """The driver does not count the rows of a change that starts with WITH."""
        if result.rowcount < 0 and not result.returns_rows and _STARTS_WITH_WITH.match(sql):
            return int(result.connection.exec_driver_sql("select changes()").scalar_one())
        return result.rowcount

    def interrupt(self, driver_connection: sqlite3.Connection) -> None:
        driver_connection.interrupt()

    def explained(self, error: sqlite3.Error) -> ModuleError:
        code = getattr(error, "sqlite_errorname", None)
        message = str(error)
        if code in ("SQLITE_AUTH", "SQLITE_READONLY"):
            message = f"{message}: {READS_ONLY}, and no statement may open another file"
        elif code == "SQLITE_CANTOPEN":
            message = f"cannot open the database {self._path.name!r}; check its path in the URL"
        return ModuleError(message, code=code, retry=str(code).startswith(("SQLITE_BUSY", "SQLITE_LOCKED")))


def _only_reading(action: int, subject: str | None, *_: str | None) -> int:
    is_pragma = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _READING_PRAGMAS
    # SQLite asks this when it sets up a table-valued function such as json_each. `query_only` stops a real update.
    is_set_up = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or is_pragma or is_set_up else sqlite3.SQLITE_DENY


def _no_other_files(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK
