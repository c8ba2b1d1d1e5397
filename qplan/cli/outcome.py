"""Running a plan for a command: what is shown while it runs and afterwards, and the exit code."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable
from typing import Any

import click

from ..errors import PlanFailed, PlanInvalid, PlanWaiting
from ..plan import Plan
from ..runtime.context import Approval, ExecutionContext
from ..runtime.threads import Job
from ..values.text import to_json, visible
from . import FAILED, INVALID, WAITING
from .report import complain, diagnostics_text, plan_name, summary, write_json


async def watched(plan: Plan, **options: Any) -> ExecutionContext:
    """Run a plan. A terminal shows its steps live and asks for its approvals."""
    if sys.stdin and sys.stdin.isatty():
        options.setdefault("approver", Prompt())
    if not sys.stderr.isatty():
        return await plan.run(**options)
    from .live import run_live

    return await run_live(plan, options)


class Prompt:
    """Asks in the terminal, one question at a time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def __call__(self, approval: Approval) -> bool:
        details = "" if approval.data is None else f"\n{to_json(approval.data, 2)}"
        async with self._turn:
            click.echo(visible(f"{approval.message}{details}\nApprove? [y/N] "), nl=False, file=sys.stderr)
            answer, _ = await Job(_read_line).outcome
        return str(answer).strip().lower() in ("y", "yes")


def _read_line() -> str:
    # Unbuffered: a thread that waits inside sys.stdin holds its lock, and Python could not exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline().decode(errors="replace")


async def concluded(running: Awaitable[ExecutionContext], name: str, source: str, as_json: bool) -> int:
    """Wait for a run, report how it ended, and give the exit code."""
    ctx, error, code, more = None, None, 0, {}
    try:
        ctx = await running
        status = ctx.status
    except PlanInvalid as invalid:
        status, code, error = "invalid", INVALID, {"message": str(invalid)}
        more["diagnostics"] = [each._asdict() for each in invalid.diagnostics]
        text = diagnostics_text(name, source, invalid.diagnostics)
    except PlanFailed as failed:
        status, code, ctx = "failed", FAILED, failed.ctx
        error = {key: getattr(failed, key) for key in ("message", "code", "module", "line", "step")}
        lines = source.split("\n")[(failed.line or 0) - 1 :][: bool(failed.line)]
        quoted = "".join(f"\n  {failed.line} | {line.strip()[:100]}{'…' * (len(line.strip()) > 100)}" for line in lines)
        text = f"{plan_name(name)}: error: {failed}{quoted}"
    except PlanWaiting as waiting:
        status, code, ctx, text = "waiting", WAITING, waiting.ctx, str(waiting)
    if as_json:
        write_json(summary(status, ctx) | {"error": error} | more)
    elif code:
        complain(text)
    return code
