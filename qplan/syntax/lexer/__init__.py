"""Text to tokens. The lexer knows which statement it is in, so a keyword is special only where one could stand.

It never fails: what it cannot read becomes a BAD token, and every OPEN gets its CLOSE and every statement its END.
`state.py` holds what has been read so far. Each other file reads one kind of token, with functions that take the
state, the match and the token's offset, and give the offset at which to go on.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from ...values.budget import checkpoint
from ..known_modules import NO_MODULES, KnownModules
from ..tokens import TOKEN, Comment, Token
from . import lines, literals, symbols, words
from .state import Lexer

_Reader = Callable[[Lexer, re.Match[str], int], int]

_GROUPS = TOKEN.groupindex
#: By the last group that matched in `TOKEN`: the function that reads the token, and the group at which it starts.
_READERS: dict[int | None, tuple[_Reader, int]] = {
    _GROUPS["word"]: (words.read_word, _GROUPS["word"]),
    _GROUPS["equals"]: (words.read_word, _GROUPS["word"]),
    _GROUPS["newline"]: (lines.read_newline, _GROUPS["newline"]),
    _GROUPS["comment"]: (lines.read_comment, _GROUPS["comment"]),
    _GROUPS["number"]: (literals.read_number, _GROUPS["number"]),
    _GROUPS["quote"]: (literals.read_quote, _GROUPS["quote"]),
    _GROUPS["field"]: (literals.read_field, _GROUPS["field"]),
    _GROUPS["symbol"]: (symbols.read_symbol, _GROUPS["symbol"]),
}
_CHARACTERS_BETWEEN_CHECKPOINTS = 1000


def tokenize(text: str, max_depth: int, modules: KnownModules = NO_MODULES) -> tuple[list[Token], list[Comment]]:
    """The tokens and the comments of a plan whose brackets and blocks may nest `max_depth` deep."""
    lexer = Lexer(text, max_depth, modules)
    match = TOKEN.match
    offset = 0
    next_checkpoint = 0
    while found := match(text, offset):
        if offset >= next_checkpoint:
            checkpoint()
            next_checkpoint = offset + _CHARACTERS_BETWEEN_CHECKPOINTS
        read, group = _READERS[found.lastindex]
        offset = read(lexer, found, found.start(group))
    lexer.finish()
    return lexer.tokens, lexer.comments
