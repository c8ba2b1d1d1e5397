"""Asking the mounted model from inside a plan. It has no tools, but what it reads can steer its answer."""

from collections.abc import Callable
from typing import Any

from qplan import ModuleError, PlanFailed, action
from qplan.planner.chat import ChatRequest, Message, Provider, ProviderError, Usage, ask, excerpt, json_format
from qplan.planner.replies import fenced, without_reasoning
from qplan.values import from_json, to_json, to_text
from qplan.values.notation import schema_from_text
from qplan.values.plain import python_copy

_SAYS_SOMETHING = {"type", "enum", "const", "properties", "items", "anyOf", "oneOf", "allOf", "$ref"}
_TRIES = 2
_EXAMPLE = 'write one such as schema="[{name: text, rating: number}]"'


class Ai:
    """Ask a language model, which sees only `prompt` and `context` and has no tools. Gives text, or with `schema` (a
    type as written here, or a JSON Schema) a value that fits it. For judging and wording, not for arithmetic."""

    id = "ai"
    usage = (
        'var "It broke after a day." -> review\n'
        'ai "Sum this up in three words" USING review -> summary\n'
        'ai prompt="Judge this" context=review schema="{happy: bool, faults: [text]}" -> view'
    )
    harmless = True
    runs_ahead_of_review = True
    trusted = True
    idempotent = True

    def __init__(self, provider: Provider | None, *, on_usage: Callable[[Usage], object] | None = None) -> None:
        self._on_usage = on_usage
        self.provider = provider
        self.exclude_in_prompt = provider is None

    @action(default=True, result_schema_in="schema")
    async def answer(
        self,
        prompt: str,
        context: Any = None,
        system: str | None = None,
        model: str | None = None,
        temperature: float | None = None,
        schema: str | dict[str, Any] | None = None,
    ) -> Any:
        if self.provider is None:
            raise ModuleError(
                "no model is mounted: add a provider to a bundle (--bundle bundle.md), or in Python call "
                "registry.register(Ai(OpenAIChat(…)), replace=True) with Ai from qplan.stdlib_modules.ai",
                code="no-provider",
                retry=False,
            )
        if isinstance(schema, str):
            schema = _from_notation(schema)
        validator = None if schema is None else _validator(schema)
        if context is not None:
            prompt += f"\n\nThe data:\n{to_text(context)}"
        if validator:
            prompt += f"\n\nReply with nothing but one JSON value that fits this JSON Schema:\n{to_json(schema)}"
        messages = [*([Message("system", system)] if system else []), Message("user", prompt)]
        response_format = json_format(schema) if schema else None
        for _ in range(_TRIES):
            request = ChatRequest(messages, model, temperature, response_format=response_format)
            reply = await ask(self.provider, request)
            if self._on_usage:
                self._on_usage(reply.usage)
            text = without_reasoning(reply.finished_text())
            if not text:
                raise ProviderError("the model's reply was empty", code="empty")
            value, problem = _read(text, validator) if validator else (text, None)
            if problem is None:
                return value
            messages = [*messages, Message("assistant", text), Message("user", f"{problem}. Send only the right JSON.")]
        raise ProviderError(f"the model's reply does not fit the schema ({_TRIES} tries): {problem}", code="schema")


def _from_notation(text: str) -> dict[str, Any]:
    try:
        return schema_from_text(text)
    except ValueError as error:
        raise ModuleError(f"'schema' is no type ({error}): {_EXAMPLE}", retry=False) from None


def _validator(schema: dict[str, Any]) -> Any:
    import jsonschema_rs

    if schema and not schema.keys() & _SAYS_SOMETHING:
        raise ModuleError(f"'schema' is no JSON Schema: {_EXAMPLE}", retry=False)
    try:
        return jsonschema_rs.Draft202012Validator(schema, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = excerpt(str(error).partition("\n")[0])
        raise ModuleError(f"'schema' is no JSON Schema ({cause}): {_EXAMPLE}", retry=False) from None


def _read(text: str, validator: Any) -> tuple[Any, str | None]:
    """The value in a reply, or what is wrong with it."""
    blocks = {body for _, body in fenced(text)}
    if len(blocks) > 1:
        return None, f"the reply holds {len(blocks)} code blocks, not one value"
    try:
        value = from_json(next(iter(blocks), text))
    except PlanFailed as error:
        if not error.recoverable:
            raise
        return None, error.message
    errors = validator.iter_errors(python_copy(value))  # The validator knows only plain numbers.
    problems = [f"at /{'/'.join(map(str, each.instance_path))}: {each.message}" for each in errors]
    return value, excerpt("; ".join(problems[:5]), 600) or None


MODULE = Ai(None)
