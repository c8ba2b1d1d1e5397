"""One call of a run on Temporal, as the worker makes it."""

from __future__ import annotations

import asyncio
from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from temporalio import activity

from ...changes import Change
from ...compile.program import Location, Site
from ...errors import PlanFailed, PlanWaiting
from ...flows.records import Source, Sources
from ...modules.registry import ModuleRegistry
from ...policy.gates import Gate
from ...policy.limits import Limits
from ...policy.permissions import Permissions
from ...runtime.approvals import Question
from ...runtime.call import Call, Layer, Proceed
from ...runtime.callers_review import CallersReview, callers_review
from ...runtime.context import Approval
from ...runtime.execution import call_module
from ...runtime.outcomes import Delivery, Outcome, may_repeat
from ...runtime.review import change_of, exact_signature, refusal
from ...runtime.settings import Settings
from ...runtime.state import RunState
from ...runtime.threads import runs_on
from ...values.kinds import Future
from ...values.plain import plain_copy
from ..failures import encoded, final
from ..records import Wait, approval_id, handle, review_id, review_wait
from .changed_schemas import operation_of
from .heartbeats import Heartbeats
from .payloads import LARGEST, pack, too_large
from .replies import state_of


class WorkerSetup(NamedTuple):
    """What the calls of one worker share."""

    registry: ModuleRegistry
    permissions: Permissions
    layers: Sequence[Layer]
    #: The options `env` and `metadata`.
    shared: dict[str, Any]
    seconds_between_heartbeats: float
    #: By run id, for as long as a call or its thread holds a place there.
    gates: MutableMapping[str, Gate]


class CallActivity:
    """Its reply has the call's `value` or `error`, a question that it `asks`, or the wish to be sent `again`."""

    def __init__(self, request: dict[str, Any], setup: WorkerSetup) -> None:
        # A workflow of an earlier release sends none of these.
        usual = {"key": f"{request['run']}:{request['id']}", "caps_concurrency": False, "room": 0}
        self._request: dict[str, Any] = usual | request
        self._setup = setup
        self._operation = operation_of(setup.registry, request["module"], request["operation"])
        self._reply: dict[str, Any] = {"printed": []}
        #: What the module gave, if a layer then asks for approval: the call is not made again after the answer.
        self._kept: dict[str, Any] = {}
        self._abandoned: list[Any] = []
        self._delivery = Delivery()
        self._delivery.may_have_acted = "value" in request or activity.info().attempt > 1

    async def run(self) -> bytes:
        operation = self._operation
        is_paced = bool(operation and operation.throttle and not may_repeat(operation) and "value" not in self._request)
        with Heartbeats(self._setup.seconds_between_heartbeats, is_paced) as heartbeats:
            await self._make(heartbeats)
            self._reply["is_running"] = await runs_on(lambda: any(job.is_running for job, *_ in self._abandoned))
            data = pack(self._reply)
            # The server would refuse it, and take the call for one that never ended.
            if len(data) > LARGEST:
                return self._without_result(too_large("the call was made, but its result takes", data), "payload")
            if len(data) > self._request["room"] and not await heartbeats.history_has_room(len(data)):
                return self._without_result("the run's history had no room for the result", "history")
            return data

    async def _make(self, heartbeats: Heartbeats) -> None:
        try:
            self._reply["value"] = await self._call(heartbeats)
        except PlanFailed as error:
            self._fail(error)
        except PlanWaiting:
            if "asks" not in self._reply:
                self._fail(PlanFailed("the module raised PlanWaiting, which only a store may do"))
        except asyncio.CancelledError:
            details = activity.cancellation_details()
            if details and details.cancel_requested:
                self._fail(PlanFailed("the call was cancelled"))
            elif self._delivery.may_have_acted:
                raise
            else:  # The worker is stopping, say, and the module has not had the call.
                self._reply["again"] = True

    def _fail(self, error: PlanFailed) -> None:
        error.in_doubt = self._delivery.outcome(error) is Outcome.IN_DOUBT
        self._reply["error"] = encoded(error) | {"module": None}

    def _without_result(self, message: str, code: str) -> bytes:
        """A reply that ends the run, and says for `show` how the call itself ended."""
        error = final(message, code)
        error.in_doubt = self._delivery.may_have_acted
        return pack({"error": encoded(error), "state": state_of(self._reply), "is_history_full": code == "history"})

    async def _call(self, heartbeats: Heartbeats) -> Any:
        request = self._request
        setup = self._setup
        module = setup.registry.describe(request["module"])
        if module is None or self._operation is None:
            raise final(f"a worker lacks the module '{request['module']}': give all of them the same modules", "module")
        settings = Settings(
            params={},
            run_id=request["run"],
            limits=Limits(**request["limits"]),
            permissions=setup.permissions,
            layers=[*setup.layers, self._inner],
            approver=self._approve,
            output=self,
            **setup.shared,
        )
        run = RunState(settings, clock=heartbeats)
        self._abandoned = run.abandoned
        run.scope.early = self
        if request["caps_concurrency"]:
            # The workflow counts the calls in flight. Only here is it known when the thread of a hung one ends.
            run.scope.gate = setup.gates.setdefault(request["run"], run.gate)
        place = Location(request["line"], tuple(request["steps"]))
        site = Site(request["id"], place, module, self._operation, (), guarded=True)
        return await call_module(
            run, site, request["arguments"], call_id=request["id"], key=request["key"], delivery=self._delivery
        )

    async def _inner(self, call: Call, proceed: Proceed) -> Any:
        if "value" in self._request:
            value = self._request["value"]
            is_future = self._request["future"]
        else:
            if "sources" in self._request:
                self._review_again(call)
            if "plan_sources" in self._request:
                callers_review.set(CallersReview(call, self._sources("plan_sources"), self._clear_inner))
            had_acted = self._delivery.may_have_acted
            value = await proceed(call)
            is_future = type(value) is Future
            if is_future:
                # The module has only begun its work, so it is the future's ending that tells whether it had an effect.
                self._delivery.may_have_acted = had_acted
                value = await self._value_of(value)
        self._kept.update(value=value, future=is_future)
        self._reply["future"] = is_future
        return value

    async def _value_of(self, future: Future) -> Any:
        try:
            with self._delivery:
                return await future.value()
        except PlanFailed:
            self._reply["fails_when_joined"] = True
            raise

    def _review_again(self, call: Call) -> None:
        """The workflow had the call approved. If a layer here has changed it since, the person is asked anew."""
        if exact_signature(call) == exact_signature(replace(call, arguments=self._request["arguments"])):
            return
        self._review(call, [change_of(call, self._sources("sources"))], [exact_signature(call)])

    async def _clear_inner(self, call: Call, changes: list[Change], keys: list[str]) -> None:
        self._review(call, changes, keys)

    def _review(self, call: Call, changes: list[Change], keys: list[str]) -> None:
        wait_id = review_id(Question(call.id, 0, changes, keys))
        if not self._answer_to(review_wait(wait_id, changes)):
            raise refusal(len(changes))

    def _sources(self, key: str) -> dict[str, Sources]:
        return {name: tuple(Source(*each) for each in found) for name, found in self._request[key].items()}

    def _approve(self, approval: Approval) -> bool:
        message = str(approval.message)
        data = plain_copy(approval.data, "the data")
        name = handle(approval_id(self._request["id"], message, data))
        return self._answer_to(Wait(name, "approval", self._request["line"], message, data))

    def _answer_to(self, wait: Wait) -> bool:
        """With no answer yet, the activity ends with the question, and is sent again once there is one."""
        if wait.id not in self._request["answers"]:
            self._reply.update(asks=wait, kept=self._kept)
            raise PlanWaiting
        return self._request["answers"][wait.id] is True

    def variables_are_read(self) -> None:
        raise final("on Temporal a module cannot read the plan's variables: pass them as arguments", "variables")

    def write(self, text: str) -> None:
        self._reply["printed"].append(text.removesuffix("\n"))
