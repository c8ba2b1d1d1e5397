"""Flows, effects and reviews through modules that make calls of their own: saved plans, and OpenAPI operations."""

import pytest
from support.desk import Desk

from qplan import (
    ModuleRegistry,
    PermissionDenied,
    Plan,
    PlanFailed,
    PlanInvalid,
    PlanTool,
    Source,
    Trusted,
    action,
    openapi_modules,
)

URL = "https://a.example.com"


def desk_with(*bodies, answers=(), params="n"):
    """The plans are named `saved`, `saved2` and so on. `wire` takes only a trusted value."""
    desk = Desk(*answers)

    @action
    def wire(to: Trusted[str]) -> None:
        desk.made.append(f"wire {to}")

    desk.registry.register(wire)
    for name, body in zip(["saved", "saved2"], bodies):
        desk.registry.register(Plan(f'@id "{name}"\n@params "{params}"\n{body}', registry=desk.registry))
    return desk


@pytest.mark.parametrize(
    ("body", "plan", "questions"),
    [
        ("pay n=n; pay n=2", "look n=1 -> x; saved n=x; saved n=3", [["saved 1", "saved 3"]]),
        ("look n=n -> x; pay n=x; pay n=2; pay n=x", "saved n=1", [["saved 1"], ["pay 1", "pay 1"]]),
        ("look n=n -> x; wire to=str(x)", "saved n=1", [["saved 1"], ["wire 1"]]),
        (f'fetch url="{URL}/${{n}}" -> page', "saved n=1", []),
        (f'fetch url="{URL}/${{n}}" -> page', "look n=1 -> x; saved n=x", [[f"fetch {URL}/1"]]),
        (f'look n=n -> x; fetch url="{URL}/${{x}}" -> page', "saved n=1", [[f"fetch {URL}/1"]]),
        (f'fetch url="{URL}/" -> x; fetch url="{URL}/${{x}}" -> page', "saved n=1", []),
        (
            f'fetch url="{URL}/${{n}}" -> page',
            "rate n=1 -> x; pay n=1; saved n=x; pay n=2",
            [["pay 1"], [f"fetch {URL}/11"], ["pay 2"]],
        ),
    ],
)
async def test_a_reviewer_sees_the_outside_data_inside_a_saved_plan(body, plan, questions):
    desk = desk_with(body)
    await desk.run(plan)
    assert desk.questions == questions


async def test_it_does_so_through_two_saved_plans_and_with_the_line_of_the_call():
    desk = desk_with("look n=n -> x; pay n=x", "saved n=n")
    shown = []
    await desk.run("\nsaved2 n=1", review=lambda changes: shown.extend(changes) or True)
    assert [(each.module, each.line) for each in shown] == [("saved2", 2), ("pay", 2)]
    assert shown[1].sources == {"n": (Source("look", 2),)}


async def test_no_policy_handles_a_refusal_inside_a_saved_plan():
    desk = desk_with('look n=n -> x; step id="a" onError="continue" { pay n=x }', answers=(True, False))
    with pytest.raises(PermissionDenied):
        await desk.run('step id="b" onError="continue" { saved n=1 }\nput n=1')
    assert desk.made == []


async def test_a_saved_plan_holds_a_param_to_the_very_item():
    desk = desk_with("if n in [1000] { wire to=str(n) }")
    await desk.run('saved n="1e3"; saved n=1000', review=None)
    assert desk.made == ["wire 1000"]


@pytest.mark.parametrize(
    "body", ["if n in known { wire to=str(n) }", "look n=n -> x; if x in known { wire to=str(x) }"]
)
async def test_a_param_that_lists_the_allowed_values_is_trusted(body):
    desk = desk_with(body, params="n, known")
    await desk.run("look n=1 -> x; saved n=x known=[1]", review=None)
    with pytest.raises(PlanInvalid, match="'known' of 'saved' takes only trusted values"):
        await desk.run("look n=2 -> x; saved n=2 known=[x]", review=None)
    assert desk.made == ["wire 1"]


def test_a_plan_has_the_effects_of_the_saved_plans_that_it_calls():
    desk = desk_with(f'file read path="a.txt" -> x; file write path="b.txt" data=x; fetch url="{URL}" -> y')
    effects = Plan("saved n=1", registry=desk.registry).effects
    assert (effects.reads, effects.writes, effects.hosts) == (("a.txt",), ("b.txt",), ("a.example.com",))


async def test_a_change_whose_undo_is_refused_stands():
    desk = Desk(True, False, busy=[2])
    tool = PlanTool(desk.registry, review=desk.review)
    plan = 'step id="a" { pay n=1 -> paid } undo { put n=paid.id }\npay n=2'
    failed = await tool.run(plan)
    assert isinstance(failed.error, PlanFailed)
    assert [(each.module, each.outcome) for each in failed.changes] == [("pay", "done")]
    assert (await tool.run(plan)).status == "completed"
    assert desk.made == ["pay 1", "pay 2", "pay 2"]


def shop(**options):
    trusted = {"type": "string", "x-trusted": True}
    body = {"type": "object", "properties": {"iban": trusted, "note": {"type": "string"}}}
    pay = {
        "operationId": "pay",
        "parameters": [{"name": "to", "in": "query", "x-trusted": True, "schema": {"type": "string"}}],
        "requestBody": {"content": {"application/json": {"schema": body}}},
    }
    document = {"openapi": "3.1.0", "paths": {"/bills": {"get": {"operationId": "bill"}, "post": pay}}}
    return ModuleRegistry(openapi_modules(document, name="shop", **options))


@pytest.mark.parametrize(("base_url", "host"), [("https://Shop.example.com/v1", "shop.example.com"), (None, "*")])
def test_effects_name_the_host_of_an_api(base_url, host):
    assert Plan("shop.bill -> bill", registry=shop(base_url=base_url)).effects.hosts == (host,)


@pytest.mark.parametrize(("name", "codes"), [("iban", ["untrusted-flow"]), ("to", ["untrusted-flow"]), ("note", [])])
def test_an_openapi_document_can_mark_an_argument_as_trusted(name, codes):
    plan = Plan(f"shop.bill -> bill\nshop.pay {name}=bill.text", registry=shop(base_url=URL))
    assert [each.code for each in plan.diagnostics] == codes


def test_the_listing_says_which_arguments_are_trusted():
    listing = PlanTool(shop(base_url=URL)).find("shop.pay")
    assert "iban: (Trusted: no outside data" in listing
    assert "note: " not in listing
