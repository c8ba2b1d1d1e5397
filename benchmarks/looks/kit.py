"""Measure how often the planner gets a job right, with and without looks. See README.md beside this file."""

import asyncio
import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

import click
from look_jobs import JOBS, TOOLS, Job

from qplan import ModuleRegistry, Planner, QPlanError


class Unanswered(BaseException):
    """The planner has asked something that the model has not replied to yet."""


class Folder:
    """A provider whose replies are files: JOB.1.txt, JOB.2.txt… What it cannot answer, it writes to `asked`."""

    def __init__(self, replies: Path, asked: Path | None, job: Job) -> None:
        self.replies = replies
        self.asked = asked
        self.job = job
        self.turns = 0

    async def complete(self, request: Any) -> dict[str, str]:
        self.turns += 1
        name = f"{self.job.name}.{self.turns}.txt"
        if (self.replies / name).exists():
            return {"content": (self.replies / name).read_text(encoding="utf-8")}
        if self.asked:
            self.asked.mkdir(parents=True, exist_ok=True)
            (self.asked / "system.txt").write_text(request.messages[0].content, encoding="utf-8")
            (self.asked / name).write_text(request.messages[-1].content, encoding="utf-8")
        raise Unanswered


async def verdict(job: Job, provider: Folder, looks: bool) -> tuple[str, str]:
    planner = Planner(provider, ModuleRegistry(TOOLS, stdlib="pure"), max_looks=2 * looks, show_values=looks)
    changes: list[Any] = []
    try:
        ctx = await planner.run(job.task, approve=lambda _: True, env={"changes": changes}, output=io.StringIO())
    except Unanswered:
        return "unanswered", ""
    except QPlanError as error:
        return "gave up", str(error)
    if sorted(map(json.dumps, changes)) != sorted(map(json.dumps, job.changes)):
        return "wrong", f"{len(changes)} changes, where {len(job.changes)} were wanted"
    if job.answer is not None and ctx.result != job.answer:
        return "wrong", f"{ctx.result!r}, not {job.answer!r}"
    return "right", ""


@click.command()
@click.argument("replies", type=click.Path(file_okay=False, path_type=Path))
@click.option("--looks/--no-looks", default=True, help="Whether the model may look, and is shown values.")
@click.option("--asked", type=click.Path(file_okay=False, path_type=Path), help="Write the open requests here.")
def main(replies: Path, looks: bool, asked: Path | None) -> None:
    """Run the planner on each job, with the model's replies from the folder REPLIES."""
    verdicts: Counter[str] = Counter()
    for job in JOBS:
        found, why = asyncio.run(verdict(job, Folder(replies, asked, job), looks))
        verdicts[found] += 1
        click.echo(f"{found:11}{job.name}  {why[:200]}".rstrip())
    others = "".join(f", {count} {found}" for found, count in verdicts.items() if found != "right")
    click.echo(f"{verdicts['right']} of {len(JOBS)} right{others}")


if __name__ == "__main__":
    main()
