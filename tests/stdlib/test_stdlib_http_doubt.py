"""Each way in which an HTTP call can fail, and what its error says: in doubt, worth a retry, and after how long."""

import asyncio
import socket
import threading
import time
from email.utils import formatdate

import pytest

from qplan import (
    LimitExceeded,
    Limits,
    ModuleRegistry,
    PermissionDenied,
    Permissions,
    PlanFailed,
    PlanWaiting,
    RunStore,
    action,
    run_qplan,
    run_qplan_sync,
)
from qplan.retry_after import retry_after

CHANGES = ["post", "put", "patch", "delete", 'request method=("PO" + "ST")', "request method=delete"]
READS = ["get", "request"]


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def deaf():
    """The host and port of a socket that refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def failure(server, operation="post", more="", net=(), **options):
    with pytest.raises(PlanFailed) as caught:
        plan = f'http {operation} url="{server.url}/" {more}'
        run_qplan_sync(plan, permissions=Permissions(net=[server.host, *net]), **options)
    return caught.value


def raw(reply):
    """A route that writes these bytes and closes the connection."""
    return lambda handler: handler.wfile.write(reply)


def silent(handler):
    handler.rfile.read(1)  # until the client gives up


def sent(server):
    return [(each["method"], each["path"]) for each in server.requests]


@pytest.mark.parametrize(
    ("statuses", "in_doubt", "retry"),
    [
        ((400, 401, 403, 404, 410, 422, 499), False, False),
        ((408, 409, 423, 425, 429, 501, 503, 529), False, True),
        ((500, 502, 504, 520, 524), True, True),
    ],
)
def test_an_error_status(server, statuses, in_doubt, retry):
    for status in statuses:
        server.routes["/"] = (status, {}, b"")
        change, read = failure(server), failure(server, "get")
        assert (change.code, change.in_doubt, change.retry, change.retry_after) == (status, in_doubt, retry, None)
        assert (read.code, read.in_doubt, read.retry) == (status, False, retry)


@pytest.mark.parametrize(
    ("route", "more", "code"),
    [
        (raw(b""), "", "network"),
        (raw(b"not HTTP\r\n\r\n"), "", "network"),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"), "", "network"),
        (silent, "timeout=150", "timeout"),
        ((200, {"Content-Encoding": "gzip"}, b"not gzip"), "", "network"),
        ((200, {"Content-Encoding": "br"}, b"?"), "", None),
        ((201, {"Content-Type": "text/plain"}, b"caf\xe9"), "", None),
        ((200, {"Content-Type": "image/png"}, b"PNG"), "", None),
    ],
    ids=["closed", "garbage", "cut", "silent", "bad gzip", "brotli", "not utf-8", "not text"],
)
def test_a_change_that_got_no_usable_reply_is_in_doubt_and_a_read_is_not(server, route, more, code):
    server.routes["/"] = route
    for operation in CHANGES + READS:
        error = failure(server, operation, more)
        assert (error.code, error.in_doubt) == (code, operation in CHANGES), operation
    assert len(server.requests) == len(CHANGES + READS)


def test_a_change_that_was_never_sent_is_not_in_doubt(server, deaf, monkeypatch):
    with pytest.raises(PlanFailed) as caught:
        run_qplan_sync(f'http post url="http://{deaf}"', permissions=Permissions(net=[deaf]))
    assert (caught.value.code, caught.value.in_doubt, caught.value.retry) == ("network", False, True)
    assert not failure(server, more='headers={Host: "x"}').in_doubt
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: time.sleep(0.3))
    error = failure(server, more="timeout=20")
    assert (error.code, error.in_doubt, server.requests) == ("timeout", False, [])


async def test_a_pooled_connection_that_the_server_has_closed_is_not_used(server):
    closed = threading.Event()

    def answer_and_close(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        handler.connection.shutdown(socket.SHUT_RDWR)
        closed.set()

    @action
    async def idle() -> None:
        await asyncio.to_thread(closed.wait, 10)

    server.routes["/"] = answer_and_close
    plan = f'http get url="{server.url}/"; idle; http post url="{server.url}/pay"'
    await run_qplan(plan, registry=ModuleRegistry([idle]), permissions=Permissions(net=[server.host]))
    assert sent(server) == [("GET", "/"), ("POST", "/pay")]


def test_a_refusal_counts_though_its_body_is_lost(server):
    server.routes["/"] = raw(b"HTTP/1.1 429 Slow down\r\nRetry-After: 7\r\nContent-Length: 9\r\n\r\ncut")
    error = failure(server)
    assert (error.code, error.in_doubt, error.retry, error.retry_after) == (429, False, True, 7)
    error = failure(server, "request method=post")
    assert (error.code, error.in_doubt) == ("network", False)


def test_a_change_whose_reply_is_too_large_is_in_doubt(server):
    server.routes["/"] = (200, {}, b"x" * 20_000)
    error = failure(server, limits=Limits(value_size=10_000))
    assert isinstance(error, LimitExceeded) and error.in_doubt


@pytest.mark.parametrize("status", [301, 302])
def test_a_moved_change_is_an_error_that_names_the_new_address(server, status):
    server.routes["/"] = (status, {"Location": "/v2/orders?key=k3y"}, b"")
    for operation in CHANGES:
        error = failure(server, operation)
        assert (error.code, error.in_doubt, error.retry) == (status, False, False)
        assert error.message.endswith(f"its new address is {server.url}/v2/orders")
    assert {path for _, path in sent(server)} == {"/"}


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_change_that_is_moved_to_nowhere_is_no_success(server, status):
    server.routes["/"] = (status, {}, b"")
    error = failure(server)
    assert (error.code, error.in_doubt) == (status, False) and "no new address" in error.message


def test_a_change_follows_307_and_308_and_its_result_any_redirect(server, value):
    for path, status, target in [("/", 307, "/a"), ("/a", 308, "/b"), ("/b", 303, "/c"), ("/c", 302, "/d")]:
        server.routes[path] = (status, {"Location": target}, b"")
    value(f'http patch url="{server.url}/" body="b"', {"permissions": Permissions(net=[server.host])})
    assert sent(server) == [("PATCH", "/"), ("PATCH", "/a"), ("PATCH", "/b"), ("GET", "/c"), ("GET", "/d")]
    assert [each["body"] for each in server.requests] == ["b", "b", "b", "", ""]


@pytest.mark.parametrize("status", [303, 307, 308])
def test_any_failure_in_following_a_changes_redirect_is_in_doubt(server, serve, deaf, status):
    other = serve()
    server.routes |= {"/busy": (503, {}, b""), "/gone": (404, {}, b""), "/cut": raw(b"")}
    for target in ["/busy", "/gone", "/cut", "/", f"http://{deaf}", "mailto:x", "http://[", other.url]:
        server.routes["/"] = (status, {"Location": target}, b"")
        change, read = failure(server, net=[deaf]), failure(server, "get", net=[deaf])
        assert (change.in_doubt, read.in_doubt) == (True, False), target
    assert isinstance(change, PermissionDenied) and not other.requests


def test_retry_after_as_a_number_and_as_a_date(server):
    server.routes["/"] = (429, {"Retry-After": "12"}, b"")
    assert failure(server).retry_after == 12
    server.routes["/"] = (503, {"Retry-After": formatdate(time.time() + 100, usegmt=True)}, b"")
    assert failure(server, "get").retry_after == pytest.approx(100, abs=10)


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        (" 1.5 ", 1.5),
        ("9" * 400, 1e9),
        ("Sun, 06 Nov 1994 08:50:00 GMT", 60),
        ("Sunday, 06-Nov-94 08:50:00 GMT", 60),
        ("Sun Nov  6 08:50:00 1994", 60),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        *((odd, None) for odd in ("", "-1", "nan", "soon", "Sun, 99 Nov 1994 08:50:00 GMT")),
    ],
)
def test_the_spellings_of_retry_after(asked, seconds):
    assert retry_after({"retry-after": asked, "date": "Sun, 06 Nov 1994 08:49:00 GMT"}) == seconds


@pytest.mark.parametrize(
    ("operation", "status", "tries"),
    [("post", 503, 3), ("post", 502, 1), ("post", 302, 1), ("put", 502, 3), ("request", 303, 33)],
)
def test_a_retry_sends_again_only_what_it_may(server, operation, status, tries):
    server.routes["/"] = (status, {"Location": "/"}, b"")
    plan = f'step id="s" onError="retry=2,continue" backoff=1 {{ http {operation} url="{server.url}/" }}'
    run_qplan_sync(plan, permissions=Permissions(net=[server.host]))
    assert len(server.requests) == tries


@pytest.mark.parametrize(("status", "resent"), [(303, False), (502, False), (503, True)])
async def test_a_resume_sends_again_only_what_was_not_done(server, serve, status, resent):
    server.routes["/"] = (status, {"Location": serve().url}, b"")
    store, permissions = RunStore("runs.db"), Permissions(net=[server.host])
    with pytest.raises(PlanFailed):
        await run_qplan(f'http post url="{server.url}/"', store=store, run_id="r", permissions=permissions)
    with pytest.raises(PlanFailed if resent else PlanWaiting):
        await store.resume("r")
    assert len(server.requests) == 1 + resent
