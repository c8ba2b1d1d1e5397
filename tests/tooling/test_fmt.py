"""`qplan fmt`. `test_fuzz.py` holds it to the same promises on mutated plans."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.case_files import CASES, check_case

from qplan import PlanInvalid
from qplan.cli import main
from qplan.syntax.parser import parse
from qplan.tooling.layout import format_plan

UNTIDY, TIDY = b"IF a>1{print 'caf\xc3\xa9'}\n", b"if a > 1 {\n  print 'caf\xc3\xa9'\n}\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes, links and resource limits")


@pytest.mark.parametrize("case", [case for case in CASES if not parse(case.plan).errors], ids=str)
def test_a_formatted_case_is_stable_and_gives_the_same_values(case):
    formatted = format_plan(case.plan)
    assert format_plan(formatted) == formatted
    if formatted != case.plan:  # only line numbers may differ
        expect = {name: value for name, value in case.expect.items() if name != "lines"}
        expect["values"] = {path: value for path, value in expect.get("values", {}).items() if ".line" not in path}
        check_case(replace(case, plan=formatted, expect=expect))


@pytest.mark.parametrize(
    ("written", "formatted"),
    [
        ("", ""),
        ("# a\n;/* b */", "# a\n/* b */\n"),
        ("\n\nm\n\n\n\nm;;m  \n\n", "m\n\nm\nm\n"),
        ("let a=-b- -1*( 2+c[ 0 ] )", "set a = -b - -1 * (2 + c[0])\n"),
        ("m  op  a = 1 , 'X-Id' =xs[ 1 : ]->r", "m op a=1, 'X-Id'=xs[1:] -> r\n"),
        ("var {a:c?1:2,'b':xs[c?0:1:2]}->o", "var {a: c ? 1 : 2, 'b': xs[c ? 0 : 1:2]} -> o\n"),
        ("print !a&&b===None||c Not  In d||e exists", "print not a and b == null or c not in d or e EXISTS\n"),
        ("print a [0] len (x) 1 .b 1.50 1e3", "print a [0] len (x) 1 .b 1.50 1e3\n"),
        ('print "a  ${ b+1 }  \\d\n   c"', 'print "a  ${b + 1}  \\d\n   c"\n'),
        ("if a\n{\n\n}\nelif b{ m\n\n}", "if a {} else if b {\n  m\n}\n"),
        ("for (k,v) in o{STOP}", "each (k, v) in o {\n  stop\n}\n"),
        ("parallel:\nm\nEND", "parallel {\n  m\n}\n"),
        ("parallel{m}concurrency=2", "parallel {\n  m\n} concurrency=2\n"),
        ("m a=1\nb=[{\nk:1},\n      2\n]\n->r", "m a=1\n  b=[{\n    k: 1},\n    2\n  ]\n  -> r\n"),
        ("{#a\n      #b\nm/*c*/x=1//d \n#e\n}", "{  #a\n  #b\n  m /*c*/ x=1  //d\n  #e\n}\n"),
        ("if a {m} # why\nelse {}", "if a {\n  m\n}  # why\nelse {}\n"),
        ("set a = b; // 2\nset c = d; # 2", "set a = b;  // 2\nset c = d  # 2\n"),
        ("plan{\n@title  It's  #1\nm}", "plan {\n  @title  It's  #1\n  m\n}\n"),
        ("```qplan\n  m\n```", "```qplan\nm\n```\n"),
    ],
)
def test_layout(written, formatted):
    assert format_plan(written) == formatted
    assert format_plan(formatted) == formatted


def test_a_layout_that_would_mean_something_else_is_refused():
    # On two lines these would be one `plan { … }`, and no call of a module named plan.
    with pytest.raises(PlanInvalid, match="would change what this means"):
        format_plan("plan; { m }")


def test_the_examples_have_the_canonical_layout():
    examples = [str(path) for path in Path(__file__).parents[2].glob("examples/*.qp")]
    assert fmt("--check", *examples).exit_code == 0


def fmt(*arguments):
    return CliRunner().invoke(main, ["fmt", *map(str, arguments)], catch_exceptions=False)


def in_new_process(*arguments, **options):
    return subprocess.run([sys.executable, "-Bm", "qplan", "fmt", *arguments], capture_output=True, **options)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan.qp").write_bytes(UNTIDY)
    return tmp_path / "plan.qp"


def test_check_changes_nothing_and_fmt_rewrites_once(plan):
    result = fmt("--check", plan)
    assert (result.exit_code, plan.read_bytes()) == (1, UNTIDY)
    assert "plan.qp: would be reformatted" in result.stderr
    assert (fmt(plan).exit_code, plan.read_bytes()) == (0, TIDY)
    written = plan.stat()
    assert (fmt("--check", plan).exit_code, fmt(plan).output) == (0, "")
    assert (plan.stat().st_ino, plan.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    assert list(plan.parent.iterdir()) == [plan]


def test_standard_input_goes_to_standard_output():
    result = in_new_process("-", input=UNTIDY)
    assert (result.returncode, result.stdout, result.stderr) == (0, TIDY, b"")


def test_windows_line_ends_stay(plan):
    plan.write_bytes(b"\xef\xbb\xbf" + UNTIDY.replace(b"\n", b"\r\n"))
    fmt(plan)
    assert plan.read_bytes() == TIDY.replace(b"\n", b"\r\n")
    assert fmt("--check", plan).exit_code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"m\nx = 1", "bad.qp:2:3: error"), (b"print 'caf\xe9'", "UTF-8"), (b"#" * 2_000_010, "source_bytes")],
    ids=["syntax", "encoding", "size"],
)
def test_a_bad_file_is_left_alone_and_the_others_are_formatted(plan, content, words):
    bad = plan.with_name("bad.qp")
    bad.write_bytes(content)
    result = fmt(bad, plan.with_name("missing.qp"), plan)
    assert (result.exit_code, bad.read_bytes() == content, plan.read_bytes()) == (2, True, TIDY)
    assert words in result.stderr
    assert "cannot read" in result.stderr


@posix_only
def test_a_link_stays_a_link_and_the_mode_is_kept(plan):
    link = plan.with_name("link.qp")
    link.symlink_to(plan)
    plan.chmod(0o754)
    fmt(link)
    assert (link.is_symlink(), plan.read_bytes(), plan.stat().st_mode & 0o777) == (True, TIDY, 0o754)


@posix_only
def test_a_write_that_fails_half_way_loses_nothing(plan):
    import resource

    limited = in_new_process(plan, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)))
    assert (limited.returncode, plan.read_bytes(), list(plan.parent.iterdir())) == (2, UNTIDY, [plan])
    assert b"cannot write" in limited.stderr
