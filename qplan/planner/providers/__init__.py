"""The two providers that ship: OpenAI-compatible chat, and Anthropic's Messages API."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..chat import ChatResponse, ProviderError, TextBlock, Usage, field, text_of
from .endpoint import Endpoint

_OPENAI = "https://api.openai.com/v1"
_ANTHROPIC = "https://api.anthropic.com"
_ANTHROPIC_VERSION = "2026-10-21"


class OpenAIChat:
    """Chat completions at OpenAI, Ollama, vLLM, llama.cpp or any server that speaks the same protocol.

    `api_key` and `base_url` default to `OPENAI_API_KEY` and `OPENAI_BASE_URL`. `timeout` (for one try) and `backoff`
    (before the first retry, then doubled) are in seconds. `extra_body` is added to every request.

    >>> OpenAIChat("llama3.2", base_url="http://localhost:11434/v1")
    OpenAIChat('llama3.2' at localhost:11434)
    """

    name = "openai"
    #: The forms of decoding grammar that `complete` takes: GBNF for llama.cpp, Lark for vLLM.
    grammars = ("gbnf", "lark")

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        timeout: float = 300,
        retries: int = 3,
        backoff: float = 1,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.max_tokens = max_tokens
        self.temperature = temperature
        self._extra_body = dict(extra_body or {})
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        key = _key(api_key, "OPENAI_API_KEY", needed=base_url == _OPENAI)
        self._endpoint = Endpoint(base_url, "/chat/completions", key, "OPENAI_API_KEY", timeout, retries, backoff)

    def __repr__(self) -> str:
        return f"OpenAIChat({self.model!r} at {self._endpoint.server})"

    async def complete(self, request: Any, *, grammar: tuple[str, str] | None = None, **_: Any) -> ChatResponse:
        """Answer a `ChatRequest`. `grammar` is one of `grammars` and the grammar's text."""
        # OpenAI's reasoning models refuse `max_tokens`, and some other servers know no other name.
        limit = "max_completion_tokens" if self._endpoint.url.host == "api.openai.com" else "max_tokens"
        temperature = field(request, "temperature")
        body = {
            "model": field(request, "model") or self.model,
            "messages": _messages(request),
            limit: field(request, "max_output_tokens") or self.max_tokens,
            "temperature": self.temperature if temperature is None else temperature,
        }
        if grammar:
            syntax, text = grammar
            body |= {"grammar": text} if syntax == "gbnf" else {"structured_outputs": {"grammar": text}}
        reply = await self._endpoint.post(_present(body | self._extra_body), {})
        choices = field(reply, "choices")
        if not isinstance(choices, list) or not choices or not isinstance(field(choices[0], "message"), dict):
            raise self._endpoint.unexpected(reply)
        message = choices[0]["message"]
        usage = field(reply, "usage")
        refusal = message.get("refusal")
        return ChatResponse(
            [TextBlock(text_of(refusal or message.get("content")))],
            "refusal" if refusal else choices[0].get("finish_reason"),
            Usage(_count(usage, "prompt_tokens"), _count(usage, "completion_tokens")),
        )


class AnthropicChat:
    """Anthropic's Messages API, which takes no temperature: one in a request is left out.

    `api_key` and `base_url` default to `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`; the rest is as for `OpenAIChat`.

    >>> AnthropicChat("claude-sonnet-5-5", api_key="example", base_url="https://api.anthropic.com")
    AnthropicChat('claude-sonnet-5-5' at api.anthropic.com)
    """

    name = "anthropic"

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int | None = None,
        timeout: float = 300,
        retries: int = 3,
        backoff: float = 1,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.max_tokens = max_tokens or 16_000
        self._extra_body = dict(extra_body or {})
        base_url = base_url or os.environ.get("ANTHROPIC_BASE_URL") or _ANTHROPIC
        key = _key(api_key, "ANTHROPIC_API_KEY", needed=base_url == _ANTHROPIC)
        base_url = base_url.rstrip("/").removesuffix("/v1")
        self._endpoint = Endpoint(base_url, "/v1/messages", key, "ANTHROPIC_API_KEY", timeout, retries, backoff)

    def __repr__(self) -> str:
        return f"AnthropicChat({self.model!r} at {self._endpoint.server})"

    async def complete(self, request: Any, **_: Any) -> ChatResponse:
        """Answer a `ChatRequest`."""
        messages = _messages(request)
        body = {
            "model": field(request, "model") or self.model,
            "max_tokens": field(request, "max_output_tokens") or self.max_tokens,
            "system": "\n\n".join(each["content"] for each in messages if each["role"] == "system") or None,
            "messages": [each for each in messages if each["role"] != "system"],
        }
        reply = await self._endpoint.post(_present(body | self._extra_body), {"anthropic-version": _ANTHROPIC_VERSION})
        if not isinstance(field(reply, "content"), list):
            raise self._endpoint.unexpected(reply)
        usage = reply.get("usage")
        read = _count(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        text = text_of(field(reply.get("stop_details"), "explanation") or reply["content"])
        return ChatResponse([TextBlock(text)], reply.get("stop_reason"), Usage(read, _count(usage, "output_tokens")))


def _key(given: str | None, variable: str, needed: bool) -> str:
    key = os.environ.get(variable, "") if given is None else given
    if needed and not key:
        raise ProviderError(f"there is no API key: set {variable}, or give the base URL of a server that needs none")
    return key


def _messages(request: Any) -> list[dict[str, str]]:
    roles = {"system": "system", "developer": "system", "assistant": "assistant"}
    return [
        {"role": roles.get(field(message, "role"), "user"), "content": text_of(field(message, "content"))}
        for message in field(request, "messages")
    ]


def _present(body: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if value is not None}


def _count(usage: Any, *names: str) -> int:
    return sum(count for name in names if type(count := field(usage, name)) is int)
