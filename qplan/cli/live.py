"""The step tree of a run, live in a terminal, and a summary at its end."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Unpack

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ..awaiting import settled
from ..errors import PlanFailed
from ..events import CallStart, Event
from ..options import RunOptions
from ..plan import Plan, StepInfo
from ..runtime.context import ExactContext, ExecutionContext
from ..runtime.control import Run
from ..values.text import to_json, visible
from .report import counted

_MARKS = {
    "pending": ("·", "dim"),
    "running": ("▶", "cyan"),
    "retrying": ("↻", "yellow"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("–", "dim"),
}
_LONGEST_RESULT = 2000


async def run_live(plan: Plan, **options: Unpack[RunOptions]) -> ExecutionContext:
    console = Console(stderr=True, highlight=False)
    view = _View(plan)
    live = Live(
        console=console,
        get_renderable=lambda: view.rows(console.height - 3),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    listener = options.get("on_event")

    def on_event(event: Event) -> object:
        if type(event) is CallStart:
            view.calls += 1
        return listener(event) if listener else None

    output = _SharedTerminal(console)
    options["on_event"] = on_event
    options["output"] = output if sys.stdout.isatty() else None
    pausing = _Pausing(live)
    if approver := options.get("approver"):
        options["approver"] = partial(pausing.ask, approver)
    if callable(reviewer := options.get("review")):
        options["review"] = partial(pausing.ask, reviewer)
    view.run = plan.start(**options)
    try:
        live.start()
        ctx = await view.run
    finally:
        live.stop()
        console.print(view.rows(max(console.height - 3, 40)), end="")
    exact = ExactContext.of(ctx)
    result = exact.result
    if result is None and plan.steps and not output.has_printed and sys.stdout.isatty():
        result = exact.steps.get(plan.steps[-1].id)
    if result is not None:
        _show_result(console, result)
    return ctx


class _Pausing:
    """Takes the tree off the screen while a question is open. Questions take turns, as they share one keyboard."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._turn = asyncio.Lock()

    async def ask(self, person: Callable[[Any], object], question: object) -> bool:
        async with self._turn:
            self._live.stop()
            try:
                return await settled(person(question)) is True
            finally:
                self._live.start()


def _show_result(console: Console, result: Any) -> None:
    with suppress(PlanFailed):  # It is too large to be written as text.
        text = result if type(result) is str else to_json(result, 2)
        more = "\n… (--json gives it all)" if len(text) > _LONGEST_RESULT else ""
        console.print(Text(visible(text[:_LONGEST_RESULT]) + more), soft_wrap=True)


class _SharedTerminal:
    """The plan's output where it shares the terminal with the tree, which must stay below it."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.has_printed = False

    def write(self, text: str) -> None:
        self.has_printed = True
        self.console.print(Text(visible(text)), end="", soft_wrap=True)


class _View:
    def __init__(self, plan: Plan) -> None:
        self.steps = list(_flattened(plan.steps, 0))
        self.started = monotonic()
        self.calls = 0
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
        parts += [counted(self.calls, "call"), *self._progress(self.run, None, state == "running")]
        return Group(*rows, Text(", ".join(parts), "bold"))

    def _row(self, run: Run, step: StepInfo, depth: int) -> Text:
        state = run.steps[step.id]
        mark, style = _MARKS[state.status]
        notes = []
        if state.runs:
            notes.append(_duration(state.seconds + (monotonic() - state.since if state.active else 0)))
        if state.runs > 1:
            notes.append(counted(state.runs, "run"))
        if state.retries:
            notes.append(f"retry {state.retries}")
        notes += self._progress(run, step.id, bool(state.active))
        if state.error and state.status != "completed":
            notes.append(state.error)
        label = _one_line(step.desc or step.id)
        details = _one_line(", ".join(notes))
        return Text.assemble(
            "  " * depth, (mark, style), f" {label}  ", (details, "dim"), no_wrap=True, overflow="ellipsis"
        )

    def _progress(self, run: Run, step: str | None, is_running: bool) -> list[str]:
        done, total = run.progress(step) or (0, 0)
        return [f"item {done:,} of {total:,}"] if is_running and done < total else []


def _flattened(steps: Sequence[StepInfo], depth: int) -> Iterator[tuple[StepInfo, int]]:
    for step in steps:
        yield step, depth
        yield from _flattened(step.children, depth + 1)


def _one_line(text: str) -> str:
    return " ".join(visible(text[:300]).split())


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
