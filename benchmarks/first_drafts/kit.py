"""Measure how often a model's first plan is right. See README.md beside this file."""

import csv
import importlib
import io
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import click
from job import Job

from qplan import Limits, ModuleRegistry, PlanFailed, PlanInvalid, QPlanError, run_qplan_sync
from qplan.modules.forms import is_module
from qplan.planner.feedback import AGAIN, repair_request, replan_request
from qplan.planner.replies import plan_in
from qplan.values import visible

SETS = click.argument("name", metavar="first|fresh", type=click.Choice(["first", "fresh"]))


class Outcome(NamedTuple):
    #: "right", "refused" by the checker, "failed" in the run, "wrong" with no error, or "missing".
    verdict: str
    why: str = ""
    #: What the planner would send back. A wrong answer has none, because the planner cannot know of it.
    feedback: str | None = None


def registry_for(name: str) -> ModuleRegistry:
    tools = importlib.import_module(f"{name}_tools")
    return ModuleRegistry(each for each in vars(tools).values() if is_module(each))


def judge(job: Job, reply: str, registry: ModuleRegistry, files: dict[str, str]) -> Outcome:
    """Run one reply in a folder of its own, and compare all that it did with what the job wants."""
    try:
        source = plan_in(reply, registry)
    except QPlanError as error:
        return Outcome("refused", str(error), f"Not usable: {error}\n{AGAIN}")
    env: dict[str, Any] = {"changes": []}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for path, text in files.items():
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(text, encoding="utf-8")
        try:
            ctx = run_qplan_sync(source, registry=registry, env=env, output=io.StringIO(), limits=Limits(timeout=30))
        except PlanInvalid as error:
            return Outcome("refused", str(error), repair_request(source, error.diagnostics))
        except PlanFailed as error:
            return Outcome("failed", str(error), replan_request(source, error, []))
        comparisons = [
            ("the result", job.answer, None if job.answer is None else ctx.result),
            ("the changes", unordered(job.changes), unordered(env["changes"])),
            *((path, wanted, written(Path(path))) for path, wanted in job.files.items()),
        ]
    wrong = [f"{what} should be {wanted}, not {got}" for what, wanted, got in comparisons if not same(wanted, got)]
    return Outcome("wrong", "; ".join(wrong)) if wrong else Outcome("right")


def unordered(changes: Any) -> list[str]:
    return sorted(json.dumps(change, sort_keys=True) for change in changes)


def written(path: Path) -> Any:
    try:
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".csv":
            return [{name: cell(value) for name, value in row.items()} for row in csv.DictReader(io.StringIO(text))]
        return json.loads(text) if path.suffix == ".json" else text.splitlines()
    except (OSError, ValueError) as error:
        return f"unreadable ({error})"


def cell(text: str) -> Any:
    try:
        return float(text)
    except (TypeError, ValueError):
        return text


def same(wanted: Any, got: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(got, dict) and wanted.keys() == got.keys() and all(same(wanted[k], got[k]) for k in wanted)
    if isinstance(wanted, list):
        return isinstance(got, list) and len(wanted) == len(got) and all(map(same, wanted, got))
    if type(wanted) in (int, float) and type(got) in (int, float):
        return math.isclose(wanted, got, rel_tol=0, abs_tol=1e-6)
    return type(wanted) is type(got) and wanted == got


@click.group()
def kit() -> None:
    """Measure how often a model's first plan is right."""


@kit.command()
@SETS
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def export(name: str, out: Path) -> None:
    """Write all that the model may see: OUT/prompt.txt and OUT/tasks/JOB.txt."""
    command = [sys.executable, "-m", "qplan", "prompt", "-m", str(Path(__file__).with_name(f"{name}_tools.py"))]
    (out / "tasks").mkdir(parents=True, exist_ok=True)
    (out / "prompt.txt").write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    for job in importlib.import_module(f"{name}_jobs").JOBS:
        (out / "tasks" / f"{job.name}.txt").write_text(f"# Task\n{job.task}\n", encoding="utf-8")


@kit.command()
@SETS
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--feedback", type=click.Path(file_okay=False, path_type=Path), help="Write JOB.txt for each repair.")
def score(name: str, folders: tuple[Path, ...], feedback: Path | None) -> None:
    """Score the replies in FOLDERS, one JOB.qp each. A later folder holds repairs, which replace earlier replies."""
    jobs = importlib.import_module(f"{name}_jobs")
    registry = registry_for(name)
    verdicts: Counter[str] = Counter()
    for job in jobs.JOBS:
        replies = [path for folder in folders if (path := folder / f"{job.name}.qp").is_file()]
        outcome = Outcome("missing")
        if replies:
            outcome = judge(job, replies[-1].read_text(encoding="utf-8"), registry, jobs.FILES)
        verdicts[outcome.verdict] += 1
        click.echo(visible(f"{outcome.verdict:8}{job.name}  {outcome.why[:600]}".rstrip()))
        if feedback and outcome.feedback:
            feedback.mkdir(parents=True, exist_ok=True)
            (feedback / f"{job.name}.txt").write_text(outcome.feedback + "\n", encoding="utf-8")
    others = "".join(f", {count} {verdict}" for verdict, count in verdicts.items() if verdict != "right")
    click.echo(f"{verdicts['right']} of {len(jobs.JOBS)} right{others}")


if __name__ == "__main__":
    kit()
