"""`qplan grammar`"""

from __future__ import annotations

import click

from ..planner.decoding import decoding_grammar
from ..planner.ebnf import Syntax
from .setup import Setup, with_modules


@click.command("grammar")
@click.option(
    "--format",
    "syntax",
    type=click.Choice(["lark", "gbnf"], case_sensitive=False),
    default="lark",
    show_default=True,
    help="Lark for llguidance, GBNF for llama.cpp.",
)
@with_modules
def command(syntax: Syntax, setup: Setup) -> None:
    """Print a decoding grammar for these modules.

    \b
    Example:
      qplan grammar --format gbnf -m tools.py > plans.gbnf
    """
    setup.use(lambda opened: click.echo(decoding_grammar(opened.registry, syntax), nl=False))
