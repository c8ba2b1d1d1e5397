"""Reading a user's text file, and replacing a file in one step."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from .errors import QPlanError

PathName = str | os.PathLike[str]

BYTE_ORDER_MARK = "\ufeff"


def read_text(path: PathName, name: str | None = None, *, most_bytes: int | None = None) -> str:
    r"""A UTF-8 file, or standard input for the text "-", without its byte-order mark and with \n for every line end.

    Raises a `QPlanError` that calls the file `name`. A file of more than `most_bytes` is read only far enough for
    the caller to see that it is too long.
    """
    name = name or os.fspath(path)
    is_stdin = path == "-"
    enough = -1 if most_bytes is None else most_bytes + len(BYTE_ORDER_MARK.encode()) + 1
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
            data = file.read(enough)
        if len(data) == enough:
            return data.decode(errors="replace")  # The cut may have split a character.
        return with_plain_line_ends(decode(data))
    except OSError as error:
        raise QPlanError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise QPlanError(f"{name}, line {line_of(error)}: this is not UTF-8 text; save the file as UTF-8") from None


def decode(data: bytes, encoding: str = "utf-8") -> str:
    """Text without its byte-order mark. Raises `UnicodeDecodeError`."""
    return data.decode(encoding).removeprefix(BYTE_ORDER_MARK)


def line_of(error: UnicodeDecodeError) -> int:
    """The number of the line that could not be decoded."""
    return len(error.object[: error.start + 1].splitlines())


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def replace_file(
    path: PathName, data: bytes, *, mode: int = 0o666, is_wanted: Callable[[], bool] = lambda: True
) -> None:
    """Write a file so that a reader, or a crash, finds either the old content or the new.

    An old file keeps its mode, and a new one gets `mode`, less the umask. `is_wanted` is asked at the last moment at
    which the old file can still be kept. Raises `OSError`.
    """
    exists = os.path.exists(path)
    if exists and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    temporary = os.path.join(os.path.dirname(path), f".qplan-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if exists else mode)) as file:
            if exists:
                os.chmod(temporary, os.stat(path).st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if is_wanted():
            os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)
