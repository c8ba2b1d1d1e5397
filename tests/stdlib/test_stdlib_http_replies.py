"""Replies as text, as files and in pages, and what their errors may quote. All servers are on loopback."""

import asyncio
import base64
import gzip
import json

import pytest
from qplan.stdlib_modules.http import Http

from qplan import Limits, ModuleRegistry, PermissionDenied, Permissions, Plan, PlanFailed, PlanInvalid, run_qplan_sync

JSON = {"Content-Type": "application/json"}
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.fixture
def server(serve):
    return serve()


def call(server, action, others=(), **options):
    """The value of `http <action>`, where ~ stands for the server's URL."""
    permissions = Permissions(net=[each.host for each in (server, *others)])
    return run_qplan_sync(f"http {action.replace('~', server.url)} -> out", permissions=permissions, **options).get(
        "out"
    )


@pytest.mark.parametrize(
    ("content_type", "body", "text"),
    [
        ("text/plain; charset=ISO-8859-1", b"\x80 5 \x93a\x94", "€ 5 “a”"),
        ('text/plain; charset="US-ASCII"', b"caf\xe9", "café"),
        ("text/plain; charset=gb2312", "镕€".encode("gb18030"), "镕€"),
        ("text/plain; charset=Shift_JIS", "①".encode("cp932"), "①"),
        ("text/plain; charset=ks_c_5601-1987", "똠".encode("cp949"), "똠"),
        ("text/plain; charset=none", "é".encode(), "é"),
        ("text/plain; charset=latin1", "é".encode("utf-8-sig"), "é"),
        ("text/csv", "é".encode("utf-16"), "é"),
        ("text/html", b"<meta charset=latin1>\xe9", "<meta charset=latin1>é"),
        ("application/octet-stream", b"a,b\n", "a,b\n"),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
    ],
)
def test_charsets_are_read_as_browsers_read_them(server, content_type, body, text):
    server.routes["/"] = (200, {"Content-Type": content_type}, body)
    assert call(server, 'get url="~"') == text


@pytest.mark.parametrize("operation", ["get", "request"])
@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("image/png", PNG),
        ("application/pdf", b"%PDF-1.4\n"),
        ("application/octet-stream; charset=latin1", b"PK\x03\x04"),
        ("text/plain; charset=latin1", PNG),
        ("text/plain", b"caf\xe9"),
    ],
)
def test_what_is_not_text_names_download(server, operation, content_type, body):
    server.routes["/"] = (200, {"Content-Type": content_type}, body)
    with pytest.raises(PlanFailed, match="http download"):
        call(server, f'{operation} url="~"')


def test_a_download_saves_the_bytes(server, folder):
    server.routes["/?v=1"] = (200, {"Content-Type": "image/png", "Content-Encoding": "gzip"}, gzip.compress(PNG))
    saved = call(server, 'download url="~" query={v: 1} path="out/a.png"')
    assert saved == {"path": "out/a.png", "size": len(PNG), "type": "image/png"}
    assert (folder / "out/a.png").read_bytes() == PNG


@pytest.mark.parametrize("route", [(404, {}, b"gone"), (200, {}, b"x" * 2000)], ids=["status", "size"])
def test_a_failed_download_leaves_the_old_file(server, folder, route):
    server.routes["/"] = route
    (folder / "a.bin").write_bytes(b"old")
    with pytest.raises(PlanFailed, match=r"404|value_size"):
        call(server, 'download url="~" path="a.bin"', limits=Limits(value_size=1000))
    assert [(each.name, each.read_bytes()) for each in folder.iterdir()] == [("a.bin", b"old")]


def test_a_download_needs_leave_to_write(server):
    with pytest.raises(PlanInvalid, match="--allow-write"):
        call(server, 'download url="~" path="run.sh"')
    assert not server.requests


def page(items, link=None):
    return 200, JSON | ({"Link": link} if link else {}), json.dumps(items).encode()


def test_pages_are_joined(server):
    server.routes["/a?n=2"] = page([1, 2], f'<{server.url}/a?p=9>; rel="last", <{server.url}/a?p=2;x,y>; rel="next"')
    server.routes["/a?p=2;x,y"] = page([], '</a?p=1>; rel=prev, <?p=3>; title="a, b"; REL="next last"')
    server.routes["/a?p=3"] = page([3], '</a?p=2>; rel="prev"')
    assert call(server, 'get url="~/a" query={n: 2} headers={Authorization: "a"} pages=3') == [1, 2, 3]
    assert [each["headers"]["authorization"] for each in server.requests] == ["a"] * 3
    with pytest.raises(PlanFailed, match="more pages than pages=2"):
        call(server, 'get url="~/a?n=2" pages=2')


@pytest.mark.parametrize(
    ("second", "words"),
    [(page({"items": []}), "joins lists"), (page([2], "</>; rel=next"), "links back"), ((500, {}, b""), "500")],
)
def test_a_bad_page_fails_the_whole_call(server, second, words):
    server.routes |= {"/": page([1], "</2>; rel=next"), "/2": second}
    with pytest.raises(PlanFailed, match=words):
        call(server, 'get url="~/" pages=9')


def test_a_page_on_another_host_needs_a_grant_and_gets_no_credentials(server, serve):
    other = serve()
    server.routes["/"] = page([1], f"<{other.url}>; rel=next")
    other.routes["/"] = page([2])
    action = 'get url="~" headers={Authorization: "a"} pages=2'
    with pytest.raises(PermissionDenied):
        call(server, action)
    assert call(server, action, others=[other]) == [1, 2]
    assert ["authorization" in each["headers"] for each in other.requests] == [False]


@pytest.mark.parametrize(
    "arguments",
    [
        'headers={Authorization: "Bearer s3cret/+42"}',
        'headers={"X-Api-Key": "s3cret/+42"}',
        'headers={Cookie: "theme=dark; sid=s3cret/+42"}',
        f'headers={{Authorization: "Basic {base64.b64encode(b"ada:s3cret/+42").decode()}"}}',
        'query={api_key: "s3cret/+42"}',
        'body={user: {password: "s3cret/+42"}}',
    ],
)
def test_an_error_does_not_quote_the_credentials_of_the_request(server, arguments):
    def refuse(handler):
        handler.wfile.write(b"HTTP/1.1 401 No\r\n\r\nbad key s3cret/+42, s3cret%2F%2B42 or s3cret\\/+42")

    server.routes["/"] = server.routes["/?api_key=s3cret%2F%2B42"] = refuse
    with pytest.raises(PlanFailed, match=r"bad key \[hidden\], \[hidden\] or \[hidden\]"):
        call(server, f'post url="~" {arguments}')


def test_a_download_does_not_hand_a_configured_credential_to_the_plan(server, folder):
    registry = ModuleRegistry().register(Http(headers={server.host: {"X-Api-Key": "s3cret-42"}}), replace=True)
    with pytest.raises(PlanFailed, match="quotes a credential"):
        call(server, 'download url="~" path="a.json"', registry=registry)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("method", "is_change"),
    [("", False), ('method="GET"', False), ("method=head", False), ('method="POST"', True), ("method=verb", True)],
)
def test_a_request_with_a_literal_get_or_head_is_read_only(server, method, is_change):
    server.routes["/"] = (200, {}, b"")
    request = f'http request url="{server.url}" {method}'
    plan = Plan(f'@params "verb"\nstep id="s" onError="retry=1" backoff=1 {{ {request}; set n = 1 / (len(verb) - 3) }}')
    assert plan.effects.changes == (("http request",) if is_change else ())
    with pytest.raises(PlanFailed, match="zero"):
        asyncio.run(plan.run(params={"verb": "GET"}, permissions=Permissions(net=[server.host])))
    assert len(server.requests) == (1 if is_change else 2)
