"""What commands write for people and for programs. Text from plans and data is shown, never obeyed."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ..errors import Diagnostic, PlanWaiting, QPlanError
from ..syntax.carets import underlined
from ..syntax.source import normalised
from ..values.json_numbers import dumps
from ..values.text import visible
from .streams import output_to_stderr

if TYPE_CHECKING:
    from ..flows.effects import Effects
    from ..flows.records import Flow
    from ..policy.credentials import Credentials
    from ..runtime.context import ExecutionContext

_WIDEST = 100
_LONGEST_SHOWN_PLAN = 2_000_000
#: The key, in the `meta` of click's context, of the buffer that holds the JSON until standard output is free again.
_JSON_BUFFER = "qplan.json"


def write_stderr(text: str) -> None:
    """A line for a person, with control characters spelled out."""
    click.echo(visible(text), file=sys.stderr)


def write_json(value: Any) -> None:
    """In ASCII, so that neither a terminal nor an encoding can change it."""
    click.echo(dumps(value), file=click.get_current_context().meta.get(_JSON_BUFFER))


@contextmanager
def only_json() -> Iterator[None]:
    """Keep standard output for `write_json`. What modules and their child processes print goes to standard error."""
    buffer = click.get_current_context().meta[_JSON_BUFFER] = io.StringIO()
    try:
        with output_to_stderr():
            yield
    except QPlanError as error:
        write_json(summary("invalid", None, {"message": str(error)}) | {"ok": False, "diagnostics": []})
        raise
    finally:
        click.echo(buffer.getvalue(), nl=False)


def summary(status: str, ctx: ExecutionContext | None, error: dict[str, Any] | None = None) -> dict[str, Any]:
    """The outcome of a run, for `--json`, with its credentials hidden."""
    from ..runtime.context import ExactContext

    ctx = ExactContext.of(ctx) if ctx else None
    variables = ctx.to_dict() if ctx else {}
    steps = ctx.steps if ctx else {}
    credentials = _credentials(variables, *steps.values())
    return {
        "status": status,
        "run_id": ctx.run_id if ctx else None,
        "variables": credentials.in_value(variables),
        "steps": {step: credentials.in_value(result) for step, result in steps.items()},
        "result": credentials.in_value(ctx.result, by_name=False) if ctx else None,
        "error": error,
    }


def waiting_text(waiting: PlanWaiting) -> str:
    """What a run waits for, with its credentials hidden."""
    return _credentials(waiting.ctx.to_dict() if waiting.ctx else {}).in_text(str(waiting))


def _credentials(*holders: Any) -> Credentials:
    from ..policy.credentials import Credentials, credentials_in

    return Credentials(each for holder in holders for each in credentials_in(holder))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def plan_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def diagnostics_text(name: str, source: str, diagnostics: Iterable[Diagnostic]) -> str:
    """Each diagnostic with its source line, carets under the mistake, and its hint."""
    lines = normalised(source).split("\n") if len(source) < _LONGEST_SHOWN_PLAN else []
    parts = []
    for each in diagnostics:
        parts.append(f"{plan_name(name)}:{each.line}:{each.column}: {each.severity}[{each.code}]: {each.message}")
        margin = " " * len(str(each.line))
        if each.line <= len(lines) and lines[each.line - 1].strip():
            shown, carets = underlined(lines[each.line - 1], each, _WIDEST)
            parts += [f"  {each.line} | {shown}", f"  {margin} | {carets}"]
        if each.hint:
            parts.append(f"  {margin} = {each.hint}")
    return "\n".join(parts)


def effects_text(effects: Effects) -> str:
    rows = zip(("modules", "reads", "writes", "hosts", "changes"), effects)
    lines = [f"{label + ':':9}{', '.join(values) or 'none'}" for label, values in rows]
    reached = [line for flow in effects.flows for line in _flow_lines(flow)]
    return "\n".join([*lines, "outside data reaches:", *reached] if reached else lines)


def _flow_lines(flow: Flow) -> list[str]:
    rows = [(f"{name} from", sources) for name, sources in flow.arguments.items()]
    rows.append(("whether and how often, from", flow.when))
    lines = [f"    {label} {', '.join(map(str, sources))}" for label, sources in rows if sources]
    call = " ".join(filter(None, [flow.module, flow.operation]))
    return [f"  {call} (line {flow.line})", *lines] if lines else []
