"""How an MCP call over HTTP can fail, which failures are in doubt, and what becomes of a lost session."""

import asyncio
import json
import threading
import time

import pytest
from support.mcp_server import Scripted, tool

from qplan import Limits, PlanFailed, PlanWaiting, RunStore, connect_mcp, run_qplan


@pytest.fixture
def bank():
    server = Scripted()
    yield server
    server.stop()


async def failure(registry, **options):
    with pytest.raises(PlanFailed) as caught:
        await run_qplan("bank.pay", registry=registry, **options)
    return caught.value


def streamed_error(code, message):
    return lambda h: h.stream("data: " + h.message(error={"code": code, "message": message}))


REFUSALS = {
    "the tool's error": (None, lambda h: h.result(h.text("no funds") | {"isError": True})),
    "bad arguments": (-32602, lambda h: h.error(-32602, "no")),
    "with a 400": (-32602, lambda h: h.error(-32602, "no", 400)),
    "an internal error": (-32603, lambda h: h.error(-32603, "no")),
    "a code that the SDK uses too": (-32000, lambda h: h.error(-32000, "the account is closed")),
    "in a stream": (-32603, streamed_error(-32603, "no")),
}
DOUBTS = {
    "504": ("closed", lambda h: h.reply(504, "text/html", "Gateway Timeout")),
    "500 with a JSON-RPC error": ("closed", lambda h: h.error(-32603, "Internal server error", 500)),
    "400 in a live session": ("closed", lambda h: h.reply(400, "application/json", "[]")),
    "no reply": ("closed", lambda h: None),
    "a cut body": ("closed", lambda h: h.reply(200, "application/json", "{", **{"Content-Length": "9"})),
    "an empty stream": ("closed", lambda h: h.stream()),
    "a stream that cannot be picked up": ("closed", lambda h: h.stream("id: 1\nretry: 1\ndata:")),
    "the server stops": ("closed", streamed_error(-32000, "Connection closed")),
    "a gateway's timeout": ("closed", lambda h: h.error(-32001, "Request timed out")),
    "a web page": ("protocol", lambda h: h.reply(200, "text/html", "<p>Hi</p>")),
    "cut JSON": ("protocol", lambda h: h.reply(200, "application/json", '{"id":')),
    "cut JSON in a stream": ("protocol", lambda h: h.stream('data: {"id":')),
    "202": ("protocol", lambda h: h.reply(202)),
    "a redirect": ("protocol", lambda h: h.reply(303, Location="/receipt")),
    "no tool's result": ("protocol", lambda h: h.result({"content": 7})),
    "too large": ("value_size", lambda h: h.result(h.text(json.dumps([0] * 5000)))),
}


@pytest.mark.parametrize(("cases", "in_doubt"), [(REFUSALS, False), (DOUBTS, True)], ids=["refusals", "doubts"])
async def test_only_the_servers_own_no_is_not_in_doubt(bank, cases, in_doubt):
    async with connect_mcp(bank.config()) as registry:
        for name, (code, bank.answer) in cases.items():
            error = await failure(registry, limits=Limits(value_size=1000))
            assert (error.code, error.in_doubt) == (code, in_doubt), name
    assert (len(bank.calls), len(bank.sessions)) == (len(cases), 1)


async def test_calls_in_flight_together_are_judged_apart(bank):
    meeting = threading.Barrier(2, timeout=10)

    def answer(handler):
        meeting.wait()
        handler.error(-32603, "no") if handler.params["name"] == "refuse" else handler.reply(502)

    bank.tools, bank.answer = [tool("refuse"), tool("pay")], answer
    async with connect_mcp(bank.config()) as registry:
        runs = [run_qplan(f"bank.{name}", registry=registry) for name in ("refuse", "pay")]
        assert [error.in_doubt for error in await asyncio.gather(*runs, return_exceptions=True)] == [False, True]


async def test_retry_after_reaches_the_plan(bank):
    bank.answer = lambda h: h.error(-32029, "slow down", 429, **{"Retry-After": "7"})
    async with connect_mcp(bank.config()) as registry:
        error = await failure(registry)
    assert (error.retry_after, error.in_doubt) == (7, False)


async def test_a_server_that_stops_leaves_only_the_call_in_flight_in_doubt(bank):
    def stop_in_mid_stream(handler):
        bank.shutdown()
        bank.socket.close()
        handler.stream("id: 1\nretry: 1\ndata:")  # So the SDK's last error is a refused connection.

    bank.answer = stop_in_mid_stream
    async with connect_mcp(bank.config()) as registry:
        first, second = await failure(registry), await failure(registry)
    assert [(error.code, error.in_doubt) for error in (first, second)] == [("closed", True), ("closed", False)]


async def test_a_resume_waits_for_a_call_in_doubt(bank):
    bank.answer = DOUBTS["504"][1]
    store = RunStore("runs.db")
    async with connect_mcp(bank.config()) as registry:
        await failure(registry, store=store, run_id="r")
        with pytest.raises(PlanWaiting):
            await store.resume("r", registry=registry)
    assert bank.calls == ["pay"]


@pytest.mark.parametrize("status", [404, 400])
async def test_a_lost_session_is_renewed_once_for_all_its_calls(bank, status, caplog):
    bank.unknown_session = status
    async with connect_mcp(bank.config()) as registry:
        bank.sessions.clear()
        plan = "parallel each n in range(4) -> all { bank.pay -> one; yield one }\nreturn all"
        assert (await run_qplan(plan, registry=registry)).result == ["pay"] * 4
    assert (len(bank.calls), len(bank.sessions), caplog.text.count("has lost its session")) == (4, 1, 1)


async def test_a_call_that_a_restart_cuts_off_is_not_sent_in_the_new_session(bank):
    usual = bank.answer
    bank.answer = lambda h: (bank.sessions.clear(), h.stream("id: 1\nretry: 1\ndata:"))
    async with connect_mcp(bank.config()) as registry:
        assert (await failure(registry)).in_doubt and len(bank.calls) == 1
        bank.answer = usual
        await run_qplan("bank.pay", registry=registry)
    assert len(bank.calls) == 2


async def test_a_renewal_lets_the_old_sessions_calls_finish(bank, until):
    usual, renewed = bank.answer, threading.Event()
    bank.tools.append(tool("slow"))
    bank.answer = lambda h: (h.params["name"] == "slow" and renewed.wait(10), usual(h))
    async with connect_mcp(bank.config()) as registry:
        slow = asyncio.ensure_future(run_qplan("bank.slow -> x; return x", registry=registry))
        await until(lambda: bank.calls)
        bank.sessions.clear()
        await run_qplan("bank.pay", registry=registry)
        renewed.set()
        assert (await slow).result == "slow"


@pytest.mark.parametrize("now", [[], [tool("pay")]])
async def test_a_tool_that_a_restart_has_changed_is_not_called(bank, now):
    bank.tools = [tool("pay", annotations={"readOnlyHint": True})]
    async with connect_mcp(bank.config()) as registry:
        bank.sessions.clear()
        bank.tools = now
        error = await failure(registry)
    assert (error.code, error.in_doubt, bank.calls) == ("closed", False, []) and "has changed" in error.message


async def test_progress_extends_a_calls_time_up_to_the_runs_limit(bank):
    def work(handler):
        handler.stream()
        for done in range(8):
            report = {"progressToken": handler.params["_meta"]["progressToken"], "progress": done}
            note = json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": report})
            handler.wfile.write(f"data: {note}\n\n".encode())
            time.sleep(0.15)
        handler.wfile.write(f"data: {handler.message(result=handler.text('done'))}\n\n".encode())

    bank.answer = work
    async with connect_mcp(bank.config(timeoutSeconds=0.8)) as registry:
        assert (await run_qplan("bank.pay -> x; return x", registry=registry)).result == "done"
        error = await failure(registry, limits=Limits(call_timeout=0.3))
    assert (error.code, error.in_doubt) == ("timeout", True)
