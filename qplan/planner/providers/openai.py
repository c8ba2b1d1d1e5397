"""OpenAI's chat completions, which most other servers speak too."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from ..chat import ChatResponse, Grammar, ProviderError, TextBlock, Usage, field, text_of
from .base import ChatProvider, check_calls_are_whole, token_count, without_nulls
from .endpoint import Endpoint, Retries, api_key_from, server_url
from .structured import is_strict, needs_wrapping, schema_of, unwrapped, wrapped
from .truncation import check_prompt_was_read
from .turns import Turn, tool_call, turns_of

_OPENAI_HOST = re.compile(r"([\w-]+\.)?api\.openai\.com")
_AZURE_HOST = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)|.+\.azure-api\.net")
#: The key of a response's metadata that holds the server's own message.
_ORIGINAL = "openai_message"


class OpenAIChat(ChatProvider):
    """Chat completions at OpenAI, Azure, Ollama, vLLM, llama.cpp or any server that speaks the same protocol.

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
        url = server_url(base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")
        is_azure = bool(_AZURE_HOST.fullmatch(url.host)) or "/openai/deployments/" in url.path
        self._is_official = is_azure or bool(_OPENAI_HOST.fullmatch(url.host))
        variables = ("AZURE_OPENAI_API_KEY", "OPENAI_API_KEY") if is_azure else ("OPENAI_API_KEY",)
        key = api_key_from(api_key, variables, is_needed=self._is_official)
        # Azure takes a key in a header of its own, and an Entra ID token, which is a JWT, as a bearer.
        headers = {"api-key": key.value} if is_azure and not key.value.startswith("eyJ") else key.as_bearer()
        endpoint = Endpoint(url, "/chat/completions", key, headers, Retries(timeout, retries, backoff))
        super().__init__(model, endpoint, extra_body)
        self.max_tokens = max_tokens
        self.temperature = temperature
        # OpenAI's reasoning models refuse `max_tokens`, and some other servers know no other name.
        self._limit_field = "max_completion_tokens" if self._is_official else "max_tokens"

    async def complete(self, request: Any, *, grammar: Grammar | None = None, **_: Any) -> ChatResponse:
        """Answer a `ChatRequest`, ours or Amplifier's."""
        turns = turns_of(request)
        body_for = partial(self._body, request, turns, grammar)
        limit_field = self._limit_field
        try:
            reply = await self._post(request, body_for)
        except ProviderError as error:
            if error.code != 400 or limit_field != "max_tokens" or "max_completion_tokens" not in str(error):
                raise
            self._limit_field = "max_completion_tokens"  # The server is a gateway in front of a reasoning model.
            reply = await self._post(request, body_for)
        response = self._response(reply)
        if self._is_official and needs_wrapping(schema_of(request)):
            response.content[:] = [TextBlock(unwrapped(text_of(response.content)))]
        if not self._is_official:  # These refuse a prompt that is too long.
            usage = field(reply, "usage")
            cached = token_count(field(usage, "prompt_tokens_details"), "cached_tokens")
            counted = token_count(usage, "prompt_tokens")
            if cached > counted:  # This server leaves what it had cached out of its count.
                counted += cached
            is_ollama = field(reply, "system_fingerprint") == "fp_ollama"
            check_prompt_was_read(turns, counted, self._endpoint.server, is_ollama)
        return response

    def _body(
        self, request: Any, turns: list[Turn], grammar: Grammar | None, schema: dict[str, Any] | None
    ) -> dict[str, Any]:
        temperature = field(request, "temperature")
        body = {
            "model": field(request, "model") or self.model,
            "messages": [_message(turn) for turn in turns],
            self._limit_field: field(request, "max_output_tokens") or self.max_tokens,
            "temperature": self.temperature if temperature is None else temperature,
            **{name: field(request, name) for name in ("top_p", "stop", "reasoning_effort")},
        }
        if tools := field(request, "tools"):
            body["tools"] = [_tool(each) for each in tools]
            body["tool_choice"] = field(request, "tool_choice")
        if schema is not None:
            if self._is_official and needs_wrapping(schema):
                schema = wrapped(schema)
            described = {"name": "reply", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        elif field(field(request, "response_format"), "type") == "json":
            body["response_format"] = {"type": "json_object"}
        if grammar:
            syntax, text = grammar
            body |= {"grammar": text} if syntax == "gbnf" else {"structured_outputs": {"grammar": text}}
        return body

    def _response(self, reply: Any) -> ChatResponse:
        choices = field(reply, "choices")
        if not isinstance(choices, list) or not choices or not isinstance(field(choices[0], "message"), dict):
            raise self._endpoint.unexpected(reply)
        message = choices[0]["message"]
        usage = field(reply, "usage")
        refusal = message.get("refusal")
        response = ChatResponse(
            [TextBlock(text_of(refusal or message.get("content")))],
            "refusal" if refusal else choices[0].get("finish_reason"),
            Usage(token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")),
        )
        listed = message.get("tool_calls")
        if not listed:
            return response
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise self._endpoint.unexpected(reply)
        check_calls_are_whole(response)
        calls = []
        for each in listed:
            each["id"] = each.get("id") or f"call_{uuid4().hex[:24]}"
            function = each.get("function")
            calls.append(tool_call(each["id"], field(function, "name"), field(function, "arguments")))
        return replace(response, tool_calls=calls, metadata={_ORIGINAL: without_nulls(message)})


def _message(turn: Turn) -> dict[str, Any]:
    if turn.tool_calls and (original := field(turn.metadata, _ORIGINAL)):
        return {"role": "assistant", **original}  # Some servers need their reasoning or its signature back.
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
        for call in turn.tool_calls
    ]
    return without_nulls(
        {"role": turn.role, "content": turn.text, "tool_calls": calls or None, "tool_call_id": turn.tool_call_id}
    )


def _tool(spec: Any) -> dict[str, Any]:
    function = {name: field(spec, name) for name in ("name", "description", "parameters")}
    return {"type": "function", "function": without_nulls(function)}
