"""A change as a reviewer sees it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .flows.records import Source


class Change(NamedTuple):
    """A call that will be made with exactly these arguments, if the reviewer approves it.

    >>> Change("file", "write", {"path": "a.txt"}, 3, {"path": (Source("inbox", 1),)}).label
    'file write'
    """

    module: str
    operation: str | None
    arguments: dict[str, Any]
    line: int
    #: For each argument, the sources that its value can come from.
    sources: dict[str, tuple[Source, ...]]

    @property
    def label(self) -> str:
        return f"{self.module} {self.operation}" if self.operation else self.module

    def as_data(self) -> dict[str, Any]:
        """The change as JSON values, as a durable run's wait holds it."""
        sources = {name: [source._asdict() for source in each] for name, each in self.sources.items()}
        return self._asdict() | {"sources": sources}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Change:
        sources = {name: tuple(Source(**source) for source in each) for name, each in data["sources"].items()}
        return cls(data["module"], data["operation"], data["arguments"], data["line"], sources)
