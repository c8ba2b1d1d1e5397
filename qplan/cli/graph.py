"""`qplan graph`"""

from __future__ import annotations

import click

from ..errors import PlanInvalid
from ..files import read_text
from ..policy.limits import Limits
from ..tooling.flowchart import flowchart
from . import INVALID
from .report import diagnostics_text, write_stderr


@click.command("graph")
@click.argument("plan")
def command(plan: str) -> None:
    """Print a plan's flow as a Mermaid flowchart.

    \b
    Example:
      qplan graph examples/settings.qp > settings.mmd
    """
    source = read_text(plan, most_bytes=Limits().source_bytes)
    try:
        click.echo(flowchart(source).encode(), nl=False)
    except PlanInvalid as error:
        write_stderr(diagnostics_text(plan, source, error.diagnostics))
        raise click.exceptions.Exit(INVALID) from None
