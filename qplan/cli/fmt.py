"""`qplan fmt`"""

from __future__ import annotations

import errno
from pathlib import Path

import click

from ..errors import PlanInvalid, QPlanError
from ..files import read_text, replace_file
from ..policy.limits import Limits
from ..tooling.layout import format_plan
from . import FAILED, INVALID
from .report import diagnostics_text, plan_name, write_stderr


@click.command("fmt")
@click.argument("plans", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a plan would change.")
def command(plans: tuple[str, ...], check: bool) -> None:
    """Give plans the canonical layout, in place.

    A plan of - is read from standard input and written to standard output.

    \b
    Example:
      qplan fmt plan.qp
      qplan fmt --check examples/*.qp
    """
    raise click.exceptions.Exit(max(_format(path, check) for path in plans))


def _format(path: str, check: bool) -> int:
    """The exit code for one plan. A fault in it does not keep the others from being formatted."""
    try:
        source = read_text(path, most_bytes=Limits().source_bytes)
        formatted = format_plan(source)
        if check:
            if formatted != source:
                write_stderr(f"{plan_name(path)}: would be reformatted")
                return FAILED
        elif path == "-":
            click.echo(formatted.encode(), nl=False)
        elif formatted != source:
            _rewrite(path, formatted)
            write_stderr(f"{path}: reformatted")
    except PlanInvalid as error:
        write_stderr(diagnostics_text(path, source, error.diagnostics))
        return INVALID
    except QPlanError as error:
        write_stderr(f"error: {error}")
        return INVALID
    return 0


def _rewrite(path: str, text: str) -> None:
    """Replace a file in one step, through any link. It keeps its mode and its kind of line end."""
    target = Path(path).resolve()
    try:
        if not target.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        newline = "\r\n" if target.read_bytes().partition(b"\n")[0].endswith(b"\r") else "\n"
        replace_file(target, text.replace("\n", newline).encode())
    except OSError as error:
        raise QPlanError(f"cannot write {path}: {error.strerror}; `qplan fmt - < {path}` prints the plan") from None
