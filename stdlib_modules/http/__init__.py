"""HTTP calls to the hosts that the run's permissions grant."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from qplan import ExecutionContext, Url, WritePath, action

from .arguments import Arguments, Fields, Headers

if TYPE_CHECKING:
    from .exchange import Exchange

Method = Literal[
    "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "get", "post", "put", "patch", "delete", "head"
]

_REPLY = {
    "type": "object",
    "properties": {
        "status": {"type": "integer"},
        "headers": {"type": "object", "additionalProperties": {"type": "string"}},
        "body": {},
    },
}
_DOWNLOAD = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "size": {"type": "integer"}, "type": {"type": "string"}},
}


def _get(default: bool) -> Any:
    """`http get`, or the same with no operation word."""

    async def get(
        self: "Http",
        ctx: ExecutionContext,
        url: Url,
        query: Fields = None,
        headers: Headers = None,
        body: Any = None,
        timeout: float | None = None,
        encoding: str | None = None,
        pages: int | None = None,
    ) -> Any:
        exchange = self._exchange(ctx, Arguments("GET", url, query, headers, body, timeout, encoding))
        return await (exchange.body() if pages is None else exchange.pages(pages))

    return action(get, read_only=True, default=default)


def _change(method: str, idempotent: bool = False) -> Any:
    """The operation that sends one method and gives the body of the reply."""

    async def send(
        self: "Http",
        ctx: ExecutionContext,
        url: Url,
        query: Fields = None,
        headers: Headers = None,
        body: Any = None,
        timeout: float | None = None,
        encoding: str | None = None,
    ) -> Any:
        return await self._exchange(ctx, Arguments(method, url, query, headers, body, timeout, encoding)).body()

    return action(send, idempotent=idempotent)


class Http:
    """Call a URL and get the reply's body, parsed if it is JSON. An object `body` is sent as JSON, and so is the
    JSON text of one. A status of 400 or more is an error with that `code`. `timeout` is in ms. `pages` is the most
    pages to follow by Link headers; their lists are joined."""

    id = "http"
    usage = (
        'http get url="https://api.example.com/orders" query={status: "open"} -> orders\n'
        'http post url="https://api.example.com/notes" body={text: "checked"} -> note'
    )
    borrows = True
    resolves_paths = True

    def __init__(self, headers: Mapping[str, Mapping[str, str]] | None = None) -> None:
        """`headers` holds, by `host` or `host:port`, headers that go with each request to it and that no plan sees."""
        self._headers = {host.lower(): dict(fields) for host, fields in (headers or {}).items()}

    get = _get(default=False)
    plain = _get(default=True)
    post = _change("POST")
    put = _change("PUT", idempotent=True)
    patch = _change("PATCH")
    delete = _change("DELETE", idempotent=True)

    @action(output_schema=_REPLY, read_only_if={"method": ("GET", "HEAD", "get", "head")})
    async def request(
        self,
        ctx: ExecutionContext,
        url: Url,
        method: Method = "GET",
        query: Fields = None,
        headers: Headers = None,
        body: Any = None,
        timeout: float | None = None,
        encoding: str | None = None,
    ) -> Any:
        """The whole reply, whatever its status. Header names are in lower case."""
        arguments = Arguments(method.upper(), url, query, headers, body, timeout, encoding)
        return await self._exchange(ctx, arguments).whole_reply()

    @action(idempotent=True, output_schema=_DOWNLOAD)
    async def download(
        self,
        ctx: ExecutionContext,
        url: Url,
        path: WritePath,
        query: Fields = None,
        headers: Headers = None,
        timeout: float | None = None,
    ) -> Any:
        """Saves the reply's bytes, such as an image or a PDF."""
        from ..file.contents import write_bytes

        exchange = self._exchange(ctx, Arguments("GET", url, query, headers, timeout=timeout))
        data, media_type = await exchange.content()
        await write_bytes(ctx, path, data)
        return {"path": path, "size": len(data), "type": media_type}

    def _exchange(self, ctx: ExecutionContext, arguments: Arguments) -> "Exchange":
        from .exchange import Exchange  # It imports httpx, which checking a plan does not need.

        return Exchange(ctx, arguments, self._headers)


MODULE = Http()
