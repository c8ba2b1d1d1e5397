"""Asking the person at the terminal."""

from __future__ import annotations

import asyncio
import sys

import click

from ..errors import QPlanError
from ..runtime.context import Approval
from ..runtime.threads import Job
from ..values.text import to_json, visible


class NobodyToAsk(QPlanError):
    """A review that nobody could answer. It is not a person's no, so it has the exit code of a run that waits."""


class TerminalApprover:
    """Asks in the terminal, one question at a time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def __call__(self, approval: Approval) -> bool:
        details = "" if approval.data is None else f"\n{to_json(approval.data, 2)}"
        async with self._turn:
            answer = await prompt(f"{approval.message}{details}\nApprove? [y/N] ")
        return answer.lower() in ("y", "yes")


def can_prompt() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


async def prompt(question: str) -> str:
    """The line that is typed in answer."""
    click.echo(visible(question), nl=False, file=sys.stderr)
    answer, _ = await Job(_read_line).outcome
    return str(answer).strip()


def _read_line() -> str:
    # Unbuffered: a thread that waits inside sys.stdin holds its lock, and Python could not exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline().decode(errors="replace")
