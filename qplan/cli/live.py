"""The step tree of a run, live in a terminal, and a summary at its end."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ..awaiting import settled
from ..errors import PlanFailed
from ..events import CallStart, Event
from ..plan import Plan, StepInfo
from ..runtime.context import Approval, ExecutionContext
from ..runtime.control import Run
from ..values.text import to_json, visible

_MARKS = {
    "pending": ("·", "dim"),
    "running": ("▶", "cyan"),
    "retrying": ("↻", "yellow"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("–", "dim"),
}
_LONGEST_RESULT = 2000


async def run_live(plan: Plan, options: dict[str, Any]) -> ExecutionContext:
    console, view = Console(stderr=True, highlight=False), _View(plan)
    live = Live(
        console=console,
        get_renderable=lambda: view.rows(console.height - 3),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    listener, approver = options.get("on_event"), options.get("approver")

    def on_event(event: Event) -> Any:
        view.calls += type(event) is CallStart
        return listener and listener(event)

    async def ask(approval: Approval) -> Any:
        screen.questions += 1
        live.stop()
        try:
            return await settled(approver(approval))  # type: ignore[misc]
        finally:
            screen.questions -= 1
            if not screen.questions:
                live.start()

    screen = _Screen(console)
    changes: dict[str, Any] = {
        "on_event": on_event,
        "approver": approver and ask,
        "output": screen if sys.stdout.isatty() else None,
    }
    run = view.run = plan.start(**options | changes)
    try:
        live.start()
        ctx = await run
    finally:
        live.stop()
        console.print(view.rows(max(console.height - 3, 40)), end="")
    result = ctx.result
    if result is None and plan.steps and not screen.has_printed and sys.stdout.isatty():
        result = ctx.steps.get(plan.steps[-1].id)
    if result is not None:
        with suppress(PlanFailed):
            text = result if type(result) is str else to_json(result, 2)
            cut = "\n… (--json gives it all)" * (len(text) > _LONGEST_RESULT)
            console.print(Text(visible(text[:_LONGEST_RESULT]) + cut), soft_wrap=True)
    return ctx


class _Screen:
    """The plan's output where it shares the terminal with the tree, which must stay below it."""

    def __init__(self, console: Console) -> None:
        self.console, self.has_printed, self.questions = console, False, 0

    def write(self, text: str) -> None:
        self.has_printed = True
        self.console.print(Text(visible(text)), end="", soft_wrap=True)


class _View:
    def __init__(self, plan: Plan) -> None:
        self.steps, self.started, self.calls = [*_flattened(plan.steps, 0)], monotonic(), 0
        self.run: Run | None = None

    def rows(self, most: int) -> Group:
        """The steps around the one that is running, if there are more than fit, and a line for the whole run."""
        if self.run is None:
            return Group()
        states = [self.run.steps[step.id] for step, _ in self.steps]
        latest = max((index for index, state in enumerate(states) if state.runs), default=0)
        first = max(0, min(latest - most // 2, len(states) - most))
        rows = [self._row(self.run, *each) for each in self.steps[first : first + most]]
        state = self.run.state
        parts = [f"{state} {'for' if state == 'running' else 'after'} {_duration(monotonic() - self.started)}"]
        parts += [f"{self.calls:,} call{'s' * (self.calls != 1)}", *self._progress(self.run, None, state == "running")]
        return Group(*rows, Text(", ".join(parts), "bold"))

    def _row(self, run: Run, step: StepInfo, depth: int) -> Text:
        state = run.steps[step.id]
        mark, style = _MARKS[state.status]
        notes = [_duration(state.seconds + (monotonic() - state.since if state.active else 0))] if state.runs else []
        notes += [f"{state.runs:,} runs"] * (state.runs > 1) + [f"retry {state.retries}"] * bool(state.retries)
        notes += self._progress(run, step.id, bool(state.active))
        notes += [state.error] if state.error and state.status != "completed" else []
        label, rest = (" ".join(visible(text[:300]).split()) for text in (step.desc or step.id, ", ".join(notes)))
        return Text.assemble(
            "  " * depth, (mark, style), f" {label}  ", (rest, "dim"), no_wrap=True, overflow="ellipsis"
        )

    def _progress(self, run: Run, step: str | None, is_running: bool) -> list[str]:
        done, total = run.progress(step) or (0, 0)
        return [f"item {done:,} of {total:,}"] if is_running and done < total else []


def _flattened(steps: Sequence[StepInfo], depth: int) -> Iterator[tuple[StepInfo, int]]:
    for step in steps:
        yield step, depth
        yield from _flattened(step.children, depth + 1)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
