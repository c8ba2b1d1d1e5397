"""`qplan run`"""

from __future__ import annotations

import asyncio
from contextlib import suppress

import click

from ..errors import PlanInvalid
from ..files import read_text
from ..options import RunOptions
from ..plan import Plan, check_plan
from ..runtime.context import ExecutionContext
from ..values.text import visible
from .inputs import read_params
from .outcome import report_outcome, run_in_terminal
from .report import diagnostics_text, effects_text, write_json, write_stderr
from .setup import Setup, with_modules_and_grants


@click.command("run")
@click.argument("path", metavar="PLAN")
@click.option(
    "-p", "--param", "pairs", multiple=True, metavar="NAME=VALUE", help="A param: JSON if it is JSON, else text."
)
@click.option("--params", "params_file", metavar="FILE", help="A JSON object of params.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object with the outcome.")
@click.option("--dry-run", is_flag=True, help="Check the plan and list what it may touch; call nothing.")
@click.option("--review", is_flag=True, help="Show the exact changes, and ask before any is made.")
@click.option("-y", "--yes", is_flag=True, help="With --review: show the changes and approve them.")
@click.option("--inject-quoted", is_flag=True, help="Read a quoted variable name as the variable.")
@click.option(
    "--overlap/--no-overlap",
    default=None,
    help="Start every read-only call ahead of its turn, or none. By default, independent ones do.",
)
@click.option("--run-id", help="A name for this run.")
@click.option("--durable", is_flag=True, help="Keep a journal, so that the run survives a crash and can wait.")
@click.option("--store", metavar="FILE", help="Make it durable in this file, instead of .qplan/runs.db.")
@click.option("--temporal", metavar="HOST:PORT", help="Have the workers of this Temporal server run it.")
@click.option("--task-queue", metavar="NAME", help="Temporal's task queue, if it is not qplan.")
@with_modules_and_grants
def command(
    path: str,
    pairs: tuple[str, ...],
    params_file: str | None,
    as_json: bool,
    dry_run: bool,
    review: bool,
    yes: bool,
    inject_quoted: bool,
    overlap: bool | None,
    run_id: str | None,
    durable: bool,
    store: str | None,
    temporal: str | None,
    task_queue: str | None,
    setup: Setup,
) -> None:
    """Check a plan and run it. A PLAN of - is standard input.

    \b
    Example:
      qplan run plan.qp -p city=Oslo -m tools.py --allow-net api.example.com
      qplan run plan.qp --review
      qplan run plan.qp --durable --run-id inv-7
    """
    if yes and not review:
        raise click.UsageError("--yes answers a review, so it needs --review")
    params = read_params(pairs, params_file)
    setup.protected += [each for each in (path, params_file) if each and each != "-"]
    is_durable = durable or any(each is not None for each in (store, temporal, task_queue))

    async def main() -> int:
        async with setup.open() as opened:
            source = read_text(path, most_bytes=opened.limits.source_bytes)
            options: RunOptions = {**opened.options, "params": params, "run_id": run_id, "store": None}
            options["overlap"] = overlap
            if review:
                from .review import TerminalReviewer

                # Like an approval, a durable run's review is answered later, with `qplan approve`.
                options["review"] = True if is_durable and not yes else TerminalReviewer(yes, params)

            async def check() -> Plan:
                plan = await check_plan(source, registry=opened.registry, inject_quoted=inject_quoted, **options)
                if plan.diagnostics:
                    write_stderr(diagnostics_text(path, source, plan.diagnostics))
                return plan

            async def run() -> ExecutionContext:
                return await run_in_terminal(await check(), **options)

            if dry_run:
                with suppress(PlanInvalid):  # It is reported below, as a run reports it.
                    _show_effects(await check(), as_json)
                    return 0
            if dry_run or not is_durable:
                return await report_outcome(run(), path, source, as_json)
            from .stores import StoreLocation, report_durable_outcome, run_on_workers

            location = StoreLocation(store, temporal, task_queue)
            if temporal is None:
                options["store"] = location.in_file()
                # Even in a terminal, a durable run ends its process to wait for an approval.
                options.setdefault("approver", None)
                running = run()
            else:
                running = run_on_workers(location, setup, source, inject_quoted=inject_quoted, **options)
            return await report_durable_outcome(running, path, source, location, setup, as_json)

    raise click.exceptions.Exit(asyncio.run(main()))


def _show_effects(plan: Plan, as_json: bool) -> None:
    if as_json:
        write_json({"ok": True, "effects": plan.effects.to_dict()})
    else:
        click.echo(visible(effects_text(plan.effects)))
