"""Durable runs on a Temporal server, from the side that starts and answers them."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from ...errors import PlanAborted
from ...launch import Launch
from ...modules.registry import ModuleRegistry
from ...options import EnvironmentOptions, ResumeOptions, SourceOptions, check_options
from ...params import param_values
from ...policy.limits import Limits
from ...policy.permissions import Permissions
from ...runtime.context import ExecutionContext
from ...runtime.execution import ended_by
from ...runtime.preparation import Preparation
from ...runtime.settings import settings_of
from ...runtime.state import RunState
from ...runtime.trace import Tracer
from ...values.plain import plain_copy
from ..records import Decisions, RunInfo, StoreError, checked_id, choose, refuse_changes
from .payloads import FORMAT, LARGEST, WORKFLOW, pack, too_large

try:
    from temporalio import client as temporal
    from temporalio.api.common.v1 import WorkflowExecution
    from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
    from temporalio.common import WorkflowIDReusePolicy
    from temporalio.exceptions import WorkflowAlreadyStartedError
    from temporalio.service import RPCError, RPCStatusCode
except ImportError:
    raise StoreError("Temporal needs an extra: install qplan with [temporal]") from None

from .following import end_tasks, follow, in_background
from .remote import TASK_TIMEOUT, RemoteRun, RunHeld, has_workers, info_of
from .run_ids import CLAIM, claim_id

if TYPE_CHECKING:
    from temporalio.worker import Worker

T = TypeVar("T")

_PREFIX = "qplan:"
#: How long an abort waits for the run to end. It ends in any case, once a worker has heard of the abort.
_ABORT_SECONDS = 5


class TemporalStore:
    """Pass one as `store=` to have workers run a plan. It has the methods of `RunStore`.

    `server` is a `HOST:PORT`, or a `temporalio.client.Client` for any other namespace, TLS or a payload codec.
    `worker_timeout` is how many seconds to wait for a worker to answer.
    """

    def __init__(self, server: str | temporal.Client, task_queue: str = "qplan", *, worker_timeout: float = 30) -> None:
        self._server, self.task_queue, self._worker_timeout = server, task_queue, worker_timeout

    async def worker(self, registry: ModuleRegistry | None = None, **options: Any) -> Worker:
        """A worker for this task queue, to use with `async with`. `docs/temporal.md` lists the options."""
        from .worker import make_worker

        async with self._connected() as client:
            return make_worker(client, self.task_queue, registry or ModuleRegistry(), **options)

    async def run(self, source: str, **options: Unpack[SourceOptions]) -> ExecutionContext:
        """`run_qplan` for a client that does not have the modules: a worker checks the plan."""
        check_options(options, SourceOptions)
        local = _local_run(options)
        await Preparation(source, None).do(param_values, options.get("params") or {}, local.limits)
        return await self._start(
            {"source": source, "inject_quoted": bool(options.get("inject_quoted"))}, options, local
        )

    async def drive(self, launch: Launch) -> ExecutionContext:
        """What `Plan.run` calls. A run whose id is on the server already is followed to its end."""
        plan = {"source": launch.source, "inject_quoted": launch.inject_quoted, "origins": launch.origins}
        return await self._start(plan, launch.options, _following(launch))

    async def judges_errors(self, run_id: str | None) -> bool:
        """Never: `resume` follows a stored run without its plan."""
        return False

    async def resume(
        self,
        run_id: str,
        *,
        retry: bool | Collection[str] = False,
        results: Mapping[str | None, Any] | None = None,
        accept: str | None = None,
        registry: ModuleRegistry | None = None,
        **options: Unpack[ResumeOptions],
    ) -> ExecutionContext:
        """Pass on what a person has said of the calls in doubt, and follow the run to its end or its next wait.

        `accept` is the id in a worker's report of replayed calls that differ from the stored ones.
        """
        check_options({"registry": registry}, EnvironmentOptions)
        check_options(options, ResumeOptions)
        async with self._run(run_id) as run:
            local = _local_run({**options, "run_id": run_id})
            await _take_up(run, accept, local)
            if retry or results:
                state = await run.state()
                for wait_id, answer in Decisions(retry, results or {}).answers(run_id, state["waits"]).items():
                    await _answer(run, state, wait_id, answer)
            return await follow(run, local, None)

    async def started_with(self, run_id: str) -> dict[str, Any]:
        """A run's `source`, `params` and the `limits` that it asked for."""
        async with self._run(run_id) as run:
            return dict(await run.started())

    async def approve(self, run_id: str, approval: str | None = None) -> None:
        """Say yes to an approval. The run carries on at once."""
        await self._decide(run_id, approval, True)

    async def reject(self, run_id: str, approval: str | None = None) -> None:
        await self._decide(run_id, approval, False)

    async def runs(self) -> list[RunInfo]:
        runs = [await info_of(each, each.id.removeprefix(_PREFIX)) for each in await self._workflows(WORKFLOW)]
        return sorted(runs, key=lambda run: -run.created)

    async def show(self, run_id: str) -> RunInfo:
        async with self._run(run_id) as run:
            info = await run.info()
            started = await run.started()
            info = info._replace(source=started["source"], params=started["params"], calls=await run.calls())
            try:
                if info.status in ("running", "waiting"):
                    await run.check_not_held()
                return info._replace(waits=(await run.state())["waits"] if info.status == "waiting" else [])
            except RunHeld as held:
                return info._replace(error=str(held))

    async def delete(self, run_id: str) -> None:
        """Remove a run that has ended or waits, and free its id. The server does so within a few seconds."""
        if not await self._remove(run_id):
            raise _no_such_run(run_id)

    async def _remove(self, run_id: str) -> bool:
        """False if the server has nothing of this run."""
        async with self._connected() as client:
            run = self._remote(client, run_id)
            info = await _unless_missing(run.info())
            if info and info.status == "running":
                raise StoreError(
                    f"the run {run_id} is going on: let it end, or cancel its workflow {run.handle.id} first"
                )
            # The claim goes last, so that the id is not free while the run is there.
            deleted = [await _delete(client, each) for each in (run.handle.id, claim_id(run.handle.id))]
            return any(deleted)

    async def prune(self, older_than: float) -> list[str]:
        """Remove old runs that completed or stopped, and free the ids of old runs that the server has forgotten."""
        cutoff = time.time() - older_than
        runs = {run.id: run for run in await self.runs()}
        ids = [run.id for run in runs.values() if run.status in ("completed", "stopped") and run.updated < cutoff]
        async with self._connected() as client:
            for claim in await self._workflows(CLAIM):
                run = self._remote(client, claim.id.removeprefix(claim_id(_PREFIX)))
                is_old = run.id not in runs and claim.start_time.timestamp() < cutoff
                if is_old and await _unless_missing(run.info()) is None:  # A listing lags behind.
                    ids.append(run.id)
        for run_id in ids:
            await self._remove(run_id)  # The server may have forgotten it since it was listed.
        return ids

    async def _workflows(self, kind: str) -> list[temporal.WorkflowExecution]:
        async with self._connected() as client:
            found = client.list_workflows(f"WorkflowType = '{kind}'")
            return [each async for each in found if each.task_queue == self.task_queue]

    async def _decide(self, run_id: str, approval: str | None, is_approved: bool) -> None:
        async with self._run(run_id) as run:
            state = await run.state()
            await _answer(run, state, choose(run_id, state["waits"], "approval", approval).id, is_approved)

    async def _start(self, plan: dict[str, Any], options: Mapping[str, Any], local: RunState) -> ExecutionContext:
        _refuse_what_workers_decide(options)
        usual = Limits().to_dict()
        started = {
            "format": FORMAT,
            "id": checked_id(local.id),
            "is_named": bool(options.get("run_id")),
            "is_reviewed": bool(options.get("review")),
            **plan,
            "params": plain_copy(dict(options.get("params") or {})),
            "limits": {name: value for name, value in local.limits.to_dict().items() if value != usual.get(name)},
        }
        if len(request := pack(started)) > LARGEST:
            raise StoreError(too_large("the plan and its params take", request))
        starting = None
        try:
            if local.is_aborted:
                raise asyncio.CancelledError
            async with self._connected() as client:
                run = self._remote(client, local.id)
                if not (started["is_named"] and await _was_claimed(client, run)):
                    await self._find_worker(client)
                    starting = in_background(self._start_workflow(client, run, request))
                    if await asyncio.shield(starting):
                        return await follow(run, local, 0)
                refuse_changes(run.id, await run.started(), started)
                await _take_up(run, None, local)
                return await follow(run, local, None)
        except asyncio.CancelledError:
            # Any other cancellation leaves the run going.
            if not local.is_aborted:
                await end_tasks(starting)
                raise
            if starting:
                await asyncio.wait([starting])
            await self._abort(started)
            raise ended_by(local, PlanAborted("the run was aborted")) from None

    async def _start_workflow(self, client: temporal.Client, run: RemoteRun, request: bytes) -> bool:
        """False if the server has a run of this id."""
        try:
            await client.start_workflow(
                WORKFLOW,
                request,
                id=run.handle.id,
                task_queue=self.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                task_timeout=TASK_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            return False
        return True

    async def _abort(self, started: dict[str, Any]) -> None:
        """Cancel the run, if it has been started."""
        async with self._connected() as client:
            run = self._remote(client, started["id"])
            if stored := await _unless_missing(run.started()):
                refuse_changes(run.id, stored, started)
                await _unless_missing(run.handle.cancel())
                with suppress(TimeoutError, temporal.WorkflowFailureError):
                    await asyncio.wait_for(run.handle.result(), _ABORT_SECONDS)

    async def _find_worker(self, client: temporal.Client) -> None:
        deadline = time.monotonic() + self._worker_timeout
        while not await has_workers(client, self.task_queue):
            if time.monotonic() > deadline:
                raise StoreError(f"no worker serves the task queue {self.task_queue}: start one with `qplan worker`")
            await asyncio.sleep(0.05)

    def _remote(self, client: temporal.Client, run_id: str) -> RemoteRun:
        return RemoteRun(client, _PREFIX + checked_id(run_id), run_id, self._worker_timeout)

    @asynccontextmanager
    async def _run(self, run_id: str) -> AsyncIterator[RemoteRun]:
        async with self._connected() as client:
            run = self._remote(client, run_id)
            try:
                yield run
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                await _was_claimed(client, run)
                raise _no_such_run(run_id) from None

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


def _following(launch: Launch) -> RunState:
    """The state with which a client follows a run. The review itself is the workflow's, which asks the client."""
    local = launch.new_run(review=None)
    local.settings = launch.settings
    return local


def _local_run(options: Mapping[str, Any]) -> RunState:
    """The state with which a client follows a run whose plan it has not checked."""
    permissions = (options.get("permissions") or Permissions()).anchored()
    settings = settings_of(options, {}, options.get("limits") or Limits(), permissions)
    on_event = options.get("on_event")
    return RunState(settings, tracer=Tracer([on_event], settings.run_id) if on_event else None)


async def _was_claimed(client: temporal.Client, run: RemoteRun) -> bool:
    """Whether a run of this id has begun. Raises if the server has forgotten it since."""
    claim = await _unless_missing(client.get_workflow_handle(claim_id(run.handle.id)).describe())
    if claim is None or claim.status != temporal.WorkflowExecutionStatus.RUNNING:
        return False
    if await _unless_missing(run.handle.describe()) is None:
        raise StoreError(
            f"the run {run.id} was started on {claim.start_time:%Y-%m-%d} and has ended, but Temporal no longer keeps "
            "it, so running it again would repeat its changes: use another id, or free this one with `qplan delete`"
        )
    return True


async def _take_up(run: RemoteRun, accept: str | None, local: RunState) -> None:
    """Get ready to follow a run that was started earlier."""
    if local.settings.review and not (await run.started()).get("is_reviewed"):
        raise StoreError(f"the run {run.id} was started with no review, and on Temporal it cannot get one later")
    if (await run.info()).status == "aborted":
        raise StoreError(f"the run {run.id} was aborted, and cannot be resumed: start another")
    await run.ask_for_a_new_try()
    if accept:
        await _unless_missing(run.accept(accept))


async def _answer(run: RemoteRun, state: dict[str, Any], wait_id: str, answer: Any) -> None:
    if not await run.answer(state, wait_id, answer):
        raise StoreError(f"{wait_id} has been answered, or no longer waits")


async def _unless_missing(request: Awaitable[T]) -> T | None:
    """None if the server has no such workflow."""
    try:
        return await request
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def _delete(client: temporal.Client, workflow_id: str) -> bool:
    execution = WorkflowExecution(workflow_id=workflow_id)
    request = DeleteWorkflowExecutionRequest(namespace=client.namespace, workflow_execution=execution)
    return await _unless_missing(client.workflow_service.delete_workflow_execution(request)) is not None


def _no_such_run(run_id: str) -> StoreError:
    return StoreError(f"there is no run {run_id!r} on Temporal: `qplan runs` lists those there are")


def _refuse_what_workers_decide(options: Mapping[str, Any]) -> None:
    granted: Permissions = options.get("permissions") or Permissions()
    is_usual = (
        not (granted.read or granted.write or granted.net) and os.path.abspath(granted.root or ".") == os.getcwd()
    )
    named = [name for name in ("layers", "env", "metadata") if options.get(name)] + ["permissions"] * (not is_usual)
    if named:
        what = named[0].replace("layers", "hooks and layers")
        raise StoreError(f"on Temporal the workers make the calls, so give the {what} to them and not to the run")
