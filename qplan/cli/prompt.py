"""`qplan prompt`"""

from __future__ import annotations

import click

from ..planner.prompt import BUDGET, build_plan_prompt
from .setup import Setup, with_modules


@click.command("prompt")
@click.argument("task", required=False)
@click.option("--language", help="The language of the plan's title, descriptions and messages.")
@click.option(
    "--budget",
    type=click.IntRange(0),
    default=BUDGET,
    show_default=True,
    metavar="N",
    help="Characters for the modules; those that do not fit are only named.",
)
@with_modules
def command(task: str | None, language: str | None, budget: int, setup: Setup) -> None:
    """Print the prompt from which a model writes a plan.

    \b
    Example:
      qplan prompt "Total sales.csv by region" -m tools.py
    """
    setup.use(
        lambda opened: click.echo(build_plan_prompt(task, registry=opened.registry, language=language, budget=budget))
    )
