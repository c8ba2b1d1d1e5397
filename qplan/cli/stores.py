"""Which store a command uses, and how it reports on the runs there."""

from __future__ import annotations

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import click

from ..changes import Change
from ..durable.records import RunInfo, RunWaiting, StoreError, Wait
from ..errors import PlanFailed
from ..options import HostOptions, SourceOptions
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..values.text import visible
from .databases import without_password
from .outcome import report_outcome
from .report import waiting_text, write_stderr
from .setup import Opened, Setup

if TYPE_CHECKING:
    from ..durable.sqlite.store import RunStore
    from ..durable.temporal import TemporalStore
    from ..runtime.context import ExecutionContext

_OPTIONS = (
    click.option("--store", "path", metavar="FILE", help="The file of runs, if it is not .qplan/runs.db."),
    click.option("--temporal", metavar="HOST:PORT", help="Use this Temporal server instead of a file."),
    click.option("--task-queue", metavar="NAME", help="Temporal's task queue, if it is not qplan."),
)


class StoreLocation(NamedTuple):
    """The store that a command line names."""

    path: str | None
    temporal: str | None
    task_queue: str | None

    def on_temporal(self) -> TemporalStore:
        from ..durable.temporal import TemporalStore

        if self.path is not None or not self.temporal:
            raise click.UsageError("give either --store FILE or --temporal HOST:PORT")
        return TemporalStore(self.temporal, self.task_queue or "qplan")

    def in_file(self) -> RunStore:
        from ..durable.sqlite.store import RunStore

        if self.task_queue is not None:
            raise click.UsageError("--task-queue needs --temporal HOST:PORT")
        return RunStore() if self.path is None else RunStore(self.path)

    def store(self) -> RunStore | TemporalStore:
        return self.in_file() if self.temporal is None else self.on_temporal()

    def command(self, *words: str, setup: Setup | None = None) -> str:
        """A command line for the same store, and for the same modules."""
        flags = [*zip(("--store", "--temporal", "--task-queue"), self)]
        if setup and self.temporal is None:
            flags += [("--bundle", setup.bundle), *(("-m", each) for each in setup.modules)]
            flags += [("--mcp", each) for each in setup.mcp]
            flags += [("--openapi", each) for each in setup.openapi]
            flags += [("--sql", without_password(each)) for each in setup.sql]
            flags += [("--sql-write", without_password(each)) for each in setup.sql_write]
        return shlex.join(["qplan", *words, *(word for pair in flags if pair[1] for word in pair if word)])


def with_store(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that name a store, and passes them as `location`."""

    @wraps(command)
    def with_location(path: str | None, temporal: str | None, task_queue: str | None, **given: Any) -> Any:
        return command(location=StoreLocation(path, temporal, task_queue), **given)

    for option in reversed(_OPTIONS):
        option(with_location)
    return with_location


async def report_durable_outcome(
    running: Awaitable[ExecutionContext], name: str, source: str, location: StoreLocation, setup: Setup, as_json: bool
) -> int:
    """Report a durable run's outcome, and name the commands that go on from a wait, a failure or Ctrl-C."""
    advice: list[str] = []

    async def run_with_advice() -> ExecutionContext:
        try:
            return await running
        except RunWaiting as waiting:
            show_reviews(waiting.waits, waiting.ctx.to_dict() if waiting.ctx else {})
            if as_json:  # Otherwise it is part of the report.
                advice.append(waiting_text(waiting))
            advice.extend(_next_steps(waiting, location, setup))
            raise
        except PlanFailed as failed:
            if location.temporal is None and failed.module and failed.code != "rejected":
                resume = location.command("resume", failed.ctx.run_id, setup=setup)
                what = "makes again what was undone, and carries on" if failed.undone else "carries on at that call"
                advice.append(f"Once the cause is fixed, `{resume}` {what}.")
            raise
        except asyncio.CancelledError:
            state = "can be resumed" if location.temporal is None else "goes on"
            write_stderr(f"the run {state}; `{location.command('runs')}` lists it")
            raise

    code = await report_outcome(run_with_advice(), name, source, as_json)
    if advice:
        write_stderr("\n".join(advice))
    return code


def show_reviews(waits: Iterable[Wait], variables: Mapping[str, Any], *, in_full: bool = False) -> None:
    """The table of each review that a run waits for: on standard error, or `in_full` on standard output."""
    for wait in waits:
        if wait.is_review:
            from ..tooling.review_table import LONGEST_VALUE
            from .review import show_changes, without_credentials_of

            changes = without_credentials_of(variables, map(Change.from_data, wait.data))
            show_changes(changes, longest=None if in_full else LONGEST_VALUE, to_stdout=in_full)


def _next_steps(waiting: RunWaiting, location: StoreLocation, setup: Setup) -> list[str]:
    resume = location.command("resume", waiting.run_id, setup=setup)
    kinds = [each.kind for each in waiting.waits]
    steps = []
    if "approval" in kinds:
        which = ["ID"] if kinds.count("approval") > 1 else []
        approve = location.command("approve", waiting.run_id, *which)
        steps.append(f"Answer with `{approve}` or `reject`, then `{resume}`.")
    if "call" in kinds:
        result = "--call ID --result JSON" if kinds.count("call") > 1 else "--result JSON"
        steps.append(f"Find out which, then `{resume}` with --retry to call again, or with {result}.")
    return steps


async def run_on_workers(
    location: StoreLocation, setup: Setup, source: str, **options: Unpack[SourceOptions]
) -> ExecutionContext:
    """Run a plan on Temporal. A worker checks it, so the modules need not be here."""
    refuse_workers_options(setup)
    return await location.on_temporal().run(
        source,
        params=options.get("params"),
        limits=options.get("limits"),
        run_id=options.get("run_id"),
        layers=options.get("layers"),
        review=options.get("review"),
        inject_quoted=options.get("inject_quoted"),
    )


def resuming_options(stored: Mapping[str, Any], opened: Opened, setup: Setup) -> HostOptions:
    """The options of a command line, with its limits and grants added to those that a run was started with."""
    return {
        "approver": None,
        **opened.options,
        "limits": setup.changed_limits(Limits(**stored["limits"])),
        "permissions": opened.permissions.combined_with(Permissions(**stored["permissions"])),
    }


def refuse_workers_options(setup: Setup) -> None:
    if setup.allow_read or setup.allow_write or setup.allow_net:
        raise StoreError("on Temporal the workers make the calls: give the --allow options to `qplan worker`")


def as_data(run: RunInfo) -> dict[str, Any]:
    return run._asdict() | {name: [each._asdict() for each in getattr(run, name)] for name in ("waits", "calls")}


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def echo_table(rows: list[tuple[str, ...]]) -> None:
    cells = [[" ".join(visible(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
