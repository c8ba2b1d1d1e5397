"""What the analysis of a plan's flows takes and gives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Source(NamedTuple):
    """A call whose result an outsider may have written.

    >>> print(Source("read_mail", 2))
    read_mail (line 2)
    """

    module: str
    line: int
    #: The host of its URL, if the plan spells that out.
    host: str | None = None
    #: Whether the line is that of an earlier plan.
    earlier: bool = False

    def __str__(self) -> str:
        return f"{self.module} (line {self.line}{' of an earlier plan' if self.earlier else ''})"

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value}


Sources = tuple[Source, ...]


def in_order(sources: Iterable[Source]) -> Sources:
    return tuple(sorted(set(sources), key=lambda each: (not each.earlier, each.line, each.module, each.host or "")))


class Flow(NamedTuple):
    """A change, or a call with a URL, and the outside data that can reach it."""

    module: str
    #: None for a call with no operation word, and "*" if only the run can tell.
    operation: str | None
    line: int
    #: The sources of each argument that the plan passes.
    arguments: dict[str, Sources]
    #: The sources that decide whether it is made, and how often.
    when: Sources
    #: The host of its URL, if the plan spells that out. It is "*" if it does not, and None for a call with no URL.
    host: str | None = None

    @property
    def carries_out(self) -> bool:
        """Whether it may send outside data to a host other than the one that the data came from."""
        sources = (source for each in self.arguments.values() for source in each)
        return self.host is not None and any(source.host != self.host for source in sources)

    def to_dict(self) -> dict[str, Any]:
        return {
            "module": self.module,
            "operation": self.operation,
            "line": self.line,
            "arguments": {name: [each.to_dict() for each in sources] for name, sources in self.arguments.items()},
            "when": [each.to_dict() for each in self.when],
        }


class Origins:
    """The sources that a plan starts with, where it goes on from earlier ones.

    `variables` has those of its params. `literals` has those of what its author has been shown: a model that has read
    a mail can copy from it into any literal.

    >>> origins = Origins({"bill": [Source("read_mail", 1)]})
    >>> Origins.from_json(origins.to_json()) == origins
    True
    """

    def __init__(
        self, variables: Mapping[str, Iterable[Source]] | None = None, literals: Iterable[Source] = ()
    ) -> None:
        ordered = {name: in_order(sources) for name, sources in sorted((variables or {}).items())}
        self.variables = {name: sources for name, sources in ordered.items() if sources}
        self.literals = in_order(literals)

    def to_json(self) -> dict[str, Any]:
        variables = {name: [each.to_dict() for each in sources] for name, sources in self.variables.items()}
        return {"variables": variables, "literals": [each.to_dict() for each in self.literals]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Origins:
        variables = {name: [Source(**each) for each in sources] for name, sources in data["variables"].items()}
        return cls(variables, [Source(**each) for each in data["literals"]])

    def __bool__(self) -> bool:
        return bool(self.variables or self.literals)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origins) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((*self.variables.items(), self.literals))

    def __repr__(self) -> str:
        return f"Origins({self.variables!r}, {self.literals!r})"
