"""One turn with any provider: ours, or one written for Amplifier, whose requests and responses these mirror."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..errors import ModuleError, QPlanError
from ..policy.redaction import Redactor
from ..values import visible

_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "incomplete", "pause_turn"}
_REFUSED = {"refusal", "content_filter", "safety"}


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


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: Usage) -> Usage:
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


@dataclass(frozen=True)
class TextBlock:
    text: str
    type: str = "text"


@dataclass(frozen=True)
class ChatResponse:
    content: list[TextBlock]
    finish_reason: str | None = None
    usage: Usage | None = None
    tool_calls: None = None


class Reply(NamedTuple):
    text: str
    finish_reason: str
    usage: Usage

    def finished_text(self) -> str:
        """The text, if the model neither refused nor was cut off."""
        if self.finish_reason in _REFUSED:
            said = f": {excerpt(self.text)}" if self.text.strip() else ""
            raise ProviderError(f"the model refused ({self.finish_reason}){said}", code="refusal", retry=False)
        if self.finish_reason in _CUT_OFF:
            message = f"the model's reply was cut off ({self.finish_reason}), so it was not used"
            raise ProviderError(f"{message}; raise max_tokens or the model's context size", code="cut-off")
        return self.text


async def ask(provider: Provider, request: ChatRequest, **options: Any) -> Reply:
    """Send a request, and read the response by attribute or key, whatever its class."""
    try:
        response = await provider.complete(_as_wanted(provider, request), **options)
    except QPlanError:
        raise
    except Exception as error:
        name = getattr(provider, "name", type(provider).__name__)
        message = f"the provider '{name}' failed with {type(error).__name__}: {excerpt(Redactor().text(str(error)))}"
        raise ProviderError(message, code=getattr(error, "status_code", None)) from None
    counts = [field(field(response, "usage"), name) for name in Usage._fields]
    return Reply(
        text_of(response if isinstance(response, str) else field(response, "content")),
        str(field(response, "finish_reason") or "").lower(),
        Usage(*(count if type(count) is int else 0 for count in counts)),
    )


def _as_wanted(provider: Provider, request: ChatRequest) -> Any:
    """A provider that was written against amplifier-core has imported it, and may call methods of its models."""
    if "amplifier_core" not in sys.modules or type(provider).__module__.startswith("qplan."):
        return request
    messages = [each._asdict() for each in request.messages]
    return sys.modules["amplifier_core"].ChatRequest(**vars(request) | {"messages": messages})


def field(holder: Any, name: str) -> Any:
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
