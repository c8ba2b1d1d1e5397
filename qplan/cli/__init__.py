"""The `qplan` command. Each subcommand is the `command` of the file that has its name, and is imported on use."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from ..errors import QPlanError

COMMANDS = (
    *("run", "validate", "ask", "modules", "prompt", "grammar", "fmt", "graph"),
    *("runs", "show", "resume", "approve", "reject", "delete", "worker", "serve"),
)

# Exit codes.
FAILED = 1
INVALID = 2
WAITING = 3
INTERRUPTED = 130


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """As a process. What it imports is never garbage, and searching that is a good part of a short run."""
        gc.disable()
        for name in {*COMMANDS} & {*sys.argv[1:2]}:
            import_module(f"{__name__}.{name}")
        gc.freeze()
        gc.enable()
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> Any:
        if name not in COMMANDS:
            from ..spelling import suggest

            hint = f"write `qplan run {name}`" if os.path.isfile(name) else suggest(name, COMMANDS, "commands")
            ctx.fail(f"there is no command {name!r}: {hint}")
        return import_module(f"{__name__}.{name}").command

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake never shows a traceback."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            raise  # click ends quietly
        except (QPlanError, OSError) as error:
            from .report import write_stderr

            write_stderr(f"error: {error}")
            ctx.exit(FAILED if isinstance(error, OSError) else INVALID)
        except KeyboardInterrupt:
            click.echo("interrupted", file=sys.stderr)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qplan")
def main() -> None:
    """Check and run plans: small programs that call tools.

    \b
    Example:
      qplan run examples/sales-report.qp
    """
