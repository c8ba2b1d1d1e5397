"""A SQLite or PostgreSQL database as a module. It needs the extra `sql`."""

from typing import Any, LiteralString

from qplan import QPlanError, action

from .._tables.columns import Rows

# As `TypedDict`s these would load pydantic, a quarter of a small command's time.
_CHANGED = {
    "type": "object",
    "properties": {"count": {"type": "integer"}, "rows": {"type": "array", "items": {"type": "object"}}},
    "required": ["count", "rows"],
}
_TABLE = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "columns": {"type": "object", "additionalProperties": {"type": "string"}},
    },
    "required": ["name", "columns"],
}


class Sql:
    """A database that plans can read, and with `write=True` change. `id` is the module's name in a plan.

    >>> from qplan import ModuleRegistry, run_qplan_sync
    >>> registry = ModuleRegistry([Sql("sqlite://", id="db")])
    >>> run_qplan_sync('db query sql="select :n + 1 as next" params={n: 2} -> rows', registry=registry).get("rows")
    [{'next': 3}]
    """

    borrows = True

    def __new__(cls, url: str, *, write: bool = False, id: str = "sql") -> "Sql":
        return super().__new__(_WritableSql if write and cls is Sql else cls)  # A module's class has its operations.

    def __init__(self, url: str, *, write: bool = False, id: str = "sql") -> None:
        try:
            from .urls import open_database

            self._database = open_database(url, write)
        except ImportError as error:
            raise QPlanError(f'SQL needs an extra, for {error.name}: pip install "qplan[sql]"') from None
        self.id = id
        #: The files that it lives in, for `Permissions(protected=…)`.
        self.files = self._database.files
        self.description = (
            f"A {self._database.product} database. `sql` is one statement as literal text; values go in `params`, "
            "and are named in it as :name, or IN :name for a list."
        )
        self.usage = f'{id} query sql="select * from orders where total > :least" params={{least: 100}} -> rows'

    @action(read_only=True, gives_rows=True)
    async def query(self, sql: LiteralString, params: dict[str, Any] | None = None) -> Rows:
        return await self._database.query(sql, params or {})

    @action(read_only=True, output_schema={"type": "array", "items": _TABLE})
    async def tables(self) -> Rows:
        """The tables and views, with the type of each column."""
        return [{"name": name, "columns": columns} for name, columns in (await self._database.tables()).items()]


class _WritableSql(Sql):
    @action(output_schema=_CHANGED)
    async def execute(self, sql: LiteralString, params: dict[str, Any] | Rows | None = None) -> dict[str, Any]:
        """One transaction, also for a list of `params`. Gives the count of changed rows, and those of RETURNING."""
        count, rows = await self._database.execute(sql, params if isinstance(params, list) else [params or {}])
        return {"count": count, "rows": rows}
