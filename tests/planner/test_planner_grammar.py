"""The decoding grammar against the parser, the checker, llguidance and Lark."""

import random
import re
from typing import Literal

import lark
import pytest
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper, grammar_from

from qplan import ModuleRegistry, QPlanError, action, action_module
from qplan.check.checker import check
from qplan.planner import ebnf
from qplan.planner.decoding import decoding_grammar, grammar_rules
from qplan.planner.prompt import guide
from qplan.planner.replies import fenced
from qplan.syntax.parser import parse

WRONG_CALLS = {"unknown-module", "operation", "unknown-argument", "missing-argument"}


@action(id="crm.find-all")
def find(in_: str, tier: Literal["gold", 'a "b" ${c}\\', "é\n", 3] = "gold") -> None: ...


@action(exclude_in_prompt=True)
def hidden() -> None: ...


@action_module(id="stop-server")
def takes_anything(inputs): ...


@action_module(input_schema={"properties": {"action": {"enum": ["go", "go on", "if"]}, "X-Id": {"type": "integer"}}})
def odd_names(inputs): ...


REGISTRY = ModuleRegistry([find, hidden, takes_anything, odd_names])
SYNTAXES = pytest.mark.parametrize("syntax", ["lark", "gbnf"])


class Bytes:
    tokens = [bytes([code]) for code in range(256)] + [b"<end>"]
    eos_token_id, bos_token_id, special_token_ids = 256, None, [256]

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def matcher_for(syntax, registry=REGISTRY):
    grammar = grammar_from(syntax, decoding_grammar(registry, syntax))
    assert LLMatcher.validate_grammar(grammar) == ""
    return LLMatcher(LLTokenizer(TokenizerWrapper(Bytes())), grammar, log_level=0)


def accepts(matcher, text):
    data = list(text.encode())
    matcher = matcher.deep_copy()
    return matcher.try_consume_tokens(data) == len(data) and matcher.is_accepting()


def drawn(rules, part, draw, depth=0):
    """A random text of a grammar, which gets plainer with depth so that it ends."""
    match part:
        case str():
            return part
        case ebnf.Ref(name):
            if depth > 14 and name.removeprefix("own_") in ("statement", "operand"):
                return "stop" if name.endswith("statement") else drawn(rules, rules["NAME"], draw)
            return drawn(rules, rules[name], draw, depth + 1)
        case ebnf.Chars(pattern):
            return draw.choice(re.findall(pattern, "".join(map(chr, range(128))) + "é“\u2028한${}\\'#/`" * 4))
        case ebnf.Choice(options):
            calls = options[0] == ebnf.Ref("action") and draw.random() < 0.4
            return drawn(rules, options[0] if calls else draw.choice(options), draw, depth)
        case ebnf.Repeat(inner, least, most):
            count = least
            while count != most and draw.random() < (0.5 if depth < 4 else 0.25):
                count += 1
            return "".join(drawn(rules, inner, draw, depth) for _ in range(count))
    return "".join(drawn(rules, each, draw, depth) for each in part)


def assert_sound(text):
    tree = parse(text)
    assert tree.errors == [], text
    if tree.functions:
        return  # No grammar knows the names that a plan defines.
    assert [each for each in check(tree, REGISTRY, (), False).diagnostics if each.code in WRONG_CALLS] == [], text


def test_drawn_texts_parse_and_call_only_what_there_is():
    rules, draw = grammar_rules(REGISTRY), random.Random(6)
    texts = [drawn(rules, rules["start"], draw) for _ in range(600)]
    for text in texts:
        assert_sound(text)
    assert all(any(piece in text for text in texts) for piece in ("crm.find-all", 'op="go on"', " for ", "${", "else"))


@SYNTAXES
def test_llguidance_accepts_what_was_drawn(syntax):
    rules, draw, matcher = grammar_rules(REGISTRY), random.Random(7), matcher_for(syntax)
    for _ in range(100):
        text = drawn(rules, rules["start"], draw)
        assert accepts(matcher, text), text


def test_what_llguidance_lets_a_random_model_write_parses():
    start, draw, whole = matcher_for("lark"), random.Random(8), 0
    weights = [30 if chr(code) in '"]})\n ' else 1 if code < 128 else 0.01 for code in range(256)] + [300]
    for _ in range(80):
        matcher, text = start.deep_copy(), bytearray()
        while len(text) < 400:
            allowed = [token for token, bias in enumerate(matcher.compute_logit_bias()[:257]) if bias]
            [token] = draw.choices(allowed, [weights[each] for each in allowed])
            if token == 256:
                assert_sound(text.decode())
                whole += 1
                break
            assert matcher.consume_token(token), text
            text.append(token)
    assert whole > 40


@SYNTAXES
def test_the_guides_examples_can_be_written(syntax):
    matcher = matcher_for(syntax)
    for _, example in fenced(guide()):
        assert accepts(matcher, "```qplan\n" + re.sub(r"  # .*", "", example) + "\n```"), example


@SYNTAXES
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("math add a=1 b=2", "maths add a=1 b=2"),
        ("math add a=1 b=2", "math plus a=1 b=2"),
        ("math add a=1 b=2", "math add a=1"),
        ("math add a=1 b=2", "math add a=1 b=2 c=3"),
        ('crm.find-all in="x" tier="gold"', 'crm.find-all in="x" tier="silver"'),
        ("stop-server", "hidden"),
        ("set nothing = 1", "set nOt = 1"),
        ("set i = len(x)", "set i = size(x)"),
    ],
)
def test_it_is_narrowed(syntax, good, bad):
    matcher = matcher_for(syntax)
    assert accepts(matcher, good)
    assert not accepts(matcher, bad)


@SYNTAXES
def test_a_plan_that_starts_with_functions_may_call_them(syntax):
    matcher = matcher_for(syntax)
    functions = "def gross(net, rate=0.2) { return net * (1 + rate) }\ndef settle() { math add a=gross(1) b=2 -> n }\n"
    assert accepts(matcher, functions + "settle -> x\ngross net=2 -> y\nprint gross(1, rate=2), len([y])")
    assert not accepts(matcher, functions + "math plus a=1 b=2")


def test_lark_itself_reads_it():
    parser = lark.Lark(decoding_grammar(REGISTRY))
    assert parser.parse('csv read path="a.csv" -> rows\nreturn len(rows)')
    with pytest.raises(lark.UnexpectedInput):
        parser.parse('csv load path="a.csv"')


@SYNTAXES
def test_an_empty_registry_leaves_the_statements(syntax):
    assert accepts(matcher_for(syntax, ModuleRegistry(stdlib=False)), "return 1 + 2")


def test_an_unknown_syntax_is_named():
    with pytest.raises(QPlanError, match="'lark' or 'gbnf'"):
        decoding_grammar(REGISTRY, "ebnf")
