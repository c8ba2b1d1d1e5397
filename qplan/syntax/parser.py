"""Text to a tree. A syntax error in one statement does not hide those in later ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..diagnostics import Diagnostic
from ..policy.limits import Limits
from ..values.budget import checkpoint
from . import nodes as n
from .automaton import Automaton, Repeats
from .known_modules import NO_MODULES, KnownModules
from .lexer import tokenize
from .source import MOST_DIAGNOSTICS, Source
from .tokens import Comment, Token

_DEFAULT_LIMITS = Limits()
#: The terminals between which a statement, or the header of one, stands.
_BOUNDS = ("END", "OPEN", "CLOSE")
_TOKENS_BETWEEN_CHECKPOINTS = 256


class Tree(NamedTuple):
    source: Source
    header: tuple[n.HeaderLine, ...]
    body: n.Body
    comments: list[Comment]
    errors: list[Diagnostic]
    functions: tuple[n.Def, ...] = ()

    def walk(self) -> Iterator[n.Node]:
        """Every node of the plan and of its functions."""
        return n.walk([*self.functions, *self.body])


def parse(text: str, limits: Limits = _DEFAULT_LIMITS, modules: KnownModules = NO_MODULES) -> Tree:
    """`modules` serve the hints, and tell a call of the host's own `print` from the statement."""
    if _is_larger(text, limits.source_bytes):
        message = f"the plan is larger than {limits.source_bytes:,} bytes, which is past the source_bytes limit"
        hint = "pass data as params or read it from a file, or raise the limit with --limit source_bytes=N"
        return Tree(Source(""), (), (), [], [Diagnostic("error", "limit", message, 1, 1, hint)])
    source = Source(text)
    tokens, comments = tokenize(source.text, limits.depth, modules)
    statements, errors = _parse_tokens(source, tokens, modules)
    header, body = _split_header(statements)
    if body and isinstance(body[0], n.Wrapper):
        if len(body) > 1 and not isinstance(body[1], n.Broken):
            message = "this stands after the plan's closing }"
            errors.append(source.diagnostic(body[1], "syntax", message, "move it inside"))
        inner_header, body = _split_header(body[0].body)
        header += inner_header
    functions = tuple([node for node in body if type(node) is n.Def])
    if functions:
        body = tuple([node for node in body if type(node) is not n.Def])
    return Tree(source, header, body, comments, errors, functions)


def _is_larger(text: str, most_bytes: int) -> bool:
    """A character has at most four bytes, so most texts need not be encoded to tell."""
    return len(text) * 4 > most_bytes and len(text[: most_bytes + 1].encode(errors="replace")) > most_bytes


def _split_header(statements: n.Body) -> tuple[tuple[n.HeaderLine, ...], n.Body]:
    header = []
    for statement in statements:
        if not isinstance(statement, n.HeaderLine):
            break
        header.append(statement)
    return tuple(header), statements[len(header) :]


def _parse_tokens(source: Source, tokens: list[Token], modules: KnownModules) -> tuple[n.Body, list[Diagnostic]]:
    """A statement, or the header of one, that does not parse is replaced by BROKEN, and parsing goes on after it."""
    parser = Automaton()
    errors: list[Diagnostic] = []
    index = 0
    while len(errors) <= MOST_DIAGNOSTICS:
        index = _feed(parser, tokens, index)
        if index == len(tokens):
            _feed_fitting(parser, Token(0, 0, "$END", None))
            return parser.values[0], errors
        from .explain import explain

        first, last = _header_around(tokens, index)
        start = _edge(tokens, first - 1, -1) + 1
        # What follows the block of a statement that is already broken, such as its else, is no new error.
        if tokens[start].type != "BROKEN":
            if tokens[first].type == "ELSE" and start < first < index:
                first += 1  # An `else if` is explained as an `if`.
            span, problem = explain(source.text, tokens[first : last + 1], index - first, modules)
            errors.append(source.diagnostic(span, problem.code, problem.message, problem.hint))
            tokens[start] = _broken(tokens[start], tokens[start : _edge(tokens, last, 1)])
            _drop_statement(parser)
        _feed_fitting(parser, tokens[start])
        index = last
    return (), errors


def _feed(parser: Automaton, tokens: list[Token], start: int) -> int:
    """Feed the tokens from `start` on. Gives the index of the first that does not fit, or else their number."""
    feed = parser.feed
    for index in range(start, len(tokens)):
        if index % _TOKENS_BETWEEN_CHECKPOINTS == 0:
            checkpoint()
        if not feed(tokens[index]):
            return index
    return len(tokens)


def _feed_fitting(parser: Automaton, token: Token) -> None:
    """Feed a token that must fit, since the lexer closes every block and ends every statement."""
    if not parser.feed(token):
        raise AssertionError(f"the parser cannot take {token.type}")


def _broken(first: Token, statement: list[Token]) -> Token:
    words = frozenset(token.value for token in statement if token.type in ("NAME", "STRING", "MODULE", "WORD"))
    if first.type == "DEF":
        words |= {f"{statement[1].value}()"}
    return Token(first.start, first.end, "BROKEN", words)


def _drop_statement(parser: Automaton) -> None:
    """Take the present statement off the stack, with any block of its own that is closed but not yet reduced."""
    in_own_block = False
    while parser.values:
        top = parser.values[-1]
        if type(top) is Repeats:
            top = top[-1]
        kind = top.type if type(top) is Token else None
        if kind in ("END", "OPEN") and not in_own_block:
            return
        if kind in ("OPEN", "CLOSE"):
            in_own_block = kind == "CLOSE"
        parser.pop()


def _header_around(tokens: list[Token], index: int) -> tuple[int, int]:
    """The first token of the statement or header that holds a token, and the END or OPEN after it."""
    first = index
    while first and tokens[first - 1].type not in _BOUNDS:
        first -= 1
    last = index
    while tokens[last].type not in _BOUNDS:
        last += 1
    return first, last


def _edge(tokens: list[Token], index: int, direction: int) -> int:
    """The first token in one direction that is no part of the statement. Its own blocks are passed over."""
    entering = "OPEN" if direction > 0 else "CLOSE"
    depth = 0
    while 0 <= index < len(tokens):
        kind = tokens[index].type
        if kind == entering:
            depth += 1
        elif kind in _BOUNDS and depth == 0:
            break
        elif kind in ("OPEN", "CLOSE"):
            depth -= 1
        index += direction
    return index
