"""What the checker reports about a plan."""

from __future__ import annotations

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Diagnostic(NamedTuple):
    """One finding of the checker. Lines and columns count from 1.

    The mistake starts at `line` and `column`, and ends just before `end_line` and `end_column`. Those two are None
    for a finding about the plan as a whole.
    """

    severity: Severity
    code: str
    message: str
    line: int
    column: int
    hint: str | None = None
    end_line: int | None = None
    end_column: int | None = None

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" + (f" ({self.hint})" if self.hint else "")
