"""Writing a line of a plan's output."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from ..values.budget import spend
from ..values.text import to_text, visible
from .settings import Output


def write_line(output: Output | None, items: Iterable[Any]) -> str:
    """Gives the line. A terminal gets control characters as text, so that data cannot drive it.

    A durable run leaves out the lines that it has written before, and knows them by the text that `output` gets.
    """
    output = output or sys.stdout
    text = " ".join(map(_counted_text, items))
    is_terminal = hasattr(output, "isatty") and output.isatty()
    try:
        output.write((visible(text) if is_terminal else text) + "\n")
    except UnicodeEncodeError as error:
        output.write(visible(text).encode(error.encoding, "backslashreplace").decode(error.encoding) + "\n")
    return text


def _counted_text(value: Any) -> str:
    text = to_text(value)
    spend(len(text))
    return text
