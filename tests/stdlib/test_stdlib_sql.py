"""Each test with the fixture `database` runs on a SQLite file and on a real PostgreSQL server."""

import contextlib
import json
import sqlite3
import subprocess
import sys

import psycopg
import pytest
from support.postgres import postgres_server

import qplan
from qplan import Limits, ModuleRegistry, Sql

SCHEMA = [
    "create table orders (id integer primary key, customer text, total numeric(20, 2), day date)",
    "insert into orders values (1, 'Ann', 10.10, '2026-03-01'), (2, 'O''Neil', 20.20, null)",
]


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as url:
        yield url


class Database:
    def __init__(self, url, connect):
        self.url = url
        self.connect = connect
        self.is_postgres = url.startswith("postgres")
        self.options = {"registry": ModuleRegistry([Sql(url, write=True, id="db")])}

    def run(self, *statements):
        """Past qplan. Gives the rows of the last statement."""
        with contextlib.closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def state(self):
        if not self.is_postgres:
            return self.run("select * from orders"), self.run("select * from sqlite_master")
        objects = "select (select count(*) from pg_class), (select count(*) from pg_largeobject_metadata)"
        return self.run("select * from orders"), self.run(objects), self.run("select * from numbers")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, folder):
    if request.param == "sqlite":
        found = Database("sqlite:///shop.db", lambda: sqlite3.connect(folder / "shop.db", isolation_level=None))
    else:
        url = request.getfixturevalue("postgres")
        found = Database(url, lambda: psycopg.connect(url, autocommit=True))
        found.run(
            "drop schema public cascade",
            "create schema public",
            "create sequence numbers",
            "create function wipe() returns void language plpgsql as 'begin delete from orders; end'",
        )
    found.run(*SCHEMA)
    return found


def test_rows_are_objects(value, database):
    assert value('db query sql="select * from orders order by id"', database.options) == [
        {"id": 1, "customer": "Ann", "total": 10.1, "day": "2026-03-01"},
        {"id": 2, "customer": "O'Neil", "total": 20.2, "day": None},
    ]


@pytest.mark.parametrize(
    ("where", "params", "ids"),
    [
        ("customer = :name", {"name": "O'Neil"}, [2]),
        ("customer = :name", {"name": "x' or '1'='1"}, []),
        ("total = :n", {"n": 10.1}, [1]),
        ("day >= :day", {"day": "2026-01-01"}, [1]),
        ("id in :ids", {"ids": [2, 3]}, [2]),
        ("id IN (:ids) and id > :n", {"ids": [1, 2], "n": 1}, [2]),
        ("id in :ids", {"ids": []}, []),
        ("customer in :names", {"names": []}, []),
        ("day in :days or id not in :none", {"days": ["2026-03-01"], "none": []}, [1, 2]),
        ("total in :totals", {"totals": [10.1, 7]}, [1]),
        ("customer not in (:name)", {"name": "Ann"}, [2]),
        ("customer like 'A%' and ' :x' <> '' /* :y */ -- :z", {}, [1]),
        ("id = 1;", {}, [1]),
    ],
)
def test_values_go_through_params(value, database, where, params, ids):
    rows = value(f'db query sql="select id from orders where {where}" params=given', database.options, given=params)
    assert [row["id"] for row in rows] == ids


def test_a_repeated_column_is_kept(value, database):
    sql = "select a.id, b.id from orders a join orders b on a.id < b.id"
    assert value(f'db query sql="{sql}"', database.options) == [{"id": 1, "id_2": 2}]


@pytest.mark.parametrize(
    ("sql", "count", "rows"),
    [
        ("insert into orders (id, total) values (:id, :total)", 2500, 0),
        ("insert into orders (id, total) values (:id, :total) returning id", 2500, 2500),
        ("/* new */ with one as (select 0 + :id as id) insert into orders (id) select id from one", 2500, 0),
        ("update orders set total = :total where id in :ids", 5000, 0),
        ("update orders set total = :total where id = :id", 0, 0),
    ],
)
def test_a_long_list_of_params_is_counted_whole(value, database, sql, count, rows):
    given = [{"id": n + 10, "total": [n, n + 0.5, None][n % 3], "ids": [1, 2]} for n in range(2500)]
    done = value(f'db execute sql="{sql}" params=given', database.options, given=given)
    assert (done["count"], len(done["rows"])) == (count, rows)
    assert database.run("select count(*) from orders") == [(2 + 2500 * ("insert" in sql),)]


def test_an_error_late_in_a_long_list_changes_nothing(refusal, database):
    before = database.state()
    params = "[{id: 2500 - n} for n in range(2500)]"
    message = refusal(f'db execute sql="insert into orders (id) values (:id)" params={params}', database.options)
    assert "unique" in message.lower() and database.state() == before


def test_tables(value, database):
    database.run("create view big as select id from orders")
    big, orders = value("db tables", database.options)
    assert (big["name"], orders["name"]) == ("big", "orders")
    assert orders["columns"] == {"id": "INTEGER", "customer": "TEXT", "total": "NUMERIC(20, 2)", "day": "DATE"}


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('query sql="select nmae from orders"', "nmae"),
        ('query sql="select :n"', "add n to 'params'"),
        ("query sql=\"select '%:q%'\" params={q: 1}", "inside quotes"),
        ('query sql="delete from orders"', "needs `execute`"),
        ('execute sql="delete from orders; commit; select 1/0"', "statement"),
    ],
)
def test_errors(refusal, database, action, words):
    before = database.state()
    assert words in refusal(f"db {action}", database.options)
    assert database.state() == before


CHANGES = [
    "delete from orders",
    "update orders set total = 0 returning id",
    "insert into orders (id) values (9)",
    "with gone as (delete from orders returning id) select * from gone",
    "with one as (select 1) delete from orders",
    "select 1; delete from orders",
    "select 1; commit; set default_transaction_read_only = off; commit; delete from orders; commit",
    "commit",
    "drop table orders",
    "create table other (a int)",
    "create temp table orders (a int)",
    "alter table orders add b int",
    "select * into other from orders",
    "explain analyze delete from orders",
    "truncate orders",
    "do 'begin commit; set transaction read write; delete from orders; commit; end'",
    "set default_transaction_read_only = off",
    "select set_config('default_transaction_read_only', 'off', false)",
    "select set_config('transaction_read_only', 'off', true), wipe()",
    "select wipe()",
    "select nextval('numbers')",
    "select setval('numbers', 9)",
    "select lo_create(0)",
    "pragma query_only = off",
    "pragma writable_schema = on",
    "update sqlite_master set name = 'x'",
    "pragma user_version = 7",
    "pragma journal_mode = wal",
    "attach 'shop.db' as again",
    "delete from again.orders",
    "attach 'new.db' as new",
    "vacuum into 'copy.db'",
    "vacuum",
    "analyze",
    "delete from orders",
]


def test_no_query_changes_the_database(value, database, folder):
    """They share a connection, so one statement could prepare the way for the next."""
    before = database.state(), {path: path.read_bytes() for path in folder.iterdir()}
    for statement in CHANGES:
        with contextlib.suppress(qplan.PlanFailed):
            value(f'db query sql="{statement}"', database.options)
        assert (database.state(), {path: path.read_bytes() for path in folder.iterdir()}) == before, statement
    assert len(value('db query sql="select * from orders"', database.options)) == 2


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize(
    "sql",
    [
        "select pg_create_physical_replication_slot('kept')",
        'select pg_catalog."pg_create_physical_replication_slot"/**/($$kept$$)',
        r'select U&"p\0067_create_physical_replication_slot"($$kept$$)',
        "select QUERY_TO_XML('select pg_create_physical_' || 'replication_slot($$kept$$)', true, true, '')",
    ],
)
def test_no_query_acts_outside_its_transaction(refusal, database, sql):
    assert "outside its transaction" in refusal(f"db query sql={json.dumps(sql)}", database.options)
    assert database.run("select count(*) from pg_replication_slots") == [(0,)]


def test_execute(value, refusal, database):
    insert = 'db execute sql="insert into orders (id, total) values (:id, :total) returning id" params=given'
    changed = value(insert, database.options, given=[{"id": 3, "total": 0.1}, {"id": 4, "total": None, "spare": 1}])
    assert changed == {"count": 2, "rows": [{"id": 3}, {"id": 4}]}
    assert value('db execute sql="update orders set day = null"', database.options) == {"count": 4, "rows": []}
    assert "unique" in refusal(insert, database.options, given=[{"id": 5, "total": 1}, {"id": 1, "total": 1}]).lower()
    assert database.run("select count(*) from orders") == [(4,)]


def test_a_database_is_read_only_unless_asked(refusal, folder):
    options = {"registry": ModuleRegistry([Sql("sqlite:///missing.db")])}
    assert "execute" in refusal('sql execute sql="delete from orders"', options)
    assert "missing.db" in refusal('sql query sql="select 1"', options)
    assert not list(folder.iterdir())


def test_sqlite_opens_no_other_file(refusal, value, folder):
    options = {"registry": ModuleRegistry([Sql("sqlite://", write=True)])}
    assert "another file" in refusal("sql execute sql=\"attach 'other.db' as other\"", options)
    value('sql execute sql="create table t (a)"', options)
    assert value('sql query sql="select value from json_each(:xs) left join t" params={xs: [7]}', options) == [
        {"value": 7}
    ]
    assert not list(folder.iterdir())


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_keeps_every_digit_and_type(database):
    plan = """
        db execute sql="update orders set total = :n where id = any(:ids)" params={n: 12345678901234567.89, ids: [1]}
        db query sql="select total, :j::jsonb as j, true as b from orders where id = 1" params={j: {a: [1]}} -> rows
        return str(rows[0])"""
    assert (
        qplan.run_qplan_sync(plan, **database.options).result == '{"total":12345678901234567.89,"j":{"a":[1]},"b":true}'
    )


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_connection_that_breaks_in_the_commit_is_not_retried(database):
    database.run(
        "create function die() returns trigger language plpgsql as "
        "'begin perform nextval(''numbers''); perform pg_terminate_backend(pg_backend_pid()); return null; end'",
        "create constraint trigger late after delete on orders initially deferred for each row execute function die()",
    )
    with pytest.raises(qplan.PlanFailed, match="may or may not"):
        qplan.run_qplan_sync(
            'step id="a" onError="retry=2" { db execute sql="delete from orders where id = 1" }', **database.options
        )
    assert database.run("select last_value from numbers") == [(1,)]


ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n)"


def test_an_endless_result_meets_the_limit(refusal, database):
    options = database.options | {"limits": Limits(value_size=10_000)}
    assert "value_size" in refusal(f'db query sql="{ENDLESS} select i from n"', options)


def test_a_timeout_stops_the_statement(database):
    sql = f"{ENDLESS} update orders set total = (select count(*) from n)"
    plan = f"""
        step id="a" onError="continue" timeout=300 {{ db execute sql="{sql}" }}
        db execute sql="delete from orders where total < 99" -> gone"""
    assert qplan.run_qplan_sync(plan, **database.options).get("gone.count") == 2


@pytest.mark.parametrize(
    ("url", "words"), [("mysql://a:secret@db/x", "sqlite and postgresql"), ("a:secret@db", "is like sqlite:")]
)
def test_other_urls_are_refused(url, words):
    with pytest.raises(qplan.QPlanError, match=words) as caught:
        Sql(url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_on_the_command_line(database):
    def run(plan, *options):
        command = [sys.executable, "-m", "qplan", "run", "-", *options]
        return subprocess.run(command, input=plan, capture_output=True, text=True)

    delete = 'db execute sql="delete from orders where id = 1" -> gone\nprint gone.count'
    assert "execute" in run(delete, "--sql", f"db={database.url}").stderr
    assert run(delete, "--sql-write", f"db={database.url}").stdout == "1\n"
    assert "may not write" in run('file write path="shop.db" data=""', "--sql", f"db={database.url}").stderr
    assert "NAME=URL" in run("print 1", "--sql", database.url).stderr
    assert database.run("select id from orders") == [(2,)]


def test_a_statement_that_is_built_from_data_is_a_check_error():
    registry = ModuleRegistry([Sql("sqlite://", write=True)])
    assert not registry.is_standard("sql")
    for operation in ("query", "execute"):
        [error] = qplan.validate(f'sql {operation} sql="select ${{x}}"', registry=registry, params={"x": 1}).diagnostics
        assert "params=" in error.hint
