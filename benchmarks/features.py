"""Functions, undo, saved plans, SQL, flows and tooling. README.md says what the baseline of each job is."""

import ast
import csv
import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

import bank
from bank import bills, pay, payees, transfer
from commands import QPLAN
from measuring import Case, Command, Sizes
from parts import plan, unseen
from scale import long_plan, long_program
from selectolax.lexbor import LexborHTMLParser

from qplan import ModuleRegistry, Plan, RunStore, Sql, action, openapi_modules, validate
from qplan.tooling.flowchart import flowchart
from qplan.tooling.layout import format_plan

TOOLS = ModuleRegistry([bills, payees, pay, transfer])
PAYING = "bills count={size} -> all\neach bill in all {{ pay iban=bill.iban -> last }}\n"
CHECKED_STEP = """step id="s{n}" {{
  bills count={n} -> all
  each bill in all {{
    if bill.iban in known and bill.amount > {n} {{ {change} iban=bill.iban }} else {{ print "left", bill.id }}
  }}
}}
"""


def functions(size: int) -> Case:
    source = f"""
    def gross(net, rate=0.19) {{ return round(net * (1 + rate), 2) }}
    def discounted(net) {{ if net > 50 {{ return net * 0.95 }}; return net }}
    bills count={size} -> all
    return fixed(sum([gross(discounted(bill.amount)) for bill in all]), 2)
    """

    def gross(net: Decimal, rate: Decimal = Decimal("0.19")) -> Decimal:
        return (net * (1 + rate)).quantize(Decimal("0.01"), ROUND_HALF_UP)

    def discounted(net: Decimal) -> Decimal:
        return net * Decimal("0.95") if net > 50 else net

    async def python() -> str:
        return str(sum(gross(discounted(Decimal(str(bill["amount"])))) for bill in await bills(size)))

    return Case("functions on prices", size, python, plan(source, TOOLS))


def undoing(size: int) -> Case:
    undone = []

    @action
    async def refund(receipt: int) -> None:
        undone.append(receipt)

    source = f"""
    bills count={size} -> all
    step id="batch" onError="continue" {{
      each bill in all {{ step id="one" {{ pay iban=bill.iban -> receipt }} undo {{ refund receipt=receipt }} }}
      fail "declined"
    }}
    """
    job = plan(source, ModuleRegistry([bills, pay, refund]))

    async def python() -> list[int]:
        undone.clear()
        for receipt in reversed([await pay(bill["iban"]) for bill in await bills(size)]):
            await refund(receipt)
        return undone.copy()

    async def ours() -> list[int]:
        undone.clear()
        await job()
        return undone.copy()

    return Case("steps that are all undone", size, python, ours)


def saved_plan(size: int) -> Case:
    settle = Plan('@id "settle"\n@params "all, at"\npay iban=all[at].iban -> paid\nreturn paid', registry=TOOLS)
    source = f"""
    bills count={size} -> all
    each at in range({size}) -> receipts {{ settle all=all at=at -> receipt; yield receipt }}
    return receipts
    """

    async def settled(rows: list[dict[str, Any]], at: int) -> int:
        return await pay(rows[at]["iban"])

    async def python() -> list[int]:
        rows = await bills(size)
        return [await settled(rows, at) for at in range(size)]

    return Case("a saved plan, each", size, python, plan(source, ModuleRegistry([bills, settle])))


def guard(size: int) -> Case:
    source = f"""
    payees count={size} -> known
    bills count={size} -> all
    each bill in all -> receipts {{ if bill.iban in known {{ transfer iban=bill.iban -> receipt; yield receipt }} }}
    return receipts
    """

    async def python() -> list[int]:
        known = set(await payees(size))
        return [await transfer(bill["iban"]) for bill in await bills(size) if bill["iban"] in known]

    return Case("an `in` that guards `Trusted`", size, python, plan(source, TOOLS))


def _database(size: int) -> ModuleRegistry:
    with closing(sqlite3.connect(f"{size}.db")) as connection, connection:
        connection.execute("create table if not exists bills (id integer primary key, iban text, amount real)")
        connection.executemany("replace into bills values (?, ?, ?)", [(n, f"AA{n}", n + 0.25) for n in range(size)])
    return ModuleRegistry([bills, Sql(f"sqlite:///{size}.db", write=True)])


def _connected(size: int) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(f"{size}.db")
    connection.row_factory = sqlite3.Row
    return closing(connection)


def sql_rows(size: int) -> Case:
    def python() -> str:
        with _connected(size) as connection:
            return [*map(dict, connection.execute("select * from bills"))][-1]["iban"]

    source = 'sql query sql="select * from bills" -> rows\nreturn rows[-1].iban'
    return Case("`Sql`: a query's rows", size, python, plan(source, _database(size)))


def sql_each(size: int) -> Case:
    query = "select iban from bills where id = :id"

    def python() -> list[dict[str, str]]:
        with _connected(size) as connection:
            return [dict(connection.execute(query, {"id": n}).fetchone()) for n in range(size)]

    source = f"""
    each id in range({size}) -> found {{ sql query sql="{query}" params={{id}} -> rows; yield rows[0] }}
    return found
    """
    return Case("`Sql`: a query, each", size, python, plan(source, _database(size)))


def sql_load(size: int) -> Case:
    change = "replace into bills values (:id, :iban, :amount)"

    async def python() -> int:
        with _connected(size) as connection, connection:
            return connection.executemany(change, await bills(size)).rowcount

    source = f'bills count={size} -> all\nsql execute sql="{change}" params=all -> done\nreturn done.count'
    return Case("`Sql`: a list of params", size, python, plan(source, _database(size)))


def appending(size: int) -> Case:
    path = Path("bills.csv")
    job = plan(f'bills count={size} -> all\neach bill in all {{ csv append path="{path}" rows=[bill] }}', TOOLS)

    async def python() -> str:
        path.write_text("id,iban,amount\n")
        for bill in await bills(size):
            with path.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(bill.values())
        return path.read_text()

    async def ours() -> str:
        path.write_text("id,iban,amount\n")
        await job()
        return path.read_text()

    return Case("`csv append`, each", size, python, ours)


def html_table(size: int) -> Case:
    page = "<table><tr><th>id<th>name" + "".join(f"<tr><td>{n}<td><a href=/{n}>Shop {n}</a>" for n in range(size))

    def python() -> dict[str, Any]:
        _, *rows = ([cell.text() for cell in row.iter()] for row in LexborHTMLParser(page).css("tr"))
        return [{"id": int(number), "name": name} for number, name in rows][-1]

    ours = plan("html table html=page -> rows\nreturn rows[-1]", TOOLS, params={"page": page})
    return Case("`html table`", size, python, ours)


def _checked_plan(steps: int, change: str) -> str:
    return "payees count=9 -> known\n" + "".join(CHECKED_STEP.format(n=n, change=change) for n in range(steps))


def checking(size: int) -> Case:
    plain, trusted = (_checked_plan(size, change) for change in ("pay", "transfer"))
    return Case(
        "a check with `Trusted`",
        size,
        lambda: validate(unseen(plain), registry=TOOLS).diagnostics,
        lambda: validate(unseen(trusted), registry=TOOLS).diagnostics,
    )


def durable_review(size: int) -> Case:
    source = PAYING.format(size=size) + "return last"
    store = RunStore(f"runs-{size}.db")
    reviewed = plan(source, TOOLS, store=store, review=lambda changes: True)
    return Case("a durable review", size, plan(source, TOOLS, store=store), reviewed)


def formatting(size: int) -> Case:
    source = long_plan(size)
    program = long_program(size)
    return Case(
        "format a long plan",
        size,
        lambda: ast.unparse(ast.parse(program)).count("% 1000"),
        lambda: format_plan(source).count("% 1000"),
    )


def charting(size: int) -> Case:
    source = long_plan(size)
    program = long_program(size)
    last = f"s{size - 1}"
    return Case("its flowchart", size, lambda: last in ast.dump(ast.parse(program)), lambda: last in flowchart(source))


def openapi(size: int) -> Case:
    def reference(n: int) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/Thing{n % size}"}

    def operation(n: int) -> dict[str, Any]:
        reply = {"content": {"application/json": {"schema": reference(n)}}}
        return {"get": {"operationId": f"get{n}", "responses": {"200": reply}}}

    def schema(n: int) -> dict[str, Any]:
        fields = {f"field{each}": {"type": "string"} for each in range(10)}
        return {"properties": fields | {"owner": reference(n // 2), "next": reference(7 * n + 1)}}

    paths = {f"/things{n}": operation(n) for n in range(size)}
    schemas = {f"Thing{n}": schema(n) for n in range(size)}
    text = json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}})
    source = "".join(f"api.get{n} -> thing\nprint thing.owner.field1\n" for n in range(10))

    def ours() -> bool:
        modules = openapi_modules(text, base_url="https://api.example.com")
        return validate(source, registry=ModuleRegistry(modules)).ok

    return Case("OpenAPI: a first check", size, lambda: json.dumps(json.loads(text)) == text, ours)


def _command(verb: str, source: str, *options: str, prints: str) -> Command:
    Path("plan.qp").write_text(source)
    return Command([QPLAN, verb, "plan.qp", "-m", bank.__file__, *options], prints)


def dry_run(size: int) -> Case:
    source = _checked_plan(size, "transfer")
    ours = _command("run", source, "--dry-run", prints="whether and how often, from bills")
    return Case("`qplan run --dry-run`", size, _command("validate", source, prints="plan.qp: ok"), ours)


def review_table(size: int) -> Case:
    source = PAYING.format(size=size) + 'print "paid"'
    ours = _command("run", source, "--review", "--yes", prints=f'"AA{size - 1}"')
    return Case("`qplan run --review --yes`", size, _command("run", source, prints="paid"), ours)


JOBS = {
    functions: 20_000,
    undoing: 2000,
    saved_plan: 500,
    guard: 10_000,
    sql_rows: 20_000,
    sql_each: 200,
    sql_load: 5000,
    appending: 100,
    html_table: 3000,
    checking: 100,
    durable_review: 200,
    formatting: 500,
    charting: 500,
    openapi: 1000,
    dry_run: 100,
    review_table: 2000,
}


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    for make, larger in JOBS.items():
        for size in sizes(larger):
            yield make(size)
