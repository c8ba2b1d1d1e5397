"""JSON Lines: one value on each line."""

import os
from contextlib import suppress
from typing import Any

from qplan import ExecutionContext, ModuleError, PlanFailed, ReadPath, WritePath, action
from qplan.files import with_plain_line_ends
from qplan.values import from_json, to_json

from ._offload import computed
from .file.contents import read_text, write_text

#: All lines go through the JSON library in one call, which is several times quicker, as a list with this text between
#: its items. No data holds it, so it shows where each line ended.
_LINE_END = os.urandom(8).hex()
_BETWEEN = f',"{_LINE_END}",'


class JsonLines:
    """Files with one JSON value on each line."""

    id = "jsonl"
    usage = 'jsonl write path="log.jsonl" rows=[{id: 1}, {id: 2}]\njsonl read path="log.jsonl" -> events'
    borrows = resolves_paths = True

    @action(read_only=True)
    async def read(self, ctx: ExecutionContext, path: ReadPath, encoding: str = "utf-8") -> list[Any]:
        return await computed(_values, await read_text(ctx, path, encoding), path)

    @action(idempotent=True)
    async def write(self, ctx: ExecutionContext, path: WritePath, rows: list[Any]) -> str:
        await write_text(ctx, path, await computed(_text, rows), "utf-8")
        return "ok"


def _values(text: str, path: str) -> list[Any]:
    lines = with_plain_line_ends(text).split("\n")
    filled = list(filter(str.strip, lines))
    with suppress(PlanFailed):
        items: list[Any] = from_json(f"[{_BETWEEN.join(filled)}]")
        if len(items) == 2 * len(filled) - 1 and items[1::2].count(_LINE_END) == len(filled) - 1:
            return items[::2]
    return [_value(line, number, path) for number, line in enumerate(lines, 1) if line.strip()]


def _value(line: str, number: int, path: str) -> Any:
    try:
        return from_json(line)
    except PlanFailed as error:
        if not error.recoverable:
            raise
        problem = error.message.replace(" line 1,", "")
        is_opening = line.strip() in ("[", "{", "[{")
        fix = "for one JSON value over many lines, use `file read` and `json parse`" if is_opening else "mend that line"
        raise ModuleError(f"{path!r}, line {number}: {problem}; {fix}", retry=False) from None


def _text(rows: list[Any]) -> str:
    if not rows:
        return ""
    items = [_LINE_END] * (2 * len(rows) - 1)
    items[::2] = rows
    return to_json(items)[1:-1].replace(_BETWEEN, "\n") + "\n"


MODULE = JsonLines()
