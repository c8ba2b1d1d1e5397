"""What the lexer has read so far: the tokens, the present statement, and the open brackets and blocks."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...keywords import STARTERS
from .. import tokens as t
from ..known_modules import KnownModules
from ..tokens import VALUE_ENDS, Comment, Problem, Token

# Besides the terminal of a keyword, `Lexer.head` may be MODULE, HEADER_LINE or one of these.
#: The statement starts with something that no statement can.
NO_STATEMENT = "?"
#: The statement's block has closed, and only options may follow.
AFTER_BLOCK = "OPTIONS"

#: The heads that a block follows.
HEADERS = {each.terminal for each in STARTERS.values() if each.has_block} | {"PLAN", "ELSE", "DEF", "UNDO"}
#: The heads after which `name=` is an argument.
TAKE_ARGUMENTS = {each.terminal for each in STARTERS.values() if each.takes_arguments} | {"MODULE", AFTER_BLOCK}
#: The heads whose items need no commas.
ITEM_LISTS = {"PRINT", "RETURN"}

_ELSE = re.compile(r"(?i)(?:else|(elif))(?![\w.-])")
_UNDO = re.compile(rf"(?i)undo(?={t.BLANK.pattern}\{{)")


class OpenBlock(NamedTuple):
    #: That of its statement.
    head: str
    #: "{", or the ":" of `parallel: … END`.
    opener: str
    start: int


class Lexer:
    def __init__(self, text: str, max_depth: int, modules: KnownModules) -> None:
        self.text = text
        self.max_depth = max_depth
        self.modules = modules
        self.tokens: list[Token] = []
        self.comments: list[Comment] = []
        #: The terminal of the latest token.
        self.last = "END"
        #: The terminal that began the present statement, or "" between statements.
        self.head = ""
        self.head_start = 0
        self.has_arrow = False
        #: Where the latest USING stands.
        self.using_start = -1
        #: Each open bracket with its offset. A quote stands for a `${` in a string of that kind.
        self.brackets: list[tuple[str, int]] = []
        #: The offsets of the brackets in which `name=` is an argument.
        self.take_names: set[int] = set()
        self.blocks: list[OpenBlock] = []

    # Tokens

    def add(self, kind: str, value: object, start: int, end: int) -> None:
        self.tokens.append(Token(start, end, kind, value))
        self.last = kind

    def add_operand(self, kind: str, value: object, start: int, end: int) -> None:
        """Add a token that starts a value, and before it the comma that `print` and `return` may leave out."""
        if self.last in VALUE_ENDS and self.head in ITEM_LISTS and not self.brackets:
            self.tokens.append(Token(start, start, "COMMA", ","))
        elif not self.head:
            self.begin_statement(NO_STATEMENT, start)
        self.tokens.append(Token(start, end, kind, value))
        self.last = kind

    def bad(self, start: int, end: int, message: str, hint: str | None, code: str = "syntax") -> int:
        """Add a token for text that cannot be read, and give its end. What follows is read as if after a name."""
        if not self.head:
            self.begin_statement(NO_STATEMENT, start)
        self.tokens.append(Token(start, end, "BAD", Problem(code, message, hint)))
        self.last = "NAME"
        return end

    def _add_empty(self, offset: int, *kinds: str) -> None:
        self.tokens += [Token(offset, offset, kind, None) for kind in kinds]

    # Statements

    def begin_statement(self, head: str, start: int) -> None:
        self.head = head
        self.head_start = start
        self.has_arrow = False

    def end_statement(self, offset: int) -> None:
        if self.head:
            self.head = ""
            self.add("END", None, offset, offset)

    def finish(self) -> None:
        """Close whatever is still open at the end of the text."""
        if self.brackets:
            self.unclosed_bracket()
        self.end_statement(len(self.text.rstrip()))
        for block in reversed(self.blocks):
            self.unclosed_block(block)
            self._add_empty(len(self.text), "END", "CLOSE", "END")

    # Brackets

    def open_bracket(self, opener: str, start: int) -> int:
        """Gives the offset after the bracket."""
        self.brackets.append((opener, start))
        return self._too_deep(start) if len(self.brackets) > self.max_depth else start + 1

    def unclosed_bracket(self) -> None:
        """Report the innermost open bracket, and forget them all."""
        opener, start = self.brackets[-1]
        written = "${" if opener in t.QUOTES else opener
        closer = {"(": ")", "[": "]"}.get(opener, "}")
        self.bad(start, start + len(written), f"this {written} is never closed", f"add {closer}", "unclosed")
        self.brackets.clear()

    def _too_deep(self, start: int) -> int:
        """Report it, and read no further."""
        message = f"the plan nests more than {self.max_depth} deep, which is past the depth limit"
        hint = "flatten it with variables, or raise the limit with --limit depth=N"
        self.bad(start, start + 1, message, hint, "limit")
        self.brackets.clear()
        for _ in self.blocks:
            self._add_empty(start, "END", "CLOSE")
        self.blocks.clear()
        return len(self.text)

    # Blocks

    def open_block(self, opener: str, start: int) -> int:
        self.blocks.append(OpenBlock(self.head, opener, start))
        self.brackets.clear()
        self.head = ""
        self.add("OPEN", opener, start, start + 1)
        is_wrapped = self.blocks[0].head == "PLAN"
        depth = len(self.blocks) - 1 if is_wrapped else len(self.blocks)
        return self._too_deep(start) if depth > self.max_depth else start + 1

    def close_block(self, start: int, end: int) -> int:
        """Close the innermost block. Its statement ends too, unless an `else`, an `undo` or options follow."""
        self.end_statement(start)
        head = self.blocks.pop().head
        self.add("CLOSE", "}", start, end)
        self.begin_statement(AFTER_BLOCK, start)
        if head in ("IF", "ELSE") and (found := _ELSE.match(self.text, self.skip_blank(end))):
            self.keep_comments(end, found.start())
            self.head = "ELSE"
            self.add("ELSE", "else", *found.span())
            if found[1]:
                self.add("IF", "if", *found.span())
            return found.end()
        if head == "STEP" and (found := _UNDO.match(self.text, self.skip_blank(end))):
            self.keep_comments(end, found.start())
            self.head = "UNDO"
            self.add("UNDO", "undo", *found.span())
            return found.end()
        if not (head in ("PARALLEL", "EACH") and t.NAMED.match(self.text, end)):
            self.end_statement(end)
        return end

    def unclosed_block(self, block: OpenBlock) -> None:
        closer = "END" if block.opener == ":" else "}"
        self.bad(block.start, block.start + 1, "this block is never closed", f"add {closer}", "unclosed")

    def in_colon_block(self) -> bool:
        return bool(self.blocks) and self.blocks[-1].opener == ":"

    # Looking ahead

    def skip_blank(self, offset: int) -> int:
        """The offset of the next character that is neither white space nor part of a comment."""
        return t.matched(t.BLANK, self.text, offset).end()

    def keep_comments(self, start: int, end: int) -> None:
        """Note the comments in a blank stretch that is passed over."""
        if self.text[start:end].strip():
            for found in re.compile(t.COMMENT).finditer(self.text, start, end):
                self.comments.append(Comment(found.start(), found[0], follows_value=False))

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end
