"""Images and sounds in a plan's result, which go back to an MCP client as content of their own."""

from __future__ import annotations

import re
from typing import Any

from mcp import types

_BLOCKS: dict[str, type[types.ImageContent | types.AudioContent]] = {
    "image": types.ImageContent,
    "audio": types.AudioContent,
}
_MOST_BLOCKS = 20
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]++={0,2}\s*+")
_MIME_TYPE = re.compile(r"[\w.+-]+/[ -~]+", re.ASCII)


def without_media(result: Any) -> tuple[Any, list[types.ContentBlock]]:
    """The result with a short note in the place of each block, and the blocks.

    >>> without_media([{"type": "image", "data": "AAAA", "mimeType": "image/png"}])[0]
    [{'type': 'image', 'mimeType': 'image/png', 'attached': 1}]
    """
    blocks: list[types.ContentBlock] = []

    def visit(value: Any) -> Any:
        if type(value) is list:
            return [visit(item) for item in value]
        if type(value) is not dict:
            return value
        if len(blocks) == _MOST_BLOCKS or not _is_media(value):
            return {key: visit(item) for key, item in value.items()}
        blocks.append(_BLOCKS[value["type"]](data=value["data"], mime_type=value["mimeType"]))
        return {key: item for key, item in value.items() if key != "data"} | {"attached": len(blocks)}

    return visit(result), blocks


def _is_media(value: dict[str, Any]) -> bool:
    """Whether it is a block as an MCP tool gives it. A client may refuse a whole answer for a malformed one."""
    kind, data, mime_type = map(value.get, ("type", "data", "mimeType"))
    if not (type(kind) is type(data) is type(mime_type) is str):
        return False
    return kind in _BLOCKS and bool(_MIME_TYPE.fullmatch(mime_type) and _BASE64.fullmatch(data))
