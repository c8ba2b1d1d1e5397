"""What to say about a token that the parser did not expect: first the likely habits, then the plain case."""

from __future__ import annotations

import re
from itertools import pairwise

from ..keywords import CONSTANTS, RESERVED, STARTERS
from . import tokens as t
from .hints import DEF_FORM, FOREIGN_STATEMENTS, foreign_function_hint, function_hint, statement_hint
from .known_modules import KnownModules
from .nodes import Span
from .tokens import Problem, Token

#: A message and a hint.
_Explanation = tuple[str, str | None]

_FORMS = {each.terminal: each.form for each in STARTERS.values()}
_FORMS["DEF"] = DEF_FORM
_FORMS["MODULE"] = "module operation name=value … -> result"
_COMPARISONS = ("COMPARISON", "IN", "EXISTS")
_VALUE_STARTS = ("NAME", "CONSTANT", "STRING", "TEXT_HEAD", "LBRACE", "LSQB", "FUNCTION")
_NEEDS_QUOTES = "an argument name that is not a word needs quotes"


def explain(text: str, statement: list[Token], index: int, modules: KnownModules) -> tuple[Span, Problem]:
    """Where the mistake is, and what it is, in a statement whose token at `index` does not fit."""
    token = statement[index]
    if runaway := _runaway_string(text, statement[: index + 1]):
        return runaway, Problem("unclosed", "this string runs on into the next lines", "add its closing quote")
    bad = next((each for each in statement[index:] if each.type == "BAD"), None)
    if bad and (bad is token or bad.value.code != "syntax"):
        return bad, bad.value
    message, hint = _Mistake(text, statement, index, modules).explanation()
    return token, Problem("syntax", message, hint)


def _runaway_string(text: str, tokens: list[Token]) -> Token | None:
    """A string over several lines whose closing quote looks like the opening one of a later string."""
    for token, following in pairwise(tokens):
        if token.type not in ("STRING", "TEXT_TAIL") or following.type == "END":
            continue
        written = text[token.start : following.start]
        if "\n" in written and written[-1] in t.QUOTES and text[following.start] not in ",)]}":
            return token
    return None


class _Mistake:
    """An unexpected token in its statement. Each method that may give None knows one group of habits."""

    def __init__(self, text: str, statement: list[Token], index: int, modules: KnownModules) -> None:
        self.text = text
        self.statement = statement
        self.modules = modules
        self.token = statement[index]
        self.previous = statement[max(index - 1, 0)]
        self.head = statement[0].type
        #: The terminals before the token.
        self.earlier = [each.type for each in statement[:index]]
        self.spelled = self.spelling(self.token)

    def explanation(self) -> _Explanation:
        if not self.earlier:
            return self.at_start()
        return (
            self.in_action()
            or self.in_operator()
            or self.at_equals_or_colon()
            or self.in_name()
            or self.in_brackets()
            or self.after_arrow()
            or self.plain()
        )

    def spelling(self, token: Token) -> str:
        if token.type in ("STRING", "TEXT_HEAD"):
            return "text"
        found = re.compile(rf"\.?{t.WORD}|[0-9.]+|[-=<>!?&|+*/]+|\S").match(self.text, token.start)
        return f"'{found[0][:40]}'" if found else "the end"

    def is_in_parentheses(self) -> bool:
        return self.earlier.count("FUNCTION") + self.earlier.count("LPAR") > self.earlier.count("RPAR")

    def is_in_loop_names(self) -> bool:
        return next((kind for kind in reversed(self.earlier) if kind in ("EACH", "FOR", "IN")), "IN") != "IN"

    def at_start(self) -> _Explanation:
        kind = self.token.type
        if kind == "ELSE":
            return "this else follows no if block", "put it straight after the } of an if"
        if kind == "ARROW":
            return "a line cannot start with -> here", "put `-> name` at the end of the line above"
        if kind in t.SYMBOLS.values() or kind == "FIELD":
            hint = "put the operator at the end of the line above, or use parentheses"
            return f"a line cannot start with {self.spelled}", hint
        return f"a statement cannot start with {self.spelled}", "write `set name = value` or `var value -> name`"

    def in_action(self) -> _Explanation | None:
        """Whatever starts with a word that is no keyword was read as an action, though it may be meant otherwise."""
        if self.head != "MODULE":
            return None
        kind = self.token.type
        word = self.statement[0].value
        is_module = self.modules.has(word)
        if word.lower() in FOREIGN_STATEMENTS and not is_module:
            is_definition = word.lower() in ("def", "function")
            message = "a function needs a name and parentheses" if is_definition else f"there is no {word} statement"
            return message, FOREIGN_STATEMENTS[word.lower()]
        if "ARGUMENT" in self.earlier or "ARROW" in self.earlier:
            return None
        if len(self.earlier) == 1 and kind in ("ASSIGN", "INDEX", "LSQB", "PLUS"):
            return "an assignment starts with set", f"write `set {self.assignment(word)}`"
        if kind == "LPAR":
            return self.called_with_parentheses(word)
        if kind == "ASSIGN" and self.previous.type == "WORD":
            return _NEEDS_QUOTES, f'write "{self.previous.value}"=value'
        hint = f"every argument has a name: `{word} name=value -> result`"
        if not is_module and (keyword_hint := statement_hint(word)):
            hint = f"{keyword_hint} If it is a module, {hint}" if keyword_hint.endswith("?") else keyword_hint
        return f"unexpected {self.spelled}", hint

    def assignment(self, name: str) -> str:
        if self.token.type == "PLUS":
            return f"{name} += 1"
        written = self.text[self.statement[0].start : self.statement[-1].start].strip()
        return written if len(written) < 60 else f"{name} = …"

    def called_with_parentheses(self, word: str) -> _Explanation:
        _, dot, method = word.rpartition(".")
        if dot and not self.modules.has(word) and (hint := foreign_function_hint(method, self.modules)):
            return f"there are no methods such as .{method}()", hint
        words = [each.value for each in self.statement[: len(self.earlier)] if each.type in ("MODULE", "WORD")]
        return "a module's arguments take no parentheses", f"write `{' '.join(words)} name=value -> result`"

    def in_operator(self) -> _Explanation | None:
        kind = self.token.type
        if kind == "LPAR" and self.previous.type == "FIELD":
            name, _ = self.previous.value
            hint = function_hint(str(name), self.modules) or "use a built-in function or a module"
            return f"there are no methods such as .{name}()", hint
        comparisons = sum(each in _COMPARISONS for each in self.earlier)
        if self.head == "EACH":
            comparisons -= 1  # its own `in`
        if kind in _COMPARISONS and comparisons > 0:
            return "comparisons do not chain", "write `a < x and x < b`"
        if self.spelled == "'is'":
            return "there is no `is`", "write `x == null` or `x != null`"
        return None

    def at_equals_or_colon(self) -> _Explanation | None:
        kind = self.token.type
        if self.head == "DEF" and kind in ("COLON", "ARROW"):
            return "a function has no types, and its body takes braces", f"write `{DEF_FORM}`"
        if kind == "ASSIGN" and "FUNCTION" in self.earlier and self.is_in_parentheses():
            sorts = any(each.type == "FUNCTION" and each.value in ("sorted", "min", "max") for each in self.statement)
            call = (sorts and self.modules.call_of("sort")) or "module name=value -> result"
            return "a built-in function takes no named arguments", f"call a module on its own line: `{call}`"
        if kind == "ASSIGN" and self.head in ("IF", "WHILE"):
            return "= does not compare", "write =="
        if kind == "ASSIGN" and self.previous.type == "NAME" and "LBRACE" in self.earlier:
            return "an object's fields take a colon", f"write {{{self.previous.value}: value}}"
        if kind == "COLON" and self.head in ("IF", "WHILE", "EACH", "STEP") and "QMARK" not in self.earlier:
            return "a block takes braces, not a colon", f"write `{_FORMS[self.head]}`"
        return None

    def in_name(self) -> _Explanation | None:
        if self.token.type == "COMMA" and self.earlier[-3:] == ["NAME", "COMMA", "NAME"] and self.is_in_loop_names():
            return "a loop has at most two names, its item and its index", "to unpack each item, write [a, b, c]"
        kind = self.token.type
        previous = self.previous.type
        joined = t.JOINED.match(self.text, self.token.start)
        if kind == "NAME" and joined and t.EQUALS.match(self.text, joined.end()) and not joined[0].isidentifier():
            return _NEEDS_QUOTES, f'write "{joined[0]}"=value'
        if kind == "ARGUMENT" and previous == "MINUS" and self.previous.end == self.token.start:
            return _NEEDS_QUOTES, 'write "X-Id"=value'
        if previous == "SET" and kind == "CONSTANT":
            return f"{self.spelled} cannot be set", "choose another name"
        word = self.spelled[1:-1]
        if previous in ("ARGUMENT", "ARROW", "SET", "EACH") and word.lower() in {*RESERVED, *CONSTANTS, "none"}:
            hint = f'write "{word}" in quotes' if previous == "ARGUMENT" else "choose another name"
            return f"{self.spelled} is a reserved word", hint
        sets_a_value = previous == "SET" and kind in (*_VALUE_STARTS, "LPAR")
        is_before_equals = self.head == "SET" and "ASSIGN" not in self.earlier
        sets_a_slice = is_before_equals and kind == "COLON" and "INDEX" in self.earlier
        if sets_a_value or sets_a_slice:
            return "only a variable, or a field or item of one, can be set", "write `set name.field[index] = value`"
        return None

    def in_brackets(self) -> _Explanation | None:
        kind = self.token.type
        earlier = self.earlier
        if self.previous.type == "COMMA" and "FUNCTION" in earlier and self.is_in_parentheses():
            since_call = earlier[len(earlier) - earlier[::-1].index("FUNCTION") :]
            if "ARGUMENT" in since_call and kind in _VALUE_STARTS:
                return "an argument by position cannot follow a named one", "name it, or move it to the front"
        if kind in ("LSQB", "LPAR") and self.previous.type in ("NAME", "FIELD"):
            return f"unexpected {self.spelled}", "remove the space before it, or add the missing comma or operator"
        assigns_a_word = self.head in ("SET", "VAR") and earlier[-2:] in (["ASSIGN", "NAME"], ["VAR", "NAME"])
        if kind in ("NAME", "STRING") and assigns_a_word:
            hint = f"a module is called on its own line: `{self.previous.value} … -> result`"
            return f"unexpected {self.spelled}", hint
        if kind == "FOR" or (kind == "COMMA" and "FOR" in earlier and "FUNCTION" in earlier):
            return "a comprehension needs its square brackets", "write [x for x in xs]"
        if kind == "COMMA" and "LPAR" in earlier and self.is_in_parentheses():
            hint = "write `print a, b`" if self.head == "PRINT" else "write a list as [a, b]"
            return "parentheses hold one value", hint
        return None

    def after_arrow(self) -> _Explanation | None:
        kind = self.token.type
        is_option = kind in ("ARGUMENT", "NAME") and t.NAMED.match(self.text, self.token.start)
        if is_option and self.earlier[-2:] == ["ARROW", "NAME"]:
            return "options stand before the ->", "move `-> name` to the end of the header"
        if kind in ("FIELD", "INDEX", "MINUS") and "ARROW" in self.earlier:
            return "-> takes a plain name", "bind a name such as my_result, then write `set o.field = my_result`"
        return None

    def plain(self) -> _Explanation:
        kind = self.token.type
        message = "the statement ends too early" if kind == "END" else f"unexpected {self.spelled}"
        if kind in _VALUE_STARTS and self.previous.type in ("NAME", "CONSTANT", "STRING", "RBRACE", "RSQB", "FIELD"):
            return message, "a comma, an operator or a line break is missing before it"
        form = _FORMS.get(self.head)
        return message, f"the form is `{form}`" if form else None
