"""A Temporal worker: it runs plans as workflows, and their calls as activities."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import ExecuteWorkflowInput, Interceptor, Worker, WorkflowInboundInterceptor

from ..errors import PlanFailed, PlanInvalid, PlanWaiting
from ..limits import Limits
from ..modules.registry import ModuleRegistry
from ..permissions import Permissions
from ..plan import Plan
from ..program import Place, Site
from ..runtime.context import Approval
from ..runtime.dispatch import Call, Layer, Proceed
from ..runtime.threads import runs_on
from ..values.kinds import Future
from ..values.plain import plain_copy
from .failures import encoded, final
from .payloads import CALL, CHECK, LARGEST, pack, too_large, unpack
from .records import Wait, approval_id, handle
from .workflow import PlanWorkflow

#: How long the calls get to end when the worker is stopped.
_SHUTDOWN = timedelta(seconds=30)


def make_worker(
    client: Client,
    task_queue: str,
    registry: ModuleRegistry,
    *,
    limits: Limits | None = None,
    permissions: Permissions | None = None,
    layers: Sequence[Layer] = (),
    env: Any = None,
    metadata: Any = None,
    heartbeat: float = 20,
    history: int = 45_000,
) -> Worker:
    """A call is in doubt once its worker has been silent for `heartbeat` seconds. A run may have `history` events."""
    shared = {"env": env, "metadata": metadata}
    terms = {"heartbeat": heartbeat, "history": history, "has_layers": bool(layers)}
    granted = (permissions or Permissions()).anchored()
    # Each call is made as the one call of a run of its own, which gives it its context, limits and resources.
    carrier = Plan("echo", permissions=granted)

    @activity.defn(name=CHECK)
    async def check(request: bytes) -> bytes:
        """What a run takes from its first worker, and so finds in its history on any other."""
        started = unpack(request)
        try:
            own = replace(limits or Limits(), **started["limits"])
            given = {"params": started["params"], "limits": own, "permissions": granted}
            plan = await asyncio.to_thread(
                Plan, started["source"], registry=registry, inject_quoted=started["inject_quoted"], **given
            )
            await plan.run(store=_Trial(), **given)
        except PlanInvalid as error:
            return pack({"status": "invalid", "diagnostics": error.diagnostics[:200], "error": {"message": str(error)}})
        return pack(terms | {"limits": asdict(own)})

    @activity.defn(name=CALL)
    async def call(request: bytes) -> bytes:
        beating = asyncio.create_task(_beat(min(heartbeat / 4, 0.5)))
        try:
            return await _Errand(unpack(request), registry).reply(carrier, layers, shared)
        finally:
            beating.cancel()

    return Worker(
        client,
        task_queue=task_queue,
        workflows=[PlanWorkflow],
        activities=[check, call],
        interceptors=[Furnisher(registry, shared)],
        # The only switch for the SDK's 2-second limit on computing, past which a run would hang. With it, plans
        # compute in the worker's event loop, and the workflow sets a limit of its own.
        debug_mode=True,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(heartbeat, 5)),
        # An activity hears of its cancellation only in the reply to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=min(heartbeat / 4, 0.5)),
        graceful_shutdown_timeout=_SHUTDOWN,
    )


class Furnisher(Interceptor):
    """Hands each workflow its worker's modules, as the SDK makes one with no arguments."""

    def __init__(self, registry: ModuleRegistry, shared: dict[str, Any]) -> None:
        self._given = {"registry": registry, "shared": shared}

    def workflow_interceptor_class(self, input: Any) -> type[WorkflowInboundInterceptor]:
        given = self._given

        class Furnishing(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                vars(workflow.instance()).update(given)
                return await super().execute_workflow(input)

        return Furnishing


class _Trial:
    """A store that checks a run's params, and runs nothing."""

    async def drive(self, plan: Plan, options: Any, execution: Any) -> None:
        execution().program.main.code  # noqa: B018 (compiled on first use)


async def _beat(seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        activity.heartbeat()


class _Errand:
    """One call that the workflow has sent."""

    def __init__(self, request: dict[str, Any], registry: ModuleRegistry) -> None:
        self._request, self._registry = request, registry
        self._reply: dict[str, Any] = {"printed": []}
        #: What the module gave, if a layer then asks for approval: the call is not made again after the answer.
        self._kept: dict[str, Any] = {}
        self._abandoned: list[Any] = []

    async def reply(self, carrier: Plan, layers: Sequence[Layer], shared: dict[str, Any]) -> bytes:
        request, reply = self._request, self._reply
        options = {"layers": [self._outer, *layers, self._inner], "approver": self._approve, "output": self, **shared}
        try:
            await carrier.run(run_id=request["run"], limits=Limits(**request["limits"]), **options)
        except PlanFailed as error:
            reply["error"] = encoded(error) | {"module": None}
        except PlanWaiting:
            if "asks" not in reply:
                reply["error"] = encoded(PlanFailed("the module raised PlanWaiting, which only a store may do"))
        except asyncio.CancelledError:
            details = activity.cancellation_details()
            if not (details and details.cancel_requested):
                raise
            reply["error"] = encoded(PlanFailed("the call was cancelled"))
        reply["is_running"] = await runs_on(lambda: any(job.is_running for job, *_ in self._abandoned))
        # The server would refuse it, and take the call for one that never ended.
        if len(data := pack(reply)) > LARGEST:
            return pack(
                {"error": encoded(final(too_large("the call was made, but its result takes", data), "payload"))}
            )
        return data

    async def _outer(self, carried: Call, proceed: Proceed) -> None:
        request, scope = self._request, carried.scope
        module = self._registry.describe(request["module"])
        operation = module and next((o for o in module.operations.values() if o.name == request["operation"]), None)
        if module is None or operation is None:
            raise final(f"a worker lacks the module '{request['module']}': give all of them the same modules", "module")
        self._abandoned, scope.early = scope.run.abandoned, self
        carried.ctx.call_id = f"{request['run']}:{request['id']}"
        site = Site(carried.site.key, Place(request["line"], tuple(request["steps"])), module, operation, (), True)
        call = replace(carried, id=request["id"], operation=operation, site=site)
        self._reply["value"] = await proceed(call.with_arguments(request["arguments"]))

    async def _inner(self, call: Call, proceed: Proceed) -> Any:
        if "value" in self._request:
            value, is_future = self._request["value"], self._request["future"]
        elif is_future := type(value := await proceed(call)) is Future:
            value = await value.value()
        self._kept.update(value=value, future=is_future)
        self._reply["future"] = is_future
        return value

    def _approve(self, approval: Approval) -> bool:
        message, data = str(approval.message), plain_copy(approval.data, "the data")
        name = handle(approval_id(self._request["id"], message, data))
        if name not in self._request["answers"]:
            self._reply.update(asks=Wait(name, "approval", self._request["line"], message, data), kept=self._kept)
            raise PlanWaiting
        return self._request["answers"][name] is True

    def variables_are_read(self) -> None:
        raise final("on Temporal a module cannot read the plan's variables: pass them as arguments", "variables")

    def write(self, text: str) -> None:
        self._reply["printed"].append(text.removesuffix("\n"))
