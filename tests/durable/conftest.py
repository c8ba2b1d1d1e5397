"""A store in a fresh working folder, and a Temporal development server on loopback."""

import asyncio
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from click.testing import CliRunner

from qplan import ExecutionContext, ModuleError, ModuleRegistry, PlanWaiting, RunStore, action, run_qplan
from qplan.cli import main
from qplan.durable.temporal import TemporalStore

#: Without these the server fires a timer up to a second late, and hands out 20 tasks a second.
QUICKER = ('history.timerProcessorMaxTimeShift="10ms"', "history.transferProcessorMaxPollRPS=1000")
#: The server loses a task that it takes a second to hand out, and the run then stalls for 30 seconds. Each test has a
#: task queue of its own, and four partitions for each keep its one database connection busy enough for that.
LIGHTER = ("matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1")
#: So that a test can see the server refuse updates, and forget a run in a namespace with a short retention.
SOONER = (
    "history.maxTotalUpdates=3",
    'system.namespaceMinRetentionLocal="1s"',
    'history.retentionTimerJitterDuration="1ms"',
    'system.namespaceCacheRefreshInterval="200ms"',
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunStore("runs.db")


@pytest.fixture(scope="session")
def temporal():
    """The server's address."""
    program = os.environ.get("QPLAN_TEST_TEMPORAL") or shutil.which("temporal")
    if not program:
        pytest.skip("needs the Temporal CLI: run `. .ci/durable.sh`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += [f"--dynamic-config-value={each}" for each in QUICKER + LIGHTER + SOONER]
    env, address = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}, f"127.0.0.1:{port}"
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            ready, deadline = [program, "workflow", "count", "--address", address], time.monotonic() + 60
            while subprocess.run(ready, env=env, capture_output=True).returncode:
                assert server.poll() is None and time.monotonic() < deadline, "the Temporal server did not start"
                time.sleep(0.1)
            yield address
        finally:
            server.kill()


class Bank:
    """Tools that note each call. `pay` fails for an `n` in `broken`, and never ends for one in `stuck`."""

    def __init__(self):
        self.calls, self.ids, self.broken, self.stuck, self.is_stuck = [], [], set(), set(), asyncio.Event()
        self.registry = ModuleRegistry()
        for name, flags in {"pay": {}, "put": {"idempotent": True}, "look": {"read_only": True}}.items():
            self.registry.register(action(id=name, **flags)(self._tool()))

    def _tool(self):
        async def tool(ctx: ExecutionContext, n: int) -> int:
            self.calls.append(n)
            self.ids.append(ctx.call_id)
            if n in self.broken:
                raise ModuleError(f"cannot do {n}", code=n)
            if n in self.stuck:
                self.is_stuck.set()
                await asyncio.sleep(600)
            return n * 10

        return tool

    def run(self, source, store, run_id="r", **options):
        return run_qplan(source, registry=self.registry, store=store, run_id=run_id, **options)

    def resume(self, store, run_id="r", **options):
        return store.resume(run_id, registry=self.registry, **options)

    async def interrupt(self, source, store, *stuck):
        """Stop a run while these calls are in flight."""
        self.stuck = set(stuck)
        running = asyncio.ensure_future(self.run(source, store))
        while not self.stuck <= set(self.calls):
            await asyncio.wait([running], timeout=0.005)
            assert not running.done(), running.result()
        running.cancel()
        await asyncio.wait([running])
        self.stuck = set()

    @staticmethod
    async def waits(running):
        with pytest.raises(PlanWaiting) as caught:
            await running
        return caught.value.waits


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def served(temporal, bank, store, monkeypatch):
    """A store with a worker for the bank's tools. Each test has a task queue and run ids of its own."""
    queue = uuid4().hex
    monkeypatch.setattr("qplan.durable.temporal._PREFIX", f"{queue}:")

    @asynccontextmanager
    async def serve(registry=bank.registry, server=temporal, **options):
        store = TemporalStore(server, queue)
        async with await store.worker(registry, **options):
            yield store

    return serve


class Shell:
    """`qplan` in a working folder that has `tools.py`."""

    def __init__(self):
        self.processes = []

    def __call__(self, line, plan=None):
        """A command in this process, which is several times quicker."""
        if plan is not None:
            Path("plan.qp").write_text(plan)
        return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)

    def start(self, line, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen([sys.executable, "-m", "qplan", *shlex.split(line)], **pipes | options))
        return self.processes[-1]

    @staticmethod
    def ledger():
        """The `n` and the process id of each call."""
        lines = Path("ledger.txt").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def calls(self):
        return [n for n, _ in self.ledger()]

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def qplan(store):
    shutil.copy(Path(__file__).with_name("ledger_tools.py"), "tools.py")
    Path("ledger.txt").touch()
    yield (shell := Shell())
    for process in shell.processes:
        with process:
            process.kill()
