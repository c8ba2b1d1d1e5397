"""Seeded mutated, truncated and random plans. With `QPLAN_FUZZ=100` it tries 100 times as many."""

import os
import random
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from support.case_files import CASES, Case, registry_for, run_case

import qplan
from qplan.syntax.nodes import alike
from qplan.syntax.parser import parse
from qplan.tooling.flowchart import flowchart
from qplan.tooling.layout import format_plan

SEEDS = range(int(os.environ.get("QPLAN_FUZZ", "1")))
SMALL = {"iterations": 2000, "calls": 100, "value_size": 20_000, "timeout": 0.25}
# No module that reaches the network is in a seed or in the vocabulary.
SAMPLES = [case for case in CASES if len(case.plan) < 2500 and not re.search(r"http|\bai\b", case.plan)]
WORD = re.compile(r"\w+|\s+|->|[=!<>+]=|\?\?|\$\{|//|/\*|\*/|.")
VOCABULARY = [
    *re.findall(
        r"\S+",
        """if else elif while each for in and or not exists not_exists true null None break continue step set var let
        plan parallel end async yield return print jump fail skip stop using id= to= onError= concurrency= timeout=
        -> = == += ?? ? : ; , . ( ) [ ] { } " ' ${ \\ # // /* */ @ @params ! && - + * / % < 0 1 .5 1e308 1e999
        x xs len( range( "x" "" [] {} .0 ?.a ``` “ é \u0301 ٣ ² \0 \ufeff \ud800 "\\ud800" 9007199254740993""",
    ),
    *("\n", "\n", "\r", " ", "\t", "\x0c", "\u2028", "\xa0"),
]
BLANKS = [" ", "  ", "\n", "\n\n\n", "\t", "", " # note\n", " // 2\n", " /* note */ ", "/* a\n b */", "\n# note\n", ";"]
VALUES = ["0", "-1", "2.5", "1e308", '""', '"7"', '"a"', "null", "true", "[]", "[1, 2]", "{}", "{a: [1]}", "[[1, 2]]"]


def mutated(rng):
    case = rng.choice(SAMPLES)
    words = WORD.findall(case.plan)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, span = rng.randrange(len(words) + 1), rng.choice((1, 1, 1, 5))
        donor = WORD.findall(rng.choice((case, rng.choice(SAMPLES))).plan)
        start = rng.randrange(len(donor))
        put = rng.choice(([], [rng.choice(VOCABULARY)], [f" {rng.choice(VOCABULARY)} "], donor[start : start + span]))
        words[at : at + rng.choice((0, span))] = put
    return replace(case, plan="".join(words))


def truncated(rng):
    case = rng.choice(SAMPLES)
    cut = rng.randrange(len(case.plan))
    return replace(case, plan=rng.choice((case.plan[:cut], case.plan[:cut], case.plan[cut:])))


def soup(rng):
    return Case("soup", rng.choice(("", " ", " ")).join(rng.choices(VOCABULARY, k=rng.randint(1, 12))), {})


def respaced(rng):
    case = rng.choice(SAMPLES)
    words = WORD.findall(case.plan)
    for at in rng.choices(range(len(words)), k=rng.choice((1, 3, 6))):
        words[at] = rng.choice(BLANKS) + ("" if words[at].isspace() else words[at])
    return replace(case, plan="".join(words))


def revalued(rng):
    """Other literals in place of some, which mostly leaves a plan valid and makes it fail as it runs."""
    case = rng.choice(SAMPLES)
    literal = re.compile(r'(?<![\w.])[0-9.]+\b|(?<!id=)"[^"\n$]*"')
    return replace(case, plan=literal.sub(lambda old: rng.choice(VALUES) if rng.random() < 0.2 else old[0], case.plan))


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(VALUES) if rng.random() < 0.4 else rng.choice(("a", "b", "c", "p", "p.k", "p.xs"))
    forms = [
        *(f"(E {op} E)" for op in ("+", "+", "-", "*", "/", "%", "<", "==", "in", "and", "or", "??")),
        *(f"{name}(E)" for name in ("len", "sum", "max", "round", "range", "str", "keys", "sorted", "unique")),
        *("-E", "(not E)", "(E EXISTS)", "(E if E else E)", "(E)[E]", "(E)[E:E]", "(E).a", "(E).length", '"${E}"'),
        *("[E, E]", "{a: E}", "[E for a in E if E]", "{E: E for b, c in E}", "zip(E, E)", "join(E, E)", "fixed(E, E)"),
    ]
    return re.sub(r"\bE\b", lambda _: expression(rng, depth - 1), rng.choice(forms))


def statements(rng, depth, ids, exits):
    simple = ["set V = E", "set V += E", "set V[E] = E", "var E -> V", "echo v=E -> V", "print E", "fail E", "stop"]
    simple += ["async echo v=E -> V", "join futures=[V] -> V", *(f"if E {{ {word} }}" for word in exits), *exits]
    simple += [f'if E {{ jump to="{name}" }}' for name in ids[-2:]]
    policy = rng.choice(('"fail"', '"continue"', '"continue"', '"retry=1,continue" timeout=100', '"jump=last"'))
    blocks = {
        "if E { B } else { B }": exits,
        "while E { B }": [*exits, "break", "continue"],
        "each V in E { B }": [*exits, "break", "continue"],
        "each (a, b) in E -> c { B\nyield E }": [*exits, "break", "continue", "yield E"],
        f'step id="I" onError={policy} {{ B }}': [*exits, "skip", "return v=E"],
        "parallel ignoreErrors=true { B }": [],
        "parallel each i in E concurrency=2 -> V { B\nyield E }": ["continue"],
    }

    def statement():
        form = rng.choice(list(blocks) if depth and rng.random() < 0.5 else simple)
        if '"I"' in form:
            ids.append(f"s{len(ids)}")
        fill = {
            "E": lambda: expression(rng, rng.choice((0, 1, 2))),
            "V": lambda: rng.choice("abc"),
            "I": lambda: ids[-1],
            "B": lambda: statements(rng, depth - 1, ids, blocks[form]),
        }
        return re.sub(r"\b[EVIB]\b", lambda found: fill[found[0]](), form)

    return "\n".join(statement() for _ in range(rng.choice((1, 1, 2, 3))))


def generated(rng):
    """A plan that follows the grammar. Its variables come from params, so the checker cannot know their kinds."""
    params = {name: rng.choice((3, 0.5, "ab", [1, 2], {"a": 1}, None)) for name in "abc"}
    plan = statements(rng, 3, [], ["return E"]) + '\nstep id="last" { print a, b, c }'
    return Case("generated", plan, {}, params=params | {"p": {"k": 2, "xs": [3, "4"]}})


MAKERS = [mutated, truncated, soup, respaced, revalued, generated]


def sample(maker, seed, count):
    rng = random.Random(f"{maker.__name__} {seed}")
    return [maker(rng) for _ in range(count)]


@contextmanager
def showing(case):
    try:
        yield
    except Exception as error:
        error.add_note(f"the plan: {case.plan!r}\nits params: {case.params}")
        raise


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("maker", MAKERS)
def test_any_text_is_refused_with_diagnostics_or_runs_to_a_defined_end(maker, seed):
    for case in sample(maker, seed, 250):
        with showing(case):
            result = qplan.validate(case.plan, registry=registry_for(case)[0], params=case.params)
            lines = re.split(r"\r\n?|\n", case.plan)
            for found in result.diagnostics:
                assert found.message and 1 <= found.line <= len(lines)
                assert 1 <= found.column <= len(lines[found.line - 1]) + 1
            if result.ok:
                outcome = run_case(case, limits=SMALL)  # which raises anything but PlanInvalid and PlanFailed
                assert outcome.status != "failed" or outcome.message


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_that_follows_the_grammar_parses(seed):
    for case in sample(generated, seed, 400):
        assert parse(case.plan).errors == [], case.plan


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("maker", MAKERS)
def test_any_plan_that_parses_is_formatted_stably_and_can_be_drawn(maker, seed):
    for case in sample(maker, seed, 400):
        with showing(case):
            before = parse(case.plan)
            if before.errors:
                continue
            try:
                formatted = format_plan(case.plan)
            except qplan.PlanInvalid:
                assert not qplan.validate(case.plan, registry=registry_for(case)[0], params=case.params).ok
                continue
            after = parse(formatted)
            assert alike((before.header, before.body), (after.header, after.body))
            assert formatted.count("note") == case.plan.count("note")
            assert format_plan(formatted) == formatted
            try:
                assert flowchart(case.plan).startswith("flowchart TD\n")
            except qplan.PlanInvalid as error:
                assert error.diagnostics
