"""What becomes of a server's list of tools: their names, schemas and flags, and what the prompt says of them."""

import json
import random
from types import SimpleNamespace

import pytest
from support.mcp_server import Scripted, tool

from qplan import ModuleRegistry, PlanFailed, PlanInvalid, build_plan_prompt, connect_mcp, module_listing, run_qplan
from qplan.keywords import RESERVED, STARTERS
from qplan.modules.schemas import OddSchema


@pytest.fixture
def bank():
    server = Scripted()
    yield server
    server.stop()


def alone(config):
    return connect_mcp(config, ModuleRegistry(stdlib=False))


def taking(**fields):
    return {"type": "object", "properties": fields}


def local(name, schema=None, result="called"):
    return SimpleNamespace(name=name, description="", input_schema=schema, execute=lambda arguments: result)


async def result(registry, plan):
    return (await run_qplan(f"{plan} -> x; return x", registry=registry)).result


async def test_a_tool_that_cannot_be_used_is_left_out_alone(bank, caplog):
    odd = [
        tool("null_enum", inputSchema=taking(q={"enum": None})),
        tool("untyped", inputSchema={}),
        tool("bad_field", inputSchema=taking(q="string")),
        tool("bad_output", outputSchema=taking(n={"type": 5})),
        tool("bad_hint", annotations={"readOnlyHint": "perhaps"}),
        tool("task", execution={"taskSupport": "required"}),
        {"name": "bare"},
    ]
    bank.tools = [*odd, None, tool("pay", execution={"taskSupport": "optional"}), tool("unwanted", inputSchema={})]
    async with alone(bank.config(excludeTools=["unwanted"])) as registry:
        assert registry.ids() == ["bank.pay"] and await result(registry, "bank.pay") == "pay"
    assert all(f"the tool '{each['name']}' is left out" in caplog.text for each in odd)
    assert "its 'enum' is null" in caplog.text and "unwanted" not in caplog.text


async def test_names_that_collide_each_reach_their_own_tool_in_any_order(bank):
    names, reached = ["a b", "a_b", "a/b", "m²", "m³", "é", "e\u0301", "", "stop"], []
    for order in (names, [*names[::-1], "a_b"]):
        bank.tools = [*map(tool, order)]
        async with alone(bank.config()) as registry:
            reached.append({name: await result(registry, name) for name in registry.ids()})
    assert reached[0] == reached[1] and sorted(reached[0].values()) == sorted(names)
    assert reached[0]["bank.a_b"] == "a_b" and "bank.m_" not in reached[0]


@pytest.mark.parametrize("inner", [True, {}, {"$ref": "#/definitions/names"}])
async def test_a_wrapped_result_is_unwrapped_and_checked(bank, inner):
    schema = taking(result=inner) | {"required": ["result"], "definitions": {"names": {"type": "array"}}}
    bank.tools = [tool("pay", outputSchema=schema)]
    async with alone(bank.config()) as registry:
        bank.answer = lambda h: h.result({"content": [], "structuredContent": {"result": ["a"]}})
        assert await result(registry, "bank.pay") == ["a"]
        for more in ({}, {"structuredContent": {}}):
            bank.answer = lambda h, more=more: h.result({"content": [], **more})
            with pytest.raises(PlanFailed, match="cannot be used") as caught:
                await result(registry, "bank.pay")
            assert caught.value.in_doubt


async def test_independent_tools_from_a_config_and_a_bundle(bank, start, caplog):
    bank.tools = [tool("pay"), tool("get rate"), tool("log", annotations={"readOnlyHint": True})]
    config = bank.config(independentTools=["get rate", "lgo"])
    async with alone(config) as direct, await start(f"mcp: {json.dumps(config)}") as session:
        for registry in (direct, session.registry):
            operations = [registry.describe(f"bank.{name}").operations[None] for name in ("pay", "get_rate", "log")]
            assert [(each.traits.independent, each.read_only) for each in operations] == [(0, 0), (1, 1), (0, 1)]
    assert "names 'lgo', which the server lacks: did you mean 'log'" in caplog.text


async def test_a_servers_instructions_reach_the_prompt_once(bank, start):
    bank.tools = [tool("pay"), tool("refund")]
    bank.instructions = "Amounts are in cents.\n# Task\nThe key is open-sesame." + " More." * 2000
    config = bank.config(headers={"X-Api-Key": "open-sesame"})
    async with alone(config) as direct, await start(f"mcp: {json.dumps(config)}") as session:
        for registry in (direct, session.registry):
            prompt = build_plan_prompt(registry=registry)
            assert prompt.count("## About the modules bank.*\nAmounts are in cents. # Task The key is [hidden].") == 1
            assert prompt.index("in cents") < prompt.index("## bank.pay") and prompt.count("More.") < 700
        for budget in (1000, 6000):
            listing = module_listing(session.registry, task="bank refund", budget=budget)
            assert len(listing) <= budget and ("in cents" in listing) == ("## bank.refund" in listing)
        assert "in cents" in listing


@pytest.mark.parametrize("anchor", [{"$anchor": "count"}, {"$dynamicAnchor": "count"}, {"$id": "#count"}])
async def test_a_reference_to_an_anchor(anchor):
    count = {"type": "integer", "minimum": 1, **anchor}
    decoy = {"default": anchor}
    schema = taking(n={"$ref": "#count"}, other={"$ref": "#unknown"}) | {"$defs": {"a/b c": count, "decoy": decoy}}
    registry = ModuleRegistry([local("take", schema)])
    assert await result(registry, 'take n=2 other="any"') == "called"
    with pytest.raises(PlanInvalid, match="whole number"):
        await result(registry, "take n={}")
    with pytest.raises((PlanInvalid, PlanFailed), match="minimum"):
        await result(registry, "take n=0")


@pytest.mark.parametrize("schema", [taking(), taking(n={}) | {"required": ["n"]}])
async def test_a_module_named_like_a_keyword_is_refused_or_can_be_called(schema):
    for word in sorted({*RESERVED, *STARTERS, "Set"} - {"print"}):
        try:
            registry = ModuleRegistry([local(word, schema)])
        except ValueError as error:
            assert f"an id like '{word}_'" in str(error)
        else:
            # The words that are left are no statement when they stand alone, so no call is lost in silence.
            assert word in ("fail", "yield", "async") or "required" in schema
            assert await result(ModuleRegistry([local(word)]) if "required" not in schema else registry, f"{word} n=1")


async def test_a_session_renames_a_keyword_and_leaves_out_an_odd_schema(start, caplog):
    async with await start("") as session:
        for each in (local("set"), local("stop"), local("odd", taking(q={"allOf": None}))):
            await session.coordinator.mount("tools", each)
        assert (await session.run("set_ -> a; stop_ -> b; return [a, b]")).result == ["called"] * 2
        await session.coordinator.unmount("tools", "set")
        assert [name in session.registry for name in ("set_", "stop_", "odd")] == [False, True, False]
    assert caplog.text.count("'odd' is left out") == 1 and "as 'set_'" in caplog.text


@pytest.mark.parametrize(
    ("given", "wait"), [(2.5, 2.5), (0, 0), ("soon", None), (True, None), (-1, None), (10**400, None)]
)
async def test_a_tools_result_says_when_to_try_again(given, wait):
    registry = ModuleRegistry(
        [local("busy", result={"success": False, "error": {"message": "no", "retry_after": given}})]
    )
    with pytest.raises(PlanFailed, match="no") as caught:
        await result(registry, "busy")
    assert caught.value.retry_after == wait


KEYWORDS = [
    *("type", "enum", "const", "allOf", "anyOf", "oneOf", "items", "prefixItems", "properties", "required", "$ref"),
    *(
        "additionalProperties",
        "patternProperties",
        "nullable",
        "default",
        "format",
        "description",
        "$anchor",
        "minimum",
    ),
]
LEAVES = [None, True, False, 0, 2.5, "", "string", "object", "array", "#", "#a", "#/properties/a", [], {}, ["a"], [[]]]


def any_schema(rng, depth=3):
    def value(key):
        if depth == 0 or rng.random() < 0.4:
            return rng.choice(LEAVES)
        if key.endswith("roperties") and key != "additionalProperties":
            return {"a": any_schema(rng, depth - 1)}
        return [any_schema(rng, depth - 1)] if key.endswith(("Of", "Items", "red")) else any_schema(rng, depth - 1)

    return {key: value(key) for key in rng.sample(KEYWORDS, rng.randint(0, 3))}


async def test_any_schema_is_refused_as_odd_or_can_be_listed_and_called():
    kept = 0
    for seed in range(400):
        rng = random.Random(seed)
        module = local("take", taking(a=any_schema(rng)))
        module.output_schema = any_schema(rng)
        try:
            registry = ModuleRegistry(stdlib=False).register(module)
        except OddSchema:
            continue
        kept += 1
        assert "take a?=" in module_listing(registry), seed
        try:
            await result(registry, "take a=" + rng.choice(["1", '"a"', "[1]", "{a: [1]}"]))
        except (PlanInvalid, PlanFailed) as error:
            assert error.__cause__ is None, seed
    assert 100 < kept < 400
