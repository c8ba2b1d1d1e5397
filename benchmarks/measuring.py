"""Timing the ways to do one job side by side, checking that they agree, and writing the outcome as a table."""

import gc
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isawaitable
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

#: Does the work once and gives its answer, or something to await for it.
Job = Callable[[], Any]
#: Sets a job up before the clock starts, and cleans up after it has stopped.
StagedJob = Callable[[], AbstractAsyncContextManager[Job]]
#: From the larger size of a job to the sizes at which to run it.
Sizes = Callable[[int], list[int]]

ROUNDS = 5
#: Seconds for which a job is repeated in one round.
SLICE = 0.02
#: Seconds in all after which a job sits out further rounds.
ALLOWANCE = 1.0

# A child's peak counts that of the process that started it, so a small one has to start it.
_LAUNCHER = """
import os, sys
print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)
"""


class WrongAnswer(Exception):
    """Two ways to do a job disagree, so their times mean nothing."""


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    baseline: Job
    qplan: Job
    peers: dict[str, Job] = field(default_factory=dict)
    #: A time known by arithmetic, which takes the place of the baseline's in the ratios.
    ideal_seconds: float | None = None
    #: tracemalloc looks up a line number at every allocation, which takes minutes in very long code.
    traces_memory: bool = True


class Result(NamedTuple):
    case: Case
    seconds: dict[str, float]
    megabytes: dict[str, float]


@dataclass(frozen=True)
class Command:
    """A job that is a process of its own, and that must succeed and print this text."""

    arguments: list[str]
    prints: str

    def __call__(self) -> None:
        done = subprocess.run(self.arguments, capture_output=True, text=True)
        if done.returncode or self.prints not in done.stdout + done.stderr:
            raise WrongAnswer(f"{self.arguments} should print {self.prints!r}, not: {done.stdout}{done.stderr}")

    def peak_bytes(self) -> int:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *self.arguments]
        peak = int(subprocess.run(launch, capture_output=True, text=True, check=True).stdout.split()[-1])
        return peak if sys.platform == "darwin" else peak * 1024


async def fastest(
    jobs: dict[str, StagedJob], expected: Any, quick: bool = False, allowance: float = ALLOWANCE
) -> dict[str, float]:
    """The least seconds that each job takes. Every answer is checked.

    The jobs take turns, so that a busy moment of the machine falls on all of them.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 if quick else ROUNDS):
        gc.collect()
        for name in [name for name in jobs if sum(times[name]) < allowance]:
            end = time.perf_counter() + (0 if quick else SLICE)
            while True:
                async with jobs[name]() as job:
                    start = time.perf_counter()
                    answer = await _answer(job)
                    times[name].append(time.perf_counter() - start)
                if answer != expected:
                    raise WrongAnswer(f"{name} gave {answer!r:.300}, the baseline {expected!r:.300}")
                del answer
                if time.perf_counter() > end:
                    break
    return {name: min(each) for name, each in times.items()}


async def measure(case: Case, quick: bool) -> Result:
    jobs = {"baseline": case.baseline, "qplan": case.qplan, **case.peers}
    staged = {name: partial(nullcontext, job) for name, job in jobs.items()}
    seconds = await fastest(staged, await _answer(case.baseline), quick)
    peaks = {name: await _peak_bytes(jobs[name]) / 1e6 for name in ("baseline", "qplan") if case.traces_memory}
    # The jobs hold their data and plans, which the garbage collector would go on searching during later cases.
    labels = replace(case, baseline=NoneType, qplan=NoneType, peers={})
    return Result(labels, seconds, peaks)


async def _answer(job: Job) -> Any:
    answer = job()
    return await answer if isawaitable(answer) else answer


async def _peak_bytes(job: Job) -> int:
    if isinstance(job, Command):
        return job.peak_bytes()
    gc.collect()
    tracemalloc.start()
    try:
        await _answer(job)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def table(results: list[Result], baseline: str) -> str:
    """Markdown, with a row for each result."""
    peers = dict.fromkeys(name for result in results for name in result.seconds if name not in ("baseline", "qplan"))
    rows = []
    earlier = dict[str, float]()
    for case, seconds, megabytes in results:
        base = case.ideal_seconds or seconds["baseline"]
        ours = seconds["qplan"]
        row = {
            "job": case.name,
            "size": f"{case.size:,}",
            "critical path ms" if case.ideal_seconds else f"{baseline} ms": _figure(base * 1000),
            "qplan ms": _figure(ours * 1000),
            "qplan ×": f"**{_figure(ours / base)}**",
            f"{baseline} ×": _figure(seconds["baseline"] / base) if case.ideal_seconds else "",
            **{f"{name} ×": _figure(seconds[name] / base) if name in seconds else "" for name in peers},
            "growth": _figure(ours / earlier[case.name]) if case.name in earlier else "",
            f"{baseline} MB": f"{megabytes['baseline']:.2f}" if megabytes else "",
            "qplan MB": f"{megabytes['qplan']:.2f}" if megabytes else "",
        }
        rows.append(row)
        earlier[case.name] = ours
    return markdown(rows)


def markdown(rows: list[dict[str, str]]) -> str:
    """A column that no row fills is left out."""
    columns = [name for name in dict.fromkeys(chain(*rows)) if any(row.get(name) for row in rows)]
    body = ([row.get(name, "") for name in columns] for row in rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] + ["--:"] * (len(columns) - 1), *body))


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"
