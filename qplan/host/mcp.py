"""The tools of MCP servers as modules."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

from ..errors import ModuleError, PlanFailed
from ..modules.registry import ModuleRegistry
from ..values import from_json
from .errors import MountError
from .mcp_config import McpConfig, Server, load_servers
from .protocols import ToolResult

if TYPE_CHECKING:
    from mcp import types

    from .mcp_connection import Connection

_SDK = ">=2.4,<3"


class McpTool:
    """One tool of a server, named `server.tool`. It follows the Tool protocol."""

    def __init__(self, connection: Connection, tool: types.Tool) -> None:
        self._connection, self._remote_name = connection, tool.name
        self.name = _plan_name(connection.server.name, tool.name)
        self.description = tool.description or tool.title or tool.name
        self.input_schema = tool.input_schema
        self.output_schema = schema = tool.output_schema
        self.read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        self.idempotent = bool(tool.annotations and tool.annotations.idempotent_hint)
        self._wraps = schema is not None and _is_wrapper(schema)
        if schema and self._wraps:
            self.output_schema = {"$defs": schema.get("$defs", {}), **schema["properties"]["result"]}

    async def execute(self, input: dict[str, Any]) -> ToolResult:
        try:
            result = await self._connection.call(self._remote_name, input)
        except ModuleError as error:
            return ToolResult(False, error={"message": str(error), **vars(error)})
        if result.is_error:
            message = "\n".join(block.text for block in result.content if block.type == "text")
            return ToolResult(False, error={"message": self._connection.redactor.text(message) or "the tool failed"})
        if result.structured_content is not None:
            return ToolResult(output=result.structured_content["result"] if self._wraps else result.structured_content)
        values = [_block_value(block) for block in result.content]
        return ToolResult(output=values[0] if len(values) == 1 else values or None)


@asynccontextmanager
async def connect_mcp(config: McpConfig, registry: ModuleRegistry | None = None) -> AsyncIterator[ModuleRegistry]:
    """Connect to the servers in an `{"mcpServers": …}` file or mapping, and give a registry with their tools.

    The tools go into `registry`, or into a new one with the standard modules. The servers end with the block.

    >>> import asyncio
    >>> async def modules():
    ...     async with connect_mcp({"mcpServers": {"time": {"command": "mcp-server-time", "disabled": True}}}) as found:
    ...         return "time.convert_time" in found, "csv" in found
    >>> asyncio.run(modules())
    (False, True)
    """
    registry = ModuleRegistry() if registry is None else registry
    async with connected_tools(filter(None, load_servers(config).values())) as tools:
        for tool in tools:
            if tool.name in registry and not isinstance(registry.get(tool.name), McpTool):
                raise MountError(f"two tools are named '{tool.name}': give the MCP server another name")
        yield registry.register_all(tools, replace=True)


@asynccontextmanager
async def connected_tools(servers: Iterable[Server]) -> AsyncIterator[list[McpTool]]:
    """Start the servers, all at once, and give their tools."""
    async with AsyncExitStack() as stack:
        connections = []
        for server in servers:
            require_sdk()
            from .mcp_connection import Connection

            connections.append(Connection(server))
            stack.push_async_callback(connections[-1].close)
        tools: dict[str, McpTool] = {}
        for connection in connections:
            await connection.opened()
            for tool in (McpTool(connection, each) for each in connection.tools if connection.server.offers(each.name)):
                if tools.setdefault(tool.name, tool) is not tool:
                    raise MountError(f"{connection.server.place}: two tools would be named '{tool.name}' in a plan")
        yield list(tools.values())


def require_sdk() -> None:
    from packaging.specifiers import SpecifierSet

    if not any(each.version in SpecifierSet(_SDK, prereleases=True) for each in distributions(name="mcp")):
        raise MountError(f"MCP needs the official SDK, which is qplan's extra `mcp`: pip install 'mcp{_SDK}'")


def _plan_name(server: str, tool: str) -> str:
    """A name that a plan can spell: words joined by `.` or `-`, none of which starts with a digit."""
    name = ".".join(re.sub(r"[^\w.-]|(?<!\w)[.-]|[.-](?!\w)", "_", part) for part in (server, tool))
    return re.sub(r"(?<!\w)(?=\d)", "_", name)


def _is_wrapper(schema: dict[str, Any]) -> bool:
    """Python servers put a result that is no object into `{"result": …}`. Nothing else marks them as doing so."""
    fields = schema.get("properties", {})
    return [*fields] == ["result"] == schema.get("required") and isinstance(fields["result"], dict)


def _block_value(block: types.ContentBlock) -> Any:
    if block.type != "text":
        return block.model_dump(mode="json", by_alias=True, exclude_none=True)
    if not block.text.lstrip().startswith(("{", "[")):
        return block.text
    try:
        return from_json(block.text)
    except PlanFailed as error:
        if not error.recoverable:
            raise
        return block.text
