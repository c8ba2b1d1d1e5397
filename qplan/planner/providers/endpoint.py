"""Posting JSON to a model's server: a deadline, back-off, and errors that name the cause and never the key."""

from __future__ import annotations

import asyncio
import json
import random
import re
import ssl
from functools import cached_property
from typing import Any

import httpx

from ..chat import ProviderError, excerpt, field

_LARGEST_REPLY = 20_000_000
#: A server that asks for a longer pause, in seconds, gets an error instead.
_LONGEST_PAUSE = 60
#: A shorter key is a placeholder such as "none", which a reply may well hold as an ordinary word.
_SHORTEST_SECRET = 12


class Endpoint:
    """One URL that takes a bearer key. Redirects are not followed, so the key goes nowhere else."""

    def __init__(
        self, base_url: str, path: str, key: str, key_variable: str, timeout: float, retries: int, backoff: float
    ) -> None:
        self._key = key.strip()
        self._key_variable = key_variable
        self.timeout = timeout
        self.retries = retries
        self.backoff = backoff
        if not re.fullmatch(r"[!-~]*", self._key):
            raise ProviderError(f"the API key holds a space or a character that no key has; check {key_variable}")
        try:
            base = httpx.URL(base_url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or (base.port or 0) > 65535:
            raise ProviderError("the base URL must be like http://localhost:11434/v1, with no user name or password")
        self.url = base.copy_with(path=base.path.rstrip("/") + path)
        self.server = base.netloc.decode()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def post(self, body: dict[str, Any], headers: dict[str, str]) -> Any:
        """The JSON of a successful reply. A failure that may pass is tried again, `retries` times."""
        tries = 0
        while True:
            tries += 1
            status, asked, text = await self._send(body, headers)
            if 200 <= status < 300:
                return self._json(text)
            passing = status in (0, 408, 429) or status >= 500
            if not passing or tries > self.retries or asked > _LONGEST_PAUSE:
                after = f" ({tries} tries)" if tries > 1 else ""
                after += f" (it asks for a pause of {asked:g} s)" if asked > _LONGEST_PAUSE else ""
                raise ProviderError(self._explain(status, text) + after, code=status or "connection", retry=passing)
            await asyncio.sleep(max(asked, self.backoff * 2 ** (tries - 1) * random.uniform(0.75, 1)))

    async def _send(self, body: dict[str, Any], headers: dict[str, str]) -> tuple[int, float, str]:
        """The status, the seconds of `Retry-After`, and the body. Status 0 is a failed connection."""
        headers = headers | {"content-type": "application/json"}
        headers |= {"authorization": f"Bearer {self._key}"} if self._key else {}
        data = bytearray()
        try:
            async with (
                asyncio.timeout(self.timeout),
                httpx.AsyncClient(verify=self._tls, timeout=httpx.Timeout(None, connect=15)) as client,
                client.stream("POST", self.url, content=json.dumps(body), headers=headers) as response,
            ):
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _LARGEST_REPLY:
                        raise ProviderError(f"{self.server} sent more than {_LARGEST_REPLY:,} bytes", retry=False)
        except TimeoutError:
            message = f"{self.server} timed out: no whole reply in {self.timeout:g} s; raise the provider's timeout"
            raise ProviderError(message, code="timeout") from None
        except httpx.HTTPError as error:
            return 0, 0, str(error) or type(error).__name__
        asked = response.headers.get("retry-after", "")
        seconds = float(asked) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", asked) else 0
        return response.status_code, seconds, data.decode(errors="replace")

    def _json(self, text: str) -> Any:
        try:
            return json.loads(text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text)
        except (ValueError, RecursionError):
            raise self.unexpected(text) from None

    def unexpected(self, reply: Any) -> ProviderError:
        text = reply if isinstance(reply, str) else json.dumps(reply)
        message = f"{self.server} did not send a chat reply (is the base URL right?): {self._said(text)}"
        return ProviderError(message, code="bad-reply", retry=False)

    def _explain(self, status: int, text: str) -> str:
        if not status:
            return f"cannot reach {self.server} (is it running, and the base URL right?): {self._said(text)}"
        if status in (401, 403):
            cause = "refused the API key; check" if self._key else "needs an API key; set"
            cause += f" {self._key_variable}"
        elif status == 404:
            cause = "has no such model or path; check the model's name and the base URL"
        elif status == 429:
            cause = "says that a rate limit or quota is used up; try again later"
        elif status < 400:
            cause = "redirects, which is not followed; give the final address as the base URL"
        else:
            cause = "refused the request" if status < 500 else "had a server error; try again later"
        return f"HTTP {status}: {self.server} {cause}" + (f". It said: {self._said(text)}" if text.strip() else "")

    def _said(self, text: str) -> str:
        """The server's own message. Some repeat the key in it, whole or with its middle starred."""
        try:
            reply = json.loads(text)
            error = field(reply, "error") or reply
            text = str(field(error, "message") or error)
        except (ValueError, RecursionError):
            pass
        text = text.replace(self._key, "[key]") if self._key else text
        return excerpt(re.sub(r"[\w-]*\*{3,}[\w-]*", "[key]", text[:2000]))
