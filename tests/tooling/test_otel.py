"""The spans of real runs, as the OpenTelemetry SDK exports them."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode, get_current_span
from support.case_files import Case, run_case

from qplan import ModuleRegistry, Plan, action, run_qplan
from qplan.events import CallEnd, CallStart, PlanEnd, PlanStart
from qplan.tooling.otel import SpanListener


class Tracing:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    def run(self, plan, values=False, **fields):
        run_case(Case("traced", plan, {}, **fields), on_event=SpanListener(self.provider, values=values), run_id="r1")
        return {span.name: span for span in self.exporter.get_finished_spans()}

    def paths(self):
        """Each span's name behind those of its ancestors."""
        spans = {span.context.span_id: span for span in self.exporter.get_finished_spans()}

        def path(span):
            return f"{path(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, spans.values()))


@pytest.fixture
def tracing(caplog):
    yield Tracing()
    assert caplog.get_records("call") == []  # a run logs its listener's exception, and the SDK a bad attribute


def test_spans_nest_as_the_plan_does_under_the_callers_span(tracing):
    plan = '@title Sums\nstep id="a" desc="Outer" {\n step id="b" { math add a=1 b=2 }\n}\necho v=1'
    with tracing.provider.get_tracer("host").start_as_current_span("request"):
        spans = tracing.run(plan)
    assert tracing.paths() == [
        "request",
        "request > qplan run",
        "request > qplan run > call echo",
        "request > qplan run > step a",
        "request > qplan run > step a > step b",
        "request > qplan run > step a > step b > call math add",
    ]
    assert spans["qplan run"].attributes == {
        "qplan.run_id": "r1",
        "qplan.title": "Sums",
        "qplan.status": "completed",
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": "Sums",
    }
    assert spans["call math add"].attributes["gen_ai.operation.name"] == "execute_tool"
    assert spans["call math add"].attributes["gen_ai.tool.name"] == "math add"
    assert spans["step a"].attributes["qplan.desc"] == "Outer"
    assert spans["call math add"].attributes["qplan.line"] == 3


def test_runs_and_turns_at_once_keep_their_own_spans(tracing):
    plan = Plan('parallel each ms in [3, 1, 2] { step id="a" { sleep ms=ms } }')
    listener = SpanListener(tracing.provider)

    async def both():
        await asyncio.gather(plan.run(on_event=listener), plan.run(on_event=listener))

    asyncio.run(both())
    calls = [span for span in tracing.exporter.get_finished_spans() if span.name == "call sleep"]
    assert tracing.paths().count("qplan run > step a > call sleep") == 6
    assert len({span.parent.span_id for span in calls}) == 6
    assert len({span.context.trace_id for span in calls}) == 2


def test_a_handled_error_marks_its_call_and_step_but_not_the_run(tracing):
    spans = tracing.run('step id="a" onError="retry=2,jump=b" { file read path="none.txt" }\nstep id="b" {}')
    assert {name for name, span in spans.items() if span.status.status_code is StatusCode.ERROR} == {
        "call file read",
        "step a",
    }
    assert spans["call file read"].attributes["qplan.error_code"] == "ENOENT"
    assert [event.attributes["qplan.attempt"] for event in spans["step a"].events] == [1, 2]
    assert [(event.name, event.attributes["qplan.target"]) for event in spans["qplan run"].events] == [("jump", "b")]


def test_a_failed_run_ends_what_it_cancels(tracing):
    spans = tracing.run('parallel {\n step id="slow" { sleep ms=20000 }\n { echo v=1; timeout ms=5; fail "no" }\n}')
    assert spans["qplan run"].status.status_code is StatusCode.ERROR
    assert [spans[name].attributes["qplan.status"] for name in ("step slow", "call sleep")] == ["cancelled"] * 2


@pytest.mark.parametrize("values", [False, True])
def test_data_reaches_spans_only_on_request(tracing, values):
    plan = 'step id="a" onError="retry=1" { crm key=key -> r; print r; crm key=1 }'
    replies = [{"when": {"key": 1}, "raises": "private error"}, {"returns": "private result"}]
    tracing.run(plan, values, params={"key": "private argument"}, tools={"crm": {"replies": replies}})
    exported = "".join(span.to_json() for span in tracing.exporter.get_finished_spans())
    assert [f"private {what}" in exported for what in ("argument", "result", "error")] == [values] * 3


def test_a_long_value_is_cut_and_a_future_is_left_out(tracing):
    spans = tracing.run('step id="a" { async echo v=range(9999) -> f }', values=True)
    assert len(spans["call echo"].attributes["qplan.arguments"]) == 2001
    assert spans["step a"].attributes["qplan.result"] == "…"


@pytest.mark.parametrize(
    "plan",
    [
        "waits n=1; threaded n=2; waits n=3",
        "parallel each n in [1, 2, 3] { waits n=n; threaded n=n }",
        "async waits n=1 -> a; async threaded n=2 -> b; join futures=[a, b]",
        "reads n=1 -> a; reads n=2 -> b; reads n=3 -> c; return [a, b, c]",
    ],
)
async def test_a_modules_own_spans_nest_under_its_call(tracing, plan):
    tracer = tracing.provider.get_tracer("module")

    async def work(n: int) -> None:
        await asyncio.sleep(0.01 / n)
        tracer.start_span(f"inner {n}").end()

    @action
    def threaded(n: int) -> None:
        tracer.start_span(f"inner {n}").end()

    @action(independent=True)
    async def reads(n: int) -> None:
        await work(n)

    registry = ModuleRegistry([action(id="waits")(work), threaded, reads])
    with tracer.start_as_current_span("request") as request:
        await run_qplan(plan, registry=registry, on_event=SpanListener(tracing.provider, values=True))
        assert get_current_span() is request
    spans = {span.context.span_id: span for span in tracing.exporter.get_finished_spans()}
    inner = [span for span in spans.values() if span.name.startswith("inner")]
    assert len(inner) >= 2
    for span in inner:
        assert spans[span.parent.span_id].attributes["gen_ai.tool.call.arguments"] == f'{{"n":{span.name[-1]}}}'


def test_relayed_events_of_overlapping_calls_leave_no_span_current(tracing):
    listener = SpanListener(tracing.provider)
    before = get_current_span()
    listener(PlanStart("r", None))
    for call in "ab":
        listener(CallStart("r", call, "m", None, 1, None, {}, None))
    for call in "ab":
        listener(CallEnd("r", call, "m", None, 1, None, None, None))
    listener(PlanEnd("r", "completed", None))
    assert get_current_span() is before
