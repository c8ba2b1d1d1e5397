"""One call of `http`: its requests and their redirects, the reply as a value, and its errors."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpcore
import httpx

from qplan import ExecutionContext, ModuleError, Permissions, PlanFailed
from qplan.policy.credentials import Credentials
from qplan.policy.redaction import hide_secrets, secrets_in_headers
from qplan.retry_after import retry_after
from qplan.values import describe, from_json, reserve, to_text
from qplan.values.maybe_json import json_or_text

from .._limits import Tally
from .._offload import computed
from ..file.contents import charset
from .arguments import Arguments
from .client import NETWORK_ERRORS, client, read_body
from .credentials import credentials_of
from .doubt import MOVED, Doubt, is_worth_a_retry
from .replies import NotText, Reply
from .requests import HostHeaders, Request, configured_headers, first_request

_MOST_REDIRECTS = 10
#: A call with no `timeout` fails after this many seconds of silence.
_IDLE_SECONDS = 60
_BROKEN = (*NETWORK_ERRORS, httpx.HTTPError, httpx.InvalidURL, zlib.error, OSError, UnicodeError)


class Exchange:
    """Each public method makes the call, and gives its outcome in one form."""

    #: The request as the plan made it.
    _first: Request
    #: The request for the present page, before any redirect. Errors name it.
    _request: Request
    #: That request after its redirects.
    _last_sent: Request

    def __init__(self, ctx: ExecutionContext, arguments: Arguments, configured: HostHeaders, grant: str = "") -> None:
        """`grant` is a `host:port` that this call may reach besides those of the run."""
        self._permissions = ctx.permissions.combined_with(Permissions(net=grant)) if grant else ctx.permissions
        self._permissions.check_url(arguments.url)
        #: A pool of connections holds to its permissions, so a call with a grant cannot share that of the others.
        self._pool_key = f"qplan.http {grant}".rstrip()
        if arguments.timeout is not None and arguments.timeout <= 0:
            raise ModuleError("'timeout' is a number of milliseconds above 0", retry=False)
        self._ctx = ctx
        self._arguments = arguments
        self._encoding = charset(arguments.encoding) if arguments.encoding else None
        self._configured = configured
        #: The host's credentials, which a plan never sees, even if a server quotes them back.
        self._secrets = [secret for headers in configured.values() for secret in secrets_in_headers(headers)]
        self._doubt = Doubt(arguments.method)

    async def body(self) -> Any:
        async with self._call():
            return await computed(self._value, await self._success())

    async def whole_reply(self) -> dict[str, Any]:
        async with self._call():
            reply = await self._fetch(needs_error_body=True)
            headers = {name: hide_secrets(value, self._secrets) for name, value in reply.response.headers.items()}
            body = await computed(self._any_value, reply)
            return {"status": reply.response.status_code, "headers": headers, "body": body}

    async def pages(self, most: int) -> list[Any]:
        """The lists of all pages as one."""
        if most < 1:
            raise ModuleError(f"'pages' must be 1 or more, not {most}", retry=False)
        items: list[Any] = []
        size = Tally()
        seen = set()
        async with self._call():
            for _ in range(most):
                seen.add(self._request.url)
                reply = await self._success()
                size.add(len(reply.data))
                items += self._as_page(await computed(self._value, reply))
                following = reply.next_page()
                if following is None:
                    return items
                if following in seen:
                    raise ModuleError(f"{self._label} links back to a page that was already fetched", retry=False)
                self._request = self._last_sent.followed_by("GET", following)
            raise ModuleError(f"{self._label} has more pages than pages={most} allows; raise that number", retry=False)

    async def content(self) -> tuple[bytes, str]:
        """The reply's bytes, and its media type."""
        async with self._call():
            reply = await self._success()
            if await computed(self._quotes_a_secret, reply):
                raise ModuleError(f"the reply to {self._label} quotes a credential, so it is not saved", retry=False)
            return reply.data, hide_secrets(reply.media_type, self._secrets)

    @asynccontextmanager
    async def _call(self) -> AsyncIterator[None]:
        """Keeps the call to its timeout, and has every error say whether the server may have made a change."""
        self._request = self._first = await computed(first_request, self._arguments)
        timeout = self._arguments.timeout
        try:
            async with asyncio.timeout(timeout and timeout / 1000):
                yield
            return
        except (ModuleError, PlanFailed) as error:  # The second is a limit, or a host that is not granted.
            error.in_doubt = self._doubt.may_have_acted
            raise
        except (TimeoutError, httpcore.TimeoutException):
            waited = to_text(timeout or _IDLE_SECONDS * 1000)
            message = f"{self._label} timed out after {waited} ms; 'timeout' is in milliseconds"
            failure = ModuleError(message, code="timeout")
        except _BROKEN as error:
            reason = self._quoted(str(error)) or "the connection was lost"
            failure = ModuleError(f"{self._label} failed{self._after_redirect}: {reason}", code="network")
        except Exception as error:
            failure = ModuleError(f"{self._label} failed: {self._quoted(repr(error))}", retry=False)
        failure.in_doubt = self._doubt.may_have_acted
        raise failure

    async def _success(self) -> Reply:
        """The reply, unless its status is an error."""
        reply = await self._fetch(needs_error_body=False)
        response = reply.response
        if response.status_code < 400:
            return reply
        explanation = await computed(self._explanation, reply)
        raise ModuleError(
            f"{self._label} gave {_status(response)}{self._after_redirect}: {explanation}",
            code=response.status_code,
            retry=is_worth_a_retry(response.status_code),
            retry_after=retry_after(response.headers),
        )

    async def _fetch(self, needs_error_body: bool) -> Reply:
        response = await self._follow_redirects()
        try:
            data = await read_body(response)
        except (*_BROKEN, httpcore.TimeoutException, ModuleError):
            # An error status says more than the loss of the body that explains it.
            if needs_error_body or response.status_code < 400:
                raise
            data = b""
        finally:
            await response.aclose()
        reserve(len(data), 1)
        return Reply(response, data)

    async def _follow_redirects(self) -> httpx.Response:
        """The last response, with its body still to be read."""
        request = self._request
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._send(request)
            status = response.status_code
            redirect = response.next_request
            is_the_change = self._doubt.is_change and request.method == self._arguments.method
            # After a 301 or 302 httpx would go on with a GET, whose success would pass for that of the change.
            if is_the_change and status in MOVED and (status < 307 or redirect is None):
                self._doubt.answered(status)
                await response.aclose()
                raise self._moved_error(response)
            if redirect is None:
                self._doubt.answered(status)
                return response
            self._doubt.redirected()
            await response.aclose()
            request = request.followed_by(redirect.method, redirect.url)
        raise httpx.TooManyRedirects(f"it redirects more than {_MOST_REDIRECTS} times")

    async def _send(self, request: Request) -> httpx.Response:
        self._permissions.check_url(_origin(request.url))
        self._last_sent = request
        headers = request.headers | configured_headers(request.url, self._configured)
        idle_seconds = None if self._arguments.timeout else _IDLE_SECONDS
        extensions: dict[str, Any] = {"timeout": httpx.Timeout(idle_seconds).as_dict()}
        if self._doubt.is_change:
            extensions["trace"] = self._doubt.trace
        message = httpx.Request(
            request.method,
            request.url,
            headers={name.encode(): value.encode() for name, value in headers.items()},
            content=request.content,
            extensions=extensions,
        )
        pool = await self._ctx.resource(self._pool_key, lambda: client(self._permissions))
        return await pool.send(message, stream=True)

    def _text(self, reply: Reply) -> str:
        try:
            return hide_secrets(reply.text(self._encoding), self._secrets)
        except NotText as error:
            message = f"the reply to {self._label} is {error}; `http download url=… path=…` saves it as a file"
            raise ModuleError(message, retry=False) from None

    def _value(self, reply: Reply) -> Any:
        text = self._text(reply)
        if not reply.is_json:
            return text
        try:
            return from_json(text) if text.strip() else None
        except PlanFailed as error:
            if not error.recoverable:
                raise
            message = f"the reply to {self._label} is {error.message}; `http request` gives it as text"
            raise ModuleError(message) from None

    def _any_value(self, reply: Reply) -> Any:
        """For `http request`. Broken JSON is text, and no body hides an error status."""
        try:
            text = self._text(reply)
        except ModuleError:
            if reply.response.status_code < 400:
                raise
            return None
        if not reply.is_json:
            return text
        return json_or_text(text) if text.strip() else None

    def _as_page(self, value: Any) -> list[Any]:
        if type(value) is list:
            return value
        if value is None or value == "":
            return []
        message = f"'pages' joins lists, but {self._label} gave {describe(value)}; fetch each page in a loop"
        raise ModuleError(message, retry=False)

    def _quotes_a_secret(self, reply: Reply) -> bool:
        """A saved file can be read by the plan, and bytes cannot be hidden without damage."""
        text = reply.data.decode(errors="replace") if self._secrets else ""
        return hide_secrets(text, self._secrets) != text

    def _explanation(self, reply: Reply) -> str:
        try:
            return self._quoted(reply.text(self._encoding))
        except NotText:
            return "" if b"\0" in reply.data else self._quoted(reply.data.decode(errors="backslashreplace"))

    def _quoted(self, text: str) -> str:
        """The start of what the server said, for an error. Credentials are hidden first, so that none is cut in two."""
        return " ".join(self._without_credentials(text)[:300].split())

    def _without_credentials(self, text: str) -> str:
        sent = self._first._replace(headers=self._first.headers | configured_headers(self._first.url, self._configured))
        return Credentials([*self._secrets, *credentials_of(sent, self._arguments.body)]).in_text(text)

    def _moved_error(self, response: httpx.Response) -> ModuleError:
        message = f"{response.request.method} {_address(response.request.url)} gave {_status(response)}"
        if response.next_request is None:
            message += ", and no new address"
        else:
            message += f", which a change does not follow; its new address is {_address(response.next_request.url)}"
        return ModuleError(self._without_credentials(message), code=response.status_code, retry=False)

    @property
    def _label(self) -> str:
        return hide_secrets(f"{self._request.method} {_address(self._request.url)}", self._secrets)

    @property
    def _after_redirect(self) -> str:
        return " after a redirect" if self._doubt.is_redirected else ""


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _address(url: httpx.URL) -> str:
    """A URL for a message. The query and the user are left out, since they often hold a key."""
    return _origin(url) + url.path[:200]


def _status(response: httpx.Response) -> str:
    return f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".rstrip()
