"""Gathers findings, and gives them sorted and capped."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from ..errors import Diagnostic
from ..syntax.source import MOST_DIAGNOSTICS, Source

#: A hint that is slow to find is given as a function, and found only if it is shown.
Hint = str | Callable[[], str | None] | None


class Finding(NamedTuple):
    at: int
    code: str
    message: str
    hint: Hint
    severity: Literal["error", "warning"]


class Report:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.findings: list[Finding] = []

    def error(self, at: int, code: str, message: str, hint: Hint = None) -> None:
        self.findings.append(Finding(at, code, message, hint, "error"))

    def warn(self, at: int, code: str, message: str, hint: Hint = None) -> None:
        self.findings.append(Finding(at, code, message, hint, "warning"))

    def too_deep(self) -> None:
        self.error(
            0, "limit", "an expression nests too deeply, which is past the depth limit", "split it with variables"
        )

    def diagnostics(self, others: Iterable[Diagnostic] = ()) -> list[Diagnostic]:
        distinct = {(each.at, each.code, each.message): each for each in self.findings}
        kept = sorted(distinct.values(), key=lambda each: (each.severity, each.at))[:MOST_DIAGNOSTICS]
        found = [*others] + [
            self.source.diagnostic(at, code, message, hint() if callable(hint) else hint, severity)
            for at, code, message, hint, severity in kept
        ]
        return capped(found)


def capped(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """In written order. Where there are too many, errors are kept before warnings."""
    kept = sorted(found, key=lambda each: (each.severity, each.line))[:MOST_DIAGNOSTICS]
    return sorted(kept, key=lambda each: (each.line, each.column))
