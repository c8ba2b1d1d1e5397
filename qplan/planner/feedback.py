"""What a model is told about a plan that was refused or that failed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ..errors import Diagnostic, PlanFailed, QPlanError
from ..syntax.carets import underlined
from ..syntax.source import normalised
from ..values import to_json, visible
from .chat import excerpt
from .signatures import spell_name

AGAIN = "Reply with the whole plan in one ```qplan fence."

_MOST_FIELDS = 40
_MOST_ITEMS = 50
#: A key can be data, so only one that looks like a field's name is shown.
_FIELD_NAME = re.compile(r"[\w.()/#%-]+(?: [\w.()/#%-]+){0,2}")
_KINDS = {type(None): "null", bool: "bool", int: "number", float: "number", str: "text"}


def repair_request(source: str, diagnostics: Sequence[Diagnostic]) -> str:
    """Every finding of the checker in one message."""
    return f"The plan was refused, and nothing has run.\n\n{findings(source, diagnostics)}\n\nFix every error. {AGAIN}"


def findings(source: str, diagnostics: Sequence[Diagnostic]) -> str:
    """Each diagnostic over its line with carets under the mistake, since a model cannot count lines or columns."""
    lines = normalised(source).split("\n")
    parts = []
    for each in diagnostics:
        parts.append(f"{each.severity}, {each}")
        if each.end_line is not None and each.line <= len(lines):
            shown, carets = underlined(lines[each.line - 1], each, 200)
            parts += [f"    {shown}", f"    {carets}"]
    return visible("\n".join(parts))


def replan_request(source: str, error: PlanFailed, changes: Sequence[str], show_values: bool = False) -> str:
    """The error, the variables' shapes, and the `changes` that were already made."""
    parts = [f"The plan failed while it ran: {excerpt(str(error), 600)}{_line(source, error.line)}"]
    if variables := error.ctx.to_dict() if error.ctx else {}:
        parts.append(f"Its variables at that point:\n{variables_text(variables, show_values)}")
    if changes:
        parts.append("These calls have already had an effect:\n" + "\n".join(f"- {each}" for each in changes))
        parts.append(
            "Keep them, and the calls that they depend on, with exactly the same arguments: such a call is not made "
            "again, and gives its first result. A call with other arguments is made as a new one."
        )
    return "\n\n".join([*parts, f"Write a corrected plan, which will run from the start. {AGAIN}"])


def variables_text(variables: Mapping[str, Any], show_values: bool) -> str:
    return "\n".join(
        f"- {name}: {outline([value])}" + (f" = {_shown(value)}" if show_values else "")
        for name, value in islice(variables.items(), 100)
    )


def outline(values: Sequence[Any], depth: int = 3) -> str:
    """The type that some values share, with none of their content.

    >>> outline([[{"id": 1, "note": "hello"}, {"id": 2, "note": None}]])
    '[{id: number, note: text|null}]'
    """
    parts = [_KINDS[type(value)] for value in values if type(value) in _KINDS]
    if lists := [value for value in values if type(value) is list]:
        items = [item for each in lists for item in each[:_MOST_ITEMS]][:_MOST_ITEMS]
        parts.append(f"[{outline(items, depth - 1)}]" if depth else "list")
    if objects := [value for value in values if type(value) is dict]:
        keys = list(dict.fromkeys(key for each in objects for key in islice(each, _MOST_FIELDS + 1)))
        names = [key for key in keys if len(key) <= 32 and _FIELD_NAME.fullmatch(key)][:_MOST_FIELDS] if depth else []
        fields = [f"{spell_name(name)}: {outline([each.get(name) for each in objects], depth - 1)}" for name in names]
        parts.append("{" + ", ".join(fields + ["…"] * (len(names) < len(keys))) + "}")
    text = "|".join(dict.fromkeys(parts))
    return text if len(text) <= 1500 or not depth else outline(values, depth - 1)


def _shown(value: Any) -> str:
    try:
        return excerpt(to_json(value), 1000)
    except QPlanError:
        return "(too large to show)"


def _line(source: str, number: int | None) -> str:
    lines = source.split("\n")
    return f"\n    {lines[number - 1].strip()[:200]}" if number and number <= len(lines) else ""
