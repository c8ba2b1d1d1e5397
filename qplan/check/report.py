"""Gathers findings, and gives them sorted and capped."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..diagnostics import Diagnostic, Severity
from ..syntax.nodes import Span
from ..syntax.source import MOST_DIAGNOSTICS, Source

#: A hint that is slow to find is given as a function, which is called only if the finding is shown.
Hint = str | Callable[[], str | None] | None


class Finding(NamedTuple):
    severity: Severity
    #: The mistake, which carets underline. None if it is the plan as a whole.
    span: Span | None
    code: str
    message: str
    hint: Hint

    @property
    def start(self) -> int:
        return self.span.start if self.span else 0


class Report:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.findings: list[Finding] = []

    def error(self, span: Span | None, code: str, message: str, hint: Hint = None) -> None:
        self.findings.append(Finding("error", span, code, message, hint))

    def warn(self, span: Span, code: str, message: str, hint: Hint = None) -> None:
        self.findings.append(Finding("warning", span, code, message, hint))

    def withdraw(self, span: Span) -> None:
        """Drop the findings that start where this does, to give a better one."""
        self.findings = [each for each in self.findings if each.start != span.start]

    def diagnostics(self, syntax_errors: Iterable[Diagnostic] = ()) -> list[Diagnostic]:
        distinct = {(each.start, each.code, each.message): each for each in self.findings}
        errors_first = sorted(distinct.values(), key=lambda each: (each.severity, each.start))
        return capped([*syntax_errors, *map(self._diagnostic, errors_first[:MOST_DIAGNOSTICS])])

    def _diagnostic(self, finding: Finding) -> Diagnostic:
        hint = finding.hint() if callable(finding.hint) else finding.hint
        return self.source.diagnostic(finding.span, finding.code, finding.message, hint, finding.severity)


def capped(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """In written order. Where there are too many, errors are kept before warnings."""
    kept = sorted(found, key=lambda each: (each.severity, each.line))[:MOST_DIAGNOSTICS]
    return sorted(kept, key=lambda each: (each.line, each.column))
