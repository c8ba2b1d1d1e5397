"""What a durable call costs, against a bare synced SQLite commit and a step in LangGraph, and how long a resume takes.

    pip install langgraph langgraph-checkpoint-sqlite
    python benchmarks/durable.py [FOLDER]

The files go below FOLDER, by default the working folder: in a temporary one, which may be memory, a sync is free.
The jobs take turns, and each figure is the best of five, with making and closing the file.
LangGraph runs with durability="sync", under which a step is stored before the next starts, as a call is here.
"""

import asyncio
import math
import sqlite3
import sys
import tempfile
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from types import NoneType
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from measuring import Case, Result, fastest, markdown, table

from qplan import ModuleRegistry, Plan, PlanWaiting, RunStore, action

SIZES = (200, 2000)
RESUMED_SIZES = (1000, 10_000)


@action
async def effect(n: int) -> int:
    return n + 1


@action(read_only=True)
async def read(n: int) -> int:
    return n + 1


REGISTRY = ModuleRegistry().register_all([effect, read])
SERIAL = "var 0 -> n\nwhile n < size {{ {} n=n -> n }}\n"
PARALLEL = "parallel each i in range(size) -> all { effect n=i -> m; yield m }\nvar max(all) -> n\n"


async def commits(path, size):
    def job():
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript("pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on")
            database.execute("create table numbers (n)")
            for n in range(size):
                database.execute("insert into numbers values (?)", [n])
            return database.total_changes

    return job


class State(TypedDict):
    n: int


def looping(step, size):
    """A graph that takes one step again and again, and the config for its run."""
    graph = StateGraph(State).add_node("step", step).add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if state["n"] < size else END)
    return graph, {"configurable": {"thread_id": "run"}, "recursion_limit": size + 1}


async def steps(path, size):
    graph, config = looping(lambda state: {"n": state["n"] + 1}, size)

    def job():
        with SqliteSaver.from_conn_string(str(path)) as saver:
            return graph.compile(saver).invoke({"n": 0}, config, durability="sync")["n"]

    return job


async def async_steps(path, size):
    async def step(state):
        return {"n": state["n"] + 1}

    graph, config = looping(step, size)

    async def job():
        async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
            return (await graph.compile(saver).ainvoke({"n": 0}, config, durability="sync"))["n"]

    return job


async def calls(source, path, size, on_event=None):
    plan = Plan(source + "return n", registry=REGISTRY, params=["size"])

    async def job():
        return (await plan.run(params={"size": size}, store=RunStore(path), on_event=on_event)).result

    return job


async def resume(source, path, size):
    """From the stored calls to the end of a run that waited for an approval after them."""
    plan = Plan(source + 'approve message="Go?"\nreturn n', registry=REGISTRY, params=["size"])
    store = RunStore(path)
    with suppress(PlanWaiting):
        await plan.run(params={"size": size}, store=store, run_id="run")
    await store.approve("run")

    async def job():
        return (await store.resume("run", registry=REGISTRY)).result

    return job


@asynccontextmanager
async def in_new_folder(set_up, size):
    """`set_up(path, size)` gives the job that is timed, whose answer must be `size`."""
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else ".") as folder:
        yield await set_up(Path(folder, "runs.db"), size)


def best(set_ups, size):
    """The least seconds that each job takes."""
    jobs = {name: partial(in_new_folder, set_up, size) for name, set_up in set_ups.items()}
    return asyncio.run(fastest(jobs, expected=size, allowance=math.inf))


OTHERS = {"baseline": commits, "LangGraph": steps, "LangGraph, async": async_steps}
CALLS = {
    "durable calls": partial(calls, SERIAL.format("effect")),
    # A listener must not hear of an outcome before the disk does, so each call takes a commit more.
    "with a listener": partial(calls, SERIAL.format("effect"), on_event=lambda event: None),
    "read-only": partial(calls, SERIAL.format("read")),
    "100 at once": partial(calls, PARALLEL),
}
RESUMES = {
    "resume after serial calls": partial(resume, SERIAL.format("effect")),
    "resume after parallel calls": partial(resume, PARALLEL),
}


def calls_table(seconds):
    results = []
    for name in CALLS:
        for size, times in seconds.items():
            others = {other: times[other] for other in OTHERS}
            results.append(Result(Case(name, size, NoneType, NoneType), {"qplan": times[name], **others}, {}))
    return table(results, "commits")


def resumes_table(seconds):
    rows = [
        {"job": name, "size": f"{size:,}", "ms": f"{times[name] * 1000:,.0f}"}
        for name in RESUMES
        for size, times in seconds.items()
    ]
    return markdown(rows)


def main():
    print(calls_table({size: best(OTHERS | CALLS, size) for size in SIZES}), end="\n\n")
    print(resumes_table({size: best(RESUMES, size) for size in RESUMED_SIZES}), end="\n\n")
    print(f"SQLite {sqlite3.sqlite_version}.")


if __name__ == "__main__":
    main()
