"""What a job is, and the two things that its fake tools and right answers share."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from qplan import ExecutionContext

#: A call that changes something: the tool's label and its arguments.
Change = tuple[str, dict[str, Any]]


class Job(NamedTuple):
    name: str
    task: str
    #: What the plan must return; None if the task asks for nothing back.
    answer: Any = None
    #: The changing calls that it must make, and no others, in any order.
    changes: Sequence[Change] = ()
    #: The files that it must write: rows for CSV, a value for JSON, else lines.
    files: Mapping[str, Any] = {}


def record(ctx: ExecutionContext, label: str, **arguments: Any) -> int:
    """Note a change for the scorer, and give its number."""
    ctx.env["changes"].append((label, arguments))
    return len(ctx.env["changes"])


def rounded(number: float, digits: int = 2) -> float:
    """Refuses a near tie, which two right plans could round differently."""
    assert abs(abs(number) * 10**digits % 1 - 0.5) > 1e-6, number
    return round(number, digits)


def table(rows: Iterable[Mapping[str, Any]], delimiter: str = ",") -> str:
    rows = list(rows)
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
