"""The options `--sql` and `--sql-write`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..errors import QPlanError
from ..modules.registry import ModuleRegistry


def register_databases(registry: ModuleRegistry, options: Iterable[str], write: bool) -> list[str]:
    """Add a module for each `NAME=URL`. Gives the files of those databases, which `file write` must leave alone."""
    files = []
    for option in options:
        found = re.fullmatch(r"([\w.-]+)=(.+)", option)
        if found is None:
            raise QPlanError("--sql takes NAME=URL, such as db=sqlite:///shop.db or db=postgresql://user@host/shop")
        from ..stdlib_modules.sql import Sql

        name, url = found.groups()
        database = Sql(url, write=write, id=name)
        try:
            registry.register(database)
        except ValueError as error:
            raise QPlanError(f"--sql {name}: {str(error).partition('; pass replace')[0]}") from None
        files += database.files
    return files


def without_password(option: str) -> str:
    """
    >>> without_password("db=postgresql://ann:secret@host/shop?password=secret")
    'db=postgresql://ann:PASSWORD@host/shop?password=PASSWORD'
    """
    option = re.sub(r"(://[^:/]*:).*@", r"\1PASSWORD@", option)
    return re.sub(r"(?i)(password=)[^&]*", r"\1PASSWORD", option)
