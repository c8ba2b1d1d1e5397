"""Words for messages, and the one suggester behind every "did you mean"."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

_LONGEST_WORD = 100
#: Shorter names often differ by one letter on purpose, as `date` and `rate` do.
_SHORTEST_TO_EDIT = 5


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


@lru_cache(maxsize=256)
def near_miss(word: str, known: tuple[str, ...]) -> str | None:
    """A known name that is so like `word` that one of the two must be misspelled.

    >>> near_miss("isActive", ("id", "is_active")), near_miss("amont", ("amount",)), near_miss("line2", ("line1",))
    ('is_active', 'amount', None)
    """
    wanted = _fold(word)
    allows_an_edit = len(wanted) >= _SHORTEST_TO_EDIT and not _has_digit(wanted)
    for name in known:
        if len(name) <= _LONGEST_WORD:
            folded = _fold(name)
            if folded == wanted or (allows_an_edit and _is_one_edit(wanted, folded) and not _has_digit(folded)):
                return name
    return None


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def _is_one_edit(a: str, b: str) -> bool:
    """Whether a letter added, dropped, changed or swapped with the next turns one word into the other."""
    if abs(len(a) - len(b)) > 1:
        return False
    start = next((at for at, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))
    a = a[start:]
    b = b[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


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
    return name.casefold().replace("_", "").replace("-", "").replace(" ", "")
