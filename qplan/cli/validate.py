"""`qplan validate`"""

from __future__ import annotations

import click

from ..files import read_text
from ..plan import validate
from . import INVALID
from .inputs import read_params
from .report import diagnostics_text, write_json, write_stderr
from .setup import Opened, Setup, with_modules_and_grants


@click.command("validate")
@click.argument("plans", nargs=-1, required=True)
@click.option(
    "-p", "--param", "pairs", multiple=True, metavar="NAME[=VALUE]", help="A param that the plan does not declare."
)
@click.option("--params", "params_file", metavar="FILE", help="A JSON object of such params.")
@click.option("--inject-quoted", is_flag=True, help="Read a quoted variable name as the variable.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_modules_and_grants
def command(
    plans: tuple[str, ...],
    pairs: tuple[str, ...],
    params_file: str | None,
    inject_quoted: bool,
    strict: bool,
    as_json: bool,
    setup: Setup,
) -> None:
    """Check plans and run nothing.

    \b
    Example:
      qplan validate plan.qp -m tools.py
    """
    params = [*read_params((), params_file), *(pair.partition("=")[0] for pair in pairs)]
    setup.protected += [path for path in (*plans, params_file) if path and path != "-"]

    def check_all(opened: Opened) -> bool:
        all_ok = True
        found = []
        for path in plans:
            source = read_text(path, most_bytes=opened.limits.source_bytes)
            ok, diagnostics = validate(
                source,
                registry=opened.registry,
                params=params,
                limits=opened.limits,
                permissions=opened.permissions,
                inject_quoted=inject_quoted,
            )
            ok = ok and not (strict and diagnostics)
            all_ok &= ok
            found += [each._asdict() | {"file": path} for each in diagnostics]
            if diagnostics and not as_json:
                write_stderr(diagnostics_text(path, source, diagnostics))
            if ok and not as_json:
                write_stderr(f"{path}: ok")
        if as_json:
            write_json({"ok": all_ok, "diagnostics": found})
        return all_ok

    if not setup.use(check_all):
        raise click.exceptions.Exit(INVALID)
