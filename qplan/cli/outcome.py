"""Running a plan for a command: what is shown while it runs and afterwards, and the exit code."""

from __future__ import annotations

import sys
from collections.abc import Awaitable
from typing import Unpack

from ..errors import PlanFailed, PlanInvalid, PlanWaiting
from ..options import RunOptions
from ..plan import Plan
from ..runtime.context import ExecutionContext
from . import FAILED, INVALID, WAITING
from .questions import NobodyToAsk, TerminalApprover
from .report import diagnostics_text, plan_name, shortened, summary, waiting_text, write_json, write_stderr

_ERROR_FIELDS = ("message", "code", "module", "line", "step")


async def run_in_terminal(plan: Plan, **options: Unpack[RunOptions]) -> ExecutionContext:
    """Run a plan. A terminal shows its steps live and asks for its approvals."""
    if sys.stdin and sys.stdin.isatty():
        options.setdefault("approver", TerminalApprover())
    if not sys.stderr.isatty():
        return await plan.run(**options)
    from .live import run_live

    return await run_live(plan, **options)


async def report_outcome(running: Awaitable[ExecutionContext], name: str, source: str, as_json: bool) -> int:
    """Wait for a run, report how it ended, and give the exit code."""
    try:
        ctx = await running
    except PlanInvalid as invalid:
        code = INVALID
        text = diagnostics_text(name, source, invalid.diagnostics)
        data = summary("invalid", None, {"message": str(invalid)})
        data["diagnostics"] = [each._asdict() for each in invalid.diagnostics]
    except PlanFailed as failed:
        code = FAILED
        text = f"{plan_name(name)}: error: {failed}{_quoted_line(source, failed.line)}"
        fields = (*_ERROR_FIELDS, "undone") if failed.undone else _ERROR_FIELDS
        data = summary("failed", failed.ctx if as_json else None, {key: getattr(failed, key) for key in fields})
        if isinstance(failed.__cause__, NobodyToAsk):
            code = WAITING
            text = str(failed.__cause__)
            data |= {"status": "waiting", "error": None}
    except PlanWaiting as waiting:
        code = WAITING
        text = waiting_text(waiting)
        data = summary("waiting", waiting.ctx if as_json else None)
    else:
        if as_json:
            write_json(summary(ctx.status, ctx))
        return 0
    if as_json:
        write_json(data)
    else:
        write_stderr(text)
    return code


def _quoted_line(source: str, number: int | None) -> str:
    lines = source.split("\n")
    if not number or number > len(lines):
        return ""
    return f"\n  {number} | {shortened(lines[number - 1].strip(), 100)}"
