"""The keyword options of the API. Each is declared once, with its type and the test that it gets at run time.

A function takes a group of them as `**options: Unpack[RunOptions]`, and calls `check_options` before any work. None
always stands for the default. `docs/embedding.md` says what each option does.
"""

# No `from __future__ import annotations`: `check_options` reads the annotations as objects.

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict

from .environment import Environment
from .flows.records import Origins
from .modules.registry import ModuleRegistry
from .policy.limits import Limits
from .policy.permissions import Permissions
from .spelling import suggest

if TYPE_CHECKING:  # Checking a plan loads none of these.
    from .events import Event
    from .launch import Store
    from .runtime.approvals import Reviewer
    from .runtime.call import Layer
    from .runtime.context import Approval
    from .runtime.settings import Output


class Must(NamedTuple):
    """What the value of an option must be: in words for the error, and as a class or a test."""

    words: str
    test: type | Callable[[Any], bool]

    def accepts(self, value: object) -> bool:
        return isinstance(value, self.test) if isinstance(self.test, type) else self.test(value)


def _are_layers(value: object) -> bool:
    return isinstance(value, Sequence) and all(map(callable, value))


def _are_params(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(name, str) for name in value)


def _is_output(value: object) -> bool:
    return hasattr(value, "write")


def _is_review(value: object) -> bool:
    return callable(value) or type(value) is bool


def _is_store(value: object) -> bool:
    from .launch import Store

    return isinstance(value, Store) and not isinstance(value, type)


class HostOptions(TypedDict, total=False):
    """The options that can hold for many runs, as those of `RunStore.serve` do.

    Each is also a field of `Settings`, from which the runtime reads it.
    """

    limits: Annotated[Limits | None, Must("a Limits(…)", Limits)]
    permissions: Annotated[Permissions | None, Must("a Permissions(…)", Permissions)]
    env: Annotated[Mapping[str, Any] | None, Must("a mapping", Mapping)]
    metadata: Annotated[Mapping[str, Any] | None, Must("a mapping", Mapping)]
    output: Annotated["Output | None", Must("a text stream, such as an open file", _is_output)]
    on_event: Annotated["Callable[[Event], object] | None", Must("one function", callable)]
    approver: Annotated["Callable[[Approval], bool | Awaitable[bool]] | None", Must("a function", callable)]
    review: Annotated["Reviewer | bool | None", Must("a function, or True in a durable run", _is_review)]
    layers: Annotated["Sequence[Layer] | None", Must("a list of functions", _are_layers)]
    overlap: Annotated[bool | None, Must("True, False or None", bool)]


class ResumeOptions(HostOptions, total=False):
    """The options of a store's `resume`."""

    params: Annotated[Mapping[str, Any] | None, Must('values by name, as in {"city": "Oslo"}', _are_params)]


class RunOptions(ResumeOptions, total=False):
    """The options of `Plan.run` and `Plan.start`."""

    run_id: Annotated[str | None, Must("a str", str)]
    store: Annotated["Store | None", Must('a store, such as RunStore("runs.db")', _is_store)]


class SourceOptions(RunOptions, total=False):
    """The options for running a plan's text on modules that are given, as `Session.run` does."""

    inject_quoted: Annotated[bool | None, Must("True or False", bool)]


class EnvironmentOptions(TypedDict, total=False):
    """An `Environment`, and parts that take the place of its own."""

    environment: Annotated[Environment | None, Must("an Environment(…)", Environment)]
    registry: Annotated[ModuleRegistry | None, Must("a ModuleRegistry([…])", ModuleRegistry)]
    limits: Annotated[Limits | None, Must("a Limits(…)", Limits)]
    permissions: Annotated[Permissions | None, Must("a Permissions(…)", Permissions)]


class CheckOptions(EnvironmentOptions, total=False):
    """The options of `validate` and `Plan`, beside the names of the params."""

    origins: Annotated[Origins | None, Must("an Origins(…)", Origins)]
    inject_quoted: Annotated[bool | None, Must("True or False", bool)]


class AllOptions(SourceOptions, CheckOptions, total=False):
    """The options of `run_qplan`."""


def check_options(options: Mapping[str, object], group: type) -> None:
    """Raise a `TypeError` that names an option which is not in the group, or whose value has a wrong type.

    >>> check_options({"store": "runs.db"}, RunOptions)
    Traceback (most recent call last):
    TypeError: the option store must be a store, such as RunStore("runs.db"), not str
    """
    declared = group.__annotations__
    for name, value in options.items():
        if name not in declared:
            raise TypeError(f"there is no option '{name}' here ({suggest(name, declared, 'options')})")
        must: Must = declared[name].__metadata__[0]
        if value is not None and not must.accepts(value):
            raise TypeError(f"the option {name} must be {must.words}, not {type(value).__name__}")


def environment_of(options: EnvironmentOptions) -> Environment:
    """The `environment` among checked options, or else the default one, with the parts that are given beside it."""
    whole = options.get("environment")
    return Environment(
        options.get("registry") or (whole.registry if whole else ModuleRegistry()),
        options.get("limits") or (whole or Environment).limits,
        options.get("permissions") or (whole or Environment).permissions,
    )
