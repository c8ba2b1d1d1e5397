"""What a durable call costs, against a bare synced SQLite commit and a step in LangGraph, and how long a resume takes.

    pip install langgraph langgraph-checkpoint-sqlite
    python benchmarks/durable.py [FOLDER]

The files go below FOLDER, by default the working folder: in a temporary one, which may be memory, a sync is free.
The jobs take turns, and each figure is the best of five, with making and closing the file.
The exit code is 1 if a target is missed.
LangGraph runs with durability="sync", under which a step is stored before the next starts, as a call is here.
"""

import asyncio
import math
import sqlite3
import sys
import tempfile
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from measuring import fastest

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
    """The least milliseconds that each job takes."""
    jobs = {name: partial(in_new_folder, set_up, size) for name, set_up in set_ups.items()}
    seconds = asyncio.run(fastest(jobs, expected=size, allowance=math.inf))
    return {name: each * 1000 for name, each in seconds.items()}


COMMIT = "bare synced commit"
CALL = "durable call"
WIDE = "durable call, 100 at once"
#: A listener must not hear of an outcome before the disk does, so each call takes a commit more.
HEARD = "durable call with a listener"
PEER = "LangGraph step, SqliteSaver"
ASYNC_PEER = "LangGraph step, AsyncSqliteSaver"
PER_CALL = {
    COMMIT: commits,
    CALL: partial(calls, SERIAL.format("effect")),
    HEARD: partial(calls, SERIAL.format("effect"), on_event=lambda event: None),
    "durable read-only call": partial(calls, SERIAL.format("read")),
    WIDE: partial(calls, PARALLEL),
    PEER: steps,
    ASYNC_PEER: async_steps,
}
RESUMES = {
    "resume after serial calls": partial(resume, SERIAL.format("effect")),
    "resume after parallel calls": partial(resume, PARALLEL),
}


def table(heading, columns, digits):
    print(f"\n| {heading} | {' | '.join(f'{size:,} calls' for size in columns)} |\n|---|{'---:|' * len(columns)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(f'{column[name]:.{digits}f}' for column in columns.values())} |")


def main():
    print(f"SQLite {sqlite3.sqlite_version}, langgraph {version('langgraph')}")
    each = {size: {name: total / size for name, total in best(PER_CALL, size).items()} for size in SIZES}
    table("ms each", each, 3)
    resumes = {size: best(RESUMES, size) for size in RESUMED_SIZES}
    table("ms in all", resumes, 0)
    shares = {
        size: {
            **{f"{call} / (2 commits + 0.2 ms)": ms[call] / (2 * ms[COMMIT] + 0.2) for call in (CALL, HEARD)},
            **{f"{CALL} / a third of a {peer}": ms[CALL] / (ms[peer] / 3) for peer in (PEER, ASYNC_PEER)},
            f"{WIDE} / {CALL}": ms[WIDE] / ms[CALL],
        }
        for size, ms in each.items()
    }
    table("target: below 1", shares, 2)
    slowest = max(resumes[RESUMED_SIZES[-1]].values()) / 1000
    print(f"\nA resume after {RESUMED_SIZES[-1]:,} calls takes at most {slowest:.2f} s (target: below 1).")
    return max(slowest, *(share for column in shares.values() for share in column.values())) >= 1


if __name__ == "__main__":
    sys.exit(main())
