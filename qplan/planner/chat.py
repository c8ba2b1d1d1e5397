"""One turn with any provider: ours, or one written for Amplifier, whose requests and responses these mirror."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..errors import ModuleError, QPlanError
from ..policy.redaction import Redactor
from ..values import visible

#: The reasons that mean a finished reply. A provider that gives no reason is taken to have finished.
FINISHED = {"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "incomplete"}
_REFUSED = {"refusal", "content_filter", "safety"}


#: A decoding grammar: its syntax, "gbnf" or "lark", and its text.
Grammar = tuple[str, str]


class ProviderError(ModuleError):
    """The model gave no usable reply. `code` is an HTTP status, or a word such as "timeout", "refusal" or "cut-off"."""


@runtime_checkable
class Provider(Protocol):
    """A language model. `complete` takes a chat request and gives a chat response."""

    async def complete(self, request: Any, **kwargs: Any) -> Any: ...


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class ChatRequest:
    messages: Sequence[Message]
    model: str | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    #: `json_format(schema)` asks for structured output. Not every server honours it, so check the reply all the same.
    response_format: Mapping[str, Any] | None = None


def json_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The `response_format` for a reply that is one JSON value and fits a JSON Schema."""
    return {"type": "json_schema", "json_schema": schema}


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: Usage) -> Usage:
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)

    def model_dump(self, **_: Any) -> dict[str, Any]:
        """Amplifier's loops call this, as they would on a pydantic model."""
        return self._asdict() | {"total_tokens": self.total_tokens}


@dataclass(frozen=True)
class TextBlock:
    text: str
    type: str = "text"

    def model_dump(self, **_: Any) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]

    def get(self, name: str, default: Any = None) -> Any:
        """Amplifier's loop-basic takes a call whose arguments are empty for a dict."""
        return getattr(self, name, default)


@dataclass(frozen=True)
class ChatResponse:
    content: list[TextBlock]
    finish_reason: str | None = None
    usage: Usage | None = None
    tool_calls: list[ToolCall] | None = None
    #: What the provider needs back, as the `metadata` of this message, when the conversation goes on.
    metadata: dict[str, Any] | None = None


class Reply(NamedTuple):
    text: str
    finish_reason: str
    usage: Usage

    def finished_text(self) -> str:
        """The text, if the model finished it. Raises `ProviderError` otherwise."""
        if self.finish_reason not in FINISHED:
            raise unfinished(self.finish_reason, self.text)
        return self.text


def unfinished(reason: str, text: str) -> ProviderError:
    """The error for a reply that ended for another reason than that it was finished."""
    if reason in _REFUSED:
        explanation = f": {excerpt(text)}" if text.strip() else ""
        return ProviderError(f"the model refused ({reason}){explanation}", code="refusal", retry=False)
    if reason in _CUT_OFF:
        message = f"the model's reply was cut off ({reason}), so it was not used"
        return ProviderError(f"{message}; raise max_tokens or the model's context size", code="cut-off")
    message = f"the model's reply was cut off: it ended with the reason '{excerpt(reason, 60)}', so it was not used"
    return ProviderError(message, code="cut-off")


async def ask(provider: Provider, request: ChatRequest, grammar: Grammar | None = None) -> Reply:
    """Send a request, and read the response by attribute or key, whatever its class."""
    options = {"grammar": grammar} if grammar else {}
    try:
        response = await provider.complete(_in_providers_types(provider, request), **options)
    except QPlanError:
        raise
    except Exception as error:
        name = getattr(provider, "name", type(provider).__name__)
        message = f"the provider '{name}' failed with {type(error).__name__}: {excerpt(Redactor().text(str(error)))}"
        raise ProviderError(message, code=getattr(error, "status_code", None)) from None
    counts = [field(field(response, "usage"), name) for name in Usage._fields]
    return Reply(
        text_of(response if isinstance(response, str) else field(response, "content")),
        finish_reason_of(response),
        Usage(*(count if type(count) is int else 0 for count in counts)),
    )


def finish_reason_of(response: Any) -> str:
    reason = field(response, "finish_reason") or ""
    return str(reason.name if isinstance(reason, Enum) else reason).lower()


def _in_providers_types(provider: Provider, request: ChatRequest) -> Any:
    """A provider that was written against amplifier-core has imported it, and may call methods of its models."""
    if "amplifier_core" not in sys.modules or type(provider).__module__.startswith("qplan."):
        return request
    messages = [each._asdict() for each in request.messages]
    return sys.modules["amplifier_core"].ChatRequest(**vars(request) | {"messages": messages})


def field(holder: Any, name: str) -> Any:
    """An attribute of an object or a key of a dict, or None."""
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def text_of(content: Any) -> str:
    """The text of a message's content, without its thinking, tool calls or images."""
    if not isinstance(content, list | tuple):
        return content if isinstance(content, str) else ""
    return "".join(text_of(field(block, "text")) for block in content if field(block, "type") in ("text", None))


def excerpt(text: str, most: int = 300) -> str:
    """The start of an outsider's text, fit for one line of an error."""
    line = visible(" ".join(text[: most * 4].split()))
    return line if len(line) <= most else line[:most] + "…"
