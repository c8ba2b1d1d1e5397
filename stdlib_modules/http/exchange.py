"""One HTTP call: the request built from a plan's arguments, its redirects, and the reply as a value."""

import asyncio
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import httpx

from qplan import ExecutionContext, ModuleError, PlanFailed
from qplan.retry_after import retry_after
from qplan.values import describe, from_json, measure, reserve, to_json, to_text
from qplan.values.maybe_json import structure_or_text

from ..file.contents import charset
from .client import client, read_body
from .doubt import MOVED, Doubt, is_worth_a_retry

HostHeaders = Mapping[str, Mapping[str, str]]

_REDIRECTS = 10
#: Seconds of silence after which a call with no `timeout` fails.
_SILENCE = 60
_DEFAULTS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "qplan"}
#: Any other header may be a credential, and stays behind when a redirect leaves the origin.
_PORTABLE = {*_DEFAULTS, "accept-language", "content-type", "range"}
_OURS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}
_BROKEN = (httpx.HTTPError, httpx.InvalidURL, zlib.error, OSError, UnicodeError)
_SECRET = re.compile("auth|token|key|secret|cookie|password|session", re.I)


class Call(NamedTuple):
    method: str
    url: str
    query: dict[str, Any] | None
    headers: dict[str, Any] | str | None
    body: Any
    timeout: float | None
    encoding: str | None


async def exchange(ctx: ExecutionContext, call: Call, configured: HostHeaders, any_status: bool) -> dict[str, Any]:
    """The reply as `{status, headers, body}`."""
    ctx.permissions.check_url(call.url)
    if call.timeout is not None and call.timeout <= 0:
        raise ModuleError("'timeout' is a number of milliseconds above 0", retry=False)
    measure([call.query, call.headers])
    charset(call.encoding or "utf-8")  # An unknown name is refused before anything is sent.
    try:
        url = _with_query(httpx.URL(call.url), call.query or {})
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ModuleError(f"{call.url[:100]!r} is not a URL: {error}", retry=False) from None
    doubt = Doubt(call.method)
    try:
        return await _reply(ctx, call, url, configured, any_status, doubt)
    except (ModuleError, PlanFailed) as error:  # the second is a limit, or a redirect to a host that is not granted
        error.in_doubt = doubt.may_have_acted
        raise
    except Exception as error:  # such as a fault in a codec that the server has named
        message = f"{call.method} {_address(url)} failed: {_hidden(repr(error), configured)[:300]}"
        raise ModuleError(message, retry=False, in_doubt=doubt.may_have_acted) from error


async def _reply(
    ctx: ExecutionContext, call: Call, url: httpx.URL, configured: HostHeaders, any_status: bool, doubt: Doubt
) -> dict[str, Any]:
    label = f"{call.method} {_address(url)}"
    try:
        async with asyncio.timeout(call.timeout and call.timeout / 1000):
            response = await _follow(ctx, call, url, configured, doubt)
            data = await _body(response, is_needed=any_status or response.status_code < 400)
    except (TimeoutError, httpx.TimeoutException):
        message = f"{label} timed out after {to_text(call.timeout or _SILENCE * 1000)} ms; 'timeout' is in milliseconds"
        raise ModuleError(message, code="timeout") from None
    except _BROKEN as error:
        reason = _hidden(str(error), configured)[:300] or "the connection was lost"
        raise ModuleError(f"{label} failed{_after(doubt)}: {reason}", code="network") from None
    reserve(len(data), 1)
    status = response.status_code
    codec = charset(call.encoding or response.encoding or "utf-8")
    # Where the status is what matters, a body that is no text must not hide it.
    is_wanted = status < 400 and (not any_status or response.headers.get("content-type", "").startswith("text/"))
    try:
        text = _hidden(data.decode(codec, "strict" if is_wanted else "replace").removeprefix("\ufeff"), configured)
    except UnicodeDecodeError:
        message = f'the reply to {label} is not {codec} text; pass its encoding, such as encoding="cp1252"'
        raise ModuleError(message, retry=False) from None
    if status >= 400 and not any_status:
        start = " ".join(text[:300].split())
        message = f"{label} gave {_status(response)}{_after(doubt)}: {start}"
        wait = retry_after(response.headers)
        raise ModuleError(message, code=status, retry=is_worth_a_retry(status), retry_after=wait)
    headers = {name: _hidden(value, configured) for name, value in response.headers.items()}
    return {"status": status, "headers": headers, "body": _value(text, response, label, any_status)}


async def _follow(
    ctx: ExecutionContext, call: Call, url: httpx.URL, configured: HostHeaders, doubt: Doubt
) -> httpx.Response:
    """The reply at the end of the redirects, with its body still to be read."""
    pool = await ctx.resource("qplan.http", lambda: client(ctx.permissions))
    headers = _DEFAULTS | _checked(call.headers or {})
    method = call.method
    content = _content(call.body, headers)
    extensions: dict[str, Any] = {"timeout": httpx.Timeout(None if call.timeout else _SILENCE).as_dict()}
    if doubt.is_change:
        extensions["trace"] = doubt.trace
    for _ in range(_REDIRECTS + 1):
        ctx.permissions.check_url(f"{url.scheme}://{url.netloc.decode()}")
        sent = {name.encode(): value.encode() for name, value in (headers | _headers_for(url, configured)).items()}
        request = httpx.Request(method, url, headers=sent, content=content, extensions=extensions)
        response = await pool.send(request, stream=True)
        status = response.status_code
        following = response.next_request
        # After a 301 or 302 httpx would go on with a GET, whose success would pass for that of the change.
        if doubt.is_change and method == call.method and status in MOVED and (status < 307 or following is None):
            doubt.answered(status)
            await response.aclose()
            raise _moved(response, configured)
        if following is None:
            doubt.answered(status)
            return response
        doubt.redirected()
        await response.aclose()
        if following.method != method:
            content = None
            headers.pop("content-type", None)
        if not _keeps_credentials(url, following.url):
            headers = {name: value for name, value in headers.items() if name in _PORTABLE}
        method = following.method
        url = following.url
    raise httpx.TooManyRedirects(f"it redirects more than {_REDIRECTS} times")


async def _body(response: httpx.Response, is_needed: bool) -> bytes:
    """A body that only explains an error status may be lost, since the status says more than the loss would."""
    try:
        return await read_body(response)
    except (*_BROKEN, ModuleError):
        if is_needed:
            raise
        return b""
    finally:
        await response.aclose()


def _moved(response: httpx.Response, configured: HostHeaders) -> ModuleError:
    request = response.request
    following = response.next_request
    message = f"{request.method} {_address(request.url)} gave {_status(response)}"
    if following is None:
        message += ", and no new address"
    else:
        message += f", which a change does not follow; its new address is {_address(following.url)}"
    return ModuleError(_hidden(message, configured), code=response.status_code, retry=False)


def _address(url: httpx.URL) -> str:
    """A URL for a message. The query and the user are left out, since they often hold a key."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path[:200]}"


def _status(response: httpx.Response) -> str:
    return f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".rstrip()


def _after(doubt: Doubt) -> str:
    return " after a redirect" if doubt.is_redirected else ""


def _keeps_credentials(old: httpx.URL, new: httpx.URL) -> bool:
    upgraded = new.scheme == "https" and old.port is None
    return (old.host, old.port) == (new.host, new.port) and (old.scheme == new.scheme or upgraded)


def _headers_for(url: httpx.URL, configured: HostHeaders) -> dict[str, str]:
    """A bare host's headers are not sent unencrypted across a network: that takes a key with the port."""
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    private = url.scheme == "https" or host in ("localhost", "127.0.0.1", "[::1]")
    keys = [host] if private else []
    if private or port != 443:
        keys.append(f"{host}:{port}")
    return {name: value for key in keys for name, value in _checked(configured.get(key, {})).items()}


def _checked(given: Mapping[str, Any] | str) -> dict[str, str]:
    fields = structure_or_text(given) if isinstance(given, str) else given
    if not isinstance(fields, Mapping):
        raise ModuleError("'headers' must be an object, as in {Accept: \"text/csv\"}, or its JSON text", retry=False)
    headers = {}
    for name, value in fields.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            problem = "is not a header's name"
        elif name.lower() in _OURS:
            problem = "is set by the client; leave it out"
        elif type(value) in (list, dict):
            problem = f"must be text, but got {describe(value)}"
        elif re.search(r"[\x00-\x08\x0a-\x1f\x7f]", to_text(value)):
            problem = "holds a line break or a control character; use trim() if it came from a file"
        else:
            if value is not None:
                headers[name.lower()] = to_text(value).strip()
            continue
        raise ModuleError(f"the header {name[:60]!r} {problem}", retry=False)
    return headers


def _with_query(url: httpx.URL, query: dict[str, Any]) -> httpx.URL:
    """httpx's own `params` would drop, or spell anew, the query that the URL has."""
    more = _form(query).encode()
    return url.copy_with(query=url.query + b"&" + more if url.query else more) if more else url


def _form(fields: dict[str, Any]) -> str:
    """A list repeats its name, and null is left out."""
    pairs = [(name, item) for name, value in fields.items() for item in (value if type(value) is list else [value])]
    reserve(sum(len(name) for name, _ in pairs), 3)
    return urlencode([(name, to_text(item)) for name, item in pairs if item is not None], quote_via=quote)


def _content(body: Any, headers: dict[str, str]) -> bytes | None:
    """The bytes to send. Sets the content type, unless the plan has."""
    if body is None:
        return None
    if type(body) is str:
        if "content-type" not in headers:
            is_text = type(structure_or_text(body)) is str
            headers["content-type"] = "text/plain; charset=utf-8" if is_text else "application/json"
        return body.encode()
    kind = headers.setdefault("content-type", "application/json").lower()
    measure(body)
    return (_form(body) if type(body) is dict and "x-www-form-urlencoded" in kind else to_json(body)).encode()


def _value(text: str, response: httpx.Response, label: str, lenient: bool) -> Any:
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not kind.endswith(("/json", "+json")):
        return text
    try:
        return from_json(text) if text.strip() else None
    except PlanFailed as error:
        if not error.recoverable:
            raise
        if lenient:
            return text
        message = f"the reply to {label} is {error.message}; `http request` gives it as text"
        raise ModuleError(message) from None


def _hidden(text: str, configured: HostHeaders) -> str:
    """Text without the configured credentials, which some servers quote back."""
    for headers in configured.values():
        for name, value in headers.items():
            secret = str(value).strip().rpartition(" ")[2]  # the token in "Bearer token"
            if len(secret) >= 8 and _SECRET.search(name):
                text = text.replace(secret, "[hidden]")
    return text
