"""Reads a run's history on Temporal: for `show`, and for the worker that is about to replay it."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Sequence
from dataclasses import replace
from typing import Any

from temporalio.api.common.v1 import Payload, Payloads
from temporalio.api.history.v1 import HistoryEvent
from temporalio.converter import (
    DataConverter,
    PayloadCodec,
    SerializationContext,
    WithSerializationContext,
    WorkflowSerializationContext,
)

from ..records import CallInfo, preview
from .differences import sent_call
from .payloads import pack, unpack
from .replies import state_of

Events = AsyncIterable[HistoryEvent]


async def unpacked(converter: DataConverter, payloads: Payloads) -> Any:
    return unpack((await converter.decode(payloads.payloads))[0])


async def calls_in(events: Events, converter: DataConverter) -> list[CallInfo]:
    """Each call of a run. One that was sent several times has its last outcome."""
    calls: dict[int, CallInfo] = {}
    async for event in events:
        when = event.event_time.ToNanoseconds() / 1e9
        if event.HasField("activity_task_scheduled_event_attributes"):
            sent = sent_call(await unpacked(converter, event.activity_task_scheduled_event_attributes.input))
            calls[event.event_id] = CallInfo(
                sent.id, sent.line, sent.label, preview(sent.arguments), "started", when, None
            )
        elif event.HasField("activity_task_completed_event_attributes"):
            completed = event.activity_task_completed_event_attributes
            reply = await unpacked(converter, completed.result)
            key = completed.scheduled_event_id
            error = reply.get("error", {}).get("message")
            calls[key] = calls[key]._replace(state=state_of(reply), ended=when, result=reply.get("value"), error=error)
    return [*{call.id: call for call in calls.values()}.values()]


async def past_in(events: Events, converter: DataConverter) -> dict[str, Any]:
    """What a replay is compared with: the call of each activity by its number, up to the event `read_to`."""
    calls = {}
    read_to = 0
    async for event in events:
        if event.HasField("workflow_task_completed_event_attributes"):
            read_to = event.event_id
        elif event.HasField("activity_task_scheduled_event_attributes"):
            scheduled = event.activity_task_scheduled_event_attributes
            call = sent_call(await unpacked(converter, scheduled.input))
            calls[scheduled.activity_id.partition("-")[0]] = {"activity_id": scheduled.activity_id, "call": call}
    return {"calls": calls, "read_to": read_to}


def with_past(converter: DataConverter, events_of: Callable[[str], Events]) -> DataConverter:
    """A worker's converter, which adds the run's `past` to a workflow's input. `events_of` takes a workflow id.

    The SDK replays an activity's result, but neither compares its input nor shows it to the workflow. A workflow
    cannot ask the server for it, and decoding its input is the one step before a replay that can.
    """
    return replace(converter, payload_codec=_PastAdder(converter, events_of, None))


class _PastAdder(PayloadCodec, WithSerializationContext):
    def __init__(self, converter: DataConverter, events_of: Callable[[str], Events], workflow_id: str | None) -> None:
        self._converter = converter
        self._events_of = events_of
        #: None where the payloads are an activity's.
        self._workflow_id = workflow_id

    def with_context(self, context: SerializationContext) -> _PastAdder:
        workflow_id = context.workflow_id if isinstance(context, WorkflowSerializationContext) else None
        return _PastAdder(self._converter.with_context(context), self._events_of, workflow_id)

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        codec = self._converter.payload_codec
        return await codec.encode(payloads) if codec else list(payloads)

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        codec = self._converter.payload_codec
        decoded = await codec.decode(payloads) if codec else list(payloads)
        if self._workflow_id is None or len(decoded) != 1:
            return decoded
        payload_converter = self._converter.payload_converter
        try:
            started = unpack(payload_converter.from_payloads(decoded)[0])
        except Exception:
            return decoded  # It is none of ours: a module may use the worker's client for workflows of its own.
        if type(started) is not dict or "inject_quoted" not in started:
            return decoded
        past = await past_in(self._events_of(self._workflow_id), self._converter)
        return payload_converter.to_payloads([pack(started | {"past": past}, compress=False)])
