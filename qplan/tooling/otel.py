"""OpenTelemetry spans for runs, steps and calls. Needs the `otel` extra."""

from __future__ import annotations

import asyncio
from typing import Any

from .. import events
from ..errors import PlanFailed
from ..values.text import to_text

try:
    from opentelemetry import context, trace
except ImportError as error:
    raise ImportError("tracing needs OpenTelemetry: pip install 'qplan[otel]'") from error

_LONGEST_VALUE = 2000


class SpanListener:
    """An `on_event` listener that makes a span of each run, step and call. One serves any number of runs at once.

    Arguments, results, printed text and error messages can hold private data, so spans get them only with
    `values=True`. Without a `tracer_provider`, the global one is used.

    >>> from qplan import run_qplan_sync
    >>> run_qplan_sync("math add a=2 b=3 -> sum", on_event=SpanListener()).status
    'completed'
    """

    def __init__(self, tracer_provider: trace.TracerProvider | None = None, *, values: bool = False) -> None:
        self._tracer = trace.get_tracer("qplan", tracer_provider=tracer_provider)
        self._values = values
        #: The open spans of each run: a step's by its instance, a call's by its id, and the run's own by None.
        self._runs: dict[str, dict[int | str | None, trace.Span]] = {}
        #: The spans of calls that were made the current span: in which task, and the token that undoes it.
        self._attached: dict[trace.Span, tuple[object, Any]] = {}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.PlanStart):
            attributes = _attributes(run_id=event.run_id, title=event.title)
            attributes |= _gen_ai({"operation.name": "invoke_workflow", "workflow.name": event.title})
            self._runs[event.run_id] = {None: self._tracer.start_span("qplan run", attributes=attributes)}
        elif spans := self._runs.get(event.run_id):
            self._follow(event, spans)

    def _follow(self, event: events.Event, spans: dict[int | str | None, trace.Span]) -> None:
        run = spans[None]
        match event:
            case events.StepStart():
                details = _attributes(step=event.step, desc=event.desc or None, line=event.line)
                spans[event.instance] = self._start(f"step {event.step}", spans.get(event.parent, run), details)
            case events.CallStart():
                spans[event.call_id] = self._start_call(event, spans)
            case events.StepRetry():
                details = _attributes(attempt=event.attempt) | self._error_details(event.error)
                spans.get(event.instance, run).add_event("retry", details)
            case events.StepError() if event.instance in spans:
                self._mark_failed(spans[event.instance], event.error)
            case events.StepEnd() if event.instance in spans:
                self._end(spans.pop(event.instance), event.status, event.result, None)
            case events.CallEnd() if event.call_id in spans:
                span = spans.pop(event.call_id)
                if self._values and event.result is not None:
                    span.set_attributes(_gen_ai({"tool.call.result": _shown(event.result)}))
                self._end(span, _status(event.error), event.result, event.error)
            case events.PlanEnd():
                del self._runs[event.run_id], spans[None]
                for span in reversed(spans.values()):
                    self._end(span, "cancelled", None, None)
                self._end(run, event.status, None, event.error)
            case events.StepJump():
                run.add_event("jump", _attributes(step=event.step, target=event.target))
            case events.Print() if self._values:
                run.add_event("print", self._private(text=event.text))
            case events.Pause() | events.Resume() | events.Abort() | events.Timeout():
                run.add_event(event.type)

    def _start_call(self, event: events.CallStart, spans: dict[int | str | None, trace.Span]) -> trace.Span:
        """A call's events come from the task that makes it, so its span becomes the current one inside its module."""
        tool = " ".join(filter(None, (event.module, event.operation)))
        details = _attributes(module=event.module, operation=event.operation, step=event.step, line=event.line)
        details |= self._private(arguments=event.arguments)
        details |= _gen_ai(
            {
                "operation.name": "execute_tool",
                "tool.name": tool,
                "tool.call.id": f"{event.run_id}:{event.call_id}",
                "tool.call.arguments": details.get("qplan.arguments"),
            }
        )
        span = self._start(f"call {tool}", spans.get(event.parent, spans[None]), details)
        self._attach(span, spans)
        return span

    def _attach(self, span: trace.Span, spans: dict[int | str | None, trace.Span]) -> None:
        current = trace.get_current_span()
        task = _current_task()
        if current in self._attached and self._attached[current][0] is task and current in spans.values():
            return  # This task only relays the events of calls that overlap, as from Temporal. They end in any order.
        self._attached[span] = task, context.attach(trace.set_span_in_context(span))

    def _detach(self, span: trace.Span) -> None:
        if span in self._attached:
            task, token = self._attached.pop(span)
            if task is _current_task() and trace.get_current_span() is span:
                context.detach(token)

    def _start(self, name: str, parent: trace.Span, attributes: dict[str, Any]) -> trace.Span:
        return self._tracer.start_span(name, trace.set_span_in_context(parent), attributes=attributes)

    def _end(self, span: trace.Span, status: str, result: Any, error: BaseException | None) -> None:
        self._detach(span)
        span.set_attributes(_attributes(status=status) | self._private(result=result))
        if status == "failed" and error:
            self._mark_failed(span, error)
        span.end()

    def _mark_failed(self, span: trace.Span, error: BaseException) -> None:
        span.set_attributes(self._error_details(error))
        span.set_status(trace.StatusCode.ERROR, _shown(str(error)) if self._values else None)

    def _error_details(self, error: BaseException) -> dict[str, Any]:
        details = {"error.type": type(error.__cause__ or error).__name__}
        if isinstance(error, PlanFailed):
            code = error.code if isinstance(error.code, int | str) else None
            details |= _attributes(error_code=code, error_line=error.line)
        return details | self._private(error_message=str(error))

    def _private(self, **values: Any) -> dict[str, Any]:
        if not self._values:
            return {}
        return _attributes(**{name: _shown(value) for name, value in values.items() if value is not None})


def _attributes(**values: Any) -> dict[str, Any]:
    return {f"qplan.{name}": value for name, value in values.items() if value is not None}


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:  # A listener may be handed recorded events outside any event loop.
        return None


def _gen_ai(values: dict[str, str | None]) -> dict[str, str]:
    """Attributes of OpenTelemetry's conventions for generative AI."""
    return {f"gen_ai.{name}": value for name, value in values.items() if value is not None}


def _status(error: BaseException | None) -> str:
    if error is None:
        return "completed"
    return "failed" if isinstance(error, Exception) else "cancelled"


def _shown(value: Any) -> str:
    try:
        text = to_text(value)
    except PlanFailed:  # a future, or a value past the size limit: tracing must not fail the run
        return "…"
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"
