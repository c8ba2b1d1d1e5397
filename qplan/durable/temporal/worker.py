"""A Temporal worker: it runs plans as workflows, and their calls as activities."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any
from weakref import WeakValueDictionary

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import ExecuteWorkflowInput, Interceptor, Plugin, Worker, WorkflowInboundInterceptor

from ...errors import PlanInvalid
from ...modules.registry import ModuleRegistry
from ...plan import Plan
from ...policy.limits import Limits
from ...policy.permissions import Permissions
from ...runtime.call import Layer
from ..records import origins_of
from .activity import CallActivity, WorkerSetup
from .history import with_past
from .payloads import CALL, CHECK, pack, unpack
from .run_ids import claim
from .workflow import PlanWorkflow

#: How long the calls get to end when the worker is stopped.
_SHUTDOWN = timedelta(seconds=30)
#: Twice what one run can have in flight, so that its calls do not keep out those of others while they queue.
_MOST_CALLS = 1000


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
    # An activity hears of its cancellation only in the reply to a heartbeat.
    between_heartbeats = min(heartbeat / 4, 0.5)
    setup = WorkerSetup(registry, granted, layers, shared, between_heartbeats, WeakValueDictionary())

    @activity.defn(name=CHECK)
    async def check(request: bytes) -> bytes:
        """What a run takes from its first worker, and so finds in its history on any other."""
        started = unpack(request)
        try:
            own = replace(limits or Limits(), **started["limits"])
            given: Any = {"params": started["params"], "limits": own, "permissions": granted}
            checking = {"registry": registry, "inject_quoted": started["inject_quoted"], "origins": origins_of(started)}
            plan = await asyncio.to_thread(Plan, started["source"], **given | checking)
            launch = await plan.launch(given | {"review": started.get("is_reviewed")})
            assert launch.program and launch.program.main.code  # It is compiled on first use.
        except PlanInvalid as error:
            return pack({"status": "invalid", "diagnostics": error.diagnostics[:200], "error": {"message": str(error)}})
        if started.get("is_named"):
            await claim(client, activity.info().workflow_id or "", task_queue)
        return pack(terms | {"limits": own.to_dict()})

    @activity.defn(name=CALL)
    async def call(request: bytes, more: bytes = b"{}") -> bytes:
        return await CallActivity(unpack(request) | unpack(more), setup).run()

    config = client.config(active_config=True)
    # The plugins have done their work on the client, and might undo this change.
    config["plugins"] = []
    config["data_converter"] = with_past(
        client.data_converter, lambda workflow_id: client.get_workflow_handle(workflow_id).fetch_history_events()
    )
    return Worker(
        Client(**config),
        plugins=[plugin for plugin in client.config()["plugins"] if isinstance(plugin, Plugin)],
        task_queue=task_queue,
        workflows=[PlanWorkflow],
        activities=[check, call],
        interceptors=[ModulesInterceptor(registry, shared)],
        # The only switch for the SDK's 2-second limit on computing, past which a run would hang. With it, plans
        # compute in the worker's event loop, and the workflow sets a limit of its own.
        debug_mode=True,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(heartbeat, 5)),
        max_heartbeat_throttle_interval=timedelta(seconds=between_heartbeats),
        max_concurrent_activities=_MOST_CALLS,
        graceful_shutdown_timeout=_SHUTDOWN,
    )


class ModulesInterceptor(Interceptor):
    """Hands each workflow its worker's modules, as the SDK makes one with no arguments."""

    def __init__(self, registry: ModuleRegistry, shared: dict[str, Any]) -> None:
        self._given = {"registry": registry, "shared": shared}

    def workflow_interceptor_class(self, input: Any) -> type[WorkflowInboundInterceptor]:
        given = self._given

        class WithModules(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                vars(workflow.instance()).update(given)
                return await super().execute_workflow(input)

        return WithModules
