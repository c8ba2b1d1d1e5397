"""A plan's text, and the diagnostics that point into it."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Literal

from ..errors import Diagnostic
from ..values.budget import checkpoint

#: More diagnostics than this help neither a person nor a model.
MOST_DIAGNOSTICS = 50

_FENCE = re.compile(r"\s*+((`{3,}+|~{3,}+)[^\n`]*+)\n")


class Source:
    """The text with plain line ends and no BOM. A code fence around it is blanked, so positions stay as written."""

    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        #: The first and the last line of the code fence, if there is one.
        self.fence: tuple[str, str] | None = None
        if opening := _FENCE.match(text):
            body, _, closing = text.rstrip().rpartition("\n")
            if closing.strip() == opening[2] and len(body) >= opening.end(1):
                self.fence = opening[1].rstrip(), opening[2]
                text = text[: opening.start(1)] + body[opening.end(1) :]
        self.text = text

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def line(self, at: int) -> int:
        checkpoint()  # The compiler asks for the line of every statement, so it too can be interrupted.
        return bisect_right(self._starts, at)

    def diagnostic(
        self, at: int, code: str, message: str, hint: str | None = None, severity: Literal["error", "warning"] = "error"
    ) -> Diagnostic:
        line = self.line(at)
        return Diagnostic(severity, code, message, line, at - self._starts[line - 1] + 1, hint)
