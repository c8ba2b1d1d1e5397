"""PostgreSQL. A query is the body of a cursor, in a read-only transaction that is always rolled back."""

import re
from typing import Any

import psycopg
from sqlalchemy import URL, Engine, create_engine

from qplan import ModuleError
from qplan.values import to_json
from qplan.values.numbers import NUMBER_TYPES, is_whole, to_decimal

from .database import READS_ONLY, Database

_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 2
#: The classes of SQLSTATE that may pass: the connection, a deadlock, no resources, a lock, the server's shutdown.
_PASSING = ("08", "40", "53", "55P03", "57")
_READ_ONLY_TRANSACTION = "25006"
_SYNTAX_OR_UNSUPPORTED = ("42601", "0A000")
#: The functions of PostgreSQL and its own extensions that a rollback does not take back, or that reach the server's
#: files; those that run a statement given as text; and a name in Unicode escapes, which could spell any of them.
_OUTSIDE_THE_TRANSACTION = re.compile(
    r"""
    \b( dblink\w* | lo_(ex|im)port | pg_file_\w+ | pg_read_(binary_)?file | pg_ls_\w+ | pg_stat_file
      | pg_(terminate|cancel)_backend | pg_stat_\w*reset\w* | pg_\w*(replication|logical)_(slots?|origin|emit)\w*
      | pg_promote | pg_reload_conf | pg_rotate_logfile | pg_switch_wal | pg_wal_replay_\w+ | pg_create_restore_point
      | pg_backup_\w+ | pg_(start|stop)_backup | pg_(try_)?advisory_lock\w*
      | heap_force_\w+ | pg_truncate_visibility_map
      | query_to_xml\w* | ts_stat | ts_rewrite | crosstab\d? | connectby | xpath_table
    )\b | \bu&"
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Postgres(Database):
    product = "PostgreSQL"
    has_arrays = True

    def reading_engine(self, url: URL) -> Engine:
        return _engine(url, prepare_threshold=None).execution_options(postgresql_readonly=True)

    def writing_engine(self, url: URL) -> Engine:
        # Only a single statement can be prepared, so no COMMIT can come in the middle of a call.
        return _engine(url, prepare_threshold=0)

    def check_query(self, sql: str) -> None:
        if found := _OUTSIDE_THE_TRANSACTION.search(sql):
            message = f"`query` takes no {found[0]}, which can act outside its transaction; put mere text in 'params'"
            raise ModuleError(message, retry=False)

    def parameter(self, value: Any) -> Any:
        if type(value) in NUMBER_TYPES:
            return int(value) if is_whole(value) else to_decimal(value)
        if type(value) is dict or (type(value) is list and any(type(item) is dict for item in value)):
            return to_json(value)
        if type(value) is list and any(type(item) in NUMBER_TYPES and not is_whole(item) for item in value):
            return [
                to_decimal(item) if type(item) in NUMBER_TYPES else item for item in value
            ]  # An array has one type.
        return list(map(self.parameter, value)) if type(value) is list else value

    def interrupt(self, driver_connection: psycopg.Connection) -> None:
        driver_connection.cancel_safe(timeout=_CANCEL_SECONDS)

    def explained(self, error: psycopg.Error) -> ModuleError:
        state = error.sqlstate
        if state is None:
            is_network = isinstance(error, psycopg.OperationalError)
            return ModuleError(str(error).partition("\n")[0], code="network" if is_network else None, retry=is_network)
        parts = [error.diag.message_primary, error.diag.message_hint]
        if state == _READ_ONLY_TRANSACTION or (state in _SYNTAX_OR_UNSUPPORTED and _is_about_cursor(error)):
            parts.append(READS_ONLY)
        return ModuleError("; ".join(filter(None, parts)), code=state, retry=state.startswith(_PASSING))


def _engine(url: URL, prepare_threshold: int | None) -> Engine:
    """Always through psycopg 3. Other drivers send several statements at once, of which one could be a COMMIT."""
    options = {"connect_timeout": url.query.get("connect_timeout", _CONNECT_SECONDS)}
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={**options, "prepare_threshold": prepare_threshold},
        pool_pre_ping=True,
        max_overflow=-1,
    )


def _is_about_cursor(error: psycopg.Error) -> bool:
    """Whether the statement was refused at its first word, or for what a cursor may not hold."""
    message = str(error.diag.message_primary).lower()
    return "cursor" in message or any(f'near "{word}"' in message for word in ("insert", "update", "delete", "create"))
