"""What a run is given: the host's options, and the facts of its plan."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..policy.limits import Limits
from ..policy.permissions import Permissions


class Output(Protocol):
    """Where `print` writes: a text stream."""

    def write(self, text: str, /) -> object: ...


@dataclass(slots=True, kw_only=True)
class Settings:
    """The options of one run, as the runtime reads them. `qplan/options.py` has their exact types."""

    #: As the plan holds them.
    params: Mapping[str, Any]
    limits: Limits
    permissions: Permissions
    run_id: str
    env: Mapping[str, Any] | None = None
    metadata: Mapping[str, Any] | None = None
    output: Output | None = None
    overlap: bool | None = None
    layers: Sequence[Callable[..., Awaitable[Any]]] | None = None
    approver: Callable[..., Any] | None = None
    review: Callable[..., Any] | bool | None = None


def settings_of(
    options: Mapping[str, Any], params: Mapping[str, Any], limits: Limits, permissions: Permissions
) -> Settings:
    """The checked options that the runtime reads, with those that the caller has worked out."""
    given = {name: value for name, value in options.items() if name in Settings.__dataclass_fields__}
    given["params"] = params
    given["limits"] = limits
    given["permissions"] = permissions
    given["run_id"] = options.get("run_id") or os.urandom(6).hex()
    return Settings(**given)


class PlanInfo(NamedTuple):
    """What a run needs to know of its plan, besides the code."""

    title: str | None = None
    source_length: int = 0
    #: In written order.
    variables: Sequence[str] = ()
    #: Each step's id, by each of its names.
    step_ids: Mapping[str, str] = {}
