"""A plan's text, and the diagnostics that point into it."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from ..diagnostics import Diagnostic, Severity
from ..values.budget import checkpoint
from .nodes import Span

#: More diagnostics than this help neither a person nor a model.
MOST_DIAGNOSTICS = 50

_FENCE = re.compile(r"\s*+(?P<line>(?P<marks>`{3,}+|~{3,}+)[^\n`]*+)\n")


def normalised(text: str) -> str:
    """The text with plain line ends and no BOM."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Source:
    """The normalised text. The lines of a code fence around it are emptied, so the others keep their numbers."""

    def __init__(self, text: str) -> None:
        text = normalised(text)
        #: The first and the last line of the code fence, if there is one.
        self.fence: tuple[str, str] | None = None
        if opening := _FENCE.match(text):
            body, _, closing = text.rstrip().rpartition("\n")
            if closing.strip() == opening["marks"] and len(body) >= opening.end("line"):
                self.fence = opening["line"].rstrip(), opening["marks"]
                text = text[: opening.start("line")] + body[opening.end("line") :]
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def line(self, offset: int) -> int:
        checkpoint()  # The compiler asks for the line of every statement, so it too can be interrupted.
        return bisect_right(self._line_starts, offset)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = self.line(offset)
        return line, offset - self._line_starts[line - 1] + 1

    def diagnostic(
        self, span: Span | None, code: str, message: str, hint: str | None = None, severity: Severity = "error"
    ) -> Diagnostic:
        """With no span, it is about the plan as a whole."""
        if span is None:
            return Diagnostic(severity, code, message, 1, 1, hint)
        line, column = self.position(span.start)
        end_line, end_column = self.position(span.end)
        return Diagnostic(severity, code, message, line, column, hint, end_line, end_column)
