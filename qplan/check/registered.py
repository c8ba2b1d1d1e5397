"""What the parser and the hints ask about a registry. They find a module by what it does, and never by its id."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

from ..keywords import STARTERS
from ..modules.description import Module, Operation
from ..modules.registry import ModuleRegistry
from ..syntax.known_modules import KnownModules

_MOST_ARGUMENTS_SHOWN = 3


class RegisteredModules(KnownModules):
    """It lasts for one plan, so it may remember its answers."""

    def __init__(self, registry: ModuleRegistry) -> None:
        self.registry = registry

    def has(self, module_id: str) -> bool:
        return module_id in self.registry

    @cached_property
    def ids(self) -> list[str]:
        """The host's own first, since a long list is cut short."""
        return sorted(self.registry.ids(), key=self.registry.is_standard)

    @cached_property
    def _named_like_keywords(self) -> dict[str, str]:
        like_keywords = [each for each in self.registry.ids() if each.lower() in STARTERS]
        return {each.lower(): each for each in like_keywords if not self.registry.is_standard(each)}

    def named_like(self, keyword: str) -> tuple[str, Collection[str]] | None:
        module = self.registry.describe(self._named_like_keywords.get(keyword, ""))
        return (module.id, module.words) if module else None

    def call_of(self, operation: str) -> str | None:
        for module in self._modules():
            found = module.operations.get(operation)
            if found and found.read_only:
                arguments = [f"{name}=…" for name in islice(found.parameters, _MOST_ARGUMENTS_SHOWN)]
                return " ".join([found.label, *arguments, "-> result"])
        return None

    def join_hint(self) -> str:
        """How to get the value of a future."""
        for operation in self._operations():
            if operation.traits.futures_in:
                return f"join it first: `{operation.label} {operation.traits.futures_in}=[f] -> results`"
        return "no module here joins futures, so make the call without `async`"

    def _modules(self) -> Iterator[Module]:
        """One at a time, because a standard module is imported when it is first described."""
        return filter(None, map(self.registry.describe, self.registry.ids()))

    def _operations(self) -> Iterator[Operation]:
        for module in self._modules():
            yield from module.operations.values()
