"""Durable runs on a Temporal server, from the side that starts and answers them."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from types import CellType
from typing import TYPE_CHECKING, Any

from .. import slots
from ..awaiting import settled
from ..errors import Diagnostic, PlanAborted, PlanInvalid
from ..limits import Limits
from ..modules.registry import ModuleRegistry
from ..permissions import Permissions
from ..plan import Plan
from ..runtime.context import Approval, ExecutionContext
from ..values.plain import plain_copy
from .failures import decoded
from .payloads import FORMAT, LARGEST, WORKFLOW, pack, too_large, unpack
from .records import (
    CallInfo,
    Decisions,
    RunInfo,
    RunWaiting,
    StoreError,
    Wait,
    checked_id,
    choose,
    preview,
    refuse_changes,
)

try:
    from temporalio import client as temporal
    from temporalio.api.common.v1 import WorkflowExecution
    from temporalio.api.enums.v1 import TaskQueueType
    from temporalio.api.taskqueue.v1 import TaskQueue
    from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest, DescribeTaskQueueRequest
    from temporalio.common import WorkflowIDReusePolicy
    from temporalio.exceptions import WorkflowAlreadyStartedError
    from temporalio.service import RPCError, RPCStatusCode
except ImportError:
    raise StoreError("Temporal needs an extra: install qplan with [temporal]") from None

if TYPE_CHECKING:
    from temporalio.worker import Worker

    from ..runtime.execution import Execution

Handle = temporal.WorkflowHandle[Any, Any]

_PREFIX = "qplan:"
_SILENT = (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.FAILED_PRECONDITION)


class TemporalStore:
    """Pass one as `store=` to have workers run a plan. It has the methods of `RunStore`.

    `server` is a `HOST:PORT`, or a `temporalio.client.Client` for any other namespace, TLS or a payload codec.
    `patience` is how many seconds to wait for a worker to answer.
    """

    def __init__(self, server: str | temporal.Client, task_queue: str = "qplan", *, patience: float = 30) -> None:
        self._server, self.task_queue, self._patience = server, task_queue, patience

    async def worker(self, registry: ModuleRegistry | None = None, **options: Any) -> Worker:
        """A worker for this task queue, to use with `async with`. `docs/durable-runs.md` lists the options."""
        from .worker import make_worker

        async with self._connected() as client:
            return make_worker(client, self.task_queue, registry or ModuleRegistry(), **options)

    async def run(self, source: str, *, inject_quoted: bool = False, **options: Any) -> ExecutionContext:
        """`run_qplan` for a client that does not have the modules: a worker checks the plan."""
        return await self._as_run(lambda execution: self._start(source, inject_quoted, options, execution), options)

    async def drive(self, plan: Plan, options: dict[str, Any], execution: Callable[..., Execution]) -> ExecutionContext:
        """What `Plan.run` calls. A run whose id is on the server already is followed to its end."""
        return await self._start(plan.source, plan.inject_quoted, options, execution())

    async def resume(
        self,
        run_id: str,
        *,
        retry: bool | Collection[str] = False,
        results: Mapping[str | None, Any] | None = None,
        registry: object = None,
        **options: Any,
    ) -> ExecutionContext:
        """Pass on what a person has said of the calls in doubt, and follow the run to its end or its next wait."""

        async def resumed(execution: Execution) -> ExecutionContext:
            async with self._run(run_id) as run:
                if retry or results:
                    answers = Decisions(retry, results or {}).answers(run_id, await self._waits(run))
                    for name, answer in answers.items():
                        await self._answer(run, name, answer)
                return await self._follow(run, execution, None)

        return await self._as_run(resumed, options | {"run_id": run_id})

    async def started_with(self, run_id: str) -> dict[str, Any]:
        """A run's `source`, `params` and the `limits` that it asked for."""
        async with self._run(run_id) as run:
            return dict(await self._started(run))

    async def approve(self, run_id: str, approval: str | None = None) -> None:
        """Say yes to an approval. The run carries on at once."""
        async with self._run(run_id) as run:
            await self._answer(run, choose(run_id, await self._waits(run), "approval", approval).id, True)

    async def reject(self, run_id: str, approval: str | None = None) -> None:
        async with self._run(run_id) as run:
            await self._answer(run, choose(run_id, await self._waits(run), "approval", approval).id, False)

    async def runs(self) -> list[RunInfo]:
        async with self._connected() as client:
            found = client.list_workflows(f"WorkflowType = '{WORKFLOW}'")
            runs = [await _info(each) async for each in found if each.task_queue == self.task_queue]
        return sorted(runs, key=lambda run: -run.created)

    async def show(self, run_id: str) -> RunInfo:
        async with self._run(run_id) as run:
            info, started = await _info(await run.describe()), await self._started(run)
            calls = await self._calls(run)
            waits = await self._waits(run) if info.status == "waiting" else []
        return info._replace(source=started["source"], params=started["params"], calls=calls, waits=waits)

    async def delete(self, run_id: str) -> None:
        """Remove a run that has ended or waits. The server does so within a few seconds."""
        async with self._connected() as client, self._run(run_id) as run:
            if (await _info(await run.describe())).status == "running":
                raise StoreError(f"the run {run_id} is going on: let it end, or cancel its workflow {run.id} first")
            execution = WorkflowExecution(workflow_id=run.id)
            request = DeleteWorkflowExecutionRequest(namespace=client.namespace, workflow_execution=execution)
            await client.workflow_service.delete_workflow_execution(request)

    async def prune(self, older_than: float) -> list[str]:
        finished = [run for run in await self.runs() if run.status in ("completed", "stopped")]
        ids = [run.id for run in finished if run.updated < time.time() - older_than]
        for run_id in ids:
            await self.delete(run_id)
        return ids

    async def _as_run(
        self, work: Callable[[Execution], Awaitable[ExecutionContext]], options: dict[str, Any]
    ) -> ExecutionContext:
        """An empty plan lends its execution, to print through and to hold the outcome."""

        class Lent:
            async def drive(self, plan: Plan, _: Any, execution: Callable[[], Execution]) -> ExecutionContext:
                return await work(execution())

        return await Plan("{}").run(store=Lent(), **options)

    async def _start(
        self, source: str, quoted: bool, options: dict[str, Any], execution: Execution
    ) -> ExecutionContext:
        _refuse_what_workers_decide(options)
        run_id, usual = checked_id(execution.id), asdict(Limits())
        started = {
            "format": FORMAT,
            "id": run_id,
            "source": source,
            "inject_quoted": quoted,
            "params": plain_copy(dict(options.get("params") or {})),
            "limits": {name: value for name, value in asdict(execution.limits).items() if value != usual[name]},
        }
        if len(request := pack(started)) > LARGEST:
            raise StoreError(too_large("the plan and its params take", request))
        async with self._connected() as client:
            await self._find_worker(client)
            try:
                run = await client.start_workflow(
                    WORKFLOW,
                    request,
                    id=_PREFIX + run_id,
                    task_queue=self.task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    task_timeout=timedelta(seconds=30),
                )
            except WorkflowAlreadyStartedError:
                run = client.get_workflow_handle(_PREFIX + run_id)
                refuse_changes(run_id, await self._started(run), started)
                return await self._follow(run, execution, None)
            return await self._follow(run, execution, 0)

    async def _find_worker(self, client: temporal.Client) -> None:
        queue, kind = TaskQueue(name=self.task_queue), TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=queue, task_queue_type=kind)
        deadline = time.monotonic() + self._patience
        while not (await client.workflow_service.describe_task_queue(request, retry=True)).pollers:
            if time.monotonic() > deadline:
                raise StoreError(f"no worker serves the task queue {self.task_queue}: start one with `qplan worker`")
            await asyncio.sleep(0.05)

    async def _follow(self, run: Handle, execution: Execution, since: int | None) -> ExecutionContext:
        """Show what the run prints until it ends or waits. Cancelling this leaves the run going; an abort ends it."""
        ending, pause = asyncio.ensure_future(run.result()), 0.1
        try:
            while not (await asyncio.wait([ending], timeout=pause))[0]:
                asking = asyncio.ensure_future(self._query(run, "state", since))
                await asyncio.wait([ending, asking], return_when=asyncio.FIRST_COMPLETED)
                if ending.done():
                    asking.cancel()
                    await asyncio.gather(asking, return_exceptions=True)
                    break
                state = unpack(asking.result())
                since, pause = state["since"] + len(state["printed"]), 0.1 if state["printed"] else min(pause * 1.5, 1)
                for line in state["printed"]:
                    execution.print(line)
                if state["is_waiting"]:
                    await self._ask(run, execution, [Wait(*each) for each in state["waits"]])
            return _concluded(execution, await self._outcome(run, ending), since)
        except asyncio.CancelledError:
            if not execution.is_aborted:
                raise
            await run.cancel()
            execution.status, aborted = "aborted", PlanAborted("the run was aborted")
            aborted.ctx = execution.scope.ctx
            raise aborted from None
        finally:
            ending.cancel()
            await asyncio.gather(ending, return_exceptions=True)

    async def _ask(self, run: Handle, execution: Execution, waits: list[Wait]) -> None:
        approvals = [each for each in waits if each.kind == "approval"]
        if execution.approver is None or not approvals:
            execution.status, waiting = "waiting", RunWaiting(execution.id, waits)
            waiting.ctx = execution.scope.ctx
            raise waiting
        answer = await settled(execution.approver(Approval(approvals[0].message, approvals[0].data)))
        with suppress(StoreError):  # it has timed out, or somebody else has answered
            await self._answer(run, approvals[0].id, answer is True)

    async def _outcome(self, run: Handle, ending: asyncio.Future[bytes]) -> dict[str, Any]:
        try:
            outcome: dict[str, Any] = unpack(ending.result())
        except temporal.WorkflowFailureError as error:
            raise StoreError(f"Temporal ended the run {run.id.removeprefix(_PREFIX)}: {error.cause}") from None
        if "bytes" in outcome:
            pieces = [await self._query(run, "outcome", start) for start in range(0, outcome["bytes"], LARGEST)]
            outcome = unpack(b"".join(pieces))
        return outcome

    async def _waits(self, run: Handle) -> list[Wait]:
        if (await run.describe()).status != temporal.WorkflowExecutionStatus.RUNNING:
            return []
        return [Wait(*each) for each in unpack(await self._query(run, "state", None))["waits"]]

    async def _query(self, run: Handle, name: str, argument: Any) -> bytes:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                answer: bytes = await run.query(name, args=[argument], rpc_timeout=timedelta(seconds=self._patience))
                return answer
            except (RPCError, temporal.WorkflowQueryFailedError) as error:
                if isinstance(error, RPCError) and error.status not in _SILENT:
                    raise
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"no worker answers for the run {run.id.removeprefix(_PREFIX)} ({error}). It goes on once one "
                        "with its modules does: start one with `qplan worker`, then `qplan resume`"
                    ) from None
                await asyncio.sleep(0.2)

    async def _answer(self, run: Handle, name: str, answer: Any) -> None:
        if len(data := pack([name, answer])) > LARGEST:
            raise StoreError(too_large("the result takes", data))
        try:
            await run.execute_update("answer", data, rpc_timeout=timedelta(seconds=self._patience))
        except temporal.WorkflowUpdateFailedError as error:
            raise StoreError(str(error.cause)) from None
        except temporal.WorkflowUpdateRPCTimeoutOrCancelledError:
            raise StoreError("no worker took the answer in time: `qplan show` tells whether it still waits") from None

    async def _started(self, run: Handle) -> Any:
        async for event in run.fetch_history_events(page_size=1):
            return await self._unpacked(event.workflow_execution_started_event_attributes.input)

    async def _calls(self, run: Handle) -> list[CallInfo]:
        calls: dict[int, CallInfo] = {}
        async for event in run.fetch_history_events():
            when = event.event_time.ToNanoseconds() / 1e9
            if event.HasField("activity_task_scheduled_event_attributes"):
                sent = await self._unpacked(event.activity_task_scheduled_event_attributes.input)
                label = " ".join(filter(None, [sent["module"], sent["operation"]]))
                about = (sent["id"], sent["line"], label, preview(sent["arguments"]))
                calls[event.event_id] = CallInfo(*about, "started", when, None)
            elif event.HasField("activity_task_completed_event_attributes"):
                completed = event.activity_task_completed_event_attributes
                reply, key = await self._unpacked(completed.result), completed.scheduled_event_id
                state = "failed" if "error" in reply else "open" if "asks" in reply else "done"
                error = reply.get("error", {}).get("message")
                calls[key] = calls[key]._replace(state=state, ended=when, result=reply.get("value"), error=error)
        return [*{call.id: call for call in calls.values()}.values()]

    async def _unpacked(self, payloads: Any) -> Any:
        async with self._connected() as client:
            return unpack((await client.data_converter.decode(payloads.payloads))[0])

    @asynccontextmanager
    async def _run(self, run_id: str) -> AsyncIterator[Handle]:
        async with self._connected() as client:
            try:
                yield client.get_workflow_handle(_PREFIX + checked_id(run_id))
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                raise StoreError(
                    f"there is no run {run_id!r} on Temporal: `qplan runs` lists those there are"
                ) from None

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[temporal.Client]:
        if isinstance(self._server, str):
            try:
                self._server = await temporal.Client.connect(self._server)
            except (RuntimeError, ValueError) as error:
                reason = str(error)[:200]
                raise StoreError(
                    f"no Temporal server answers at {self._server}: give its HOST:PORT ({reason})"
                ) from None
        try:
            yield self._server
        except RPCError as error:
            raise StoreError(f"Temporal refused the request: {error}") from None


def _refuse_what_workers_decide(options: Mapping[str, Any]) -> None:
    granted: Permissions = options.get("permissions") or Permissions()
    is_usual = (
        not (granted.read or granted.write or granted.net) and os.path.abspath(granted.root or ".") == os.getcwd()
    )
    named = [name for name in ("layers", "env", "metadata") if options.get(name)] + ["permissions"] * (not is_usual)
    if named:
        what = named[0].replace("layers", "hooks and layers")
        raise StoreError(f"on Temporal the workers make the calls, so give the {what} to them and not to the run")


def _concluded(execution: Execution, outcome: dict[str, Any], since: int | None) -> ExecutionContext:
    if outcome["status"] == "invalid":
        raise PlanInvalid([Diagnostic(*each) for each in outcome["diagnostics"]])
    for line in outcome["printed"][outcome["shown"] if since is None else since :]:
        execution.print(line)
    execution.status, execution.result = outcome["status"], outcome["result"]
    execution.variables, execution.step_ids = [*outcome["variables"]], outcome["step_ids"]
    for part, slot in (("variables", slots.variable), ("steps", slots.result), ("errors", slots.error)):
        execution.scope.cells.update({slot(name): CellType(value) for name, value in outcome[part].items()})
    if "error" in outcome:
        error = decoded(outcome["error"])
        error.ctx = execution.scope.ctx
        raise error
    return execution.scope.ctx


async def _info(found: temporal.WorkflowExecution) -> RunInfo:
    memo, states = await found.memo(), temporal.WorkflowExecutionStatus
    status, error = memo.get("status", "running"), memo.get("error") or None
    if found.status and found.status not in (states.RUNNING, states.COMPLETED):
        status, error = "failed", f"the workflow ended as {found.status.name.lower()}"
    times = (found.start_time.timestamp(), (found.close_time or found.start_time).timestamp())
    return RunInfo(found.id.removeprefix(_PREFIX), status, memo.get("title") or None, *times, error)
