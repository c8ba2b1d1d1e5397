"""The canonical layout of a plan.

It is made from the tokens and not from the tree, so a new kind of statement needs nothing here. The result is parsed
again and compared with the first tree, so no layout can change what a plan means.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..diagnostics import Diagnostic
from ..errors import PlanInvalid
from ..syntax.nodes import alike
from ..syntax.parser import Tree, parse
from ..syntax.tokens import VALUE_ENDS
from .pieces import Piece, pieces

_INDENT = "  "
_OPENERS = {"LPAR", "LSQB", "LBRACE", "INDEX", "FUNCTION", "TEXT_HEAD", "TEXT_MIDDLE"}
_CLOSERS = {"RPAR", "RSQB", "RBRACE", "TEXT_MIDDLE", "TEXT_TAIL"}


def format_plan(text: str) -> str:
    r"""The plan in its canonical layout, with its comments and its code fence.

    Raises `PlanInvalid` for a syntax error, and rather than give a text that would mean something else.

    >>> print(format_plan("IF a>1&&b{print a;stop}  # why"), end="")
    if a > 1 and b {
      print a
      stop
    }  # why
    """
    tree = parse(text)
    if tree.errors:
        raise PlanInvalid(tree.errors)
    formatter = _Formatter()
    for piece in pieces(tree.source):
        formatter.write(piece)
    lines = ["".join(line) for line in formatter.lines]
    if fence := tree.source.fence:
        opening, closing = fence
        lines = [opening, *lines, closing]
    formatted = "".join(f"{line}\n" for line in lines)
    _require_same(tree, parse(formatted))
    return formatted


def _require_same(before: Tree, after: Tree) -> None:
    if after.errors and after.errors[0].code == "limit":
        message = "with its indentation the plan would be past the source_bytes limit"
        raise PlanInvalid([Diagnostic("error", "limit", message, 1, 1, "move its data to a file")])
    old = (*before.header, *before.functions, *before.body)
    new = (*after.header, *after.functions, *after.body)
    if after.errors or not alike(old, new) or _comments(before) != _comments(after):
        changed = next((a for a, b in zip(old, new) if not alike(a, b)), None)
        message = "the canonical layout would change what this means"
        hint = "remove stray commas, and quote keys that are keywords"
        raise PlanInvalid([before.source.diagnostic(changed, "layout", message, hint)])


def _comments(tree: Tree) -> list[tuple[str, bool]]:
    """Whether `//` follows a value is part of the meaning: the checker may take it for a division."""
    return [(each.text.rstrip(), each.follows_value and each.text.startswith("//")) for each in tree.comments]


@dataclass
class _Bracket:
    kind: str
    #: The indentation of the line that it opens on.
    indent: int
    #: How many `?` in it still wait for their `:`.
    choices: int = 0


class _Formatter:
    """Puts each statement on a line of its own. Inside a statement, lines break where their author broke them."""

    def __init__(self) -> None:
        self.lines: list[list[str]] = []
        #: The blocks around the present point, and the indentation of the present line.
        self.depth = 0
        self.indent = 0
        #: The first stands for the statement itself.
        self.brackets = [_Bracket("", 0)]
        self.in_statement = False
        #: The kinds of the latest piece, and of the latest one that is no comment.
        self.last_piece = ""
        self.last_token = ""
        #: Whether the next token follows the latest one with no space.
        self.touches = False
        #: Whether the latest statement ended in a `;` that has been left out.
        self.semicolon = False

    def write(self, piece: Piece) -> None:
        if piece.kind == "END":
            self.end(piece)
            return
        if piece.kind == "COMMENT":
            self.comment(piece)
        else:
            self.token(piece)
        self.lines[-1].append(piece.text)
        self.last_piece = piece.kind
        self.semicolon = False

    def end(self, piece: Piece) -> None:
        self.in_statement = False
        self.semicolon = bool(piece.text)
        if self.semicolon and self.last_piece == "COMMA":  # a line break would not end the statement
            self.lines[-1].append(";")
            self.semicolon = False

    def comment(self, piece: Piece) -> None:
        if "\n" in piece.gap or not self.lines:
            goes_on = self.in_statement and self.last_token != "CLOSE"
            self.new_line(piece, self.continuation() if goes_on else self.depth)
        elif piece.text.startswith("/*"):
            self.lines[-1].append(" ")
        else:
            # Without its `;`, `set a = b; // 2` would be refused as a division.
            needed = self.semicolon and piece.text.startswith("//") and self.last_token in VALUE_ENDS
            self.lines[-1].append(";  " if needed else "  ")

    def token(self, piece: Piece) -> None:
        kind = piece.kind
        closed = self.brackets.pop() if kind in _CLOSERS else None
        if kind == "CLOSE":
            self.depth -= 1
            if self.last_piece != "OPEN":
                self.new_line(piece, self.depth)
        elif not self.in_statement:
            self.new_line(piece, self.depth)
        elif "\n" not in piece.gap:
            self.lines[-1].append(" " if self.is_spaced(kind) else "")
        elif kind == "OPEN" or self.last_token == "CLOSE":
            if self.last_piece == "COMMENT":
                self.new_line(piece, self.depth)
            else:
                self.lines[-1].append(" ")
        else:
            self.new_line(piece, closed.indent if closed else self.continuation())
        self.advance(kind)

    def is_spaced(self, kind: str) -> bool:
        """Whether a space stands between the latest piece and a token on the same line."""
        if kind in _CLOSERS or kind in ("COMMA", "INDEX"):
            return False
        if kind == "COLON":
            return self.brackets[-1].choices > 0
        if kind == "FIELD":
            return self.last_token == "CONSTANT"  # `1.a` would be a bad number
        return not self.touches or self.last_piece == "COMMENT"

    def advance(self, kind: str) -> None:
        bracket = self.brackets[-1]
        is_sign = kind == "MINUS" and self.last_token not in VALUE_ENDS
        is_slice = kind == "COLON" and bracket.kind == "INDEX" and not bracket.choices
        self.touches = kind in _OPENERS or kind == "ARGUMENT" or is_sign or is_slice
        self.in_statement = kind != "OPEN"
        self.last_token = kind
        if kind in _OPENERS:
            self.brackets.append(_Bracket(kind, self.indent))
        elif kind == "OPEN":
            self.depth += 1
        elif kind == "QMARK":
            bracket.choices += 1
        elif kind == "COLON" and bracket.choices:
            bracket.choices -= 1

    def continuation(self) -> int:
        """The indentation of a further line of the present statement."""
        is_in_brackets = len(self.brackets) > 1
        return (self.brackets[-1].indent if is_in_brackets else self.depth) + 1

    def new_line(self, piece: Piece, indent: int) -> None:
        at_edge = self.last_piece in ("", "OPEN", *_OPENERS) or piece.kind in ("CLOSE", *_CLOSERS)
        if piece.gap.count("\n") > 1 and not at_edge:
            self.lines.append([])
        self.lines.append([_INDENT * indent])
        self.indent = indent
