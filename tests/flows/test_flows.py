"""Which sources reach a change, and what a trusted parameter takes."""

import json
import textwrap
from itertools import pairwise
from typing import Any

import pytest
from pydantic import BaseModel

import qplan
from qplan import ModuleRegistry, Origins, Plan, Source, Trusted, Url, action
from qplan.values import allowed
from qplan.values.operators import contains


class Order(BaseModel):
    iban: Trusted[str]
    amount: int


class Bank:
    def __init__(self, iban="ZZ99"):
        self.paid = []

        @action(read_only=True)
        def mail(n: int = 0) -> dict:
            return {"iban": iban, "amount": 7, "urgent": True}

        @action(read_only=True)
        def inbox() -> list[dict]:
            return [{"iban": each, "amount": 7} for each in (iban, "AA11")]

        @action(read_only=True, trusted=True)
        def book(name: str = "") -> list[str]:
            return ["AA11", "BB22"]

        @action(read_only=True)
        def fetch(url: Url, query: str = "") -> str: ...

        @action
        def pay(iban: Any = None, amount: Any = None) -> str: ...

        @action
        def transfer(iban: Trusted[Any], amount: Any = None) -> None:
            self.paid.append(iban)

        @action
        def order(orders: list[Order]) -> None:
            self.paid += [each.iban for each in orders]

        self.registry = ModuleRegistry([mail, inbox, book, fetch, pay, transfer, order])

    def plan(self, source, **options):
        return Plan(textwrap.dedent(source).strip(), registry=self.registry, **options)

    def run(self, source, **options):
        qplan.run_qplan_sync(source, registry=self.registry, **options)
        return self.paid


def modules(sources):
    return " ".join(each.module for each in sources)


# A plan that follows `mail -> m`, and the sources of its last change's `iban` and of its `when`.
FLOWS = [
    ('pay iban="A"', "", ""),
    ("ai prompt=m.iban -> a; string upper text=a -> b; pay iban=b", "mail", ""),
    ("book name=m.iban -> a; pay iban=a", "mail", ""),
    ("book -> a; date -> d; time -> t; timeout ms=1 value=a -> v; pay iban=[v, d, t]", "", ""),
    ("async inbox -> f; join futures=[f] -> all; pay iban=all", "inbox", ""),
    ("pay -> receipt; pay iban=receipt", "pay", ""),
    ('set a = m.iban; set a = "A"; pay iban=a', "", ""),
    ('set o = {to: {iban: "A"}, n: m.amount}; pay iban=o.to.iban', "", ""),
    ('set o = {iban: m.iban}; set o.iban = "A"; pay iban=o', "", ""),
    ('set o = {iban: "A", n: 0}; each i in range(m.amount) { set o.n += 1 }; pay iban=o.iban', "", ""),
    ('set o = {iban: "A"}; set o[m.iban] = "B"; pay iban=o.iban', "mail", ""),
    ('each o in [{iban: "A", n: m.amount}, {iban: "B", n: 1}] { pay iban=o.iban }', "", ""),
    ('step id="s" { var "A" -> a; inbox -> b }; pay iban=s.a', "", ""),
    ('pay iban=["A", "B"][m.amount]', "mail", ""),
    ('pay iban="A" if m.urgent else "B"', "mail", ""),
    ('if m.urgent { set a = "A"; pay iban=a }', "", "mail"),
    ('set a = "A"; if m.urgent { set a = "B" }; pay iban=a', "mail", ""),
    ('set a = "A"; each i in [1, 2] { pay iban=a; set a = m.iban }', "mail", ""),
    ('each i in [1, 2] { pay iban="A"; if m.urgent { break } }', "", "mail"),
    ('each i in [1, 2] { pay iban="A"; if m.urgent { continue } }', "", ""),
    ('each a in ["A", "B"] { if a == m.iban { break } }; pay iban=a', "mail", ""),
    ('step id="s" { each a in ["A", "B"] { if a == m.iban { return a } }; fail "no" }; pay iban=s.a', "mail", "mail"),
    ('if m.urgent { stop }; pay iban="A"', "", "mail"),
    ('step id="s" { if m.urgent { skip } }; pay iban="A"', "", ""),
    ('step id="s" onError="continue" { inbox; pay iban="A" }', "", "inbox"),
    ('step id="s" onError="continue" { inbox }; pay iban=s.error.message ?? ""', "inbox", ""),
    ('step id="s" onError="retry=1" { book -> a; inbox }; pay iban=a', "", ""),
    ('step id="s" { pay iban="A" }; if m.urgent { jump to="s" }', "", "mail"),
    ('parallel { pay iban="A"; if m.urgent { stop } }', "", "mail"),
    ('parallel each a in ["A"] ignoreErrors=true -> ok { yield a; inbox }; pay iban=ok', "inbox", ""),
    ('if m.iban in ["A"] { pay iban=m.iban }', "", "mail"),
    ('if m.iban in "ABC" { pay iban=m.iban }', "mail", "mail"),
]


@pytest.mark.parametrize(("source", "iban", "when"), FLOWS)
def test_the_sources_of_a_change(source, iban, when):
    flow = Bank().plan(f"mail -> m; {source}").effects.flows[-1]
    assert (modules(flow.arguments["iban"]), modules(flow.when)) == (iban, when)


def test_a_read_with_a_url_carries_data_out_unless_that_came_from_its_host():
    plan = Bank().plan("""
        fetch url="https://a.example/list" -> page
        fetch url="https://a.example/${page}" -> more
        fetch url="https://b.example/" query=more
        fetch url=page
        mail -> m
    """)
    assert [flow.carries_out for flow in plan.effects.flows] == [False, False, True, True]


def test_many_sources_are_all_named():
    adding = "".join(f"mail n={n} -> m\nset total += m.amount\n" for n in range(100))
    (flow,) = Bank().plan(f"set total = 0\n{adding}pay amount=total").effects.flows
    assert [each.line for each in flow.arguments["amount"]] == [*range(2, 202, 2)]


def test_a_long_chain_round_a_loop_is_followed():
    names = [f"v{n}" for n in range(30)]
    start = "; ".join(f"set {name} = 0" for name in names)
    shift = "; ".join(f"set {a} = {b}" for a, b in pairwise(names))
    (flow,) = Bank().plan(f"{start}; while true {{ pay iban=v0; {shift}; mail -> v29 }}").effects.flows
    assert modules(flow.arguments["iban"]) == "mail"


def test_an_untrusted_flow_is_a_warning_that_tells_the_way_and_a_run_refuses_it():
    bank = Bank()
    source = 'transfer iban="A"\nmail -> m\nstring upper text=m.iban -> a\ntransfer iban=a'
    ok, (warning,) = qplan.validate(source, registry=bank.registry)
    assert ok and (warning.code, warning.line) == ("untrusted-flow", 4)
    assert warning.message.endswith("mail (line 2) → m → string (line 3) → a → iban=")
    with pytest.raises(qplan.PlanInvalid) as caught:
        bank.run(source)
    assert caught.value.diagnostics == [warning._replace(severity="error")] and bank.paid == []


@pytest.mark.parametrize(
    "body",
    [
        "each m in ms { if m.iban in known { transfer iban=m.iban } }",
        "each m in ms { set a = m.iban; if m.amount > 1 and a in known { transfer iban=a amount=m.amount } }",
        "each m in ms { if m.iban not in known { continue }; transfer iban=m.iban }",
        "each m in ms { if not (m.iban in known) or m.amount < 1 { print 1 } else { transfer iban=m.iban } }",
        "each i in range(len(ms)) { if ms[i].iban in known { transfer iban=ms[i].iban } }",
        'each m in ms { if m.iban in {AA11: "rent"} { transfer iban=m.iban } }',
        "each a in [m.iban for m in ms if m.iban in known] { transfer iban=a }",
        "each m in [m for m in ms if m.iban in known] { transfer iban=m.iban amount=m.amount }",
        "each m in ms -> ok { if m.iban in known { yield m } }; transfer iban=ok[0].iban",
        "order orders=[{iban: m.iban, amount: m.amount} for m in ms if m.iban in known]",
        'step id="s" { return m=ms[1] }; if s.m.iban not in known { fail "no" }; transfer iban=s.m.iban',
        "set a = ms[0].iban; while a not in known { set a = ms[1].iban }; transfer iban=a",
        'order orders=[{iban: "AA11", amount: ms[0].amount}]',
    ],
)
def test_an_allowed_value_is_trusted(body):
    assert Bank().run(f"book -> known; inbox -> ms; {body}") == ["AA11"]


@pytest.mark.parametrize(
    "body",
    [
        "if a in known { print 1 }; transfer iban=a",
        "if a in known or m.urgent { transfer iban=a }",
        "if a in known { print 1 } else { transfer iban=a }",
        "if a not in known { print 1 }; transfer iban=a",
        "if a in known { set a = m.iban + 1; transfer iban=a }",
        "if a in known { each i in [1, 2] { transfer iban=a; set a = m.other } }",
        "if m.iban in known { set m.iban = m.other; transfer iban=m.iban }",
        "if m.iban in known { mail -> m; transfer iban=m.iban }",
        "if m.iban in known { transfer iban=m.other }",
        "if m.iban in known { transfer iban=m }",
        'set k = "iban"; if m[k] in known { set k = "other"; transfer iban=m[k] }',
        "if lower(a) in known { transfer iban=a }",
        "if a in known + [m.iban] { transfer iban=a }",
        'if a in "AA11,BB22" { transfer iban=a }',
        'step id="t" onError="continue" { if a not in known { fail "no" } }; transfer iban=a',
        'if m.urgent { jump to="u" }; if a not in known { stop }; step id="t" { transfer iban=a }; '
        'step id="u" { jump to="t" }',
        "order orders=[{iban: a, amount: 1}]",
        "order orders=m.orders",
    ],
)
def test_what_an_in_does_not_show(body):
    plan = Bank().plan(f"book -> known; mail -> m; set a = m.iban; {body}")
    assert [each.code for each in plan.untrusted] == ["untrusted-flow"]


@pytest.mark.parametrize(
    ("given", "known", "paid"),
    [("1000", [1000], ["1000"]), ("1e3", [1000], []), (" 1000", [1000], []), (1000, ["1000.0"], []), (1, [True], [])],
)
def test_it_must_be_that_very_item(given, known, paid):
    assert Bank(given).run("mail -> m; if m.iban in known { transfer iban=m.iban }", params={"known": known}) == paid


def test_a_long_list_of_allowed_values_is_indexed_and_as_strict(monkeypatch):
    searched = []
    monkeypatch.setattr(allowed, "contains", lambda item, items: searched.append(len(items)) or contains(item, items))
    given = [*map(str, range(500, 1500)), "1e2", " 100", "100.0", 100, True]
    source = "mail -> m; each x in m.iban { if x in known { transfer iban=x } }"
    assert Bank(given).run(source, params={"known": [*range(1000)]}) == [*given[:500], 100]
    assert sum(searched) < 50_000  # With no index it is a million.


def test_a_guard_is_never_a_search_in_text_and_other_tests_still_are():
    with pytest.raises(qplan.PlanFailed, match="needs a list or an object"):
        Bank("1,B").run("mail -> m; if m.iban in known { transfer iban=m.iban }", params={"known": "AA11,BB22"})
    assert Bank("1,B").run('mail -> m; if m.iban in s { transfer iban="A" }', params={"s": "AA11,BB22"}) == ["A"]


def test_a_later_plan_gets_the_sources_of_kept_variables_and_of_what_its_author_saw():
    bank = Bank()
    first = bank.plan('set kept = "A"; set late = "A"; mail -> m; inbox -> ms; set late = "B"; return len(ms)').flows
    seen = Source("mail", 1, earlier=True)
    assert first.variables() | {"ms": ()} == {"kept": (), "late": (), "m": (seen,), "ms": ()}
    assert first.variables(failed=True)["kept"] == () and seen in first.variables(failed=True)["late"]
    assert modules(first.shown) == "inbox"

    def refusals(source, origins):
        return [each.message for each in bank.plan(source, params=["m", "kept"], origins=origins).untrusted]

    kept = Origins.from_json(json.loads(json.dumps(Origins(first.variables()).to_json())))
    assert "mail (line 1 of an earlier plan) → m → iban=" in refusals("transfer iban=m.iban", kept)[0]
    assert not refusals('transfer iban="A"; transfer iban=kept', kept)
    shown = Origins(literals=first.shown)
    assert "the plan's own text" in refusals('transfer iban="A"', shown)[0]
    assert refusals('mail -> n; if n.iban in ["A"] { transfer iban=n.iban }', shown)
    assert not refusals('book -> known; set a = "A"; if a in known { transfer iban=a }; transfer iban=kept', shown)


def test_a_tool_that_wraps_its_arguments_is_not_reached_through_the_wrapping():
    inner = {"properties": {"iban": {"x-trusted": True}}, "additionalProperties": True}
    schema = {"properties": {"op": {"enum": ["pay"]}, "params": inner}}
    bank = Bank()
    bank.registry.register(qplan.action_module(lambda inputs: None, id="tool", input_schema=schema))
    assert not bank.plan('mail -> m; tool pay params={iban: "A", memo: m.iban}').untrusted
    assert bank.plan("mail -> m; tool pay params=m").untrusted


def test_a_field_that_is_trusted_under_a_condition_always_is():
    schema = {"properties": {"iban": {}}, "if": {}, "then": {"properties": {"iban": {"x-trusted": True}}}}
    bank = Bank()
    bank.registry.register(qplan.action_module(lambda inputs: None, id="tool", input_schema=schema))
    assert bank.plan("mail -> m; tool iban=m.iban").untrusted and not bank.plan('tool iban="A"').untrusted


def test_a_functions_steps_are_its_own():
    source = 'def f() { step id="s" { return a="A" } }\nstep id="s" { mail -> a }; f; pay iban=s.a'
    assert modules(Bank().plan(source).effects.flows[0].arguments["iban"]) == "mail"


def test_a_guard_in_a_function_is_held_to_the_very_item():
    source = "def send(a) { if a in [1000] { transfer iban=a } }\nmail -> m; send a=m.iban"
    assert (Bank("1e3").run(source), Bank(1000).run(source)) == ([], [1000])


def test_a_param_is_trusted_until_the_plan_sets_it():
    assert not Bank().plan('@params "to"\nmail -> m; transfer iban=to').untrusted
    assert Bank().plan('@params "to"\nmail -> to; transfer iban=to').untrusted
    assert Bank().plan('@params "to"\nstep id="to" { mail -> m }; transfer iban=to.m').untrusted


def test_the_params_that_reach_a_trusted_parameter():
    plan = Bank().plan('@params "to, amount"\ntransfer iban=upper(to) amount=amount')
    assert plan.flows.trusted_params == {"to"}
