"""Each standard module against the same job in plain Python."""

import asyncio
import csv
import io
import json
import os
import re
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from datetime import date, datetime, timedelta
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import httpx
import python_calamine
import xlsxwriter
from measuring import Case, Job, Sizes
from parts import plan, records
from qplan.stdlib_modules.ai import Ai
from selectolax.lexbor import LexborHTMLParser

from qplan import ModuleRegistry, Permissions, action_module
from qplan.planner.chat import ChatRequest, ChatResponse, Message, TextBlock

Rows = list[dict[str, Any]]


def numbers(size: int) -> list[int]:
    return [i * 7919 % 10_007 for i in range(size)]


def flat(size: int) -> Rows:
    return [row | {"buyer": row["buyer"]["name"]} for row in records(size)]


def log(size: int) -> str:
    return "".join(f"order {n} went out as parcel P-{n * 3} today\n" for n in numbers(size))


def days(size: int, format: str = "%Y-%m-%d") -> list[str]:
    return [(date(2001, 1, 1) + timedelta(n)).strftime(format) for n in numbers(size)]


def page(size: int) -> str:
    items = "".join(f'<li><a href="/item/{n}">Item {n}</a> costs <b>{n}</b></li>' for n in numbers(size))
    return f"<html><body><ul>{items}</ul></body></html>"


def as_csv(rows: Rows) -> str:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def through_jsonl(rows: Rows) -> Rows:
    Path("python.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [json.loads(line) for line in Path("python.jsonl").read_text().splitlines()]


def through_xlsx(rows: Rows) -> Rows:
    with xlsxwriter.Workbook("python.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, cells in enumerate([rows[0], *map(dict.values, rows)]):
            sheet.write_row(number, 0, cells)
    found = python_calamine.load_workbook("python.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    names, *table = found.to_python()
    return [dict(zip(names, cells)) for cells in table]


def from_csv(text: str) -> Rows:
    return [row | {"id": int(row["id"]), "price": int(row["price"])} for row in csv.DictReader(io.StringIO(text))]


def grouped(rows: Rows) -> dict[str, Rows]:
    groups: dict[str, Rows] = {}
    for row in rows:
        groups.setdefault(row["buyer"], []).append(row)
    return groups


def distinct(rows: Rows) -> Rows:
    first: dict[str, Any] = {}
    for row in rows:
        first.setdefault(row["buyer"], row)
    return list(first.values())


def joined(rows: Rows) -> Rows:
    index: dict[int, Rows] = {}
    for row in rows:
        index.setdefault(row["id"], []).append(row)
    pairs = ((row, partner) for row in rows for partner in index.get(row["price"], ()))
    return [row | {f"{name}_right": value for name, value in partner.items()} for row, partner in pairs]


def links(html: str) -> Rows:
    found = LexborHTMLParser(html).css("a[href]")
    return [{"text": a.text(), "url": urljoin("https://example.com", a.attributes["href"])} for a in found]


def saved(text: str) -> str:
    """As safe as `file write`: on the disk before it takes the old file's place."""
    with open("new.txt", "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    return Path("new.txt").replace("python.txt").read_text()


def files(size: int) -> list[str]:
    for n in range(size):
        Path(f"{n}.txt").write_text(f"note {n}")
    return [f"{n}.txt" for n in range(size)]


def printed(values: list[int]) -> list[int]:
    output = io.StringIO()
    for n in values:
        print("item", n, file=output)
    return values


async def slept(values: list[int]) -> list[int]:
    return [await asyncio.sleep(0, n) for n in values]


async def waited(values: list[int]) -> list[int]:
    return await asyncio.gather(*(asyncio.sleep(0.001, n) for n in values))


async def approved(values: list[int]) -> list[bool]:
    return [await approver(n) for n in values]


async def approver(request: Any) -> bool:
    return True


class Parrot:
    """A provider that answers at once, so that only qplan's share of an `ai` call is timed."""

    async def complete(self, request: Any, **options: Any) -> ChatResponse:
        return ChatResponse([TextBlock(request.messages[-1].content)])


async def asked(prompts: list[str]) -> list[str]:
    return [(await Parrot().complete(ChatRequest([Message("user", text)]))).content[0].text for text in prompts]


async def fetched(urls: list[str]) -> list[Any]:
    async with httpx.AsyncClient(trust_env=False, verify=False) as client:  # no TLS here, so load no certificates
        return [(await client.get(url)).json() for url in urls]


def each(call: str, value: str = "y") -> str:
    """A plan that makes a call for each `x` in the data."""
    return f"each x in data -> out {{ {call} -> y; yield {value} }}"


def at_once(call: str) -> str:
    return f"parallel each x in data concurrency=10000 -> out {{ {call} -> y; yield y }}"


#: The larger size, the data of a size, a plan that makes `out` of `data`, and the same in Python.
Entry = tuple[int, Callable[[int], Any], str, Callable[[Any], Any]]

JOBS: dict[str, Entry] = {
    "`list sort`": (20_000, flat, 'list sort items=data by="price" -> out', partial(sorted, key=itemgetter("price"))),
    "`list sort` by a path": (
        *(20_000, records, 'list sort items=data by="buyer.name" -> out'),
        partial(sorted, key=lambda row: row["buyer"]["name"]),
    ),
    "`list group`": (20_000, flat, 'list group items=data by="buyer" -> out', grouped),
    "`list count`": (
        *(20_000, flat, 'list count items=data by="price" -> out'),
        lambda rows: Counter(str(row["price"]) for row in rows),
    ),
    "`list unique`": (20_000, flat, 'list unique items=data by="buyer" -> out', distinct),
    "`list join`": (20_000, flat, 'list join left=data right=data on="price" rightOn="id" -> out', joined),
    "`math sum`": (200_000, numbers, "math sum arr=data -> out", sum),
    "`math median`": (200_000, numbers, "math median arr=data -> out", statistics.median),
    "`math round`, each": (
        *(5_000, numbers, each("math round value=x / 7 digits=2")),
        lambda values: [round(x / 7, 2) for x in values],
    ),
    "`math format`, each": (
        *(5_000, numbers, each("math format value=x * 1.5 digits=2 thousands=true")),
        lambda values: [f"{x * 1.5:,.2f}" for x in values],
    ),
    "`json parse`": (20_000, lambda size: json.dumps(records(size)), "json parse data=data -> out", json.loads),
    "`json stringify`": (
        20_000,
        records,
        "json stringify data=data -> out",
        partial(json.dumps, separators=(",", ":")),
    ),
    "`json get`, each": (
        *(5_000, records, each('json get data=x path="buyer.name"')),
        lambda rows: [row.get("buyer", {}).get("name") for row in rows],
    ),
    "`string split`": (20_000, log, 'string split text=data sep=" " -> out', lambda text: text.split(" ")),
    "`string findAll`": (
        20_000,
        log,
        r'string findAll text=data pattern="P-(\d+)" -> out',
        re.compile(r"P-(\d+)").findall,
    ),
    "`string sub`": (
        *(20_000, log, r'string sub text=data pattern="P-(\d+)" replace="#$1" -> out'),
        partial(re.sub, r"P-(\d+)", r"#\1"),
    ),
    "`string match`, each": (
        *(5_000, lambda size: log(size).splitlines(), each(r'string match text=x pattern="P-(\d+)"', "y.groups[0]")),
        lambda lines: [found[1] for line in lines if (found := re.search(r"P-(\d+)", line))],
    ),
    "`string sub`, each": (
        *(5_000, lambda size: log(size).splitlines(), each(r'string sub text=x pattern="\d+" replace="#"')),
        lambda lines: [re.sub(r"\d+", "#", line) for line in lines],
    ),
    "`date parse`, each": (
        *(5_000, partial(days, format="%d/%m/%Y"), each('date parse text=x format="%d/%m/%Y"')),
        lambda texts: [datetime.strptime(x, "%d/%m/%Y").date().isoformat() for x in texts],
    ),
    "`date add`, each": (
        *(5_000, days, each("date add date=x days=30")),
        lambda texts: [(date.fromisoformat(x) + timedelta(30)).isoformat() for x in texts],
    ),
    "`date format`, each": (
        *(5_000, days, each('date format date=x format="%d %B %Y"')),
        lambda texts: [date.fromisoformat(x).strftime("%d %B %Y") for x in texts],
    ),
    "`time`, each": (
        *(2_000, numbers, each("time", "len(y)")),
        lambda values: [len(datetime.now().strftime("%H:%M:%S")) for _ in values],
    ),
    "`csv parse`": (20_000, lambda size: as_csv(flat(size)), "csv parse text=data -> out", from_csv),
    "`csv stringify`": (20_000, flat, "csv stringify rows=data -> out", as_csv),
    "`jsonl write` and `read`": (
        *(20_000, flat, 'jsonl write path="plan.jsonl" rows=data\njsonl read path="plan.jsonl" -> out'),
        through_jsonl,
    ),
    "`xlsx write` and `read`": (
        *(10_000, flat, 'xlsx write path="plan.xlsx" rows=data\nxlsx read path="plan.xlsx" -> out'),
        through_xlsx,
    ),
    "`html text`": (
        *(5_000, page, "html text html=data -> out"),
        lambda html: "\n".join(item.text() for item in LexborHTMLParser(html).css("li")),
    ),
    "`html select`": (
        *(5_000, page, 'html select html=data selector="li > b" -> out'),
        lambda html: [node.text() for node in LexborHTMLParser(html).css("li > b")],
    ),
    "`html links`": (5_000, page, 'html links html=data base="https://example.com" -> out', links),
    "`file write` and `read`": (
        *(200_000, log, 'file write path="plan.txt" data=data\nfile read path="plan.txt" -> out'),
        saved,
    ),
    "`file read`, each": (500, files, each("file read path=x"), lambda names: [Path(x).read_text() for x in names]),
    "`echo`, each": (5_000, numbers, each("echo n=x"), lambda values: [{"n": x} for x in values]),
    "`print`, each": (5_000, numbers, each('print "item", x'), printed),
    "`sleep`, each": (5_000, numbers, each("sleep ms=0", "x"), slept),
    "`timeout`, at once": (2_000, numbers, at_once("timeout ms=1 value=x"), waited),
    "`future` and `join`": (2_000, numbers, each("future delay=1 value=x") + "\njoin futures=out -> out", waited),
    "`approve`, each": (2_000, numbers, each('approve message="Go on?" data=x'), approved),
    "`ai`, each": (2_000, days, each("ai prompt=x"), asked),
}


def between_modules(source: str, data: Any, **options: Any) -> Job:
    """The plan gets its data and leaves its answer with no copy, as one standard module hands a value to the next."""
    answers: list[Any] = []
    give = action_module(lambda inputs: data, id="give", pure=True, borrows=True)
    keep = action_module(lambda inputs: answers.append(inputs["value"]), id="keep", pure=True, borrows=True)
    registry = ModuleRegistry([give, keep]).register(Ai(Parrot()), replace=True)
    run = plan(f"give -> data\n{source}\nkeep value=out -> kept", registry, **options)

    async def job() -> Any:
        await run()
        return answers.pop()

    return job


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    command = [sys.executable, str(Path(__file__).with_name("servers.py")), "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, open(os.devnull, "w") as output:
        try:
            assert server.stdout
            host = f"127.0.0.1:{server.stdout.readline().strip()}"
            http: Entry = (
                200,
                lambda size: [f"http://{host}/{n}" for n in range(size)],
                each("http get url=x"),
                fetched,
            )
            options: dict[str, Any] = {
                "permissions": Permissions(net=[host]),
                "approver": approver,
                "output": output,
            }
            for name, (larger, make, source, python) in (JOBS | {"`http get`, each": http}).items():
                for size in sizes(larger):
                    data = make(size)
                    yield Case(name, size, partial(python, data), between_modules(source, data, **options))
        finally:
            server.terminate()
