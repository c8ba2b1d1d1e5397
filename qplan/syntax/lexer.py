"""Text to tokens. The lexer knows which statement it is in, so a keyword is special only where one could stand.

It never fails: what it cannot read becomes a BAD token, and every OPEN gets its CLOSE and every statement its END.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from ..keywords import CONSTANTS, RESERVED, STARTERS
from ..values.budget import checkpoint
from ..values.kinds import parse_number
from . import tokens as t
from .nodes import Const, Exit, Meta
from .tokens import VALUE_ENDS, Token

#: A line that ends with one of these goes on.
_UNFINISHED = {*t.SYMBOLS.values(), "ARGUMENT", "IN", "ELSE", "USING"}
_HEADERS = {"IF", "WHILE", "EACH", "PARALLEL", "STEP", "PLAN", "ELSE"}
#: A block may follow these words at once, where a brace after `if` opens an object.
_BARE_HEADERS = _HEADERS - {"IF", "WHILE"}
_TAKE_ARGUMENTS = {"MODULE", "PRINT", "RETURN", "STEP", "PARALLEL", "EACH", "JUMP", "OPTIONS"}
_ITEM_LISTS = {"PRINT", "RETURN"}
#: The options whose text needs no quotes.
_BARE_OPTIONS = {"id", "to", "type", "desc", "onerror"}
_BRACKETS = {"(": "LPAR", "[": "LSQB", "{": "LBRACE", ")": "RPAR", "]": "RSQB", "}": "RBRACE"}
_OPENER = {")": "(", "]": "[", "}": "{"}

# Patterns that few plans need are left to `re` to compile on first use.
_ELSE = re.compile(r"(?i)(?:else|(elif))(?![\w.-])")
_DECLARATION = rf"[ \t]++{t.WORD}[ \t]*+=(?!=)"
_LOOP = rf"(?i)[ \t(]++{t.WORD}(?:[ \t]*+,[ \t]*+{t.WORD})?[ \t)]++in\b"
_POLICY_PART = r"""(?:[ \t]*+=[ \t]*+(?:"[^"\n]*+"|[\w-]++))?"""
_POLICY = rf"(?i)\w++{_POLICY_PART}(?:[ \t]*+,[ \t]*+(?:retry|continue|jump|fail)\b{_POLICY_PART})*+"
_STATEMENT = rf"(?i)(?!(?:for|if|else|and|or|not|in)\b){t.WORD}[ \t]++(?!(?:for|if|else|and|or|not|in)\b)[\w\"']"


class Lexer:
    def __init__(self, text: str, depth: int) -> None:
        self.text, self.depth = text, depth
        self.tokens: list[Token] = []
        #: Comments as (offset, text, whether straight after a value).
        self.comments: list[tuple[int, str, bool]] = []
        #: The terminal that began the present statement, or "" between statements; and where.
        self.head, self.head_at = "", 0
        self.last = "END"
        self.has_arrow = False
        #: Where the latest USING stands.
        self.using_at = -1
        #: Open brackets as (character, offset). A quote stands for a `${` in a string of that kind.
        self.brackets: list[tuple[str, int]] = []
        #: Open blocks as (head, "{" or ":", offset).
        self.blocks: list[tuple[str, str, int]] = []

    def run(self) -> Lexer:
        match, text, at = t.TOKEN.match, self.text, 0
        next_checkpoint = 0
        while found := match(text, at):
            if at >= next_checkpoint:
                checkpoint()
                next_checkpoint = at + 1000
            read, group = _READERS[found.lastindex]
            at = read(self, found, found.start(group))
        if self.brackets:
            self.unclosed()
        self.end(len(text.rstrip()))
        for _, opener, start in reversed(self.blocks):
            self.bad(start, "this block is never closed", "add " + ("END" if opener == ":" else "}"), "unclosed")
            self.tokens += [Token(kind, None, len(text)) for kind in ("END", "CLOSE", "END")]
        return self

    def add(self, kind: str, value: object, at: int) -> None:
        self.tokens.append(Token(kind, value, at))
        self.last = kind

    def add_operand(self, token: Token) -> None:
        """Add a token that starts a value. The items of `print` and `return` need no commas."""
        if self.last in VALUE_ENDS and self.head in _ITEM_LISTS and not self.brackets:
            self.tokens.append(Token("COMMA", ",", token.at))
        elif not self.head:
            self.begin("?", token.at)
        self.tokens.append(token)
        self.last = token.type

    def bad(self, at: int, message: str, hint: str | None, code: str = "syntax") -> None:
        if not self.head:
            self.begin("?", at)
        self.tokens.append(Token("BAD", (code, message, hint), at))
        self.last = "NAME"

    def begin(self, head: str, at: int) -> None:
        self.head, self.head_at, self.has_arrow = head, at, False

    def end(self, at: int) -> None:
        if self.head:
            self.head = ""
            self.add("END", None, at)

    def unclosed(self) -> None:
        opener, at = self.brackets[-1]
        closer = {"(": ")", "[": "]"}.get(opener, "}")
        self.bad(at, f"this {'${' if opener in t.TEXT else opener} is never closed", f"add {closer}", "unclosed")
        self.brackets.clear()

    def too_deep(self, at: int) -> int:
        message = f"the plan nests more than {self.depth} deep, which is past the depth limit"
        self.bad(at, message, "flatten it with variables, or raise the limit with --limit depth=N", "limit")
        self.brackets.clear()
        self.tokens += [Token(kind, None, at) for _ in self.blocks for kind in ("END", "CLOSE")]
        self.blocks.clear()
        return len(self.text)

    # Words

    def word(self, found: re.Match[str], at: int) -> int:
        if not self.head:
            return self.first_word(at)
        word, last = found["word"], self.last
        lower, end = word.lower(), at + len(word)
        if not word.isascii() and (stray := t.stray_character(word)):
            return self.stray(stray, at + word.index(stray), end)
        if not self.brackets:
            if found["equals"] and self.head in _TAKE_ARGUMENTS and last != "ARROW":
                return self.argument(t.identifier(word), at, found.end())
            if last == "MODULE" or (last == "WORD" and lower != "using" and not self.starts_statement(lower)):
                return self.operation(at)
            if last == "PARALLEL" and lower in ("each", "for"):
                self.head = "EACH"
                self.add("EACH", word, at)
                return end
            if last == "ASYNC":
                return self.module(at)
            if last in VALUE_ENDS or last in ("WORD", "EXIT"):
                if self.starts_statement(lower) or (last == "RBRACE" and self.head == "SET" and lower not in RESERVED):
                    self.end(at)
                    return self.first_word(at)
                if lower == "using" and self.head == "MODULE":
                    self.add("USING", word, at)
                    self.using_at = at
                    return end
        elif (
            last in ("LBRACE", "COMMA")
            and self.brackets[-1][0] == "{"
            and self.text[end : end + 9].lstrip(" ")[:1] == ":"
        ):
            self.add_operand(t.name_token("NAME", word, at))
            return end
        elif lower == "for" and last in VALUE_ENDS:
            self.add("FOR", word, at)
            return end
        return self.value_word(word, lower, at, end)

    def value_word(self, word: str, lower: str, at: int, end: int) -> int:
        following = self.text[end : end + 1]
        if lower in RESERVED:
            if lower != "not":
                self.add(RESERVED[lower], lower, at)
            elif self.last in VALUE_ENDS and (pair := re.compile(r"(?i)\s++(?:in|(exists))\b").match(self.text, end)):
                self.add(*(("EXISTS", "not_exists") if pair[1] else ("COMPARISON", "not in")), at)
                return pair.end()
            else:
                self.add_operand(Token("NOT", lower, at))
        elif lower in CONSTANTS or word == "None":
            self.add_operand(Token("CONSTANT", Const(at, CONSTANTS.get(lower)), at))
        elif following == "(" and self.last != "ARROW":
            self.add_operand(Token("FUNCTION", word, at))
            return self.push("(", end)
        elif following in t.TEXT and lower in ("f", "r", "b", "rf", "fr"):
            self.bad(
                at, f"a string takes no {word} prefix", 'write "total: ${x}"; a backslash such as \\d stays as typed'
            )
        elif self.last == "ARROW" and self.head not in _HEADERS:
            self.tokens.append(t.name_token("NAME", word, at))
            self.last = "NAME"
            if following not in (".", "[", "-"):
                self.end(end)
        else:
            self.add_operand(t.name_token("NAME", word, at))
        return end

    def starts_statement(self, lower: str) -> bool:
        """Whether this word, in the middle of a line, begins the next statement."""
        if lower == "end":
            return self.in_colon_block()
        return lower in STARTERS and lower != "if" and self.head not in _ITEM_LISTS and self.head not in _HEADERS

    def in_colon_block(self) -> bool:
        return bool(self.blocks) and self.blocks[-1][1] == ":"

    def first_word(self, at: int) -> int:
        text = self.text
        end = t.JOINED.match(text, at).end()  # type: ignore[union-attr]
        lower = text[at:end].lower()
        kind = STARTERS[lower].terminal if lower in STARTERS else None
        if lower in ("var", "let", "const") and re.compile(_DECLARATION).match(text, end):
            kind = "SET"
        elif lower in ("stop", "skip", "fail", "yield", "async") and t.NAMED.match(text, end):
            kind = None
        elif lower == "for" and re.compile(_LOOP).match(text, end):
            kind = "EACH"
        elif lower == "plan" and text.startswith("{", self.skip_blank(end)):
            kind = "PLAN"
        elif lower == "end" and self.in_colon_block():
            return self.close_block(at, end)
        elif kind is None:
            kind = RESERVED.get(lower)
        if kind is None:
            self.begin("MODULE", at)
            return self.module(at)
        self.begin(kind, at)
        self.add(kind, Exit(at, lower) if kind == "EXIT" else lower, at)
        return end

    def module(self, at: int) -> int:
        self.head = "MODULE"
        return self.operation(at, "MODULE")

    def operation(self, at: int, kind: str = "WORD") -> int:
        word = t.JOINED.match(self.text, at)[0]  # type: ignore[index]
        if (stray := t.stray_character(word)) is not None:
            return self.stray(stray, at + word.index(stray), at + len(word))
        if self.last != "WORD" or word.lower() != "and":
            self.tokens.append(t.name_token(kind, word, at))
            self.last = kind
        return at + len(word)

    def argument(self, name: str, at: int, end: int) -> int:
        self.add_operand(Token("ARGUMENT", name, at))
        if self.head in ("STEP", "JUMP") and name.lower() in _BARE_OPTIONS and not self.text.startswith('"', end):
            start = self.skip_blank(end)
            if bare := (re.compile(_POLICY) if name.lower() == "onerror" else t.JOINED).match(self.text, start):
                self.keep_comments(end, start)
                self.add("STRING", Const(start, bare[0]), start)
                return bare.end()
        return end

    def field(self, found: re.Match[str], at: int) -> int:
        word = found["field"].lstrip("?")[1:]
        if word.isdigit() and self.last not in VALUE_ENDS and self.text[at] == ".":
            return self.add_number(f".{word}", at)
        if (stray := t.stray_character(word)) is not None:
            return self.stray(stray, at, found.end())
        is_index = word.isascii() and word.isdigit() and len(word) < 19 and str(int(word)) == word
        if not self.head:
            self.begin("?", at)
        self.add("FIELD", Const(found.end() - len(word), int(word) if is_index else t.identifier(word)), at)
        return found.end()

    def stray(self, character: str, at: int, end: int) -> int:
        if character in "“”‘’„«»":
            self.bad(at, f"{character} is a curly quote", "use straight quotes: \" or '")
            return self.line_end(at)
        hint = {
            "$": 'write the name without $; inside a string, write "${name}"',
            "`": 'use "…${x}…" for text; a code fence must be the first and the last line of the plan',
            "&": "write `and`",
            "|": "write `or`; there are no pipes: bind a result with -> and pass it on",
            "\\": "a statement goes on after an operator or comma, or inside brackets, without a backslash",
        }.get(character[0], "put text in quotes")
        self.bad(at, f"unexpected character {character!r}", hint)
        return self.line_end(at) if character == "`" else end

    # Numbers and strings

    def number(self, found: re.Match[str], at: int) -> int:
        return self.add_number(found["number"], at)

    def add_number(self, digits: str, at: int) -> int:
        end = at + len(digits)
        following = self.text[end : end + 1]
        value = parse_number(digits)
        if following == "-" and (date := re.compile(r"\d{4}-\d\d-\d\d\b").match(self.text, at)):
            self.bad(at, f"{date[0]} would be a subtraction", f'a date is text: write "{date[0]}"')
            return date.end()
        if following.isalnum() or following in (".", "_"):
            rest = re.compile(r"[\w.]*").match(self.text, end)[0]  # type: ignore[index]
            self.bad(
                at,
                f"{(digits + rest)[:40]} is not a number",
                "write digits only (times are in milliseconds), or quote it",
            )
            return end + len(rest)
        if value is None:
            self.bad(at, "this number is beyond the range of a double (about 1.8e308)", "quote it to keep it as text")
        else:
            self.add_operand(Token("CONSTANT", Const(at, value), at))
        return end

    def quote(self, found: re.Match[str], at: int) -> int:
        if self.text.startswith(found["quote"] * 3, at):
            self.bad(at, "there are no triple quotes", "a string in single quotes, \" or ', may span lines")
            close = self.text.find(found["quote"] * 3, at + 3)
            return close + 3 if close > 0 else self.line_end(at)
        return self.string(found["quote"], at, first=True)

    def string(self, quote: str, at: int, first: bool) -> int:
        """Read from a quote, or from the `}` of a hole, to the closing quote or the next hole."""
        found = t.TEXT[quote].match(self.text, at + 1)
        if found is None:
            if any(opener in t.TEXT for opener, _ in self.brackets):
                self.unclosed()
            else:
                self.bad(at, "this string is never closed", f"add the closing {quote}", "unclosed")
            self.brackets.clear()
            return self.line_end(at)
        try:
            piece = Const(at, t.unescape(found[1]))
        except UnicodeError:
            self.bad(at, "this string holds half of a \\u surrogate pair", "write both halves, or the character itself")
            piece = Const(at, "")
        end, is_open = found.end(), found[2] != quote
        if not first:
            self.add("TEXT_MIDDLE" if is_open else "TEXT_TAIL", piece, at)
        elif is_open:
            self.add_operand(Token("TEXT_HEAD", piece, at))
        elif self.head in _TAKE_ARGUMENTS and not self.brackets and (equals := t.EQUALS.match(self.text, end)):
            return self.argument(piece.value, at, equals.end())
        else:
            self.add_operand(Token("STRING", piece, at))
        return self.push(quote, end - 2) + 1 if is_open else end

    # Symbols, brackets and blocks

    def symbol(self, found: re.Match[str], at: int) -> int:
        symbol, end = found["symbol"], found.end()
        kind = t.SYMBOLS.get(symbol)
        if kind is None:
            return self.bracket(symbol, at) if symbol in _BRACKETS else self.other_symbol(symbol, at, end)
        if kind == "COLON" and not self.brackets and self.head == "PARALLEL":
            return self.open_block(":", at)
        if kind == "ARROW":
            if self.brackets:
                self.unclosed()
            self.has_arrow = True
        if kind == "NOT" or not self.head:
            self.add_operand(Token(kind, symbol, at))
        else:
            self.add(kind, symbol[:2], at)
        return end

    def other_symbol(self, symbol: str, at: int, end: int) -> int:
        if symbol == ";":
            if self.brackets:
                self.bad(
                    at,
                    "; cannot stand inside brackets",
                    "separate items with commas; to count, write `each i in range(n) {`",
                )
            else:
                self.end(at)
        elif symbol == "@" and not self.head:
            return self.meta(at)
        elif symbol == "/*":
            self.bad(at, "this comment is never closed", "add */", "unclosed")
            return len(self.text)
        elif symbol == "**":
            self.bad(at, "there is no ** operator", "write `math pow a=… b=… -> x`")
        elif symbol == "=>":
            self.bad(at, "there are no arrow functions", "write `[e for x in xs if c]`; a result is bound with ->")
        else:
            return self.stray(symbol, at, end)
        return end

    def meta(self, at: int) -> int:
        found = t.META.match(self.text, at)
        assert found
        name = (found[1] or "").lower()
        if found[2]:
            try:
                value = t.unescape(found[2][1:-1])
            except UnicodeError:
                value = found[2][1:-1]
        else:
            value = (re.split(r"#|//", found[3])[0] if name == "params" else found[3]).strip()
        self.begin("META", at)
        self.add("META", Meta(at, name, value), at)
        self.end(found.end())
        return found.end()

    def bracket(self, symbol: str, at: int) -> int:
        if symbol in _OPENER:
            return self.close_bracket(symbol, at)
        after_value = self.last in VALUE_ENDS
        if symbol == "{":
            in_header = self.head in _HEADERS and (after_value or self.last in _BARE_HEADERS)
            if in_header and self.last == "ELSE" and self.tokens[1:] and self.tokens[-2].type in VALUE_ENDS:
                in_header = False  # the `else` of a choice, as in `each x in keys(a if a else {}) {`
            if in_header and self.brackets:
                self.unclosed()
            if not self.head or in_header or self.last in ("MODULE", "WORD") or self.head == "?":
                return self.open_block("{", at)
        if symbol == "[" and after_value and not self.text[at - 1].isspace():
            self.add("INDEX", symbol, at)
        elif symbol == "(" and after_value and not self.text[at - 1].isspace():
            self.add("LPAR", symbol, at)  # a method call, which `print` must not take for a second item
        else:
            self.add_operand(Token(_BRACKETS[symbol], symbol, at))
        return self.push(symbol, at)

    def push(self, opener: str, at: int) -> int:
        self.brackets.append((opener, at))
        return self.too_deep(at) if len(self.brackets) > self.depth else at + 1

    def close_bracket(self, symbol: str, at: int) -> int:
        opener = self.brackets[-1][0] if self.brackets else ""
        if opener == _OPENER[symbol]:
            self.brackets.pop()
            self.add(_BRACKETS[symbol], symbol, at)
        elif symbol == "}" and opener in t.TEXT:
            self.brackets.pop()
            return self.string(opener, at, first=False)
        elif opener:
            inside_object = any(outer not in "([" for outer, _ in self.brackets)
            self.unclosed()
            if symbol == "}" and not inside_object:
                return at
        elif symbol == "}" and self.blocks:
            if self.in_colon_block():
                self.bad(self.blocks[-1][2], "this block is never closed", "add END", "unclosed")
                return self.close_block(at, at)
            return self.close_block(at, at + 1)
        else:
            self.bad(at, f"this {symbol} closes nothing", "remove it")
        return at + 1

    def open_block(self, opener: str, at: int) -> int:
        self.blocks.append((self.head, opener, at))
        self.brackets.clear()
        self.head = ""
        self.add("OPEN", opener, at)
        return self.too_deep(at) if len(self.blocks) > self.depth + (self.blocks[0][0] == "PLAN") else at + 1

    def close_block(self, at: int, end: int) -> int:
        self.end(at)
        head = self.blocks.pop()[0]
        self.add("CLOSE", "}", at)
        self.begin("OPTIONS", at)
        if head in ("IF", "ELSE") and (found := _ELSE.match(self.text, self.skip_blank(end))):
            self.keep_comments(end, found.start())
            self.head = "ELSE"
            self.add("ELSE", "else", found.start())
            if found[1]:
                self.add("IF", "if", found.start())
            return found.end()
        if not (head in ("PARALLEL", "EACH") and t.NAMED.match(self.text, end)):
            self.end(end)
        return end

    # Lines

    def comment(self, found: re.Match[str], at: int) -> int:
        self.comments.append((at, found["comment"], self.last in VALUE_ENDS and not self.has_arrow))
        return self.newline(found, at) if "\n" in found["comment"] else found.end()

    def newline(self, found: re.Match[str], at: int) -> int:
        """Read line breaks, or a comment that holds one."""
        if not self.head or not self.goes_on(at):
            self.end(at)
            return found.end()
        # Skip to the next token at once, so that a run of blank lines is looked through once and not once a line.
        end = self.skip_blank(found.end())
        self.keep_comments(found.end(), end)
        return end

    def keep_comments(self, at: int, end: int) -> None:
        """Note the comments in a blank stretch that is passed over."""
        if self.text[at:end].strip():
            self.comments += [
                (each.start(), each[0], False) for each in re.compile(t.COMMENT).finditer(self.text, at, end)
            ]

    def goes_on(self, at: int) -> bool:
        """Whether the present statement continues after the line break at this offset."""
        text, head, last = self.text, self.head, self.last
        if self.brackets:
            if last in VALUE_ENDS and re.compile(_STATEMENT).match(text, self.skip_blank(at)):
                self.unclosed()
            return bool(self.brackets)
        if last == "COLON" and head in _HEADERS:
            return False
        # Commas between arguments are optional, so one at the end of a line does not take in the next statement.
        if last in _UNFINISHED and not (last == "COMMA" and head == "MODULE" and self.using_at < self.head_at):
            return True
        if head not in _HEADERS and head not in ("MODULE", "RETURN"):
            return False
        start = self.skip_blank(at)
        if head in _HEADERS and text.startswith("{", start):
            return True
        if self.has_arrow or head not in _TAKE_ARGUMENTS:
            return False
        if named := t.NAMED.match(text, start):
            return last == "COMMA" or not named[1] or self.indent(start) > self.indent(self.head_at)
        return text.startswith("->", start)

    def skip_blank(self, at: int) -> int:
        return t.BLANK.match(self.text, at).end()  # type: ignore[union-attr]

    def line_end(self, at: int) -> int:
        end = self.text.find("\n", at)
        return len(self.text) if end < 0 else end

    def indent(self, at: int) -> int:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at][:200].expandtabs(4)
        return len(line) - len(line.lstrip())


#: By the last group that a token's pattern matched: the method that reads the token, and the group that holds it.
_READERS: dict[int | None, tuple[Callable[[Lexer, re.Match[str], int], int], int]] = {
    group: (getattr(Lexer, name), group) for name, group in t.TOKEN.groupindex.items() if name != "equals"
}
_READERS[t.TOKEN.groupindex["equals"]] = _READERS[t.TOKEN.groupindex["word"]]
