"""Posting JSON to a model's server: a deadline, retries, and errors that name the cause and never the key."""

from __future__ import annotations

import asyncio
import json
import os
import re
import ssl
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field as dataclass_field
from functools import cached_property
from typing import Any, NamedTuple

import httpx
import tenacity

from ...policy.redaction import Redactor, hide_secrets
from ...retry_after import retry_after
from ..chat import ProviderError, excerpt, field

_LARGEST_REPLY = 20_000_000
#: A server that asks for a longer pause, in seconds, gets an error instead.
_LONGEST_PAUSE = 60
#: Some servers repeat a wrong key with its middle starred.
_STARRED_KEY = r"[\w-]*\*{3,}[\w-]*"


@dataclass(frozen=True)
class ApiKey:
    value: str = dataclass_field(repr=False)
    #: The environment variable for an error to name.
    variable: str

    def as_bearer(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.value}"} if self.value else {}

    @property
    def is_placeholder(self) -> bool:
        """Local servers take any word, such as "ollama", and a reply may well hold that word."""
        return len(self.value) < 12


class Retries(NamedTuple):
    #: The seconds for one try, how many tries may follow the first, and the seconds before the first of those.
    timeout: float
    most: int
    backoff: float


class _Attempt(NamedTuple):
    #: 0 if the connection failed, and `text` then says how.
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_transient(self) -> bool:
        """Whether another try may succeed, by the rules of OpenAI's and Anthropic's own clients."""
        if self.is_success:
            return False
        advice = self.headers.get("x-should-retry")
        if advice in ("true", "false"):
            return advice == "true"
        return self.status in (0, 408, 409, 429) or self.status >= 500

    @property
    def pause(self) -> float:
        return retry_after(self.headers) or 0


def api_key_from(given: str | None, variables: Sequence[str], is_needed: bool) -> ApiKey:
    """The key that was given, or else that of the first of these environment variables that is set."""
    variable = next((name for name in variables if os.environ.get(name)), variables[0])
    value = (os.environ.get(variable, "") if given is None else given).strip()
    if is_needed and not value:
        raise ProviderError(f"there is no API key: set {variable}, or give the base URL of a server that needs none")
    if not re.fullmatch(r"[!-~]*", value):
        raise ProviderError(f"the API key holds a space or a character that no key has; check {variable}")
    return ApiKey(value, variable)


def server_url(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        raise ProviderError("the base URL must be like http://localhost:11434/v1, with no user name or password")
    return url


class Endpoint:
    """One URL that takes JSON. Redirects are not followed, so the key in `headers` goes nowhere else."""

    def __init__(self, base: httpx.URL, path: str, key: ApiKey, headers: Mapping[str, str], retries: Retries) -> None:
        self.server = base.netloc.decode()
        self._url = base.copy_with(path=base.path.rstrip("/") + path)
        self._key = key
        self._headers = {"content-type": "application/json", **headers}
        self._retries = retries

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Trusts what `SSL_CERT_FILE` or `SSL_CERT_DIR` names, or else the system's certificates as well as httpx's."""
        context = httpx.create_ssl_context()
        if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
            return context
        if sys.platform == "darwin":  # Python cannot read the keychain.
            import truststore

            return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        return context

    async def post(self, body: dict[str, Any]) -> Any:
        """The JSON of a successful reply. A transient failure is tried again."""
        backoff = self._retries.backoff
        growing = tenacity.wait_exponential(multiplier=backoff) + tenacity.wait_random(0, backoff / 4)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda attempt: attempt.is_transient and attempt.pause <= _LONGEST_PAUSE),
            wait=lambda state: max(growing(state), _last_attempt(state).pause),
            stop=tenacity.stop_after_attempt(self._retries.most + 1),
            retry_error_callback=_last_attempt,
        )
        attempt: _Attempt = await retrying(self._send, json.dumps(body))
        if not attempt.is_success:
            raise self._failure(attempt, retrying.statistics["attempt_number"])
        try:
            return json.loads(hide_secrets(attempt.text, () if self._key.is_placeholder else [self._key.value]))
        except (ValueError, RecursionError):
            raise self.unexpected(attempt.text) from None

    def unexpected(self, reply: Any) -> ProviderError:
        text = reply if isinstance(reply, str) else json.dumps(reply)
        message = f"{self.server} did not send a chat reply (is the base URL right?): {self._server_message(text)}"
        return ProviderError(message, code="bad-reply", retry=False)

    async def _send(self, body: str) -> _Attempt:
        timeout = self._retries.timeout
        data = bytearray()
        try:
            async with (
                asyncio.timeout(timeout),
                httpx.AsyncClient(verify=self._tls, timeout=httpx.Timeout(None, connect=15)) as client,
                client.stream("POST", self._url, content=body, headers=self._headers) as response,
            ):
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _LARGEST_REPLY:
                        raise ProviderError(f"{self.server} sent more than {_LARGEST_REPLY:,} bytes", retry=False)
        except TimeoutError:
            message = f"{self.server} timed out: no whole reply in {timeout:g} s; raise the provider's timeout"
            raise ProviderError(message, code="timeout") from None
        except httpx.HTTPError as error:
            return _Attempt(0, {}, str(error) or type(error).__name__)
        return _Attempt(response.status_code, response.headers, data.decode(errors="replace"))

    def _failure(self, attempt: _Attempt, tries: int) -> ProviderError:
        detail = self._server_message(attempt.text)
        if not attempt.status:
            message = f"cannot reach {self.server} (is it running, and the base URL right?): {detail}"
        else:
            message = f"HTTP {attempt.status}: {self.server} {self._cause(attempt.status)}"
            message += f". It said: {detail}" if detail else ""
        if tries > 1:
            message += f" ({tries} tries)"
        if attempt.pause > _LONGEST_PAUSE:
            message += f" (it asks for a pause of {attempt.pause:g} s)"
        code = attempt.status or "connection"
        return ProviderError(message, code=code, retry=attempt.is_transient, retry_after=attempt.pause or None)

    def _cause(self, status: int) -> str:
        if status == 401 and not self._key.value:
            return f"needs an API key; set {self._key.variable}"
        causes = {
            401: f"refused the API key; check {self._key.variable}",
            403: "forbids the request; the account may have no access to this model, or from this region or network",
            404: "has no such model or path; check the model's name and the base URL",
            429: "says that a rate limit or quota is used up; try again later",
        }
        if status in causes:
            return causes[status]
        if status < 400:
            return "redirects, which is not followed; give the final address as the base URL"
        return "refused the request" if status < 500 else "had a server error; try again later"

    def _server_message(self, text: str) -> str:
        """The server's own words, without the key."""
        try:
            reply = json.loads(text)
            error = field(reply, "error") or reply
            text = str(field(error, "message") or error)
        except (ValueError, RecursionError):
            pass
        start = hide_secrets(text, [self._key.value])[:2000]
        return excerpt(Redactor(patterns=[_STARRED_KEY]).text(start))


def _last_attempt(state: tenacity.RetryCallState) -> _Attempt:
    assert state.outcome is not None
    attempt: _Attempt = state.outcome.result()
    return attempt
