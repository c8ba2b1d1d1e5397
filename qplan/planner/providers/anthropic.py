"""Anthropic's Messages API."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from ..chat import ChatResponse, TextBlock, Usage, field, text_of
from .base import ChatProvider, check_calls_are_whole, token_count, without_nulls
from .endpoint import Endpoint, Retries, api_key_from, server_url
from .truncation import check_prompt_was_read
from .turns import Turn, tool_call, turns_of

_HOST = "api.anthropic.com"
_VERSION = "2026-10-21"
#: In characters. The API caches no prompt of less than about 1,000 tokens.
_SHORTEST_CACHED = 4000
#: The API takes four marks in a request. One is left for `extra_body`.
_MOST_CACHE_MARKS = 3
#: The key of a response's metadata that holds the server's own content.
_ORIGINAL = "anthropic_content"


class AnthropicChat(ChatProvider):
    """Anthropic's Messages API, which takes no temperature: one in a request is left out.

    `api_key` defaults to `ANTHROPIC_API_KEY` or else `ANTHROPIC_AUTH_TOKEN`, and `base_url` to `ANTHROPIC_BASE_URL`.
    The rest is as for `OpenAIChat`.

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
        base_url = base_url or os.environ.get("ANTHROPIC_BASE_URL") or f"https://{_HOST}"
        url = server_url(base_url.rstrip("/").removesuffix("/v1"))
        self._is_official = url.host == _HOST
        key = api_key_from(api_key, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), is_needed=self._is_official)
        headers = {"anthropic-version": _VERSION, **key.as_bearer()}
        endpoint = Endpoint(url, "/v1/messages", key, headers, Retries(timeout, retries, backoff))
        super().__init__(model, endpoint, extra_body)
        self.max_tokens = max_tokens or 16_000

    async def complete(self, request: Any, **_: Any) -> ChatResponse:
        """Answer a `ChatRequest`, ours or Amplifier's."""
        turns = turns_of(request)
        reply = await self._post(request, partial(self._body, request, turns))
        content = field(reply, "content")
        if not isinstance(content, list):
            raise self._endpoint.unexpected(reply)
        usage = reply.get("usage")
        counted = token_count(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        if not self._is_official:  # Anthropic itself refuses a prompt that is too long.
            check_prompt_was_read(turns, counted, self._endpoint.server)
        response = ChatResponse(
            [TextBlock(text_of(field(reply.get("stop_details"), "explanation") or content))],
            reply.get("stop_reason"),
            Usage(counted, token_count(usage, "output_tokens")),
        )
        uses = [block for block in content if field(block, "type") == "tool_use"]
        if not uses:
            return response
        check_calls_are_whole(response)
        calls = [tool_call(each.get("id"), each.get("name"), each.get("input")) for each in uses]
        return replace(response, tool_calls=calls, metadata={_ORIGINAL: content})

    def _body(self, request: Any, turns: list[Turn], schema: dict[str, Any] | None) -> dict[str, Any]:
        output_format = None if schema is None else {"type": "json_schema", "schema": schema}
        output = without_nulls({"format": output_format, "effort": field(request, "reasoning_effort")})
        body = {
            "model": field(request, "model") or self.model,
            "max_tokens": field(request, "max_output_tokens") or self.max_tokens,
            "system": _system([turn.text for turn in turns if turn.role == "system" and turn.text.strip()]),
            "messages": _messages([turn for turn in turns if turn.role != "system"]),
            "stop_sequences": field(request, "stop"),
            "output_config": output or None,
        }
        if tools := field(request, "tools"):
            choice = field(request, "tool_choice")
            body["tools"] = [_tool(each) for each in tools]
            body["tool_choice"] = {"type": choice.replace("required", "any")} if isinstance(choice, str) else choice
        return body


def _system(texts: list[str]) -> str | list[dict[str, Any]] | None:
    """The system prompt, with its long parts marked for caching."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text} for text in texts]
    long = [block for block in blocks if len(block["text"]) >= _SHORTEST_CACHED]
    for block in long[:_MOST_CACHE_MARKS]:
        block["cache_control"] = {"type": "ephemeral"}
    return blocks if long else "\n\n".join(texts) or None


def _messages(turns: list[Turn]) -> list[dict[str, Any]]:
    """The results of calls that were made together go in one message. The API refuses an empty message."""
    messages: list[dict[str, Any]] = []
    for role, group in groupby(turns, lambda turn: turn.role):
        if role == "tool":
            results = [
                {"type": "tool_result", "tool_use_id": each.tool_call_id, "content": each.text} for each in group
            ]
            messages.append({"role": "user", "content": results})
        else:
            messages += [{"role": role, "content": content} for turn in group if (content := _content(turn))]
    return messages


def _content(turn: Turn) -> Any:
    if not turn.tool_calls:
        return turn.text
    if original := field(turn.metadata, _ORIGINAL):
        return original  # The thinking that led to a call must come back unchanged.
    text = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in turn.tool_calls]
    return [*text, *uses]


def _tool(spec: Any) -> dict[str, Any]:
    schema = {"type": "object", **(field(spec, "parameters") or {})}
    return without_nulls(
        {"name": field(spec, "name"), "description": field(spec, "description"), "input_schema": schema}
    )
