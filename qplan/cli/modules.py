"""`qplan modules`"""

from __future__ import annotations

import click

from ..errors import QPlanError
from ..planner.listing import module_entry
from ..planner.signatures import LEGEND
from ..spelling import suggest
from .report import write_json
from .setup import Opened, Setup, with_modules


@click.command("modules")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the metadata, with JSON Schemas.")
@with_modules
def command(name: str | None, as_json: bool, setup: Setup) -> None:
    """List the modules, one of them or those of one MCP server, with arguments and results.

    \b
    Example:
      qplan modules csv
    """

    def show(opened: Opened) -> None:
        registry = opened.registry
        module = None if name is None else registry.describe(name)
        if module:
            listed = [module]
        else:
            prefix = f"{name}." if name else ""
            listed = [each for each in registry.descriptions() if each.id.startswith(prefix)]
        if name is not None and not listed:
            raise QPlanError(f"there is no module {name!r}: {suggest(name, registry.ids(), 'modules')}")
        if as_json:
            write_json(module.metadata() if module else [each.metadata() for each in listed])
        else:
            click.echo("\n\n".join([LEGEND, *map(module_entry, listed)]))

    setup.use(show)
