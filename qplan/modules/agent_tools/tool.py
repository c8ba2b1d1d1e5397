"""A framework's tool in the object form of a module."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...errors import PermissionDenied
from ...keywords import hides_module
from ..description import Schema
from ..names import spellable


@dataclass(frozen=True, kw_only=True)
class AgentTool:
    #: As the framework has it.
    name: str
    description: str
    input_schema: Schema
    output_schema: Schema | None = None
    read_only: bool = False
    idempotent: bool = False
    #: `execute(arguments, ctx)`. An adapter puts its own here.
    execute: Callable[[dict[str, Any], Any], Any] | None = None

    @cached_property
    def id(self) -> str:
        """The name as a plan writes it."""
        name = spellable(self.name)
        return f"{name}_" if hides_module(name, needs_argument=False) else name


def refusal(name: str, reason: str = "") -> PermissionDenied:
    """A person or a guard said no. No policy handles this, so no retry asks again."""
    return PermissionDenied(f"the call of {name} was refused" + (f": {reason}" if reason else ""))


async def require_approval(name: str, arguments: dict[str, Any], ctx: Any) -> None:
    if not await ctx.approve(f"Call {name}?", arguments):
        raise refusal(name)
