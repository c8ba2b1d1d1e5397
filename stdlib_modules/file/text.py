"""Reading and writing whole text files, for `file` and `csv`."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from qplan import ExecutionContext, ModuleError
from qplan.files import decode, line_of, replace_file
from qplan.values import reserve

#: Python has these as codecs, but no file is saved in them, and some take quadratic time.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}


async def read_text(ctx: ExecutionContext, path: str, encoding: str) -> str:
    """The text of a file, without its byte-order mark."""
    import aiofiles.os

    target = ctx.permissions.check_read(path)
    codec = charset(encoding)
    with explained("read", path):
        reserve(_regular(target.stat(), path).st_size, 2)
        data: bytes = await aiofiles.os.wrap(target.read_bytes)()  # one trip to a thread, not three
    try:
        return decode(data, codec)
    except UnicodeDecodeError as error:
        line = line_of(error)
        raise ModuleError(
            f"{path!r}, line {line}: the byte 0x{data[error.start]:02x} is not {encoding}; pass the file's encoding, "
            'such as encoding="cp1252" (Excel on Windows) or encoding="utf-16" ("Unicode" text)',
            retry=False,
        ) from None


async def write_text(ctx: ExecutionContext, path: str, text: str, encoding: str, append: bool = False) -> None:
    """Missing folders are made. Unless it appends, a write that is interrupted leaves the file as it was."""
    import asyncio

    import aiofiles.os

    target = ctx.permissions.check_write(path)
    try:
        data = text.encode(charset(encoding))
    except UnicodeEncodeError as error:
        raise ModuleError(f"{text[error.start]!r} cannot be written in {encoding}", retry=False) from None
    if path.endswith(("/", os.sep)):
        raise ModuleError(f"{path!r} names a folder; add the name of a file", retry=False)
    cancelled = False

    def store() -> None:
        if target.exists():
            _regular(target.stat(), path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if append:
            with target.open("ab") as stream:
                stream.write(data.removeprefix("".encode(encoding)) if stream.tell() else data)  # one BOM a file
        else:
            replace_file(target, data, is_wanted=lambda: not cancelled)

    # One job for the thread, so that no cancellation falls between making the temporary file and removing it.
    job = asyncio.ensure_future(aiofiles.os.wrap(store)())
    with explained("write", path):
        try:
            await asyncio.shield(job)
        except asyncio.CancelledError:
            cancelled = True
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
