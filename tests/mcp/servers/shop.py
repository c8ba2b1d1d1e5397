"""An MCP server on the SDK. Usage: shop.py TRANSPORT PORT"""

import asyncio
import sys
from typing import Literal

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop", log_level="CRITICAL")
meeting = asyncio.Barrier(3)


class Line(BaseModel):
    item: str
    count: int = 1


class Order(BaseModel):
    pieces: int
    note: str | None


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def prices(items: list[str]) -> list[float]:
    """The price of each item."""
    if "unicorn" in items:
        raise ToolError("no such item: unicorn")
    return [len(item) / 2 for item in items]


@server.tool(name="orders.place")
def place(lines: list[Line], note: str | None = None) -> Order:
    return Order(pieces=sum(line.count for line in lines), note=note)


@server.tool()
def door(action: Literal["open", "close"], reason: str = "none") -> str:
    return f"{action}: {reason}"


@server.tool()
def logo():
    return ["The logo:", Image(data=b"png", format="png")]


@server.tool()
def catalog() -> str:
    return "x" * 2_000_000


@server.tool()
def token(ctx: Context) -> str:
    return ctx.request_context.request.headers.get("authorization", "")


@server.tool()
async def meet() -> bool:
    """Answers once three calls are in flight."""
    await meeting.wait()
    return True


@server.tool()
async def stall() -> None:
    await asyncio.sleep(600)


server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
