"""The little that the parser may ask about the host's modules."""

from __future__ import annotations

from collections.abc import Collection


class KnownModules:
    """This base knows of no module, as the formatter does not. `check.registered` answers from a registry."""

    def has(self, module_id: str) -> bool:
        return False

    def named_like(self, keyword: str) -> tuple[str, Collection[str]] | None:
        """The id and the operation words of a module of the host's own that is named like this keyword."""
        return None

    def call_of(self, operation: str) -> str | None:
        """For a hint, how to call a module that has this operation and changes nothing."""
        return None


NO_MODULES = KnownModules()
