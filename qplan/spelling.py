"""Words for messages, and the one suggester behind every "did you mean"."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

_LONGEST_WORD = 100


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is most likely a typo of.

    >>> closest("totl", ["count", "total"])
    'total'
    """
    from difflib import get_close_matches

    if len(word) > _LONGEST_WORD:
        return None
    folded = {_fold(name): name for name in known if name != word and len(name) <= _LONGEST_WORD}
    wanted = _fold(word)
    # In a short word, two swapped letters are too large a difference for `get_close_matches`.
    swapped = [name for name in folded if len(name) == len(wanted) and sorted(name) == sorted(wanted)]
    matches = get_close_matches(wanted, folded, n=1, cutoff=0.66) or swapped
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], what: str) -> str:
    """A hint for an unknown `word`: the closest name, or else the `what` that there are.

    >>> suggest("colour", ["id", "name"], "fields")
    'the fields are id, name'
    """
    names = list(known)
    if match := closest(word, names):
        return f"did you mean '{match}'?"
    return f"the {what} are {listed(names)}" if names else f"there are no {what}"


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message, cut off after `most`."""
    shown = [name[:60] for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "item"), counted(0, "item")
    ('1 item', '0 items')
    """
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _fold(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")
