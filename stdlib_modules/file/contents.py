"""Reading and writing whole files, for the modules that take a path."""

import codecs
import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qplan import ExecutionContext, ModuleError, PermissionDenied
from qplan.files import BYTE_ORDER_MARK, decode, line_of, replace_file
from qplan.values import reserve

#: Python has these as codecs, but no file is saved in them, and some take quadratic time.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
#: An append looks at the end of the file before it writes, so parallel ones take turns.
_APPENDING = threading.Lock()
#: How much of a file `continue_text` looks at.
_START_BYTES = 131_072


def is_readable_file(ctx: ExecutionContext, path: str) -> bool:
    try:
        return os.path.isfile(ctx.permissions.check_read(path))
    except PermissionDenied:
        return False


async def read_bytes(ctx: ExecutionContext, path: str) -> bytes:
    import aiofiles.os

    target = ctx.permissions.check_read(path)
    with explained("read", path):
        reserve(_regular(target.stat(), path).st_size, 2)
        data: bytes = await aiofiles.os.wrap(target.read_bytes)()  # one trip to a thread, not three
    return data


async def read_text(ctx: ExecutionContext, path: str, encoding: str) -> str:
    """The text of a file, without its byte-order mark."""
    codec = charset(encoding)
    data = await read_bytes(ctx, path)
    try:
        return decode(data, codec)
    except UnicodeDecodeError as error:
        raise _undecodable(error, path, encoding) from None


async def write_text(ctx: ExecutionContext, path: str, text: str, encoding: str) -> None:
    await write_bytes(ctx, path, _encoded(text, encoding))


async def write_bytes(ctx: ExecutionContext, path: str, data: bytes) -> None:
    """A write that is interrupted leaves the file as it was."""
    await _change(ctx, path, lambda target, is_wanted: replace_file(target, data, is_wanted=is_wanted))


async def append_text(ctx: ExecutionContext, path: str, text: str, encoding: str, is_json: bool = False) -> None:
    """With `is_json`, the text starts a new line if the file ends in JSON that has no line end."""
    byte_order_mark = _encoded("", encoding)

    def without_mark(text: str) -> bytes:
        return _encoded(text, encoding).removeprefix(byte_order_mark)

    data = without_mark(text)
    json_ends = (without_mark("}"), without_mark("]"))

    def append(target: Path, _is_wanted: Callable[[], bool]) -> None:
        with _APPENDING, target.open("a+b" if is_json else "ab") as file:
            start = b"" if file.tell() else byte_order_mark
            if is_json:
                file.seek(max(file.tell() - len(json_ends[0]), 0))
                if file.read() in json_ends:
                    start = without_mark("\n")
            file.write(start + data)

    await _change(ctx, path, append)


async def continue_text(ctx: ExecutionContext, path: str, encoding: str, compose: Callable[[str], str]) -> None:
    """Append the lines that `compose` makes of the file's first lines. A last line with no line end gets one first."""
    codec = charset(encoding)
    byte_order_mark = _encoded("", encoding)
    line_feed, carriage_return = (_encoded(end, encoding).removeprefix(byte_order_mark) for end in "\n\r")
    ctx.permissions.check_read(path)

    def append(target: Path, _is_wanted: Callable[[], bool]) -> None:
        with _APPENDING, target.open("a+b") as file:
            size = file.tell()
            file.seek(0)
            data = file.read(_START_BYTES)
            try:
                start = codecs.getincrementaldecoder(codec)().decode(data).removeprefix(BYTE_ORDER_MARK)
            except UnicodeDecodeError as error:
                raise _undecodable(error, path, encoding) from None
            if size > len(data):
                start = start[: max(start.rfind("\n"), start.rfind("\r")) + 1] or start
            if lines := compose(start):
                file.seek(max(size - len(line_feed), 0))
                if start and file.read() not in (line_feed, carriage_return):
                    lines = ("\r\n" if lines.endswith("\r\n") else "\n") + lines
                file.write(_encoded(lines, encoding).removeprefix(byte_order_mark if size else b""))

    await _change(ctx, path, append)


def _undecodable(error: UnicodeDecodeError, path: str, encoding: str) -> ModuleError:
    return ModuleError(
        f"{path!r}, line {line_of(error)}: the byte 0x{error.object[error.start]:02x} is not {encoding}; pass the "
        'file\'s encoding, such as encoding="cp1252" (Excel on Windows) or encoding="utf-16" ("Unicode" text)',
        retry=False,
    )


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(charset(encoding))
    except UnicodeEncodeError as error:
        raise ModuleError(f"{text[error.start]!r} cannot be written in {encoding}", retry=False) from None


async def _change(ctx: ExecutionContext, path: str, write: Callable[[Path, Callable[[], bool]], None]) -> None:
    """Make the missing folders and call `write` in a thread, with the file and a test of whether it is still wanted."""
    import asyncio

    import aiofiles.os

    target = ctx.permissions.check_write(path)
    if path.endswith(("/", os.sep)):
        raise ModuleError(f"{path!r} names a folder; add the name of a file", retry=False)
    is_cancelled = False

    def store() -> None:
        if target.exists():
            _regular(target.stat(), path)
        target.parent.mkdir(parents=True, exist_ok=True)
        write(target, lambda: not is_cancelled)

    # One job for the thread, so that no cancellation falls between making a temporary file and removing it.
    job = asyncio.ensure_future(aiofiles.os.wrap(store)())
    with explained("write", path):
        try:
            await asyncio.shield(job)
        except asyncio.CancelledError:
            is_cancelled = True
            await asyncio.gather(job, return_exceptions=True)
            raise


def _regular(status: os.stat_result, path: str) -> os.stat_result:
    """A pipe or a device could block for ever."""
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder; `file list` gives the files in it" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        raise ModuleError(f"{path!r} is {kind}", retry=False)
    return status


def charset(name: str) -> str:
    """Python's name for a text encoding."""
    try:
        codec = codecs.lookup(name).name
        if codec not in _NOT_CHARSETS:
            "".encode(codec)  # refuses the codecs that are not for text, such as zlib
            return codec
    except (LookupError, ValueError):
        pass
    raise ModuleError(f"{name[:60]!r} is not an encoding: write one such as utf-8, cp1252 or utf-16", retry=False)


@contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    """Turns the system's error into one that names the path as the plan wrote it, with a code such as ENOENT."""
    try:
        yield
    except OSError as error:
        from errno import errorcode

        code = errorcode.get(error.errno or 0)
        reason = "a part of its path is a file" if code in ("EEXIST", "ENOTDIR") else error.strerror or error
        raise ModuleError(f"cannot {verb} {path!r}: {reason}", code=code) from error
