"""One run on a Temporal server, as a client asks about it and answers it."""

from __future__ import annotations

import asyncio
import os
import time
from datetime import timedelta
from typing import Any

from temporalio import client as temporal
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import TaskQueueType, WorkflowTaskFailedCause
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, GetWorkflowExecutionHistoryReverseRequest
from temporalio.common import QueryRejectCondition
from temporalio.service import RPCError, RPCStatusCode

from ..records import CallInfo, RunInfo, StoreError, Wait
from .differences import HELD, OUT_OF_DATE, held
from .history import calls_in, unpacked
from .payloads import LARGEST, pack, too_large, unpack

#: After this long the server gives a workflow task to another worker.
TASK_TIMEOUT = timedelta(seconds=30)
#: A worker asks the server for work at least once a minute, however busy its event loop is.
_ALIVE_SECONDS = 90
#: The server can lose a query, so the first try is a short one. Each further try is twice as long.
_FIRST_TRY_SECONDS = 3
_UNANSWERED = (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.FAILED_PRECONDITION)
_WORKERS_FAULTS = (
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE,
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR,
)
#: The SDK's code for a replay that asks for other activities or timers than the history has.
_NONDETERMINISM = "[TMPRL1100]"
_States = temporal.WorkflowExecutionStatus


class WorkersBusy(StoreError):
    """Workers are there, and none has answered in time."""


class RunHeld(StoreError):
    """A worker refuses to go on with a run, as it cannot replay it as it was. Another worker may."""


class RemoteRun:
    def __init__(self, client: temporal.Client, workflow_id: str, run_id: str, worker_timeout: float) -> None:
        self.id = run_id
        self.handle = client.get_workflow_handle(workflow_id)
        self._client = client
        self._worker_timeout = worker_timeout
        #: The last failure that had been recorded when a follower came, and until when it waits for a new try.
        self._old_failure = 0
        self._new_try_by = 0.0

    async def info(self) -> RunInfo:
        found = await self.handle.describe()
        info = await info_of(found, self.id)
        if found.status == _States.RUNNING and found.raw_description.workflow_extended_info.cancel_requested:
            return info._replace(status="aborted")
        return info

    async def started(self) -> Any:
        """The request that it was started with."""
        async for event in self.handle.fetch_history_events(page_size=1):
            return await unpacked(self._client.data_converter, event.workflow_execution_started_event_attributes.input)

    async def calls(self) -> list[CallInfo]:
        return await calls_in(self.handle.fetch_history_events(), self._client.data_converter)

    async def state(self, since: int | None = None) -> dict[str, Any]:
        """What waits, and the lines that it has printed from `since` on. No worker is asked once it has ended."""
        try:
            state: dict[str, Any] = unpack(await self._query("state", since, QueryRejectCondition.NOT_OPEN))
        except temporal.WorkflowQueryRejectedError:
            return {"waits": []}
        return state | {"waits": [Wait(*each) for each in state["waits"]]}

    async def outcome(self, result: bytes) -> dict[str, Any]:
        """How it ended, given its workflow's result."""
        outcome: dict[str, Any] = unpack(result)
        if "bytes" in outcome:
            pieces = [await self._query("outcome", start) for start in range(0, outcome["bytes"], LARGEST)]
            outcome = unpack(b"".join(pieces))
        return outcome

    async def answer(self, state: dict[str, Any], wait_id: str, answer: Any) -> bool:
        """Answer one of the waits of `state`. False if it has timed out meanwhile, or somebody else was first."""
        if "places" not in state:
            raise StoreError("a worker runs an earlier qplan, and would not hear this answer: upgrade the workers")
        token = os.urandom(8).hex()
        question = next(str(wait) for wait in state["waits"] if wait.id == wait_id)
        about = {"place": state["places"][wait_id], "question": question[:400], "token": token}
        if len(data := pack([wait_id, answer, about])) > LARGEST:
            raise StoreError(too_large("the result takes", data))
        try:
            # An update would say whether it was taken, but a server allows a run only 2,000 of those.
            await self.handle.signal("answer", data)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        try:
            return bool(unpack(await self._query("has_taken", token)))
        except StoreError as error:
            raise type(error)(f"the answer is stored, and counts if it came in time, but {error}") from None

    async def accept(self, difference_id: str) -> None:
        await self.handle.signal("accept", difference_id)

    async def ask_for_a_new_try(self) -> None:
        """A worker's refusal may be out of date, so a follower waits for the server to try the run again.

        The server records only the first of a row of failures. Any new event starts another row.
        """
        if failure := await self._last_failure():
            self._old_failure = failure[0]
            self._new_try_by = time.monotonic() + TASK_TIMEOUT.total_seconds() + self._worker_timeout
            await self.accept("")

    async def check_not_held(self) -> None:
        """Raises if its workflow task keeps failing."""
        failure = await self._last_failure()
        if failure is None:
            return
        event_id, message = failure
        if event_id > self._old_failure or time.monotonic() > self._new_try_by:
            raise RunHeld(f"{self._held_text(message)} Temporal tries it again within ten minutes.")

    async def _last_failure(self) -> tuple[int, str] | None:
        """The event and message of a worker's failure, if no workflow task has succeeded since."""
        if (await self.handle.describe()).raw_description.pending_workflow_task.attempt < 2:
            return None
        execution = WorkflowExecution(workflow_id=self.handle.id)
        request = GetWorkflowExecutionHistoryReverseRequest(namespace=self._client.namespace, execution=execution)
        page = await self._client.workflow_service.get_workflow_execution_history_reverse(request, retry=True)
        for event in page.history.events:
            if event.HasField("workflow_task_completed_event_attributes"):
                break
            failed = event.workflow_task_failed_event_attributes
            if failed.cause in _WORKERS_FAULTS:
                message = str(await self._client.data_converter.decode_failure(failed.failure))
                if OUT_OF_DATE not in message:
                    return event.event_id, message
                if event.event_id > self._old_failure:
                    self._old_failure = event.event_id
                    await self.accept("")  # So that the failure behind this one is recorded.
                break
        return None

    def _held_text(self, failure: str) -> str:
        if HELD in failure:
            failure = failure[failure.index(HELD) :]
        elif _NONDETERMINISM in failure:
            failure = held(f"the plan goes another way than it went ({failure[failure.index(_NONDETERMINISM) :]})")
        else:
            failure = held(failure)
        return f"the run {self.id} is held up: {failure}"

    async def _query(self, name: str, argument: Any, reject: QueryRejectCondition | None = None) -> bytes:
        deadline = time.monotonic() + self._worker_timeout
        # Each try for a piece of an outcome replays the whole run.
        seconds = self._worker_timeout if name == "outcome" else _FIRST_TRY_SECONDS
        while True:
            try:
                timeout = timedelta(seconds=min(seconds, self._worker_timeout))
                answer: bytes = await self.handle.query(
                    name, args=[argument], reject_condition=reject, rpc_timeout=timeout
                )
                return answer
            except temporal.WorkflowQueryFailedError as error:
                is_refusal = HELD in str(error) or _NONDETERMINISM in str(error)
                if is_refusal or time.monotonic() > deadline:
                    raise RunHeld(self._held_text(str(error))) from None
            except RPCError as error:
                if error.status not in _UNANSWERED:
                    raise
                await self.check_not_held()
                if time.monotonic() > deadline:
                    raise await self._why_unanswered() from None
                seconds *= 2
            await asyncio.sleep(0.2)

    async def _why_unanswered(self) -> StoreError:
        if await has_workers(self._client, (await self.handle.describe()).task_queue):
            return WorkersBusy(
                f"the workers are too busy to tell of the run {self.id} within {self._worker_timeout:g} seconds. "
                "It goes on: ask again later, or start another worker"
            )
        return StoreError(
            f"no worker answers for the run {self.id}. It goes on once one with its modules does: "
            "start one with `qplan worker`, then `qplan resume`"
        )


async def has_workers(client: temporal.Client, task_queue: str) -> bool:
    # A worker that has its hands full of one kind of task still asks for the other.
    for kind in (TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY):
        queue = TaskQueue(name=task_queue)
        request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=queue, task_queue_type=kind)
        pollers = (await client.workflow_service.describe_task_queue(request, retry=True)).pollers
        if any(poller.last_access_time.seconds > time.time() - _ALIVE_SECONDS for poller in pollers):
            return True
    return False


async def info_of(found: temporal.WorkflowExecution, run_id: str) -> RunInfo:
    memo = await found.memo()
    status = memo.get("status", "running")
    error = memo.get("error") or None
    if found.status == _States.CANCELED:
        status = "aborted"
    elif found.status and found.status not in (_States.RUNNING, _States.COMPLETED):
        status = "failed"
        error = f"the workflow ended as {found.status.name.lower()}"
    times = (found.start_time.timestamp(), (found.close_time or found.start_time).timestamp())
    return RunInfo(run_id, status, memo.get("title") or None, *times, error)
