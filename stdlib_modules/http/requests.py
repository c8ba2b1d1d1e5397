"""The request that a plan's arguments stand for, and the requests that follow from it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import httpx

from qplan import ModuleError
from qplan.values import describe, measure, paced, reserve, to_json, to_text
from qplan.values.maybe_json import structure_or_text

from .arguments import Arguments

#: The headers that the host has configured, by `host` or `host:port`.
HostHeaders = Mapping[str, Mapping[str, str]]

_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "qplan"}
#: These go along to another origin. Any other header may be a credential, and stays behind.
_PUBLIC_HEADERS = {*_DEFAULT_HEADERS, "accept-language", "content-type", "range"}
_CLIENT_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}


class Request(NamedTuple):
    method: str
    url: httpx.URL
    #: With names in lower case. The host's configured headers are added as it is sent.
    headers: dict[str, str]
    content: bytes | None

    def followed_by(self, method: str, url: httpx.URL) -> "Request":
        """The request for a redirect, or for the next page."""
        headers = self.headers.copy()
        content = self.content
        if method != self.method:
            content = None
            headers.pop("content-type", None)
        if not _may_share_credentials(self.url, url):
            headers = {name: value for name, value in headers.items() if name in _PUBLIC_HEADERS}
        return Request(method, url, headers, content)


def first_request(arguments: Arguments) -> Request:
    measure([arguments.query, arguments.headers])
    try:
        url = _with_query(httpx.URL(arguments.url), arguments.query or {})
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ModuleError(f"'url' is not a URL: {error}", retry=False) from None
    headers = _DEFAULT_HEADERS | _checked_headers(arguments.headers or {})
    if arguments.body is None:
        return Request(arguments.method, url, headers, None)
    if "content-type" not in headers:
        headers["content-type"] = _content_type(arguments.body)
    return Request(arguments.method, url, headers, _content(arguments.body, headers["content-type"]))


def host_and_port(url: httpx.URL | str) -> str:
    parsed = httpx.URL(url)
    host = f"[{parsed.host}]" if ":" in parsed.host else parsed.host
    return f"{host}:{parsed.port or (443 if parsed.scheme == 'https' else 80)}"


def configured_headers(url: httpx.URL, configured: HostHeaders) -> dict[str, str]:
    """A bare host's headers are not sent unencrypted across a network: that takes a key with the port."""
    host, _, port = host_and_port(url).rpartition(":")
    is_private = url.scheme == "https" or host in ("localhost", "127.0.0.1", "[::1]")
    keys = [host] if is_private else []
    if is_private or port != "443":
        keys.append(f"{host}:{port}")
    return {name: value for key in keys for name, value in _checked_headers(configured.get(key, {})).items()}


def _may_share_credentials(old: httpx.URL, new: httpx.URL) -> bool:
    is_upgrade = new.scheme == "https" and old.port is None
    return (old.host, old.port) == (new.host, new.port) and (old.scheme == new.scheme or is_upgrade)


def _checked_headers(given: Mapping[str, Any] | str) -> dict[str, str]:
    fields = structure_or_text(given) if isinstance(given, str) else given
    if not isinstance(fields, Mapping):
        raise ModuleError("'headers' must be an object, as in {Accept: \"text/csv\"}, or its JSON text", retry=False)
    for name, value in fields.items():
        if problem := _header_problem(name, value):
            raise ModuleError(f"the header {name[:60]!r} {problem}", retry=False)
    return {name.lower(): to_text(value).strip() for name, value in fields.items() if value is not None}


def _header_problem(name: str, value: Any) -> str | None:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        return "is not a header's name"
    if name.lower() in _CLIENT_HEADERS:
        return "is set by the client; leave it out"
    if type(value) in (list, dict):
        return f"must be text, but got {describe(value)}"
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", to_text(value)):
        return "holds a line break or a control character; use trim() if it came from a file"
    return None


def _with_query(url: httpx.URL, query: dict[str, Any]) -> httpx.URL:
    """httpx's own `params` would drop the query that the URL has, or spell it differently."""
    more = _form(query).encode()
    if not more:
        return url
    return url.copy_with(query=url.query + b"&" + more if url.query else more)


def _form(fields: dict[str, Any]) -> str:
    """A list repeats its name, and null is left out."""
    pairs = [(name, item) for name, value in fields.items() for item in (value if type(value) is list else [value])]
    reserve(sum(len(name) for name, _ in pairs), 3)
    return urlencode([(name, to_text(item)) for name, item in paced(pairs, 30) if item is not None], quote_via=quote)


def _content_type(body: Any) -> str:
    is_text = type(body) is str and type(structure_or_text(body)) is str
    return "text/plain; charset=utf-8" if is_text else "application/json"


def _content(body: Any, content_type: str) -> bytes:
    if type(body) is bytes:
        return body
    if type(body) is str:
        return body.encode()
    measure(body)
    is_form = type(body) is dict and "x-www-form-urlencoded" in content_type.lower()
    return (_form(body) if is_form else to_json(body)).encode()
