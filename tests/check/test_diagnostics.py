"""What the checker says: each code as docs/diagnostics.md shows it, every error at once, and the fix in the hint."""

import ast
import random
import re
from typing import Literal

import pytest
from pydantic import BaseModel
from support.manual import ROOT, read, rows

from qplan import Limits, ModuleRegistry, PlanFailed, PlanInvalid, action, run_qplan_sync, validate

PAGE = read("docs/diagnostics.md")
CHECK_CODES = rows(PAGE, "Severity")
#: The plans that the page can only sketch.
IN_FULL = {
    "`print [[[…1…]]]`, 65 deep": "print " + "[" * 65 + "1" + "]" * 65,
    "`set n = 0; echo`, and below it `n=n+1`": "set n = 0; echo\nn=n+1",
}


def section(text, heading):
    return text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def places(source):
    return [(found.line, found.code) for found in validate(source).diagnostics]


# The pages


@pytest.mark.parametrize("row", CHECK_CODES, ids=lambda row: f"{row['Code']}-{row['Severity']}")
def test_each_plan_on_the_page_gives_its_code_and_no_other(row):
    source = IN_FULL.get(row["Plan"], row["Plan"])
    if row["Severity"] == "error":
        with pytest.raises(PlanInvalid) as refusal:
            run_qplan_sync(source)
        [found] = refusal.value.diagnostics
    else:
        [found] = validate(source).diagnostics
        assert run_qplan_sync(source).status == "completed"
    assert (found.code, found.severity) == (row["Code"], row["Severity"])
    assert found.hint or "--allow-" in found.message
    assert found.line == len(source.splitlines()) and 1 <= found.column <= len(source)


def codes_in_the_source():
    """Each code with its severities, from the calls that make diagnostics."""
    for path in (ROOT / "qplan").rglob("*.py"):
        for call in (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)):
            called = ast.unparse(call.func)
            code = call.args[4:5] if called.endswith(".bad") else call.args[1:2]
            if code and isinstance(code[0], ast.Constant) and code[0].value:
                if re.search(r"report\.error\b|\b[dD]iagnostic$|\.bad$", called):
                    yield code[0].value, "error"
                if "report.warn" in called:
                    yield code[0].value, "warning"


def test_the_page_lists_the_codes_that_the_source_has():
    listed = [(row["Code"], row["Severity"]) for row in CHECK_CODES]
    # These two need more than a plan, so the page tells of them in words.
    listed += [(code, "error") for code in ("layout", "untrusted-flow") if f"`{code}`" in PAGE]
    assert sorted(listed) == sorted(set(codes_in_the_source()))


@pytest.mark.parametrize(
    ("body", "code", "is_handled"),
    [
        ('fail "no"', None, True),
        ("print 1 / 0", None, True),
        ('step id="slow" timeout=1 { sleep ms=5000 }', "timeout", True),
        ('file read path="absent.txt"', "ENOENT", True),
        ('approve message="Go on?"', "rejected", True),
        ('ai "Hello"', "no-provider", True),
        ("while true { }", "iterations", False),
        ("each i in range(20) { echo }", "calls", False),
        ("print range(5000)", "value_size", False),
        ("set x = []; each i in range(201) { set x = [x] }; print x", "depth", False),
        ('string match text="a" pattern="(a{999}){999}"', "pattern", False),
        ('file read path="../" + "a"', None, False),
    ],
)
def test_a_run_time_code_is_in_the_right_table(body, code, is_handled):
    options = {"limits": Limits(iterations=1000, calls=10, value_size=1000), "approver": lambda approval: False}
    try:
        outcome = run_qplan_sync(f'step id="a" onError="continue" {{ {body} }}', **options).get("a.error")["code"], True
    except PlanFailed as error:
        outcome = error.code, False
    assert outcome == (code, is_handled)
    handled, fatal = section(PAGE, "Run-time errors").split("whatever the policy")
    listed = " ".join(row["code"] for row in rows(handled if is_handled else fatal, "code"))
    assert (f'"{code}"' if code else "null") in listed


@pytest.mark.parametrize(("heading", "error"), [("Refused here", PlanInvalid), ("Failing here", PlanFailed)])
def test_the_plans_that_do_not_carry_over_from_typescript(heading, error):
    plans = [row["Plan"] for row in rows(section(read("docs/from-typescript.md"), heading), "Plan")]
    assert plans
    for source in plans:
        with pytest.raises(error):
            run_qplan_sync(source)


# Everything at once

#: Lines that are each wrong in one way, and have nothing to do with each other.
MISTAKES = {
    "set a = 1 +* 2": "syntax",
    "count = 1": "syntax",
    "print 'a'.upper()": "syntax",
    "if 1 < 2 < 3 { print 1 }": "syntax",
    "print (1, 2]": "unclosed",
    "print nobody": "unknown-name",
    "print {a: 1}.b": "unknown-field",
    "print mean([1])": "unknown-function",
    "print [1] * 2": "type",
    "maths add a=1 b=2": "unknown-module",
    "math add a=1": "missing-argument",
    "sleep sm=1": "unknown-argument",
    'jump to="nowhere"': "unknown-step",
    "step { }": "step-id",
    "each x in [1] -> r { }": "no-yield",
    'file read path="../a.txt"': "permission",
}


@pytest.mark.parametrize("seed", range(30))
def test_no_mistake_hides_or_causes_another(seed):
    lines = random.Random(seed).sample([*MISTAKES, *["print 1", "", "# a note"] * 3], 15)
    assert places("\n".join(lines)) == [(at, MISTAKES[line]) for at, line in enumerate(lines, 1) if line in MISTAKES]


def test_a_name_that_a_broken_statement_may_set_is_not_called_unknown():
    assert places("math add a=(1 +) b=2 -> total\nprint total\nprint other") == [(1, "syntax"), (3, "unknown-name")]


def test_findings_on_one_line_are_in_written_order():
    found = validate("math add b=one a=two c=3; print {k: 1, k: 2}, 1 +").diagnostics
    assert len(found) > 3
    assert [each.column for each in found] == sorted({each.column for each in found})


def test_a_mistake_in_a_loop_is_reported_once():
    assert places("set n = 0\nwhile n < 3 {\n  set n = [n]\n  print nobody\n}") == [(4, "unknown-name")]


@pytest.mark.parametrize("line", ["print nobody", "x = 1", 'file read path="../a.txt"'])
def test_only_the_first_fifty_are_given(line):
    assert [at for at, _ in places(f"{line}\n" * 200)] == list(range(1, 51))


def test_warnings_never_crowd_out_an_error():
    ok, found = validate("print {a: 1, a: 2}\n" * 200 + "print nobody")
    assert not ok
    assert [each.line for each in found] == [*range(1, 50), 201]


def test_a_refused_plan_has_called_nothing():
    calls = []
    registry = ModuleRegistry([action(id="note")(lambda: calls.append(1))])
    with pytest.raises(PlanInvalid):
        run_qplan_sync('note\nstep id="last" onError="continue" { ntoe }', registry=registry)
    assert not calls


# Did you mean


class Parcel(BaseModel):
    tracking_code: str
    weight: float


class Shipping:
    @action
    def dispatch(self, address: str, speed: Literal["standard", "express"] = "standard") -> Parcel: ...

    @action
    def cancel(self, reference: str) -> bool: ...


SHIPPING = ModuleRegistry([Shipping])
#: Each `<code:name>` is a place for a typo.
MARKED = """
@params "customer"
step id="prepare" <option:onError>="jump=<unknown-step:recover>" {
  <unknown-module:shipping> <operation:dispatch> <unknown-argument:address>=<unknown-name:customer> -> parcel
  shipping dispatch address=customer <unknown-argument:speed>="<argument-type:express>"
  shipping dispatch address=customer speed=<unknown-name:express>
  return label=<unknown-name:parcel>.<unknown-field:tracking_code> heavy=parcel.<unknown-field:weight> > 10
}
step id="summary" {
  <unknown-module:string> <operation:upper> text=<unknown-name:prepare>.<unknown-field:label> -> shout
  print "${<unknown-name:shout>}", [row.<unknown-field:amount> for row in [{amount: 1}]], <unknown-function:round>(1.5)
  jump to="<unknown-step:finish>"
}
step id="recover" { print prepare.error.<unknown-field:message> }
step id="finish" { }
"""
MARK = re.compile(r"<([\w-]+):(\w+)>")


def typos(word, rng):
    """One of each kind of slip: a letter dropped, doubled, changed or added, and two letters swapped."""
    at, letter = rng.randrange(len(word) - 1), rng.choice("qxzjkv")
    head, (this, following), tail = word[:at], word[at : at + 2], word[at + 2 :]
    middles = [following, this + this + following, letter + following, this + letter + following, following + this]
    return sorted({head + middle + tail for middle in middles} - {word})


def test_the_plan_for_the_typos_is_sound():
    assert validate(MARK.sub(r"\2", MARKED), registry=SHIPPING) == (True, [])


@pytest.mark.parametrize("mark", [*MARK.finditer(MARKED)], ids=lambda mark: f"{mark[1]}-{mark[2]}")
def test_a_typo_is_refused_with_the_name_that_was_meant(mark):
    (code, word), rng = mark.groups(), random.Random(mark.start())
    before, after = MARK.sub(r"\2", MARKED[: mark.start()]), MARK.sub(r"\2", MARKED[mark.end() :])
    for typo in [each for _ in range(3) for each in typos(word, rng)]:
        errors = [
            found
            for found in validate(before + typo + after, registry=SHIPPING).diagnostics
            if found.severity == "error"
        ]
        assert [(found.code, found.line) for found in errors] == [(code, before.count("\n") + 1)], typo
        assert f"did you mean '{word}'?" in errors[0].hint, typo


def test_a_name_like_no_other_gets_the_list_and_no_guess():
    [found] = validate("shipping teleport", registry=SHIPPING).diagnostics
    assert found.hint == "the operations are dispatch, cancel"


# Habits from other languages. test_syntax.py has many more, for the parser alone.


@pytest.mark.parametrize(
    ("habit", "hint", "rewritten"),
    [
        ("x = 1", "`set x = 1`", "set x = 1"),
        ("set t = s.upper()", "upper(text)", "set t = upper(s)"),
        ("print s.upper()", "upper(text)", "print upper(s)"),
        ('print s.split(",")', "split(text, sep)", 'print split(s, ",")'),
        ('return s.split(",")', "split(text, sep)", 'return split(s, ",")'),
        ("echo(a=1)", "`echo name=value -> result`", "echo a=1 -> result"),
        ("print echo(1)", "`echo name=value -> result` on its own line", "echo a=1 -> result; print result"),
        ("print 1 < n < 3", "`a < x and x < b`", "print 1 < n and n < 3"),
        ('print f"n is {n}"', "${x}", 'print "n is ${n}"'),
        ("print $n", "without $", "print n"),
        ("try { print n } catch { }", 'onError="continue"', 'step id="a" onError="continue" { print n }'),
        ("print parseInt(s)", "floor(number(x))", "print floor(number(s))"),
        ("list filter items=[n]", "comprehension", "print [x for x in [n] if x]"),
        ("file read path=notes.txt", '"notes.txt"', 'file read path="notes.txt"'),
    ],
)
def test_a_habit_gets_a_hint_that_works(habit, hint, rewritten):
    ok, found = validate(habit, params=["s", "n"])
    assert not ok
    assert hint in found[0].hint
    assert validate(rewritten, params=["s", "n"]) == (True, [])


@pytest.mark.parametrize(
    ("habit", "result"),
    [
        ("set t = 0; for x in [1, 2] { set t += x }; return t", 3),
        ("if false { return 1 } elif true { return 2 }", 2),
        ("return [True, False, None]", [True, False, None]),
        ("let a = 1; const b = 2; var c = 3; return {a, b, c}", {"a": 1, "b": 2, "c": 3}),
        ('set k = "a"; return {[k]: .5}?.a === 0.5', True),
        ("set n = 3; set n *= 4; set n /= 6; return n", 2),
    ],
)
def test_a_habit_with_one_meaning_just_runs(habit, result):
    assert validate(habit) == (True, [])
    assert run_qplan_sync(habit).result == result
