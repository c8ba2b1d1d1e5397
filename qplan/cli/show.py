"""`qplan show`"""

from __future__ import annotations

import asyncio

import click

from ..durable.records import CallInfo
from ..values.json_numbers import dumps
from ..values.text import visible
from .report import shortened, write_json
from .stored_credentials import without_credentials
from .stores import StoreLocation, as_data, echo_table, local_time, show_reviews, with_store

_WIDEST = 60


@click.command("show")
@click.argument("run_id", metavar="RUN")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with the plan and every result.")
@with_store
def command(run_id: str, as_json: bool, location: StoreLocation) -> None:
    """Show a durable run: what it waits for, and each call with its time.

    \b
    Example:
      qplan show inv-7
    """
    run = without_credentials(asyncio.run(location.store().show(run_id)))
    if as_json:
        write_json(as_data(run))
        return
    lines = [f"run {run.id}: {run.status}", run.title, f"started {local_time(run.created)}"]
    lines += [run.error and f"error: {run.error}", *(f"waits for {each}" for each in run.waits)]
    click.echo(visible("\n".join(filter(None, lines))))
    if run.calls:
        click.echo()
        echo_table([("STARTED", "TOOK", "LINE", "STATE", "CALL", "OUTCOME"), *map(_row, run.calls)])
    if any(wait.is_review for wait in run.waits):
        click.echo()
        show_reviews(run.waits, {}, in_full=True)


def _row(call: CallInfo) -> tuple[str, ...]:
    took = "" if call.ended is None else f"{(call.ended - call.started) * 1000:,.0f} ms"
    outcome = dumps(call.result, ensure_ascii=False) if call.state == "done" else call.error or ""
    return (
        local_time(call.started),
        took,
        str(call.line),
        call.state,
        _cut(f"{call.call} {call.arguments}"),
        _cut(outcome),
    )


def _cut(text: str) -> str:
    """A cell of the table. Stored text may hold a lone surrogate, which cannot be printed."""
    return shortened(text, _WIDEST).encode(errors="replace").decode()
