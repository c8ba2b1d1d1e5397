"""One process drives a run. The lock is the operating system's, so it ends with its process however that ends."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from pathlib import Path

from .database import Row, is_busy
from .records import StoreError

#: Long enough for another process's `is_held` to pass.
_PATIENCE_SECONDS = 0.25


class RunLock:
    """An open transaction on an empty database, which holds on every platform, and within one process too."""

    def __init__(self, store: Path, row: Row) -> None:
        self._path, self._row = store.with_name(f".{store.name}-locks") / str(row.key), row
        self._holder: sqlite3.Connection | None = None
        #: Whether the run is finished or deleted, so that nobody will write to it again.
        self.is_spent = row.is_finished

    def __enter__(self) -> RunLock:
        if not self.is_spent:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            if not self._begin("begin exclusive", _PATIENCE_SECONDS):
                raise StoreError(f"the run {self._row.id} is going on in another process: let that end, or stop it")
        return self

    def __exit__(self, *_: object) -> None:
        self._release()
        if self.is_spent:
            with suppress(OSError):
                self._path.unlink()

    def is_held(self) -> bool:
        is_held = self._path.exists() and not self._begin("pragma schema_version", 0)
        self._release()
        return is_held

    def _release(self) -> None:
        if self._holder:
            self._holder.close()
            self._holder = None

    def _begin(self, statement: str, seconds: float) -> bool:
        self._holder = sqlite3.connect(self._path, timeout=seconds, isolation_level=None, check_same_thread=False)
        try:
            self._holder.executescript(f"pragma journal_mode = off; {statement}")
        except sqlite3.Error as error:
            self._release()
            if is_busy(error):
                return False
            raise
        return True
