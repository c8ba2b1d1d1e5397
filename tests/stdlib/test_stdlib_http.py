"""Every request here goes to a server that the test starts on loopback."""

import gzip
import itertools
import socket
import threading
import zlib

import pytest
from qplan.stdlib_modules.http import Http

from qplan import (
    Limits,
    ModuleRegistry,
    PermissionDenied,
    Permissions,
    PlanFailed,
    PlanWaiting,
    RunStore,
    run_qplan,
    run_qplan_sync,
)

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def server(serve):
    return serve()


def call(server, action, net=None, **options):
    """The value of `http <action>`, where ~ stands for the server's URL."""
    permissions = Permissions(net=net or [server.host])
    plan = f"http {action.replace('~', '${base}')} -> out"
    return run_qplan_sync(plan, params={"base": server.url}, permissions=permissions, **options).get("out")


def test_a_query_adds_to_that_of_the_url(server):
    seen = call(server, 'get url="~/p?a=%20" query={q: "x&y=é", n: [1, true], none: null}')
    assert seen["path"] == "/p?a=%20&q=x%26y%3D%C3%A9&n=1&n=true"


@pytest.mark.parametrize(
    ("action", "kind", "body"),
    [
        ('post url="~" body={a: 2.0}', "application/json", '{"a":2}'),
        ("""post url="~" body='{"a": 1}'""", "application/json", '{"a": 1}'),
        ("""post url="~" body="[draft]" headers='{"Content-Type": "text/csv"}'""", "text/csv", "[draft]"),
        ('put url="~" body="é"', "text/plain; charset=utf-8", "é"),
        ('delete url="~"', None, ""),
        (
            'patch url="~" body={a: "x y"} headers={"Content-Type": "application/x-www-form-urlencoded"}',
            "application/x-www-form-urlencoded",
            "a=x%20y",
        ),
    ],
)
def test_bodies(server, action, kind, body):
    seen = call(server, action)
    assert (seen["method"], seen["headers"].get("content-type"), seen["body"]) == (
        action.split()[0].upper(),
        kind,
        body,
    )


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({}, b"[1]", "[1]"),
        ({"Content-Type": "application/problem+json; charset=utf-8"}, b"\xef\xbb\xbf[1]", [1]),
        (JSON, b"", None),
        ({"Content-Type": "text/html; charset=ISO-8859-1"}, b"caf\xe9", "café"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"a", mtime=0) + gzip.compress(b"b", mtime=0), "ab"),
        ({"Content-Encoding": "deflate"}, zlib.compress(b"a"), "a"),
        ({"Content-Encoding": "deflate"}, zlib.compress(b"a", wbits=-15), "a"),
    ],
)
def test_replies(server, headers, body, expected):
    server.routes["/"] = (200, headers, body)
    assert call(server, 'get url="~"') == expected


def test_a_reply_that_is_cut_short_is_an_error(server):
    server.routes["/"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"text" * 99)[:-9])
    with pytest.raises(PlanFailed, match="ends too soon"):
        call(server, 'get url="~"')


def test_an_error_status(server):
    server.routes["/?key=k3y"] = (503, JSON, b'{"error": "busy"}')
    with pytest.raises(PlanFailed, match=r"503.*busy") as caught:
        call(server, 'get url="~/?key=k3y"')
    assert caught.value.code == 503
    assert "k3y" not in str(caught.value)
    reply = call(server, 'request method=get url="~/?key=k3y"')
    assert (reply["status"], reply["headers"]["content-type"], reply["body"]["error"]) == (503, *JSON.values(), "busy")


def test_a_timeout(server):
    done = threading.Event()
    server.routes["/"] = (200, {}, (b"" for _ in iter(lambda: done.wait(10), True)))
    with pytest.raises(PlanFailed, match="after 20 ms"):
        call(server, 'get url="~" timeout=20')
    done.set()


def test_a_run_uses_one_connection_and_no_cookies(server):
    server.routes["/a"] = (200, {"Set-Cookie": "s=1"}, b"")
    call(server, 'get url="~/a"\nhttp post url="~/b"')
    first, second = server.requests
    assert first["peer"] == second["peer"]
    assert "cookie" not in second["headers"]


@pytest.mark.parametrize("headers", ['{a: "x\\r\\nb: y"}', '{"a\\nb": "x"}', '{Host: "example.com"}'])
def test_a_header_cannot_change_the_request(server, headers):
    with pytest.raises(PlanFailed, match="the header"):
        call(server, f'get url="~" headers={headers}')
    assert not server.requests


@pytest.mark.parametrize("way", ["endless", "compressed"])
def test_a_reply_stops_at_the_size_limit(server, way):
    endless = (200, {}, itertools.repeat(b"x" * 4096))
    server.routes["/"] = (
        endless if way == "endless" else (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**7)))
    )
    with pytest.raises(PlanFailed, match="value_size"):
        call(server, 'get url="~"', limits=Limits(value_size=100_000))


def test_a_redirect_is_checked_and_carries_no_credentials(server, serve):
    other = serve()
    server.routes["/away"] = (303, {"Location": other.url}, b"")
    server.routes["/here"] = (307, {"Location": "/p"}, b"")
    action = 'post url="~/%s" body="b" headers={Authorization: "a", "X-Api-Key": "k"}'
    with pytest.raises(PermissionDenied, match=f"--allow-net {other.host}"):
        call(server, action % "away")
    assert not other.requests
    away = call(server, action % "away", net=[server.host, other.host])
    assert (away["method"], away["body"], {"authorization", "x-api-key"} & set(away["headers"])) == ("GET", "", set())
    here = call(server, action % "here")
    assert (here["method"], here["body"], here["headers"]["x-api-key"]) == ("POST", "b", "k")


def test_a_loop_of_redirects_ends(server):
    server.routes["/"] = (302, {"Location": "/"}, b"")
    with pytest.raises(PlanFailed, match="redirects"):
        call(server, 'get url="~"')


def test_a_name_that_resolves_to_a_private_address(server, monkeypatch):
    lookup = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: lookup("127.0.0.1", *rest, **options))
    host = f"inside.example:{server.server_port}"
    with pytest.raises(PermissionDenied, match=f"--allow-net {host}"):
        call(server, f'get url="http://{host}"', net=["*"])
    assert not server.requests
    assert call(server, f'get url="http://{host}"', net=[host])["headers"]["host"] == host


def test_the_environment_adds_no_proxy_and_no_password(server, serve, folder, monkeypatch):
    proxy = serve()
    (folder / "netrc").write_text("default login user password secret")
    for name, setting in {"http_proxy": proxy.url, "no_proxy": "", "NETRC": str(folder / "netrc")}.items():
        monkeypatch.setenv(name, setting)
    assert "authorization" not in call(server, 'get url="~"')["headers"]
    assert not proxy.requests


def test_configured_headers_reach_their_host_alone(server, serve):
    other = serve()
    server.routes["/away"] = (302, {"Location": other.url}, b"")
    registry = ModuleRegistry().register(
        Http(headers={server.host: {"Authorization": "Bearer t0ken-42"}}), replace=True
    )
    assert call(server, 'get url="~"', registry=registry)["headers"]["authorization"] == "Bearer [hidden]"
    assert server.requests[0]["headers"]["authorization"] == "Bearer t0ken-42"
    call(server, 'get url="~/away"', net=[server.host, other.host], registry=registry)
    assert "authorization" not in other.requests[0]["headers"]


def test_a_reply_in_another_encoding_is_not_garbled(server):
    server.routes["/"] = (200, {"Content-Type": "text/csv"}, b"caf\xe9")
    with pytest.raises(PlanFailed, match="encoding="):
        call(server, 'get url="~"')
    assert call(server, 'get url="~" encoding="cp1252"') == "café"
    server.routes["/"] = (404, {"Content-Type": "image/png"}, b"\x89PNG")
    reply = call(server, 'request url="~"')
    assert (reply["status"], reply["body"]) == (404, None)


async def test_a_resume_does_not_repeat_a_request_whose_answer_was_of_no_use(server):
    server.routes["/"] = (200, JSON, b"{")
    store, permissions = RunStore("runs.db"), Permissions(net=[server.host])
    with pytest.raises(PlanFailed, match="not valid JSON"):
        await run_qplan(f'http post url="{server.url}"', store=store, run_id="r", permissions=permissions)
    with pytest.raises(PlanWaiting):
        await store.resume("r")
    assert len(server.requests) == 1
