"""Noticing that a server has cut a prompt short. Ollama does so without a word, and the model then guesses."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..chat import ProviderError
from .turns import Turn

#: Tokenizers first split a text into words, groups of digits and runs of punctuation, and give each of these pieces
#: one token or more. So a text has at least as many tokens as pieces.
_PIECE = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")
#: A margin for tokenizers that join some pieces.
_LEAST_SHARE = 0.8
#: No server's context is this small. A lower count is a placeholder, or leaves out what the server had cached.
_SMALLEST_CONTEXT = 500
#: A prompt that Ollama has cut fills its context, whose size is a power of two, or all of it but one token.
_FULL_CONTEXTS = {2**power - spare for power in range(11, 19) for spare in (0, 1)}


def check_prompt_was_read(turns: Iterable[Turn], counted: int, server: str, is_ollama: bool = False) -> None:
    """Raises `ProviderError` if the prompt has more tokens than the server `counted`."""
    if counted < _SMALLEST_CONTEXT:
        return
    # Chat templates may leave out the reasoning in the model's own earlier turns.
    least = sum(len(_PIECE.findall(turn.text)) for turn in turns if turn.role != "assistant")
    if counted < least * _LEAST_SHARE or (is_ollama and counted in _FULL_CONTEXTS):
        raise ProviderError(
            f"{server} read only {counted:,} tokens of a longer prompt, so its reply was not used; raise the model's "
            f"context size (for Ollama, start it with OLLAMA_CONTEXT_LENGTH={_enough(max(least, counted))})",
            code="context",
            retry=False,
        )


def _enough(tokens: int) -> int:
    """A power of two with room for the prompt, a reply and a repair."""
    return 1 << (3 * tokens).bit_length()
