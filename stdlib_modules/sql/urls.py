"""Which database a URL names."""

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from qplan import QPlanError

from .database import Database


def open_database(url: str, write: bool) -> Database:
    """Nothing connects before the first call."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):  # Their text may quote a password.
        raise QPlanError("a database's URL is like sqlite:///shop.db or postgresql://user@host/shop") from None
    product = parsed.get_backend_name()
    if product == "sqlite":
        from .sqlite import Sqlite

        return Sqlite(parsed, write)
    if product in ("postgresql", "postgres"):
        from .postgres import Postgres

        return Postgres(parsed, write)
    raise QPlanError(f"Sql takes sqlite and postgresql URLs, and cannot hold a {product} database read-only")
