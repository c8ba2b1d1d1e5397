"""The `ai` module."""

import json

import pytest
from qplan.stdlib_modules.ai import Ai

from qplan import ModuleRegistry, Plan, PlanFailed, module_listing, run_qplan_sync, validate

PERSON = '{type: "object", properties: {age: {type: "integer"}}, required: ["age"]}'


def registry_with(provider):
    return ModuleRegistry().register(Ai(provider), replace=True)


def test_using_sends_the_named_variables_and_no_tools(chat):
    plan = 'var [1] -> a\nvar "é" -> b\nvar "private" -> c\nai "Compare" USING a, b -> x'
    assert run_qplan_sync(plan, registry=registry_with(chat.will_say(" Alike.\n"))).get("x") == "Alike."
    assert chat.heard().startswith("Compare") and chat.heard().endswith('{"a":[1],"b":"é"}')
    assert chat.requests[0].body.keys() == {"model", "messages"}


def test_system_model_and_temperature_reach_the_server(chat):
    run_qplan_sync('ai "Hi" system="Be brief" model="small" temperature=0', registry=registry_with(chat.will_say("Hi")))
    body = chat.requests[0].body
    assert (body["model"], body["temperature"]) == ("small", 0)
    assert body["messages"] == [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]


def test_a_reply_that_misses_the_schema_is_corrected_once(chat):
    registry = registry_with(chat.will_say('{"age": "old"}', 'Sorry:\n```json\n{"age": 80}\n```', "80 or so", "{}"))
    plan = f'ai "Age?" schema={PERSON} -> p\nreturn p.age + 1'
    assert run_qplan_sync(plan, registry=registry).result == 81
    assert "at /age" in chat.heard()
    with pytest.raises(PlanFailed, match=r"does not fit the schema.*\"age\" is a required"):
        run_qplan_sync(plan, registry=registry)


@pytest.mark.parametrize("schema", ['{age: "integer"}', '{type: "int"}', '{"$ref": "other.json"}'])
def test_a_bad_schema_costs_no_request(chat, schema):
    with pytest.raises(PlanFailed, match="no JSON Schema"):
        run_qplan_sync(f'ai "Age?" schema={schema}', registry=registry_with(chat.will_say()))
    assert chat.requests == []


def test_a_providers_error_is_a_steps_error(chat):
    plan = 'step id="s" onError="continue" { ai "Hi" }\nreturn s.error.code'
    assert run_qplan_sync(plan, registry=registry_with(chat.will_say((401, ""), " "))).result == 401
    assert run_qplan_sync(plan, registry=registry_with(chat.will_say())).result == "empty"


def test_without_a_provider_it_says_how_to_mount_one_and_no_model_hears_of_it():
    with pytest.raises(PlanFailed, match=r"no model is mounted.*bundle"):
        run_qplan_sync('ai "Hi"', registry=registry_with(None))
    assert "## ai\n" not in module_listing(registry_with(None))


def test_its_usage_runs_and_needs_no_approval(chat):
    registry = registry_with(chat.will_say("It broke fast", '{"happy": false, "faults": []}'))
    assert Ai.usage in module_listing(registry)
    assert Plan(Ai.usage, registry=registry).effects.changes == ()
    assert run_qplan_sync(Ai.usage, registry=registry).get("view.happy") is False


def test_a_schema_in_the_listings_notation_is_sent_as_structured_output(chat):
    registry = registry_with(chat.will_say('[{"name": "Bo"}]', '[{"name": "Bo", "rating": 4.5}]'))
    plan = 'ai "Rate them" context="Bo is good" schema="[{name: text, rating: number}]" -> found\nreturn found'
    assert run_qplan_sync(plan, registry=registry).result == [{"name": "Bo", "rating": 4.5}]
    sent = chat.requests[0].body
    assert sent["response_format"]["json_schema"]["schema"]["items"]["required"] == ["name", "rating"]
    assert "instructions" not in sent["messages"][0]["content"]


@pytest.mark.parametrize(
    ("notation", "fits", "misses"),
    [
        ("bool", False, 0),
        ("int|null", None, 1.5),
        ("'a'|\"b\"|3", 3, "c"),
        ("text<date>", "2027-01-31", "31 January"),
        ('{"Unit price": float, note?: str,}', {"Unit price": 1}, {"note": ""}),
        ("{[key]: [any]}", {"a": [1, "b"]}, {"a": 1}),
        ("{type: text}", {"type": "x"}, "x"),
        ('{"type": "string"}', "x", {"type": "string"}),
    ],
)
def test_what_the_notation_allows(chat, notation, fits, misses):
    registry = registry_with(chat.will_say(json.dumps(misses), json.dumps(fits)))
    ctx = run_qplan_sync('ai "?" schema=notation -> found', registry=registry, params={"notation": notation})
    assert (ctx.get("found"), len(chat.requests)) == (fits, 2)


@pytest.mark.parametrize(
    ("notation", "message"),
    [
        ("", "expected a type, but found the end"),
        ("[txt]", "did you mean 'text'"),
        ("{a: int b: int}", "expected ',', but found 'b'"),
        ("{a: int, a: text}", "stands twice"),
        ("text text", "expected the end"),
        ("[" * 5000, "nests more than"),
    ],
)
def test_a_mistake_in_the_notation_is_named(chat, notation, message):
    with pytest.raises(PlanFailed, match=message):
        run_qplan_sync('ai "?" schema=notation', registry=registry_with(chat.will_say()), params={"notation": notation})


def test_the_checker_reads_the_notation():
    [unknown] = validate('ai "?" schema="[{name: text}]" -> found\nreturn found[0].nmae + "!"').diagnostics
    [mistyped] = validate('ai "?" schema="[{name: txt}]" -> found').diagnostics
    assert "did you mean 'name'" in str(unknown) and "did you mean 'text'" in str(mistyped)


def test_a_reply_keeps_the_digits_of_its_numbers(chat):
    registry = registry_with(chat.will_say('{"price": 1.50}'))
    plan = 'ai "Price?" schema="{price: number}" -> found\nreturn str(found.price)'
    assert run_qplan_sync(plan, registry=registry).result == "1.50"
