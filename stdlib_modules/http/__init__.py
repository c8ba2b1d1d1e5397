"""HTTP calls to the hosts that the run's permissions grant."""

from collections.abc import Mapping
from typing import Any, Literal

from qplan import ExecutionContext, Url, action

Fields = dict[str, Any] | None
Headers = dict[str, Any] | str | None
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


def _verb(method: str, **flags: Any) -> Any:
    """The operation that sends one method and gives the body of the reply."""

    async def send(
        self: Any,
        ctx: ExecutionContext,
        url: Url,
        query: Fields = None,
        headers: Headers = None,
        body: Any = None,
        timeout: float | None = None,
        encoding: str | None = None,
    ) -> Any:
        return (await self.call(ctx, False, method, url, query, headers, body, timeout, encoding))["body"]

    return action(**flags)(send)


class Http:
    """Call a URL and get the reply's body, parsed if it is JSON. An object `body` is sent as JSON, and so is the
    JSON text of one. A status of 400 or more is an error with that `code`. `timeout` is in ms."""

    id = "http"
    usage = (
        'http get url="https://api.example.com/orders" query={status: "open"} -> orders\n'
        'http post url="https://api.example.com/notes" body={text: "checked"} -> note'
    )
    borrows = True

    def __init__(self, headers: Mapping[str, Mapping[str, str]] | None = None) -> None:
        """`headers` holds, by `host` or `host:port`, headers that go with each request to it and that no plan sees."""
        self._headers = {host.lower(): dict(fields) for host, fields in (headers or {}).items()}

    get = _verb("GET", read_only=True)
    plain = _verb("GET", read_only=True, default=True)
    post = _verb("POST")
    put = _verb("PUT", idempotent=True)
    patch = _verb("PATCH")
    delete = _verb("DELETE", idempotent=True)

    @action(output_schema=_REPLY)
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
        return await self.call(ctx, True, method.upper(), url, query, headers, body, timeout, encoding)

    async def call(self, ctx: ExecutionContext, any_status: bool, *call: Any) -> dict[str, Any]:
        from .exchange import Call, exchange

        return await exchange(ctx, Call(*call), self._headers, any_status)


MODULE = Http()
