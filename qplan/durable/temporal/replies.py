"""What an activity's reply says of its call. `None` stands for the reply of a worker that was lost."""

from __future__ import annotations

from typing import Any

from temporalio.exceptions import ActivityError, TimeoutError as TimedOut, is_cancelled_exception

from ...runtime.call import Call, failure_of
from ...runtime.futures import spawn
from ..failures import decoded
from .payloads import QUEUED


def was_not_made(error: ActivityError) -> bool:
    """Whether an activity was cancelled before a worker had it, or its worker was lost while the call queued."""
    if isinstance(error.cause, TimedOut):
        return list(error.cause.last_heartbeat_details) == [QUEUED]
    return is_cancelled_exception(error) and not error.started_event_id


def may_have_acted(reply: dict[str, Any] | None) -> bool:
    if reply is None:
        return True
    if error := reply.get("error"):
        # In format 1 only these two errors tell of a doubt.
        return bool(error.get("in_doubt", error["code"] == "timeout" or error["message"] == "the call was cancelled"))
    return bool(reply["kept"]) if "asks" in reply else "again" not in reply


def value_of(call: Call, reply: dict[str, Any]) -> Any:
    """The value of a call that has ended, or its error. A future's has been waited for by the activity."""

    def result() -> Any:
        if "error" in reply:
            raise failure_of(call, decoded(reply["error"]))
        return reply["value"]

    async def later() -> Any:
        return result()

    is_future = reply.get("fails_when_joined" if "error" in reply else "future")
    return spawn(call.scope, later()) if is_future else result()


def state_of(reply: dict[str, Any]) -> str:
    """The state of a call, given its activity's reply."""
    if "state" in reply:
        return str(reply["state"])
    return "failed" if "error" in reply else "open" if "asks" in reply or "again" in reply else "done"
