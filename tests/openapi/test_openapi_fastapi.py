"""The document that FastAPI generates, against the server that it describes."""

import json

import pytest
import yaml
from click.testing import CliRunner

from qplan import (
    BundleError,
    ModuleRegistry,
    PermissionDenied,
    Permissions,
    Plan,
    PlanFailed,
    PlanInvalid,
    RunStore,
    load_bundle,
    module_listing,
    openapi_modules,
    run_qplan_sync,
)
from qplan.cli import main

ORDER = 'shop.create customer="Bo" lines=[{sku: "jam", count: 2}]'


@pytest.fixture
def registry(shop):
    return ModuleRegistry(openapi_modules(shop.document, name="shop", base_url=shop.url, headers=shop.headers))


@pytest.fixture
def run(registry):
    return lambda plan, **options: run_qplan_sync(plan, registry=registry, **options).get("out")


@pytest.mark.parametrize(
    ("plan", "value", "request_line"),
    [
        ("shop.read_order_orders__id__get id=1 -> o; set out = o.lines[0].sku", "tea", "GET /orders/1"),
        (
            'shop.orders_list status=paid tag=["a&b", "c d"] -> all; set out = all[0].total',
            2.5,
            "GET /orders?status=paid&tag=a%26b&tag=c%20d",
        ),
        (f'{ORDER} action="hold" -> o; set out = [o.action, o.total]', ["hold", 19.99], "POST /orders"),
        (f'{ORDER} "x-trace-id"="t1" -> o; set out = o.customer', "t1", "POST /orders"),
        ('shop.change id=1 body_id="b" note=null -> out', {"id": "b", "note": None}, "PATCH /orders/1"),
        ('shop.change id="1" body_id="b" -> out', {"id": "b", "note": "unchanged"}, "PATCH /orders/1"),
        ("shop.cancel id=1 -> gone; set out = [gone]", [None], "DELETE /orders/1"),
        ('shop.tags body=["a", "b"] -> out', 2, "PUT /tags"),
        ('shop.folders name="a" folders=[{name: "b"}] -> f; set out = f.folders[0].name', "b", "POST /folders"),
        ('shop.user name="é a/b?c#d%2F" -> out', "é a/b?c#d%2F", "GET /users/%C3%A9%20a%2Fb%3Fc%23d%252F"),
        ("shop.key -> out", "[hidden]", "GET /key"),
    ],
)
def test_calls(run, shop, plan, value, request_line):
    assert run(plan) == value
    assert [each.partition("?c")[0] for each in shop.requests] == [request_line]


def test_pages(run):
    assert run("shop.orders_list pages=3 -> all; set out = [o.id for o in all]") == [1, 2, 3]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("shop.orders_lst", "shop.orders_list"),
        ('shop.orders_list stauts="open"', "did you mean 'status'"),
        ('shop.orders_list status="payd"', "paid"),
        ("shop.orders_list -> all; print all[0].totl", "total"),
        ("shop.orders_list -> all; print [l.skew for l in all[0].lines]", "sku"),
        ('shop.create customer="Bo"', "lines"),
        ('shop.create customer="Bo" lines=[{sku: "a", cuont: 1}]', "count"),
        ('shop.create customer="Bo" lines=[{sku: "a", count: 0}]', "minimum"),
        ('shop.cancel id="first"', "id"),
        ('shop.key "x-key"="mine"', "no argument"),
    ],
)
def test_a_mistake_is_refused_before_any_call(run, shop, line, words):
    with pytest.raises(PlanInvalid) as caught:
        run(f"{ORDER}\n{line}")
    assert words in " ".join(f"{each.message} {each.hint}" for each in caught.value.diagnostics)
    assert not shop.requests


@pytest.mark.parametrize("name", ["", ".", "..", "../key", "a/../../key", "..\\key", "..;", "/", "all", "a/password"])
def test_no_argument_leads_to_another_path(run, shop, name):
    with pytest.raises(PlanFailed, match=r"empty|lead out of|another operation"):
        run("shop.user name=name", params={"name": name})
    assert not shop.requests


def test_only_its_own_host_needs_no_grant_and_gets_the_credentials(run, shop, serve):
    other = serve()
    with pytest.raises(PermissionDenied):
        run(f'shop.away to="{other.url}"')
    with pytest.raises(PermissionDenied):
        run("shop.users; http get url=url", params={"url": shop.url})
    assert not other.requests
    seen = run(f'shop.away to="{other.url}" -> out', permissions=Permissions(net=[other.host]))
    assert "x-key" not in seen["headers"]


def test_an_error_has_the_status_and_no_credential(shop):
    modules = openapi_modules(shop.document, name="shop", base_url=shop.url, headers={"X-Key": "the-wrong-one"})
    with pytest.raises(PlanFailed, match=r"403.*\[hidden\] is not a key") as caught:
        run_qplan_sync("shop.users", registry=ModuleRegistry(modules))
    assert caught.value.code == 403


@pytest.mark.parametrize(("status", "tries", "in_doubt"), [(500, 1, True), (503, 2, False), (400, 1, False)])
def test_a_change_in_doubt_is_not_sent_again(run, shop, status, tries, in_doubt):
    with pytest.raises(PlanFailed) as caught:
        run(f'step id="s" onError="retry=1" backoff=1 {{ shop.create customer="{status}" lines=[] }}')
    assert (len(shop.requests), caught.value.in_doubt) == (tries, in_doubt)


def test_only_get_and_head_are_read_only(registry):
    plan = Plan(f"shop.users; shop.cancel id=1; {ORDER}", registry=registry)
    assert plan.effects.changes == ("shop.cancel", "shop.create")


def test_a_stored_run_does_not_call_again_and_holds_no_credential(run, shop, folder):
    store = RunStore("runs.db")
    assert [run(f"{ORDER} -> o; set out = o.id", store=store, run_id="r") for _ in range(2)] == [2, 2]
    assert shop.requests == ["POST /orders"]
    assert not any(
        shop.headers["X-Key"].encode() in each.read_bytes() for each in folder.glob("runs.db*") if each.is_file()
    )


def test_a_model_sees_the_types(registry):
    listing = module_listing(ModuleRegistry([registry.describe("shop.create")], stdlib=False))
    assert "customer=text lines=[{sku: text, count?: int}]" in listing


def qplan(*words, plan):
    result = CliRunner().invoke(main, [*words, plan], catch_exceptions=False)
    return result.exit_code, result.output


def test_the_command_line(shop, folder):
    (folder / "shop.json").write_text(json.dumps(shop.document))
    (folder / "plan.qp").write_text("shop.users")
    assert qplan("validate", "--openapi", "shop=shop.json", plan="plan.qp") == (0, "plan.qp: ok\n")
    assert "shop=FILE,URL" in qplan("run", "--openapi", "shop=shop.json", plan="plan.qp")[1]
    assert "NAME=FILE" in qplan("run", "--openapi", "shop.json", plan="plan.qp")[1]
    output = qplan("run", "--durable", "--openapi", f"shop=shop.json,{shop.url}", plan="plan.qp")[1]
    assert "GET " in output and f"--openapi shop=shop.json,{shop.url}" in output
    assert shop.requests == ["GET /users/all"]
    (folder / "plan.qp").write_text('file write path="shop.json" data=1')
    assert "was loaded from" in qplan("run", "--openapi", "shop=shop.json", plan="plan.qp")[1]


def test_a_bundle(shop, folder, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", shop.headers["X-Key"])
    (folder / "desk").mkdir()
    (folder / "desk/shop.yaml").write_text(yaml.safe_dump(shop.document))
    settings = {"document": "shop.yaml", "base_url": shop.url, "headers": {"X-Key": "${SHOP_KEY}"}}
    hooks = [{"module": "hooks-approve", "config": {"deny": ["shop.cancel"]}}]
    (folder / "desk/bundle.yaml").write_text(yaml.safe_dump({"openapi": {"shop": settings}, "hooks": hooks}))
    (folder / "plan.qp").write_text("shop.users -> all; print all[0]; shop.cancel id=1")
    code, output = qplan("run", "--bundle", "desk", plan="plan.qp")
    assert (code, "ada" in output.split("\n"), shop.requests) == (1, True, ["GET /users/all"])
    assert "denied" in output


async def test_a_bundle_names_the_line_of_a_bad_document(folder):
    (folder / "bundle.yaml").write_text("limits: {}\nopenapi:\n  shop: absent.json\n")
    with pytest.raises(BundleError, match=r"line 3, openapi.shop: cannot read"):
        await load_bundle(folder)
