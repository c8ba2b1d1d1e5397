"""Text files, within the run's permissions."""

import os
from pathlib import PurePath
from typing import Any

from qplan import ExecutionContext, ModuleError, PermissionDenied, ReadPath, WritePath, action
from qplan.files import with_plain_line_ends
from qplan.values import spend, to_json, to_text

from .._offload import computed
from .contents import append_text, explained, read_text, write_text


class File:
    """Text files below the working folder. Writing makes missing folders; a list or object is written as JSON."""

    id = "file"
    usage = 'file write path="out/note.txt" data="done"\nfile read path="out/note.txt" -> text'
    borrows = resolves_paths = True

    @action(read_only=True)
    async def read(self, ctx: ExecutionContext, path: ReadPath, encoding: str = "utf-8", raw: bool = False) -> str:
        r"""Every line end reads as \n unless `raw`."""
        text = await read_text(ctx, path, encoding)
        return text if raw else with_plain_line_ends(text)

    @action(idempotent=True)
    async def write(self, ctx: ExecutionContext, path: WritePath, data: Any, encoding: str = "utf-8") -> str:
        text = await computed(to_json, data, 2) if type(data) in (list, dict) else to_text(data)
        await write_text(ctx, path, text, encoding)
        return "ok"

    @action
    async def append(self, ctx: ExecutionContext, path: WritePath, data: Any, encoding: str = "utf-8") -> str:
        """Text gets no line end. A list or object is one line of JSON, which makes JSON Lines."""
        if type(data) in (list, dict):
            await append_text(ctx, path, await computed(to_json, data) + "\n", encoding, is_json=True)
        else:
            await append_text(ctx, path, to_text(data), encoding)
        return "ok"

    @action(read_only=True)
    def exists(self, ctx: ExecutionContext, path: ReadPath) -> bool:
        return os.path.exists(ctx.permissions.check_read(path))

    @action(read_only=True)
    def list_(self, ctx: ExecutionContext, path: ReadPath = ".", pattern: str = "*") -> list[str]:
        """The sorted paths, each starting with `path`, that match a pattern such as "*.csv" or "**/*.md"."""
        folder = ctx.permissions.check_read(path)
        parts = PurePath(pattern).parts
        if not parts or PurePath(pattern).anchor or ".." in parts or any("**" in p and p != "**" for p in parts):
            message = f'{pattern[:60]!r} is not a pattern below \'path\': write one such as "*.csv" or "**/*.csv"'
            raise ModuleError(message, retry=False)
        found = set()
        with explained("list", path):
            os.scandir(folder).close()  # glob would take a missing folder for an empty one
            for entry in folder.glob(pattern + "/*" if parts[-1] == "**" else pattern):
                spend(1000)
                try:
                    ctx.permissions.check_read(entry)
                except (PermissionDenied, ModuleError):
                    continue
                found.add((path / entry.relative_to(folder)).as_posix())
        return sorted(found)


MODULE = File()
