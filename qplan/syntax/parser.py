"""Text to a tree. A syntax error in one statement does not hide those in later ones."""

from __future__ import annotations

from itertools import takewhile
from typing import Any, NamedTuple

from lark import Tree as LarkTree, UnexpectedToken

from ..errors import Diagnostic
from ..policy.limits import Limits
from ..values.budget import checkpoint
from . import nodes as n
from .hints import explain
from .lexer import Lexer
from .source import MOST_DIAGNOSTICS, Source
from .tables import new_parser
from .tokens import Token

_BOUNDS = ("END", "OPEN", "CLOSE")


class Tree(NamedTuple):
    source: Source
    meta: tuple[n.Meta, ...]
    body: tuple[n.Statement, ...]
    comments: list[tuple[int, str, bool]]
    errors: list[Diagnostic]


def parse(text: str, limits: Limits = Limits()) -> Tree:  # noqa: B008
    if (
        len(text) * 4 > limits.source_bytes
        and len(text[: limits.source_bytes + 1].encode(errors="replace")) > limits.source_bytes
    ):
        message = f"the plan is larger than {limits.source_bytes:,} bytes, which is past the source_bytes limit"
        hint = "pass data as params or read it from a file, or raise the limit with --limit source_bytes=N"
        return Tree(Source(""), (), (), [], [Diagnostic("error", "limit", message, 1, 1, hint)])
    source = Source(text)
    lexer = Lexer(source.text, limits.depth).run()
    body, errors = _feed(source, lexer.tokens)
    meta = _leading_meta(body)
    body = body[len(meta) :]
    if body and type(body[0]) is n.Wrapper:
        if len(body) > 1 and type(body[1]) is not n.Broken:
            errors.append(
                source.diagnostic(body[1].at, "syntax", "this stands after the plan's closing }", "move it inside")
            )
        inner = _leading_meta(body[0].body)
        meta, body = meta + inner, body[0].body[len(inner) :]
    return Tree(source, meta, body, lexer.comments, errors)


def _leading_meta(body: tuple[Any, ...]) -> tuple[n.Meta, ...]:
    return tuple(takewhile(lambda statement: type(statement) is n.Meta, body))


def _feed(source: Source, tokens: list[Token]) -> tuple[tuple[n.Statement, ...], list[Diagnostic]]:
    """Parse the tokens. Each header that does not parse is replaced by BROKEN, and parsing starts again there."""
    state = new_parser()
    feed, index = state.feed_token, 0
    errors: list[Diagnostic] = []
    while len(errors) <= MOST_DIAGNOSTICS:
        try:
            for index in range(index, len(tokens)):  # noqa: B020
                if not index % 256:
                    checkpoint()
                feed(tokens[index])
            return feed(Token("$END", None, 0), True), errors
        except UnexpectedToken:
            start, first, last = _extent(tokens, index)
        # What follows the block of a statement that is already broken, such as its else, is no new error.
        if tokens[start].type != "BROKEN":
            first += tokens[first].type == "ELSE" and start < first < index
            errors.append(source.diagnostic(*explain(source.text, tokens[first : last + 1], index - first)))
            whole = tokens[start : _edge(tokens, last, 1)]
            words = {token.value[1] for token in whole if token.type in ("NAME", "STRING", "MODULE", "WORD")}
            tokens[start] = Token("BROKEN", frozenset(words), tokens[start].at)
            _drop_statement(state)
        feed(tokens[start])
        index = last
    return (), errors


def _drop_statement(state: Any) -> None:
    """Take the present statement off Lark's stack, with any block of its own that is closed but not yet reduced."""
    in_own_block = False
    while state.value_stack:
        top = state.value_stack[-1]
        top = top.children[-1] if isinstance(top, LarkTree) else top
        kind = top.type if type(top) is Token else None
        if kind in ("END", "OPEN") and not in_own_block:
            return
        if kind in ("OPEN", "CLOSE"):
            in_own_block = kind == "CLOSE"
        del state.state_stack[-1], state.value_stack[-1]


def _extent(tokens: list[Token], index: int) -> tuple[int, int, int]:
    """Where the statement around a token starts, where its present header starts, and the END or OPEN after that."""
    first = last = index
    while first and tokens[first - 1].type not in _BOUNDS:
        first -= 1
    while tokens[last].type not in _BOUNDS:
        last += 1
    return _edge(tokens, first - 1, -1) + 1, first, last


def _edge(tokens: list[Token], index: int, step: int) -> int:
    """The first token in one direction that is no part of the statement, whose own blocks are passed over."""
    enter, depth = "OPEN" if step > 0 else "CLOSE", 0
    while 0 <= index < len(tokens) and (depth or tokens[index].type not in _BOUNDS or tokens[index].type == enter):
        if tokens[index].type in ("OPEN", "CLOSE"):
            depth += 1 if tokens[index].type == enter else -1
        index += step
    return index
