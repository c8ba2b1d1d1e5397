"""What values, operators, paths and functions mean.

Values are JSON's: None, bool, numbers (see `numbers.py`), str, list and dict with str keys. A rule that is broken
raises `PlanFailed`; the runtime adds the line.
"""

from .budget import checkpoint, paced, reserve, spend
from .builtins import FUNCTIONS
from .kinds import Future, describe, to_integer, to_number
from .numbers import parse_number
from .operators import equal, same
from .paths import MISSING, lookup, split_path
from .plain import measure, plain_copy
from .text import from_json, to_json, to_text, visible

__all__ = [
    "FUNCTIONS",
    "MISSING",
    "Future",
    "checkpoint",
    "describe",
    "equal",
    "from_json",
    "lookup",
    "measure",
    "paced",
    "parse_number",
    "plain_copy",
    "reserve",
    "same",
    "spend",
    "split_path",
    "to_integer",
    "to_json",
    "to_number",
    "to_text",
    "visible",
]
