"""The tools of MCP servers as modules."""

from __future__ import annotations

import logging
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

from ..errors import ModuleError, PlanFailed
from ..host.errors import MountError
from ..modules.forms import describe_module
from ..modules.names import spellable
from ..modules.registry import ModuleRegistry
from ..modules.schemas import Schemas, properties
from ..modules.tool_result import ToolResult
from ..planner.listing import Instructions
from ..spelling import suggest
from ..trusted_arguments import by_tool, with_trusted
from ..values import visible
from ..values.maybe_json import structure_or_text
from .config import McpConfig, Server, load_servers

if TYPE_CHECKING:
    from mcp import types

    from .connection import Connection
    from .session import McpSession

logger = logging.getLogger("qplan.mcp")

_SDK = ">=2.4,<3"


class McpTool:
    """One tool of a server, named `server.tool`. It follows the Tool protocol."""

    def __init__(self, connection: Connection, tool: types.Tool, instructions: str) -> None:
        server = connection.server
        self._connection = connection
        self._tool = tool
        #: The names of the server and the tool as they are given, which a plan may be unable to spell.
        self.origin = (server.name, tool.name)
        self.name = ".".join(map(spellable, self.origin))
        self.description = tool.description or tool.title or tool.name
        self.instructions = Instructions(spellable(server.name), instructions)
        self.input_schema = tool.input_schema
        self.independent = tool.name in server.independent
        self.read_only = self.independent or bool(tool.annotations and tool.annotations.read_only_hint)
        self.idempotent = bool(tool.annotations and tool.annotations.idempotent_hint)
        schema = tool.output_schema or {}
        self._wraps = _is_wrapper(schema)
        self.output_schema = _unwrapped(schema) if self._wraps else tool.output_schema
        self._validate = Schemas(schema).validator({"$ref": "#"}, "the result")
        #: Its description as a module. Making one shows whether plans can call it, and registries use this one.
        self.module = describe_module(self)

    def rename(self, name: str) -> None:
        self.name = name
        self.module = describe_module(self)

    async def execute(self, input: dict[str, Any]) -> ToolResult:
        try:
            result = await self._connection.call(self._tool, input)
            if not result.is_error:
                return ToolResult(output=self._output(result))
        except ModuleError as error:
            return ToolResult.of_error(error)
        message = "\n".join(block.text for block in result.content if block.type == "text")
        return ToolResult(False, error={"message": self._connection.redactor.text(message) or "the tool failed"})

    def _output(self, result: types.CallToolResult) -> Any:
        """The value of a call that has succeeded, so any failure here leaves it in doubt."""
        content = result.structured_content
        if problem := self._mismatch(result):
            from .failures import unusable_answer

            raise unusable_answer(self._connection.server, self._connection.redactor.text(problem))
        if content is not None:
            return content["result"] if self._wraps else content
        values = [_block_value(block) for block in result.content]
        return values[0] if len(values) == 1 else values or None

    def _mismatch(self, result: types.CallToolResult) -> str | None:
        """How a result breaks the tool's own schema, if it does."""
        content = result.structured_content
        if self._tool.output_schema is None:
            return None
        if "structured_content" not in result.model_fields_set:
            return "the tool has an output schema, but gave no structured content"
        if self._wraps and not (isinstance(content, dict) and "result" in content):
            return "its structured content has no 'result'"
        try:
            self._validate(content)
        except (PlanFailed, ValueError) as error:  # the second is a value that the validator cannot take
            return str(error)
        return None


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
        yield registry.register_all([tool.module for tool in tools], replace=True)


@asynccontextmanager
async def connected_tools(servers: Iterable[Server]) -> AsyncIterator[list[McpTool]]:
    """Start the servers, all at once, and give their tools."""
    async with AsyncExitStack() as stack:
        connections = []
        for server in servers:
            require_sdk()
            from .connection import Connection

            connections.append(Connection(server))
            stack.push_async_callback(connections[-1].close)
        tools: list[McpTool] = []
        for connection in connections:
            tools += _usable_tools(connection, await connection.opened())
        _make_names_unique(tools)
        for connection in connections:
            _mark_trusted(connection.server, tools)
        yield tools


def _usable_tools(connection: Connection, session: McpSession) -> Iterator[McpTool]:
    """The tools that the config offers. One that no plan could call is left out with a warning."""
    server = connection.server
    left_out = {name: f"its definition breaks the protocol ({fault})" for name, fault in session.malformed.items()}
    for name, listed in session.tools.items():
        if not server.offers(name):
            continue
        if listed.execution and listed.execution.task_support == "required":
            left_out[name] = "it runs only as a task, which qplan does not support"
            continue
        try:
            tool = McpTool(connection, listed, session.instructions)
        except Exception as error:
            left_out[name] = session.error_text(error)
        else:
            yield tool
    for name, reason in left_out.items():
        if server.offers(name):
            logger.warning("%s: the tool %r is left out: %s", server.place, name, visible(reason))
    for name in server.independent:
        if name not in session.tools and name not in left_out:
            hint = visible(suggest(name, session.tools, "tools"))
            logger.warning("%s: independentTools names %r, which the server lacks: %s", server.place, name, hint)


def _mark_trusted(server: Server, tools: list[McpTool]) -> None:
    own = {tool.origin[1]: tool for tool in tools if tool.origin[0] == server.name}
    trusted = [each for each in server.trusted if each.tool is None or server.offers(each.tool)]
    for name, arguments in by_tool(trusted, {name: tool.module for name, tool in own.items()}).items():
        own[name].module = with_trusted(own[name].module, arguments)


def _make_names_unique(tools: list[McpTool]) -> None:
    """Give a suffix to the tools that would share a name. One whose name needed no change keeps it.

    The suffix comes from the given names and not from their order, so a saved plan never reaches another tool by it.
    """
    shared = Counter(tool.name for tool in tools)
    unchanged = Counter(tool.name for tool in tools if tool.name == ".".join(tool.origin))
    for tool in tools:
        keeps = tool.name == ".".join(tool.origin) and unchanged[tool.name] == 1
        if shared[tool.name] > 1 and not keeps:
            name = f"{tool.name}_{zlib.crc32(ascii(tool.origin).encode()):08x}"
            server, given = tool.origin
            logger.warning("two MCP tools would be named '%s', so %r of %r is '%s'", tool.name, given, server, name)
            tool.rename(name)


def require_sdk() -> None:
    from packaging.specifiers import SpecifierSet

    if not any(each.version in SpecifierSet(_SDK, prereleases=True) for each in distributions(name="mcp")):
        raise MountError(f"MCP needs the official SDK, which is qplan's extra `mcp`: pip install 'mcp{_SDK}'")


def _is_wrapper(schema: dict[str, Any]) -> bool:
    """Python servers put a result that is no object into `{"result": …}`. Nothing else marks them as doing so."""
    return list(properties(schema)) == ["result"] and schema.get("required") == ["result"]


def _unwrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema of a wrapper's `result`, with the definitions that it may refer to. `true` allows anything."""
    inner = schema["properties"]["result"]
    older = {"definitions": schema["definitions"]} if "definitions" in schema else {}
    return {"$defs": schema.get("$defs", {}), **older, **(inner if isinstance(inner, dict) else {})}


def _block_value(block: types.ContentBlock) -> Any:
    if block.type != "text":
        return block.model_dump(mode="json", by_alias=True, exclude_none=True)
    return structure_or_text(block.text)
