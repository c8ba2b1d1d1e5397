"""The editor grammar, run by babi's TextMate engine on Oniguruma, and held against the real lexer."""

import json
from pathlib import Path

import pytest
from babi.highlight import Grammars, highlight_line
from support.case_files import CASES

from qplan.syntax.parser import parse
from qplan.tooling.layout import format_plan
from qplan.tooling.pieces import pieces

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
SCOPE_OF = {
    "COMMENT": "comment",
    "META": "storage.type.annotation",
    "MODULE": "entity.name.function",
    "CONSTANT": "constant",
    **dict.fromkeys(("STRING", "TEXT_HEAD"), "string"),
    **dict.fromkeys(("VAR", "SET", "DEF"), "storage.type"),
    **dict.fromkeys(("IF", "ELSE", "WHILE", "EACH", "FOR", "STEP", "PARALLEL", "RETURN", "EXIT"), "keyword.control"),
    **dict.fromkeys(("NAME", "FIELD"), "variable.other"),
    "FUNCTION": "support.function",
}


@pytest.fixture(scope="module")
def scopes():
    """Gives the innermost scope of each character of a text, and whether all that opens in it is closed."""
    compiler = Grammars(str(EXTENSION)).compiler_for_scope("qplan.tmLanguage")

    def scopes(text):
        state, found = compiler.root_state, []
        for number, line in enumerate(text.splitlines(keepends=True)):
            state, regions = highlight_line(compiler, state, line, first_line=number == 0)
            found += [region.scope[-1] for region in regions for _ in range(region.start, region.end)]
        return found, len(state.entries) == 1

    return scopes


def test_the_highlighter_agrees_with_the_lexer_on_every_case(scopes):
    wrong = []
    for case in CASES:
        if parse(case.plan).errors or case.plan.startswith("`"):
            continue
        source = parse(format_plan(case.plan)).source
        found, closed = scopes(source.text)
        assert closed, case.name
        for kind, text, at, _ in pieces(source):
            is_bare_option = kind == "STRING" and text[0] not in "\"'"
            if not found[at].startswith(SCOPE_OF.get(kind, "")) and not is_bare_option:
                wrong.append((case.name, text, found[at]))
    assert not wrong, str(wrong)


@pytest.mark.parametrize(
    ("line", "part", "scope"),
    [
        ("json set data=o -> p", "set", "support.function.operation"),
        ("json set data=o -> p", "data", "variable.parameter"),
        ("stop-server in=1", "stop-server", "entity.name.function"),
        ("stop-server in=1", "in", "variable.parameter"),
        ("async crm.find id=1 -> f", "crm.find", "entity.name.function"),
        ("if a { mail send to=b }", "mail", "entity.name.function"),
        ('step id="s" { a } undo { b }', "undo", "keyword.control"),
        ("undo last=1", "undo", "entity.name.function"),
        ("IF a { STOP }", "STOP", "keyword.control"),
        ("set stepCount = order.if", "stepCount", "variable.other"),
        ("set stepCount = order.if", ".if", "variable.other.property"),
        ('print "a # b"', "# b", "string"),
        (r'print "\${a} \d"', "a}", "string"),
        (r'print "\${a} \d"', r"\d", "string"),
        (r'print "a\"b"', r"\"", "constant.character.escape"),
        ('print "${ {k: "}"}.k + 12 } z"', "12", "constant.numeric"),
        ('print "${ {k: "}"}.k + 12 } z"', " z", "string"),
        ("@title Today's #1 job", "'s #1", "string.unquoted"),
        ("@params a, b # why", "# why", "comment"),
    ],
)
def test_scope(scopes, line, part, scope):
    found, closed = scopes(line + "\n")
    start = line.index(part)
    assert closed
    assert all(each.startswith(scope) for each in found[start : start + len(part)]), found


def test_the_extension_names_its_own_files():
    contributes = json.loads((EXTENSION / "package.json").read_text())["contributes"]
    (language,), (grammar,) = contributes["languages"], contributes["grammars"]
    assert language["extensions"] == [".qp", ".qplan"]
    assert json.loads((EXTENSION / language["configuration"]).read_text())["comments"]["lineComment"] == "#"
    assert json.loads((EXTENSION / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]
