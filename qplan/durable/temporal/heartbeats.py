"""What an activity tells the server while it runs: that it is alive, that its call still queues, its reply's size."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.api.common.v1 import Payloads
from temporalio.api.workflowservice.v1 import RecordActivityTaskHeartbeatRequest
from temporalio.service import RPCError

from ...modules.description import Operation
from ...runtime.state import Clock
from .payloads import MOST_HISTORY_BYTES, QUEUED

#: A paced call that has not started after this many seconds says that it queues.
_QUEUED_AFTER = 0.05
_LONGEST_REQUEST = timedelta(seconds=10)


class Heartbeats(Clock):
    """A `with` block around one activity, and the clock of its call."""

    def __init__(self, seconds: float, is_paced: bool) -> None:
        self._seconds = seconds
        self._is_queued = is_paced
        self._has_said_queued = False
        self._has_given_up = False
        self._reply_size = 0
        self._one_at_a_time = asyncio.Lock()
        self._activity: Any = asyncio.current_task()

    def __enter__(self) -> Heartbeats:
        self._beating = asyncio.create_task(self._beat())
        return self

    def __exit__(self, *_: object) -> None:
        self._beating.cancel()

    async def _beat(self) -> None:
        await asyncio.sleep(_QUEUED_AFTER if self._is_queued else self._seconds)
        while True:
            async with self._one_at_a_time:
                if self._is_queued:
                    self._has_said_queued = True
                    await self._send_or_give_up(QUEUED)
                else:
                    activity.heartbeat(self._reply_size)
            await asyncio.sleep(self._seconds)

    async def sending(self, operation: Operation) -> None:
        """A call whose last heartbeat says that it queues is sent again. So it is made only once that is taken back."""
        async with self._one_at_a_time:
            self._is_queued = False
            if self._has_said_queued:
                await self._send_or_give_up(0)

    async def _send_or_give_up(self, details: int) -> None:
        """A heartbeat that got no answer may still arrive, after a later one. The call must then not be made here."""
        with suppress(RPCError):
            if not self._has_given_up and await _send(details):
                return
        self._has_given_up = True
        self._activity.cancel()
        await asyncio.sleep(0)
        raise asyncio.CancelledError  # A layer may have moved the call to a task of its own.

    async def history_has_room(self, size: int) -> bool:
        """Whether a reply of this size fits in the run's history, beside those that other activities are about to give.

        Each tells the server its size, and only then looks at the others, so no two count on the same room.
        """
        client = activity.client()
        self._is_queued = False
        self._reply_size = size
        activity.heartbeat(size)  # The SDK may be holding back an earlier one, which this replaces.
        try:
            await _send(size)
            found = (await client.get_workflow_handle(activity.info().workflow_id or "").describe()).raw_description
        except RPCError:
            return True  # A result is not given up for a question that went unanswered.
        total = found.workflow_execution_info.history_size_bytes
        for pending in found.pending_activities:
            total += sum(await client.data_converter.decode(pending.heartbeat_details.payloads))
        return total <= MOST_HISTORY_BYTES


async def _send(details: int) -> bool:
    """A heartbeat that the server has stored when this returns, unlike the SDK's. False if the call is to stop."""
    client = activity.client()
    request = RecordActivityTaskHeartbeatRequest(
        namespace=client.namespace,
        task_token=activity.info().task_token,
        details=Payloads(payloads=await client.data_converter.encode([details])),
    )
    response = await client.workflow_service.record_activity_task_heartbeat(request, timeout=_LONGEST_REQUEST)
    return not response.cancel_requested
