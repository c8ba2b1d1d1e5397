"""The one description of a module, which the checker, the dispatcher and the prompt all read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..values.shapes import ANY, Shape
from .traits import Traits

if TYPE_CHECKING:
    from ..policy.gates import Throttle

Schema = dict[str, Any]
#: Makes a call, given its arguments and its context.
Runner = Callable[[dict[str, Any], Any], Any]


class CallContext:
    """The base of `ExecutionContext`. A parameter of this type gets the context, and is no argument of the plan's."""

    __slots__ = ()


class Parameter(NamedTuple):
    name: str
    schema: Schema
    shape: Shape
    required: bool = False
    #: The values that it may take, if the schema lists them.
    choices: tuple[Any, ...] = ()
    #: The permissions that it or its parts need: "read" or "write" for a path, "net" for a URL.
    access: frozenset[str] = frozenset()
    #: Raises if a value of the right kind breaks the rest of the schema. None if the kind is all that it asks.
    validate: Callable[[Any], None] | None = None
    #: The document at which the schema's `$ref`s start.
    root: Schema = {}
    #: Whether it, or a part of it, takes no outside data.
    trusted: bool = False


@dataclass(frozen=True, slots=True)  # not a NamedTuple, whose fields are slower to read in every call
class Operation:
    """One thing that a module does. `name` is None where no operation word is needed."""

    module: str
    name: str | None
    description: str
    parameters: Mapping[str, Parameter]
    #: What arguments beyond `parameters` may hold, or None if there may be none.
    extra: Parameter | None
    #: Gives an awaitable if `is_async`.
    run: Runner
    is_async: bool
    output: Shape = ANY
    output_schema: Schema | None = None
    #: Dumps a result as its declared type has it, where that type says more than the value itself.
    dump: Callable[[Any], Any] | None = None
    #: Raises if the arguments together break a rule that spans several of them.
    validate: Callable[[Any], None] | None = None
    traits: Traits = field(default_factory=Traits)
    #: False if `run` hands the context to nobody, so that the call needs no id.
    takes_context: bool = True
    #: Whether the module takes its arguments wrapped, as `{op: …, params: {…}}`. `run` does the wrapping.
    wraps_params: bool = False
    #: Paces its calls across all runs, if it has `max_concurrent` or `per_second`.
    throttle: Throttle | None = None
    #: The paths ("read", "write") and hosts ("net") that it may touch though no argument names them.
    touches: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether it is a saved plan, whose own calls a review may have to see.
    runs_plan: bool = False
    #: Whether a call may change something outside the run.
    is_change: bool = field(init=False)
    takes_trusted: bool = field(init=False)
    #: Whether a call is a plain computation, which needs no id, no place among the calls in flight and no timer.
    is_inline: bool = field(init=False)
    #: Whether it is async, and has no pace of its own to wait for.
    starts_at_once: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "is_change", not (self.traits.read_only or self.traits.harmless))
        parameters = (*self.parameters.values(), self.extra)
        object.__setattr__(self, "takes_trusted", any(each and each.trusted for each in parameters))
        needs_more = self.is_async or self.takes_context or self.throttle
        object.__setattr__(self, "is_inline", self.traits.pure and not needs_more)
        object.__setattr__(self, "starts_at_once", self.is_async and not self.throttle)

    @property
    def read_only(self) -> bool:
        return self.traits.read_only

    def parameter(self, name: str) -> Parameter | None:
        """What an argument of this name may hold, or None if there may be no such argument."""
        return self.parameters.get(name, self.extra)

    @property
    def needs_access(self) -> bool:
        return self.needs("read") or self.needs("write") or self.needs("net")

    def needs(self, permission: str) -> bool:
        """Whether an argument holds a path or URL that needs "read", "write" or "net"."""
        return any(each and permission in each.access for each in (*self.parameters.values(), self.extra))

    @property
    def label(self) -> str:
        return f"{self.module} {self.name}" if self.name else self.module


class Module(NamedTuple):
    id: str
    description: str
    usage: str
    #: By operation word. The entry for None serves a call without a word, and any word if the words are not listed.
    operations: Mapping[str | None, Operation]
    #: The argument that the operation word fills, if it takes one.
    op_key: str | None
    exclude_in_prompt: bool
    #: What was registered.
    source: Any

    @property
    def words(self) -> list[str]:
        return [name for name in self.operations if name is not None]

    def metadata(self) -> dict[str, Any]:
        """The module as plain data, for `registry.list()` and `qplan modules --json`."""
        names = [self.op_key] if self.op_key and self.words else []
        names += [name for operation in self.operations.values() for name in operation.parameters]
        return {
            "id": self.id,
            "description": self.description,
            "usage": self.usage,
            "inputs": list(dict.fromkeys(names)),
            "exclude_in_prompt": self.exclude_in_prompt,
            "operations": [
                {
                    "name": operation.name,
                    "description": operation.description,
                    "arguments": {name: parameter.schema for name, parameter in operation.parameters.items()},
                    "$defs": next((each.root.get("$defs", {}) for each in operation.parameters.values()), {}),
                    "required": [name for name, parameter in operation.parameters.items() if parameter.required],
                    "output_schema": operation.output_schema,
                    "read_only": operation.read_only,
                }
                for operation in self.operations.values()
            ],
        }
