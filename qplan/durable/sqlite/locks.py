"""A store's locks: one for each run that a process drives, and one for writing.

Each is a byte of one file, so any number of them take one descriptor. They are the operating system's, and so end with
their process however that ends.
"""

from __future__ import annotations

import os
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

#: The byte of the lock for writing. A run's byte is its key, which counts from 1.
WRITING = 0
#: The byte that SQLite locks for an exclusive transaction.
_SQLITE_PENDING_BYTE = 0x40000000

if sys.platform == "win32":
    import msvcrt

    _locking = msvcrt.locking
    _LOCK, _UNLOCK, _TEST = msvcrt.LK_NBLCK, msvcrt.LK_UNLCK, None
else:
    _locking = os.lockf
    _LOCK, _UNLOCK, _TEST = os.F_TLOCK, os.F_ULOCK, os.F_TEST


def path_of(store: Path) -> Path:
    return store.parent / f".{store.name}-locks" / "all"


class _LockFile:
    """POSIX gives a lock to the whole process, and ends it when any descriptor of the file is closed. So a process
    opens the file once, and keeps its own list of what it holds.
    """

    def __init__(self, path: Path, flags: int = 0) -> None:
        self.descriptor = os.open(path, os.O_RDWR | flags, 0o600)
        self.held: set[int] = set()
        self.users = 0
        self._position = 0

    def lock(self, byte: int) -> bool:
        if byte in self.held or not self._apply(_LOCK, byte):
            return False
        self.held.add(byte)
        return True

    def unlock(self, byte: int) -> None:
        self._apply(_UNLOCK, byte)
        self.held.remove(byte)

    def is_locked(self, byte: int) -> bool:
        if byte in self.held:
            return True
        if _TEST is None:
            return not (self._apply(_LOCK, byte) and self._apply(_UNLOCK, byte))
        return not self._apply(_TEST, byte)

    def close(self) -> None:
        os.close(self.descriptor)

    def _apply(self, operation: int, byte: int) -> bool:
        if byte != self._position:
            self._position = os.lseek(self.descriptor, byte, os.SEEK_SET)
        try:
            _locking(self.descriptor, operation, 1)
        except (BlockingIOError, PermissionError):
            return False
        return True


#: By the device and inode of their folder, as two paths may lead to one store.
_files: dict[tuple[int, int], _LockFile] = {}
_mutex = threading.Lock()


class Locks:
    """None of its methods waits. The file is made by the first lock."""

    def __init__(self, store: Path) -> None:
        self._path = path_of(store)
        self._folder = self._path.parent
        self._file: _LockFile | None = None

    def acquire(self, byte: int) -> bool:
        with _mutex:
            return self._opened().lock(byte)

    def release(self, byte: int) -> None:
        with _mutex:
            self._opened().unlock(byte)

    def acquire_run(self, key: int) -> bool:
        return not self._is_held_in_format_1(key) and self.acquire(key)

    def is_run_held(self, key: int) -> bool:
        if self._is_held_in_format_1(key):
            return True
        with _mutex:
            return (self._file is not None or self._path.exists()) and self._opened().is_locked(key)

    def close(self) -> None:
        with _mutex:
            if self._file:
                self._file.users -= 1
                if not self._file.users:
                    _files.pop(self._identity).close()
                self._file = None

    def _opened(self) -> _LockFile:
        if self._file is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            status = self._folder.stat()
            self._identity = status.st_dev, status.st_ino
            if self._identity not in _files:
                _files[self._identity] = _LockFile(self._path, os.O_CREAT)
            self._file = _files[self._identity]
            self._file.users += 1
        return self._file

    def _is_held_in_format_1(self, key: int) -> bool:
        """A process that took up a run before the store was upgraded holds an empty database, named by the key."""
        with suppress(FileNotFoundError), closing(_LockFile(self._folder / str(key))) as file:
            return file.is_locked(_SQLITE_PENDING_BYTE)
        return False


def forget_inherited() -> None:
    """In a forked child, which has its parent's descriptors but none of its locks."""
    global _mutex
    _mutex = threading.Lock()
    while _files:
        _files.popitem()[1].close()
