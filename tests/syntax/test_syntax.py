"""Text to a tree: what is read, and what is said about text that cannot be."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import lark
import pytest
from support.case_files import CASES

from qplan import ModuleRegistry
from qplan.check.registered import RegisteredModules
from qplan.policy.limits import Limits
from qplan.syntax import nodes as n
from qplan.syntax.automaton import Automaton
from qplan.syntax.builder import Builder
from qplan.syntax.known_modules import NO_MODULES
from qplan.syntax.lexer import tokenize
from qplan.syntax.parser import parse
from qplan.syntax.source import MOST_DIAGNOSTICS
from qplan.syntax.tables import lark_parser
from qplan.syntax.tokens import Token


def body(text):
    tree = parse(text)
    assert tree.errors == []
    return tree.body


def places(text):
    return [(error.line, error.column) for error in parse(text).errors]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1", "write `set x = 1`"),
        ("count++", "write `set count += 1`"),
        ("xs.append(1)", "set xs += [item]"),
        ("set a = s.upper()", "write upper(text)"),
        ("set a = s.toLowerCase()", "write lower(s)"),
        ("set a = xs.map(f)", "comprehension"),
        ("set a = round(x, digits=2)", "no named arguments"),
        ("set a = join(x for x in xs, '-')", "square brackets"),
        ("set a = (1, 2)", "[a, b]"),
        ("set a = {k=1}", "{k: value}"),
        ("set a = xs [0]", "remove the space"),
        ("set a = 2 ** 3", "math pow"),
        ("set a = x => 1", "no arrow functions"),
        ('set a = f"{x}"', "no f prefix"),
        ('set a = """x"""', "no triple quotes"),
        ("set a = `x`", "${x}"),
        ("set a = $x", "without $"),
        ("set a = “x”", "curly quote"),
        ("set a = 2026-03-15", 'write "2026-03-15"'),
        ("set a = 1e999", "range of a double"),
        ('set a = "\\ud800"', "surrogate"),
        ("set a = [1 2]", "a comma"),
        ('set a = file read path="x"', "on its own line"),
        ("set in = 1", "reserved word"),
        ("set a = 1\n+ 2", "end of the line above"),
        ("var 1\n-> a", "`-> name`"),
        ("sleep ms=5s", "milliseconds"),
        ("if 1 < x < 3 {}", "do not chain"),
        ("if x = 1 {}", "write =="),
        ("if x is null {}", "x == null"),
        ("if x:\n  print x", "braces"),
        ("if a & b {}", "`and`"),
        ("print 1\nelse {}", "follows no if"),
        ("try { print 1 }", "onError"),
        ('throw "x", 1', 'fail "message"'),
        ("for (i = 0; i < 3; i++) {}", "each"),
        ("mail(to=a)", "`mail name=value -> result`"),
        ('ai "hi"(a)', "`ai name=value -> result`"),
        ("mail send X-Id=2", '"X-Id"=value'),
        ("mail send to=a X-Id=2", '"X-Id"=value'),
        ("sort dir=in", '"in" in quotes'),
        ("mail send -> a.b", "plain name"),
        ("whlie x > 1 {}", "did you mean 'while'?"),
    ],
)
def test_a_habit_from_another_language_gets_its_hint(text, words):
    assert words in " ".join(map(str, parse(text, modules=RegisteredModules(ModuleRegistry())).errors))


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("let a = 1; const b = 2; var c = 3", "set a = 1; set b = 2; set c = 3"),
        ("for x in xs {}", "each x in xs {}"),
        ("if a {} elif b {}", "if a {} else if b {}"),
        ("IF a && !b || c === None {}", "if a and not b or c == null {}"),
        ("set a += 1", "set a = a + 1"),
        ("set a = c ? 1 : 2", "set a = 1 if c else 2"),
        ("set a = {b, [c]: d.e}", "set a = {b: b, (c): d.e}"),
        ('print "a" b [0]', 'print "a", b, [0]'),
        ("parallel:\n a\n b\nEND", "parallel { a; b }"),
        ("parallel { a } concurrency=2", "parallel concurrency=2 { a }"),
        ("step id=a onError=retry=2,jump=b {}", 'step id="a" onError="retry=2,jump=b" {}'),
        ('ai "hi" USING a -> r', 'ai prompt="hi" context={a: a} -> r'),
        ("m a=1\n  b=2 # why\n  -> r", "m a=1, b=2 -> r"),
        ("m -> r set a = 1 print a", "m -> r\nset a = 1\nprint a"),
        ("m a=b + 1,\nc = 2,\nprint 1", "m a=b + 1 c=2; print 1"),
        ('ai "hi" USING a,\nb', 'ai "hi" USING a, b'),
        ("m /* a\n*/ /* b\n*/ a=1 /* c\n*/ m", "m a=1; m"),
        ("each k in keys(a if a else {}) {}", "each k in keys(a ? a : {}) {}"),
        ("plan { m }", "m"),
    ],
)
def test_another_spelling_gives_the_same_tree(written, plain):
    assert n.alike(body(written), body(plain))


@pytest.mark.parametrize("other", ["print true", "print 1.0", 'print "1"', "print (1)", "print 1, 1", "print 1 -> a"])
def test_trees_that_differ_are_not_alike(other):
    assert not n.alike(body("print 1"), body(other))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("set a = = 1\nprint 1\nset b 2", [1, 3]),
        ("if a = 1 {\n  x = 1\n} else {\n  y = 2\n}\nz = 3", [1, 2, 4, 6]),
        ("if a {\n} else if b = 1 {\n} else {\n}\nz = 3", [2, 5]),
        ('step id="a" {\n  each in xs {\n    x = 1\n  }\n  y = 2\n}', [2, 3, 5]),
        ("set a = [1, 2\nprint a\nx = 1", [1, 3]),
        ("m a=(1 -> r\nx = 1", [1, 2]),
        ("parallel { m; m } ²a=1\nx = 1", [1, 2]),
        ("m,\nx=", [2]),
        ("}\nprint 1\n)", [1, 3]),
    ],
)
def test_one_syntax_error_neither_hides_nor_causes_another(text, lines):
    assert sorted(line for line, _ in places(text)) == lines


def test_the_statements_around_a_broken_one_are_kept():
    first, broken, last = parse("print 1\nset total = = 2\nprint total").body
    assert (type(first), broken.words, type(last)) == (n.Print, {"total"}, n.Print)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('print 1\nprint "a\nprint 2', (2, 7)),
        ('print "a\nprint "b"', (1, 7)),
        ('print "a ${x"', (1, 10)),
        ("print 1\n  if a {\nprint 2", (2, 8)),
        ("parallel:\n  m", (1, 9)),
        ("print 1 /* a\nb", (1, 9)),
    ],
)
def test_what_is_never_closed_is_reported_where_it_opens(text, place):
    error = parse(text).errors[0]
    assert (error.code, (error.line, error.column)) == ("unclosed", place)


def test_a_flood_of_errors_is_cut_short():
    assert len(parse("x = 1\n" * 5000).errors) <= MOST_DIAGNOSTICS + 1


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_ends_and_a_bom_change_neither_tree_nor_positions(bom, line_end):
    def saved(text):
        return bom + text.replace("\n", line_end)

    plan = '@title Two words\nm a="one\ntwo" # why\n  b=2\n'
    nodes, saved_nodes = ([*n.walk([*parse(text).header, *body(text)])] for text in (plan, saved(plan)))
    assert n.alike(tuple(saved_nodes), tuple(nodes))
    assert [(node.start, node.end) for node in saved_nodes] == [(node.start, node.end) for node in nodes]
    assert places(saved("x = 1;\n\n  y = 2")) == [(1, 3), (3, 5)]


@pytest.mark.parametrize(
    "fenced", ["```\n{}\n```", "```qplan\n{}\n```\n\n", "~~~~ text\r\n{}\r\n~~~~", "\ufeff ```\n{}\n```"]
)
def test_a_fence_is_passed_over_and_lines_keep_their_numbers(fenced):
    assert n.alike(body(fenced.format("print 1")), body("print 1"))
    assert places(fenced.format("x = 1")) == [(2, 3)]


@pytest.mark.parametrize("text", ["```\nprint 1", "```\nprint 1\n```\nThat is all.", "print 0\n```\nprint 1\n```"])
def test_a_fence_that_is_not_around_the_whole_text_is_named(text):
    assert "code fence" in parse(text).errors[0].hint


@pytest.mark.parametrize("name", ["größe", "単価", "नाम", "ชื่อ", "_1", "stepCount", "in_", "notes"])
def test_a_name(name):
    assert body(f"var 1 -> {name}")[0].target.name == name


def test_names_are_normalised_and_text_is_not():
    action = body('m e\u0301=e\u0301.e\u0301 b="e\u0301" -> e\u0301')[0]
    assert n.alike(action, body('m \xe9=\xe9.\xe9 b="e\u0301" -> \xe9')[0])
    assert action.arguments[1].value.value == "e\u0301"


@pytest.mark.parametrize("character", ["🙂", "\u200b", "→", "²", "\0"])
def test_a_character_that_no_name_holds_is_pointed_at(character):
    (error,) = parse(f"set a{character} = 1").errors
    assert (error.column, error.message) == (6, f"unexpected character {character!r}")


@pytest.mark.parametrize(
    "text", ["print 1 # note", "m a=1\n# note\n b=2", "if a {} # note\nelse {}", "step id= # note\n a {}"]
)
def test_a_comment_is_kept_wherever_it_stands(text):
    assert [comment[:2] for comment in parse(text).comments] == [(text.index("#"), "# note")]


@pytest.mark.parametrize("nested", [lambda d: "print " + "[" * d + "]" * d, lambda d: "{" * d + "}" * d])
def test_the_depth_limit(nested):
    assert parse(nested(5), Limits(depth=5)).errors == []
    assert [error.code for error in parse(nested(6), Limits(depth=5)).errors] == ["limit"]


def test_the_size_limit_counts_bytes():
    assert parse('print "é"', Limits(source_bytes=10)).errors == []
    assert [error.code for error in parse('print "éé"', Limits(source_bytes=10)).errors] == ["limit"]


def test_the_automaton_takes_and_builds_what_the_parser_of_lark_does():
    (folder,) = import_module("qplan.grammar").__path__
    at_start = lark_parser(Path(folder, "qplan.lark").read_text(encoding="utf-8"), Builder())
    fitted = set()
    for case in CASES[::3]:
        tokens, _ = tokenize(case.plan, Limits().depth, NO_MODULES)
        tokens.append(Token(0, 0, "$END", None))
        ours = Automaton()
        theirs = at_start.copy()
        for token in tokens:
            fits = ours.feed(token)
            fitted.add(fits)
            if not fits:
                with pytest.raises(lark.UnexpectedToken):
                    theirs.feed_token(token)
                break
            whole = theirs.feed_token(token, token is tokens[-1])
        else:
            assert n.alike(ours.values[0], whole), case.plan
    assert fitted == {True, False}


def test_lark_is_imported_only_to_make_the_tables(tmp_path):
    parse_in_new_process(tmp_path, then="assert 'lark' in sys.modules")
    parse_in_new_process(tmp_path, then="assert 'lark' not in sys.modules")


def parse_in_new_process(cache_home, then=""):
    code = f"import sys; from qplan.syntax.parser import parse; assert parse('print 1').body; {then}"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"XDG_CACHE_HOME": str(cache_home)}, check=True)


def test_the_table_cache_is_used_unless_it_is_damaged_or_from_another_grammar(tmp_path):
    parse_in_new_process(tmp_path)
    (cache,) = (tmp_path / "qplan").iterdir()
    whole = cache.read_bytes()
    for content, is_kept in ((whole + b"!", True), (whole[:-500], False), (whole.replace(b"start:", b"begin:"), False)):
        cache.write_bytes(content)
        parse_in_new_process(tmp_path)
        assert (cache.read_bytes() == content) == is_kept


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_no_table_cache_is_kept_where_others_can_write(tmp_path):
    (tmp_path / "qplan").mkdir()
    (tmp_path / "qplan").chmod(0o777)
    parse_in_new_process(tmp_path)
    assert list((tmp_path / "qplan").iterdir()) == []
