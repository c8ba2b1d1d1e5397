"""What to say about a syntax error: the habits that models bring from other languages, and the plain case."""

from __future__ import annotations

import re
from itertools import pairwise

from ..keywords import CONSTANTS, RESERVED, STARTERS
from ..spelling import closest
from ..values.functions import FUNCTIONS
from . import tokens as t
from .tokens import Token

Complaint = tuple[int, str, str, str | None]

_FORMS = {
    "MODULE": "module operation name=value … -> result",
    "ASYNC": "async module name=value … -> future",
    "VAR": "var value -> name",
    "SET": "set name = value",
    "PRINT": 'print "text", value',
    "IF": "if condition { … } else { … }",
    "WHILE": "while condition { … }",
    "EACH": "each item in list { … }",
    "PARALLEL": "parallel concurrency=4 { … }",
    "STEP": 'step id="name" { … }',
    "RETURN": "return name=value",
    "JUMP": 'jump to="id"',
    "FAIL": 'fail "message"',
    "YIELD": "yield value",
}
_COMPARISONS = ("COMPARISON", "IN", "EXISTS")
_COMPREHENSION = "write a comprehension: [x.name for x in xs if x.ok]"
_POLICY = 'put the statements in `step id="s" onError="continue" { … }`, then read s.error'
#: What to write for a function or method of another language, by its name in lower case.
ELSEWHERE = {
    **dict.fromkeys(("touppercase", "toupper"), "write upper(s)"),
    **dict.fromkeys(("tolowercase", "tolower"), "write lower(s)"),
    **dict.fromkeys(("strip", "lstrip", "rstrip"), "write trim(s)"),
    **dict.fromkeys(("append", "push", "add"), "write `set xs += [item]`"),
    **dict.fromkeys(("extend", "concat", "update", "merge"), "write `a + b`"),
    **dict.fromkeys(("includes", "contains", "has", "indexof"), "write `item in xs`"),
    **dict.fromkeys(("map", "filter", "find", "foreach", "reduce", "list", "some", "every"), _COMPREHENSION),
    **dict.fromkeys(("length", "size", "count"), "write len(x)"),
    **dict.fromkeys(("int", "parseint", "trunc"), "write floor(number(x))"),
    **dict.fromkeys(("float", "parsefloat"), "write number(x)"),
    **dict.fromkeys(("tostring", "string", "stringify", "dumps", "text"), "write str(x)"),
    **dict.fromkeys(("slice", "substring", "substr", "pop"), "write x[start:end] or x[-1]"),
    **dict.fromkeys(("sort", "sortby"), 'write sorted(xs), or `list sort items=xs by="field" -> ordered`'),
    **dict.fromkeys(("reverse", "reversed"), "write `list reverse items=xs -> reversed`"),
    **dict.fromkeys(("now", "today"), "write `date -> today`"),
    **dict.fromkeys(("pow", "sqrt"), "write `math pow a=x b=0.5 -> root`"),
    "mean": "write avg(xs)",
    "get": "write `o[key] ?? default`",
    "items": "write entries(o)",
    "tofixed": "write fixed(x, digits)",
    "format": 'write "${x}" or fixed(x, digits)',
    "enumerate": "write `each (item, index) in xs`, the item first",
    "set": "write unique(xs)",
    "replaceall": "write replace(s, old, new)",
}
_STATEMENTS_ELSEWHERE = {
    **dict.fromkeys(("try", "catch", "except", "finally"), _POLICY),
    **dict.fromkeys(("throw", "raise"), 'write `fail "message"`'),
    **dict.fromkeys(
        ("for", "foreach", "loop", "repeat", "do"), "write `each item in list { … }` or `each i in range(n) { … }`"
    ),
    **dict.fromkeys(
        ("def", "function", "import", "from"), "a plan defines and imports nothing: call the modules directly"
    ),
    **dict.fromkeys(("switch", "match", "case", "elif", "elseif"), "write `if c { … } else if d { … }`"),
    **dict.fromkeys(("let", "const"), "write `set name = value`"),
    "await": "a call is awaited as it is: write `module name=value -> result`",
    "goto": 'write `jump to="id"`',
}


def statement_hint(word: str) -> str | None:
    """What to write for a word that starts a statement in another language, or is a slip for a keyword."""
    if word.lower() in STARTERS and (form := _FORMS.get(word.upper())):
        return f"the form is `{form}`"
    # A slip keeps its first letter, where `mail` and `get` are names of their own.
    keyword = closest(word, [starter for starter in STARTERS if starter[0] == word[0].lower()])
    return _STATEMENTS_ELSEWHERE.get(word.lower()) or (keyword and f"did you mean '{keyword}'?")


def function_hint(name: str) -> str | None:
    known = next((each for each in FUNCTIONS if each.lower() == name.lower()), None)
    return f"write {known}({FUNCTIONS[known].parameters})" if known else ELSEWHERE.get(name.lower())


def explain(text: str, statement: list[Token], index: int) -> Complaint:
    """The offset, code, message and hint for a statement whose token at `index` does not fit."""
    token = statement[index]
    if runaway := _runaway_string(text, statement[: index + 1]):
        return runaway.at, "unclosed", "this string runs on into the next lines", "add its closing quote"
    bad = next((each for each in statement[index:] if each.type == "BAD"), None)
    if bad and (bad is token or bad.value[0] != "syntax"):
        code, message, hint = bad.value
        return bad.at, code, message, hint
    message, hint = _habit(text, statement, index) or _plain(text, statement, index)
    return token.at, "syntax", message, hint


def _runaway_string(text: str, tokens: list[Token]) -> Token | None:
    """A string over several lines whose closing quote looks like the opening one of a later string."""
    for token, following in pairwise(tokens):
        if token.type not in ("STRING", "TEXT_TAIL") or following.type == "END":
            continue
        written = text[token.at : following.at]
        if "\n" in written and written[-1] in t.TEXT and text[following.at] not in ",)]}":
            return token
    return None


def _habit(text: str, statement: list[Token], index: int) -> tuple[str, str] | None:
    token, first = statement[index], statement[0]
    kind, before = token.type, statement[index - 1] if index else token
    kinds = [each.type for each in statement[:index]]
    spelled = _spelling(text, token)
    if index == 0:
        if kind == "ELSE":
            return "this else follows no if block", "put it straight after the } of an if"
        if kind == "ARROW":
            return "a line cannot start with -> here", "put `-> name` at the end of the line above"
        if kind in t.SYMBOLS.values() or kind == "FIELD":
            return (
                f"a line cannot start with {spelled}",
                "put the operator at the end of the line above, or use parentheses",
            )
        return f"a statement cannot start with {spelled}", "write `set name = value` or `var value -> name`"
    if first.type == "MODULE" and (found := _action_habit(text, statement, index)):
        return found
    if kind == "LPAR" and before.type == "FIELD":
        name = str(before.value.value)
        return f"there are no methods such as .{name}()", function_hint(name) or "use a built-in function or a module"
    comparisons = sum(each in _COMPARISONS for each in kinds) - (first.type == "EACH")
    if kind in _COMPARISONS and comparisons > 0:
        return "comparisons do not chain", "write `a < x and x < b`"
    if spelled == "'is'":
        return "there is no `is`", "write `x == null` or `x != null`"
    if kind == "ASSIGN" and "FUNCTION" in kinds and kinds.count("FUNCTION") + kinds.count("LPAR") > kinds.count("RPAR"):
        sorts = any(each.type == "FUNCTION" and each.value in ("sorted", "min", "max") for each in statement)
        form = 'list sort items=xs by="field" desc=true' if sorts else "module name=value"
        return "a function takes no named arguments", f"call a module on its own line: `{form} -> result`"
    if kind == "ASSIGN" and first.type in ("IF", "WHILE"):
        return "= does not compare", "write =="
    if kind == "ASSIGN" and before.type == "NAME" and "LBRACE" in kinds:
        return "an object's fields take a colon", f"write {{{before.value.name}: value}}"
    if kind == "COLON" and first.type in ("IF", "WHILE", "EACH", "STEP") and "QMARK" not in kinds:
        return "a block takes braces, not a colon", f"write `{_FORMS[first.type]}`"
    joined = t.JOINED.match(text, token.at)
    if kind == "NAME" and joined and t.EQUALS.match(text, joined.end()) and not joined[0].isidentifier():
        return "an argument name that is not a word needs quotes", f'write "{joined[0]}"=value'
    if kind == "ARGUMENT" and before.type == "MINUS" and text[token.at - 1] == "-":
        return "an argument name that is not a word needs quotes", 'write "X-Id"=value'
    if kinds == ["SET", "CONSTANT"]:
        return f"{_spelling(text, before)} cannot be set", "choose another name"
    is_reserved = spelled[1:-1].lower() in {*RESERVED, *CONSTANTS, "none"}
    if before.type in ("ARGUMENT", "ARROW", "SET", "EACH") and is_reserved:
        hint = f'write "{spelled[1:-1]}" in quotes' if before.type == "ARGUMENT" else "choose another name"
        return f"{spelled} is a reserved word", hint
    if kind in ("LSQB", "LPAR") and before.type in ("NAME", "FIELD"):
        return f"unexpected {spelled}", "remove the space before it, or add the missing comma or operator"
    if (
        kind in ("NAME", "STRING")
        and first.type in ("SET", "VAR")
        and kinds[-2] in ("ASSIGN", "VAR")
        and before.type == "NAME"
    ):
        return f"unexpected {spelled}", f"a module is called on its own line: `{before.value.name} … -> result`"
    if kind == "FOR" or (kind == "COMMA" and "FOR" in kinds and "FUNCTION" in kinds):
        return "a comprehension needs its square brackets", "write [x for x in xs]"
    if kind == "COMMA" and "LPAR" in kinds and kinds.count("LPAR") + kinds.count("FUNCTION") > kinds.count("RPAR"):
        return "parentheses hold one value", "write `print a, b`" if first.type == "PRINT" else "write a list as [a, b]"
    if kind in ("ARGUMENT", "NAME") and kinds[-2:] == ["ARROW", "NAME"] and t.NAMED.match(text, token.at):
        return "options stand before the ->", "move `-> name` to the end of the header"
    if kind in ("FIELD", "INDEX", "MINUS") and "ARROW" in kinds:
        return "-> takes a plain name", "bind a name such as my_result, then write `set o.field = my_result`"
    return None


def _action_habit(text: str, statement: list[Token], index: int) -> tuple[str, str] | None:
    token, word = statement[index], statement[0].value.name
    if word.lower() in _STATEMENTS_ELSEWHERE:
        return f"there is no {word} statement", _STATEMENTS_ELSEWHERE[word.lower()]
    if any(each.type in ("ARGUMENT", "ARROW") for each in statement[:index]):
        return None
    if index == 1 and token.type in ("ASSIGN", "INDEX", "LSQB", "PLUS"):
        written = text[statement[0].at : statement[-1].at].strip()
        if token.type == "PLUS":
            written = f"{word} += 1"
        elif len(written) >= 60:
            written = f"{word} = …"
        return "an assignment starts with set", f"write `set {written}`"
    if token.type == "LPAR":
        method = word.rpartition(".")[2] if "." in word else ""
        call = " ".join(each.value.name for each in statement[:index] if each.type in ("MODULE", "WORD"))
        if method in ELSEWHERE:
            return f"there are no methods such as .{method}()", ELSEWHERE[method]
        return "a module's arguments take no parentheses", f"write `{call} name=value -> result`"
    if token.type == "ASSIGN" and statement[index - 1].type == "WORD":
        return "an argument name that is not a word needs quotes", f'write "{statement[index - 1].value.name}"=value'
    slip = statement_hint(word) if word not in ("sleep", "string") else None
    return f"unexpected {_spelling(text, token)}", slip or f"every argument has a name: `{word} name=value -> result`"


def _plain(text: str, statement: list[Token], index: int) -> tuple[str, str | None]:
    token, form = statement[index], _FORMS.get(statement[0].type)
    message = "the statement ends too early" if token.type == "END" else f"unexpected {_spelling(text, token)}"
    values = ("NAME", "CONSTANT", "STRING", "TEXT_HEAD", "LBRACE", "LSQB", "FUNCTION")
    if token.type in values and statement[index - 1].type in ("NAME", "CONSTANT", "STRING", "RBRACE", "RSQB", "FIELD"):
        return message, "a comma, an operator or a line break is missing before it"
    return message, form and f"the form is `{form}`"


def _spelling(text: str, token: Token) -> str:
    if token.type in ("STRING", "TEXT_HEAD"):
        return "text"
    found = re.compile(rf"\.?{t.WORD}|[0-9.]+|[-=<>!?&|+*/]+|\S").match(text, token.at)
    return f"'{found[0][:40]}'" if found else "the end"
