"""What the two providers share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from ..chat import FINISHED, ChatResponse, ProviderError, ToolCall, field, finish_reason_of, text_of, unfinished
from .endpoint import Endpoint
from .structured import schema_of

_CALLING = ("tool_calls", "tool_use", "function_call")
_ABOUT_SCHEMA = re.compile(r"(?i)schema|response_format|output_config|grammar")


class ChatProvider:
    """A model at an endpoint."""

    def __init__(self, model: str, endpoint: Endpoint, extra_body: Mapping[str, Any] | None) -> None:
        self.model = model
        self._endpoint = endpoint
        self._extra_body = dict(extra_body or {})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r} at {self._endpoint.server})"

    def parse_tool_calls(self, response: ChatResponse) -> list[ToolCall]:
        """Part of Amplifier's Provider protocol."""
        return response.tool_calls or []

    async def _post(self, request: Any, body_for: Callable[[dict[str, Any] | None], dict[str, Any]]) -> Any:
        """Send `body_for(schema)`. Each server takes its own subset of JSON Schema, so one it refuses is left out."""
        schema = schema_of(request)
        try:
            return await self._endpoint.post(without_nulls(body_for(schema) | self._extra_body))
        except ProviderError as error:
            if schema is None or error.code not in (400, 422) or not _ABOUT_SCHEMA.search(str(error)):
                raise
        return await self._endpoint.post(without_nulls(body_for(None) | self._extra_body))


def check_calls_are_whole(response: ChatResponse) -> None:
    """Amplifier's loops run a call without a look at why the reply ended, and a cut-off one may lack arguments."""
    reason = finish_reason_of(response)
    if reason not in FINISHED and reason not in _CALLING:
        raise unfinished(reason, text_of(response.content))


def without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def token_count(usage: Any, *names: str) -> int:
    """The sum of those counts that the server gave."""
    return sum(count for name in names if type(count := field(usage, name)) is int)
