"""Text that may or may not be JSON."""

from typing import Any

from ..errors import PlanFailed
from .text import from_json


def json_or_text(text: str) -> Any:
    """The value that the text is the JSON of, or else the text. JSON that is past a limit is still an error.

    >>> json_or_text("12"), json_or_text("twelve")
    (12, 'twelve')
    """
    try:
        return from_json(text)
    except PlanFailed as error:
        if not error.recoverable:
            raise
        return text


def structure_or_text(text: str) -> Any:
    """The list or object that the text is the JSON of, or else the text.

    >>> structure_or_text("[1]"), structure_or_text("1"), structure_or_text("[draft]")
    ([1], '1', '[draft]')
    """
    return json_or_text(text) if starts_like_structure(text) else text


def starts_like_structure(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))
