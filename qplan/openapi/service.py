"""One API: its address and credentials, and the calls to it, which go through the client of `http`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from ..check.effects import host_in
from ..errors import ModuleError
from ..policy import addresses
from .definitions import Definitions
from .document import Document, OpenApiError, object_at
from .endpoints import PLACEHOLDER, Endpoint
from .requests import Layout, body_of, headers_of, path_of, query_of
from .routes import Routes

if TYPE_CHECKING:
    from ..runtime.context import ExecutionContext

#: OpenAPI has a header parameter of the first three names ignored. The client sets the last three.
_NO_ARGUMENTS = ("accept", "content-type", "authorization", "cookie", "host", "content-length", "connection")


class Service:
    def __init__(self, document: Document, name: str, base_url: str | None, headers: Mapping[str, str]) -> None:
        if base_url is not None:
            _check_base_url(base_url)
        if not all(isinstance(part, str) for pair in headers.items() for part in pair):
            raise OpenApiError(f"each of the headers of '{name}' must be text; is a variable not set?")
        self.document = document
        self.definitions = Definitions(document)
        self._name = name
        self._base_url = base_url
        self._routes = Routes(document)
        self._headers = {header.lower(): value for header, value in headers.items()}
        schemes = object_at(object_at(document.root, "components"), "securitySchemes").values()
        keys = [each for each in schemes if isinstance(each, Mapping) and each.get("type") == "apiKey"]
        self._query_keys = {str(each.get("name")) for each in keys if each.get("in") == "query"}
        self._header_keys = {str(each.get("name")).lower() for each in keys if each.get("in") == "header"}

    def is_set_by_the_host(self, parameter: Mapping[str, Any]) -> bool:
        """Whether a parameter is a credential or a configured header, and so no argument of a plan's."""
        if parameter["in"] == "header":
            return parameter["name"].lower() in (*_NO_ARGUMENTS, *self._headers, *self._header_keys)
        return parameter["in"] == "query" and parameter["name"] in self._query_keys

    def host(self, endpoint: Endpoint) -> str:
        """As `plan.effects` names it."""
        try:
            return host_in(self._server(endpoint))
        except ModuleError:  # Each call will say what is missing.
            return "*"

    async def call(self, layout: Layout, given: dict[str, Any], ctx: ExecutionContext) -> Any:
        # These import httpx, which checking a plan does not need.
        from qplan.stdlib_modules._offload import computed
        from qplan.stdlib_modules.file.contents import read_bytes
        from qplan.stdlib_modules.http.exchange import Exchange
        from qplan.stdlib_modules.http.requests import host_and_port

        paths = [given[name] for name in layout.files if name in given]
        paths = [path for each in paths for path in (each if type(each) is list else [each])]
        files = {path: await read_bytes(ctx, path) for path in paths}
        arguments = await computed(self._arguments, layout, given, files)
        own_host = host_and_port(self._server(layout.endpoint))
        exchange = Exchange(ctx, arguments, {own_host: self._headers}, grant=own_host)
        if layout.pages in given:
            return await exchange.pages(given[layout.pages])
        body = await exchange.body()
        return None if body == "" and not layout.may_be_text else body

    def _arguments(self, layout: Layout, given: dict[str, Any], files: Mapping[str, bytes]) -> Any:
        from qplan.stdlib_modules.http.arguments import Arguments

        endpoint = layout.endpoint
        path = path_of(layout, given)
        self._routes.check(endpoint, path)
        url = self._server(endpoint).rstrip("/") + quote(path, safe="%/:@!$&'()*+,;=?")
        if query := query_of(layout, given):
            url += ("&" if "?" in path else "?") + query
        keys = {name: self._headers.get(name.lower()) for name in sorted(self._query_keys)}
        headers = {"accept": layout.accept, **headers_of(layout, given)}
        content = None
        if body := body_of(layout, given, files):
            headers["content-type"], content = body
        return Arguments(endpoint.method, url, keys, headers, content)

    def _server(self, endpoint: Endpoint) -> str:
        """A `base_url` that is only an origin is completed by a server's URL that is only a path."""
        server = endpoint.servers[0] if endpoint.servers and isinstance(endpoint.servers[0], Mapping) else {}
        variables = object_at(server, "variables")
        url = PLACEHOLDER.sub(
            lambda found: str(object_at(variables, found[1]).get("default", found[0])), str(server.get("url", ""))
        )
        if self._base_url is not None:
            is_completed = (
                url.startswith("/") and not url.startswith("//") and urlsplit(self._base_url).path in ("", "/")
            )
            return self._base_url.rstrip("/") + url if is_completed else self._base_url
        if not url.lower().startswith(("http://", "https://")) or PLACEHOLDER.search(url):
            raise ModuleError(
                f"{os.path.basename(self.document.name)} does not say where its server is: give base_url, "
                f"or --openapi {self._name}=FILE,URL",
                retry=False,
            )
        return url


def _check_base_url(url: str) -> None:
    try:
        addresses.endpoint(url)
    except ModuleError as error:
        raise OpenApiError(f"base_url: {error}") from None
    if "?" in url or "#" in url:
        raise OpenApiError("base_url cannot have a query or a fragment: a key goes in `headers`")
