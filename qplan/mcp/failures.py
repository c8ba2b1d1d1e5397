"""What a failed MCP call means: its `code`, and whether the tool may have run.

The SDK raises one `MCPError` both for a server's refusal and for faults that it words itself, such as an HTTP 504
or a reply that is cut short. So over HTTP we watch each call's requests, and believe only a refusal that came back.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx2
from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from ..errors import ModuleError
from ..retry_after import retry_after
from .config import Server

_NO_CONNECTION = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
#: JSON-RPC errors that report a call as cut off, not as refused. The SDK sends them when its server stops or cancels
#: a call, and a gateway passes them on. Servers use the same codes for their own errors, so the words count too.
_CUT_OFF_CODES = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, -32800)
_CUT_OFF_WORDS = re.compile(
    "connection closed|sse stream|http request failed|timed out|request cancelled", re.IGNORECASE
)


class Traffic:
    """The HTTP requests of one call."""

    def __init__(self) -> None:
        self.requests = 0
        #: The reply to the last POST. The SDK's GETs only pick up a reply's stream where it broke.
        self.reply: httpx2.Response | None = None


#: The SDK sends each message in the context of the task that asked for it.
_traffic: ContextVar[Traffic | None] = ContextVar("mcp_traffic", default=None)


@contextmanager
def watched() -> Iterator[Traffic]:
    """Collect the traffic of the call that this block makes, from a client that has the two hooks below."""
    traffic = Traffic()
    token = _traffic.set(traffic)
    try:
        yield traffic
    finally:
        _traffic.reset(token)


async def note_request(_request: httpx2.Request) -> None:
    if traffic := _traffic.get():
        traffic.requests += 1


async def note_reply(reply: httpx2.Response) -> None:
    if (traffic := _traffic.get()) and reply.request.method == "POST":
        traffic.reply = reply


def call_failure(server: Server, error: Exception, detail: str, traffic: Traffic) -> ModuleError:
    """The error for a plan. `detail` is the text of `error` without secrets."""
    label = f"the MCP server '{server.name}'"
    reply = traffic.reply
    wait = None if reply is None else retry_after(reply.headers)
    if isinstance(error, TimeoutError | RequestTimeoutError):
        problem = f"gave no answer in {server.timeout:g} seconds; raise its timeoutSeconds if it needs longer"
        return ModuleError(f"{label} {problem}", code="timeout", in_doubt=True)
    if isinstance(error, ConnectionClosedError):
        was_not_sent = traffic.requests == 1 and isinstance(error.__cause__, _NO_CONNECTION)
        return ModuleError(f"{label} has stopped, or cannot be reached", code="closed", in_doubt=not was_not_sent)
    if isinstance(error, MCPError):
        if error.code in _CUT_OFF_CODES and _CUT_OFF_WORDS.search(error.message):
            return ModuleError(f"{label} did not finish the call: {detail}", code="closed", in_doubt=True)
        if _is_refusal(server, error, reply):
            return ModuleError(f"{label} refused the call: {detail}", code=error.code, retry_after=wait)
    if reply is not None and reply.is_error:
        message = f"{label} answered with HTTP {reply.status_code}: {detail}"
        return ModuleError(message, code="closed", in_doubt=True, retry_after=wait)
    return unusable_answer(server, detail)


def unusable_answer(server: Server, detail: str) -> ModuleError:
    message = f"the MCP server '{server.name}' gave an answer that cannot be used: {detail}"
    return ModuleError(message, code="protocol", retry=False, in_doubt=True)


def _is_refusal(server: Server, error: MCPError, reply: httpx2.Response | None) -> bool:
    """Whether the server itself sent this error."""
    if server.is_streamable:
        if reply is None or reply.is_server_error:
            return False
        is_stream = reply.status_code == 200 and "text/event-stream" in reply.headers.get("content-type", "").lower()
        if not is_stream:
            return _error_in(reply) == (error.code, error.message)
    return error.code != types.PARSE_ERROR  # which the SDK raises for a message in a stream that it cannot read


def _error_in(reply: httpx2.Response) -> tuple[int, str] | None:
    try:
        error = reply.json()["error"]
        return error["code"], error["message"]
    except (httpx2.ResponseNotRead, ValueError, LookupError, TypeError, RecursionError):
        return None
