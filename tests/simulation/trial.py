"""A host that takes one run to its end, and a person who answers it. The run may be stopped on the way."""

import asyncio
import json
import random
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import anyio

from qplan import LimitExceeded, Limits, PermissionDenied, Plan, PlanAborted, PlanFailed, PlanWaiting, RunStore
from qplan.changes import Change
from qplan.durable import StoreError
from qplan.durable.records import handle

from .invariants import Violation, check_pass, check_store, require
from .model import Outcome, error_name, is_compared, reads_in
from .statements import Step
from .tools import REGISTRY, Process, ask_about_result
from .world import World

#: The kinds of stop, with their weights. The last three fail the run in a way that no policy handles.
STOPS = {"crash": 8, "cancel": 2, "cancel often": 1, "anyio": 1, "abort": 1, "pause": 1}
STOPS |= {"denial": 1, "timeout": 1, "calls": 1}
_LIMITS = ("timeout", "calls")
_MOST_PASSES = 300


class Stop(NamedTuple):
    kind: str
    #: The number of the moment at which it comes, counted from the stop before. For a limit, its value.
    at: float


@dataclass(frozen=True)
class Setup:
    """How a plan is run. None of it may change what the plan does."""

    #: Decides how long each call and each commit takes.
    seed: int
    durable: bool = False
    overlap: bool | None = None
    has_listener: bool = False
    has_layer: bool = False
    #: Whether that layer has a person approve each change's result.
    layer_asks: bool = False
    has_approver: bool = True
    uses_resource: bool = False
    slow_disk: bool = False
    concurrency: int | None = None
    #: "function" or "waits", for `review=True`. The reviewer refuses the question with the number `refuses`.
    review: str | None = None
    refuses: int | None = None
    stops: tuple[Stop, ...] = ()


class _Pass:
    """One start or resume, in a task of the host's."""

    def __init__(self, process):
        self.process = process
        self.scope = anyio.CancelScope()
        self.task = None
        #: Its controls, if it is to be aborted or paused.
        self.run = None
        self.was_cancelled = False
        self._tasks_before = asyncio.all_tasks()

    def tasks(self):
        return asyncio.all_tasks() - self._tasks_before

    def cancel(self, times):
        # A task that cancels itself learns of that only if it waits again.
        self.was_cancelled |= self.task.cancel() and self.task is not asyncio.current_task()
        if times > 1:
            asyncio.get_running_loop().call_soon(self.cancel, times - 1)

    async def bury(self):
        """End what is left of a crashed process."""
        tasks = self.tasks()
        for task in tasks:
            task.cancel()
        await asyncio.gather(self.task, *tasks, return_exceptions=True)

    def ending(self):
        try:
            ctx = self.task.result()
        except asyncio.CancelledError as error:
            return "cancelled", error
        except PlanFailed as error:
            return "failed", error
        except PlanWaiting as error:
            return "waiting", error
        except PlanAborted as error:
            return "aborted", error
        # An anyio scope swallows its own cancellation.
        return ctx.status if ctx else "cancelled", ctx


class Trial:
    def __init__(self, plan, setup, store=None, run_id="run", world=None):
        self.plan = plan
        self.setup = setup
        self.store = store
        self.run_id = run_id
        self.world = world or World()
        self.chance = random.Random(f"trial {setup.seed}")
        #: A process for each pass, and how each pass ended.
        self.processes = []
        self.endings = []
        #: The stops that came, and the time of each moment at which one could have.
        self.stopped_by = []
        self.moments = []
        self._stops = [*setup.stops]
        self._since_stop = 0
        self._current = None
        self._has_run = False
        self.questions = 0
        self.was_refused = False

    @property
    def was_held_up(self):
        """Whether it was stopped, or a branch had to wait for a person's answer to come through the store."""
        may_have_waited = not self.setup.has_approver and (self.setup.layer_asks or self.plan.asks)
        return bool(self.stopped_by) or may_have_waited or self.setup.review == "waits"

    def moment(self):
        if self._current:
            self.moments.append(asyncio.get_running_loop().time())
            self._since_stop += 1
            if self._stops and self._stops[0].kind not in _LIMITS and self._since_stop >= self._stops[0].at:
                self.stop(self._take_stop(), self._current)

    def _take_stop(self):
        self._since_stop = 0
        self.stopped_by.append(self._stops.pop(0).kind)
        return self.stopped_by[-1]

    async def run(self):
        """The outcome, or None if a stop has ended the run for good. A failed run that is run again is resumed."""
        decisions = {}
        for _ in range(_MOST_PASSES):
            ending, result = await self._one_pass(decisions)
            self.endings.append(ending)
            decisions = {}
            if self.was_refused and ending in ("halted", "failed"):
                return None
            if ending in ("completed", "stopped", "failed"):
                return self._outcome(ending, result)
            if ending == "waiting":
                decisions = await self._answer(result.waits)
            elif not self.store or not await self.may_go_on(ending):
                return None
        raise Violation("stuck", f"the run goes on ending as {self.endings[-1]}")

    def options(self, process, **limits):
        setup = self.setup
        limits |= {"concurrency": setup.concurrency} if setup.concurrency else {}
        options = {"limits": Limits(call_timeout=self.plan.call_timeout, **limits), "output": process}
        options |= {"env": {"process": process}}
        options |= {"overlap": setup.overlap} if setup.overlap is not None else {}
        options |= {"on_event": process.listen} if setup.has_listener else {}
        options |= {"layers": self.layers(process)} if setup.has_layer else {}
        options |= {"approver": process.approve} if setup.has_approver else {}
        return options | self.review_option(process)

    def review_option(self, process):
        async def review(changes):
            await process.wait()
            return self._judge(changes)

        # A plain resume must go on with the review, though it is not given the option.
        if self.setup.review == "waits":
            return {} if self._has_run else {"review": True}
        return {"review": review} if self.setup.review else {}

    def _judge(self, changes):
        self.questions += 1
        if self.questions == self.setup.refuses:
            self.was_refused = True
            return False
        self.world.note_approved(changes)
        return True

    def layers(self, process):
        return [process.layer, *[ask_about_result] * self.setup.layer_asks]

    def new_process(self):
        self.processes.append(Process(self.world, self.chance, self.moment, self.setup.uses_resource))
        return self.processes[-1]

    async def _one_pass(self, decisions):
        """Start or resume the run, and let the next stop come. Gives how it ended, and its context or error."""
        stop = self._stops[0] if self._stops else Stop("none", 0)
        limits = {stop.kind: stop.at} if stop.kind in _LIMITS else {}
        current = _Pass(self.new_process())
        options = self.options(current.process, **limits)
        plan = Plan(self.plan.source, registry=REGISTRY)
        if stop.kind in ("abort", "pause") and not decisions:
            current.run = plan.start(store=self.store, run_id=self.run_id, **options)

        async def host():
            with current.scope:
                if current.run:
                    return await current.run
                if self._has_run:
                    return await self.store.resume(self.run_id, registry=REGISTRY, **decisions, **options)
                return await plan.run(store=self.store, run_id=self.run_id, **options)

        current.task = asyncio.ensure_future(host())
        self._current = current
        await asyncio.wait([current.task])
        self._current = None
        if not current.process.is_alive:
            await current.bury()
            return "crashed", None
        ending, result = current.ending()
        if limits and isinstance(result, LimitExceeded):
            self._take_stop()
        if isinstance(result, LimitExceeded | PermissionDenied):
            ending = "halted"
        self.check_pass(current, ending)
        self._has_run |= ending == "waiting"
        return ending, result

    def check_pass(self, current, ending):
        is_stray = current.scope.cancel_called and current.task.cancelled()
        require(not is_stray, "cancellation", "anyio did not know the run's CancelledError for its own")
        check_pass(current.process, ending, current.was_cancelled, current.tasks())

    def stop(self, kind, current):
        self._current = None  # One stop a pass.
        if kind == "denial":
            current.process.denies_next_call = True
        elif kind == "crash":
            self._crash(current.process)
            current.task.cancel()
        elif kind == "anyio":
            current.scope.cancel()
        elif kind == "abort" and current.run:
            current.run.abort()
        elif kind == "pause" and current.run:
            current.run.pause()
            asyncio.get_running_loop().call_later(0.003, current.run.resume)
        else:
            current.cancel(times=self.chance.randint(2, 9) if kind == "cancel often" else 1)

    def _crash(self, process):
        """Go on with the store's files as they are now. The old process keeps the old ones."""
        process.is_alive = False
        old = self.store.path
        folder = old.parent / "after"
        folder.mkdir()
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{old}{suffix}", folder / f"{old.name}{suffix}")
        self.store = RunStore(folder / old.name)

    async def may_go_on(self, ending):
        """Look at the store after a stop."""
        await asyncio.sleep(0.005)  # A thread runs to its end.
        self._has_run = any(run.id == self.run_id for run in await self.store.runs())
        stored = await self.store.show(self.run_id) if self._has_run else None
        check_store(self, stored)
        if stored and ending == "aborted" and stored.status not in ("completed", "stopped", "failed"):
            require(stored.status == "aborted", "abort", f"an aborted run is stored as {stored.status}")
            with suppress(StoreError):
                await self.store.resume(self.run_id, registry=REGISTRY, **self.options(self.new_process()))
                raise Violation("abort", "an aborted run was resumed")
            return False
        self.take_back_unstored(stored.calls if stored else [])
        await asyncio.sleep(self.chance.choice([0, 0, self.plan.pace.long[1]]))
        # A run that had failed by itself would make its last call again.
        return not (stored and stored.status == "failed" and ending != "halted")

    def take_back_unstored(self, calls):
        """A `put` or `poll` with no stored outcome is made again unasked, and is then to get the same answer."""
        stored = Counter()
        for call in calls:
            if (
                call.call in ("put", "poll")
                and call.state in ("done", "undone", "answered", "failed")
                and "not now" not in (call.error or "")
            ):
                arguments = json.loads(call.arguments)
                stored[arguments["at"], tuple(arguments["account"])] += 1
        for record in self.world.ledger:
            if record.request.tool in ("put", "poll") and record.counts:
                stored[record.request.at, record.request.account] -= 1
                if stored[record.request.at, record.request.account] < 0:
                    self.world.take_back(record)

    async def _answer(self, waits):
        """Answer the approvals. For a call in doubt, give the result that the ledger has, or else undo it and retry."""
        retry, results = [], {}
        for wait in waits:
            if wait.is_review:
                is_approved = self._judge([*map(Change.from_data, wait.data)])
                with suppress(StoreError):
                    await (self.store.approve if is_approved else self.store.reject)(self.run_id, wait.id)
                continue
            if wait.kind == "approval":
                self.processes[-1].asked.add(wait.data)
                with suppress(StoreError):  # Its step may have timed out since.
                    await (self.store.approve if wait.message == "yes" else self.store.reject)(self.run_id, wait.id)
                continue
            records = [each for each in self.world.ledger if each.counts and self._wait_id(each) == wait.id]
            records = records or await self._in_doubt_from_another_try(wait)
            record = records[-1] if records else None
            if record and record.answer == "ok" and record.has_effect and self.chance.random() < 0.8:
                self.world.end(record)
                results[wait.id] = {"__future": record.value} if wait.message == "later" else record.value
                continue
            if record:
                self.world.take_back(record)
            retry.append(wait.id)
        return {"retry": retry, "results": results} if retry or results else {}

    async def _in_doubt_from_another_try(self, wait):
        """Once a run has gone back, a call in doubt takes the place of its statement's first try."""
        calls = (await self.store.show(self.run_id)).calls
        if not any("~" in call.id for call in calls):
            return []
        starts = tuple(f"{self.run_id}:{call.id.rpartition('#')[0]}#" for call in calls if handle(call.id) == wait.id)
        return [each for each in self.world.ledger if each.counts and each.is_in_doubt and each.key.startswith(starts)]

    def _wait_id(self, record):
        return handle(record.key.removeprefix(f"{self.run_id}:").partition("~")[0])

    def _outcome(self, status, result):
        ctx = result.ctx if status == "failed" else result
        values = {name: value for name, value in ctx.to_dict().items() if is_compared(name)}
        for step in self.plan.statements(Step):
            if error := ctx.get(f"{step.id}.error"):
                values[f"{step.id}.error"] = error_name(error["code"])
        printed = [line for process in self.processes for line in process.printed]
        asked = {at for process in self.processes for at in process.asked if at}
        return Outcome(status, values, self.world.effects(), printed, asked, reads_in(self.world))
