"""Documents as people write them, against a server on loopback that describes each request."""

import json
import random
from email import message_from_string
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from support.manual import read, run_page

from qplan import ModuleRegistry, PlanFailed, PlanInvalid, run_qplan_sync
from qplan.openapi import OpenApiError, openapi_modules, operations

TEXT = {"type": "string"}


def document(path="/a", method="post", components=None, **operation):
    operation = {"operationId": "op", **operation}
    return {"openapi": "3.0.3", "paths": {path: {method: operation}}, "components": components or {}}


def body(schema, media_type="application/json", required=True, **more):
    return {"required": required, "content": {media_type: {"schema": schema, **more}}}


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def sent(server):
    """The request that one call makes."""

    def call(document, arguments="", params=None, **settings):
        registry = ModuleRegistry(openapi_modules(document, **{"base_url": server.url} | settings))
        run_qplan_sync(f"api.op {arguments}", registry=registry, params=params)
        return server.requests[-1]

    return call


@pytest.mark.parametrize(
    ("how", "value", "query"),
    [
        ({}, "[1, true]", "q=1&q=true"),
        ({}, "{a: 1, b: null}", "a=1"),
        ({}, "null", ""),
        ({"explode": False}, '["a,b", 2]', "q=a%2Cb,2"),
        ({"explode": False}, "{a: 1, b: 2}", "q=a,1,b,2"),
        ({"style": "spaceDelimited"}, "[1, 2]", "q=1%202"),
        ({"style": "pipeDelimited"}, "[1, 2]", "q=1%7C2"),
        ({"style": "deepObject"}, "{a: {b: 1}, c: [2]}", "q%5Ba%5D%5Bb%5D=1&q%5Bc%5D%5B0%5D=2"),
        ({"content": {"application/json": {}}}, "{a: 1}", "q=%7B%22a%22%3A1%7D"),
    ],
)
def test_the_styles_of_a_query(sent, how, value, query):
    seen = sent(document(parameters=[{"name": "q", "in": "query", **how}]), f"q={value}")
    assert urlsplit(seen["path"]).query == query


def test_any_text_arrives_as_it_is_or_is_refused(server):
    query = {"name": "q", "in": "query", "schema": TEXT}
    registry = ModuleRegistry(openapi_modules(document("/a/{p}/b", parameters=[query]), base_url=server.url))
    dice = random.Random(1)
    pieces = [*"/\\.?#%&=+ ;:@{}é\n\0", "..", "%2F", "%2e", "a", "http://"]
    texts = ["".join(dice.choices(pieces, k=dice.randint(1, 4))) for _ in range(200)]
    plan = "each t in texts { step id=s onError=continue { api.op p=t q=t } }"
    run_qplan_sync(plan, registry=registry, params={"texts": texts})
    assert len(server.requests) > 150
    for seen in server.requests:
        url = urlsplit(seen["path"])
        _, first, segment, last = url.path.split("/")
        assert (first, last, parse_qs(url.query)) == ("a", "b", {"q": [unquote(segment)]})
        assert unquote(segment) in texts and ".." not in unquote(segment).split("/")


NAMED = {"required": ["name"], "properties": {"name": TEXT}}
PARTS = {
    "schemas": {
        "Named": NAMED,
        "Row": {"required": ["id", "size"], "properties": {"id": {"readOnly": True}, "size": {"type": "integer"}}},
    }
}
BOTH = {"allOf": [{"$ref": "#/components/schemas/Named"}, {"$ref": "#/components/schemas/Row"}]}
ONE_OF = {"oneOf": [NAMED, {"required": ["code"], "properties": {"code": TEXT}}, TEXT]}


@pytest.mark.parametrize(
    ("request_body", "arguments", "content"),
    [
        (body(BOTH), 'name="a" size=2', '{"name":"a","size":2}'),
        (body(ONE_OF), 'code="c"', '{"code":"c"}'),
        (body(ONE_OF), 'name="a" code="c"', '{"name":"a","code":"c"}'),
        (body(NAMED, required=False), "", ""),
        (body({"properties": {"a": TEXT}}), "a=null", "{}"),
        (body({"properties": {"a": TEXT | {"nullable": True}}}), "a=null", '{"a":null}'),
        (body(NAMED | {"additionalProperties": {}}), 'name="a" more=1', '{"name":"a","more":1}'),
        (body({"type": "object"}), "body={a: 0.1}", '{"a":0.1}'),
        (body(TEXT), 'body="[1]"', '"[1]"'),
        (body(TEXT, "text/plain"), 'body="é"', "é"),
        (body(NAMED, "application/x-www-form-urlencoded"), 'name="a b"', "name=a%20b"),
        (body({"$ref": "other.yaml#/Thing"}), "body=[1]", "[1]"),
    ],
)
def test_bodies(sent, request_body, arguments, content):
    seen = sent(document(requestBody=request_body, components=PARTS), arguments)
    assert seen["body"] == content
    assert seen["headers"].get("content-type") == (next(iter(request_body["content"])) if content else None)


@pytest.mark.parametrize(
    ("request_body", "arguments"),
    [
        (body(BOTH), 'name="a" size=2 id=1'),
        (body(ONE_OF), ""),
        (body(BOTH, required=False), "size=2"),
    ],
)
def test_a_body_that_does_not_fit_is_not_sent(sent, server, request_body, arguments):
    with pytest.raises((PlanInvalid, PlanFailed)):
        sent(document(requestBody=request_body, components=PARTS), arguments)
    assert not server.requests


def test_files_are_given_by_their_paths(sent, folder):
    binary = TEXT | {"format": "binary"}
    (folder / "a.txt").write_text("tea")
    assert sent(document(requestBody=body(binary, "image/png")), 'body="a.txt"')["body"] == "tea"
    form = document(requestBody=body({"properties": {"n": {}, "scans": {"items": binary}}}, "multipart/form-data"))
    seen = sent(form, 'n=1 scans=["a.txt"]')
    parts = message_from_string(f"Content-Type: {seen['headers']['content-type']}\n\n{seen['body']}").get_payload()
    assert [(part.get_filename(), part.get_payload()) for part in parts] == [(None, "1"), ("a.txt", "tea")]
    with pytest.raises(PlanInvalid, match="--allow-read"):
        sent(form, 'scans=[".env"]')


def test_a_key_in_the_query_comes_from_the_headers(sent):
    schemes = {"securitySchemes": {"k": {"type": "apiKey", "in": "query", "name": "appid"}}}
    keyed = document(parameters=[{"name": "appid", "in": "query", "required": True}], components=schemes)
    assert sent(keyed, headers={"appid": "k3y"})["path"] == "/a?appid=k3y"
    with pytest.raises(PlanInvalid, match="no argument 'appid'"):
        sent(keyed, 'appid="mine"')


def test_servers(sent, server):
    variables = {"port": {"default": server.server_port}}
    own = document() | {"servers": [{"url": "http://127.0.0.1:{port}/v1/", "variables": variables}]}
    assert sent(own, base_url=None)["path"] == "/v1/a"
    assert sent(own)["path"] == "/a"
    relative = document() | {"servers": [{"url": "/v2"}]}
    assert sent(relative)["path"] == "/v2/a"
    assert sent(relative, base_url=f"{server.url}/v3/")["path"] == "/v3/a"


def test_ids():
    ids = ["a-b", "a_b", "a_b_2", None, "2fa.on"]
    paths = {f"/{n}/{{id}}": {"get": {"operationId": each}} for n, each in enumerate(ids)}
    modules = openapi_modules({"openapi": "3.1.0", "paths": paths}, name="s")
    assert [each.id for each in modules] == ["s.a_b_3", "s.a_b", "s.a_b_2", "s.get_3_id", "s.2fa_on"]
    with pytest.raises(PlanFailed, match="base_url"):
        run_qplan_sync("s.2fa_on id=1", registry=ModuleRegistry(modules))


def test_an_odd_operation_takes_no_other_with_it(caplog):
    odd = document(parameters=[{"$ref": "common.yaml#/page"}])
    odd["paths"]["/b"] = {"get": {"operationId": "fine", "parameters": None, "responses": {200: None}}}
    assert [each["id"] for each in ModuleRegistry(openapi_modules(odd), stdlib=False).list()] == ["api.fine"]
    assert "POST /a is left out" in caplog.text


def test_schemas_are_read_on_first_use(server, monkeypatch):
    made = []
    real = operations._Replies
    monkeypatch.setattr(operations, "_Replies", lambda *given: made.append(given[0].path) or real(*given))
    paths = {f"/{n}": {"get": {"operationId": f"op{n}"}} for n in range(50)}
    registry = ModuleRegistry(openapi_modules({"openapi": "3.1.0", "paths": paths}, base_url=server.url))
    run_qplan_sync("api.op7; api.op7", registry=registry)
    assert made == ["/7"]


YAML = """\
# An API
openapi: 3.0
x-shared: &shared {in: query, required: true}
paths:
  /a:
    parameters:
      - {<<: *shared, name: on, schema: {enum: [no, 2022-11-28, 007, 12:30, 1.5]}}
    get:
      operationId: op
      responses:
        200: {description: fine}
"""


@pytest.mark.parametrize("saved", [YAML, "\ufeff" + YAML.replace("\n", "\r\n"), f"---\n{YAML}...\n"])
def test_yaml_has_the_values_of_json(folder, saved):
    (folder / "a.yaml").write_bytes(saved.encode())
    [module] = openapi_modules(folder / "a.yaml")
    parameter = module.operations[None].parameters["on"]
    assert (parameter.required, parameter.choices) == (True, ("no", "2022-11-28", "007", "12:30", 1.5))


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not an OpenAPI 3 document"),
        ("<html>", "not an OpenAPI 3 document"),
        ('{"swagger": "2.0"}', "convert it"),
        ('{"openapi": "3.1.0"}', "no operation"),
        ('{"openapi":\n"3.1.0",}', "line 2: not valid JSON"),
        ("a: 1\n\tb: 2", "line 2: not valid YAML.*indent with spaces"),
        ("a: 1\nb: \x01", "line 2: remove the control character"),
        ("a: &a [*a]", "finished anchor"),
        (ALIASES, "5,000,000 values"),
        ("[" * 100_000, "nest"),
        ('{"a":' * 1_000_000, "nested"),
    ],
    ids=range(11),
)
def test_a_bad_document_is_refused(folder, text, words):
    (folder / "a").write_text(text)
    with pytest.raises(OpenApiError, match=words):
        openapi_modules("a")


def test_a_document_past_the_limit_is_refused_unread(folder):
    with open("big.json", "wb") as file:
        file.truncate(10**11)
    with pytest.raises(OpenApiError, match="50 MB"):
        openapi_modules("big.json")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"name": "my shop"}, "a word"),
        ({"base_url": "shop.example.com"}, "https://"),
        ({"base_url": "https://shop.example.com?key=1"}, "query"),
        ({"headers": {"X-Key": None}}, "must be text"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(OpenApiError, match=words):
        openapi_modules(json.dumps(document()), **settings)


def test_numbers_keep_their_digits(sent):
    amount = {"type": "number", "minimum": 0}
    priced = document(
        parameters=[{"name": "q", "in": "query", "schema": amount}], requestBody=body({"properties": {"n": amount}})
    )
    seen = sent(priced, "q=(0.1 + 0.2) n=12345678901234567.89")
    assert (seen["path"], seen["body"]) == ("/a?q=0.3", '{"n":12345678901234567.89}')


def test_the_manual(capsys):
    run_page(read("docs/openapi.md"), capsys)
