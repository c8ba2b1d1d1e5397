"""Finding the object types that recur in a listing, so that each is written once under a name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

_BRACE_OR_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"|[{}]')
#: What a definition costs besides its name and its type.
_DEFINITION = len("type  = \n")


def objects_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost `{…}` starts and ends."""
    depth = 0
    start = 0
    for found in _BRACE_OR_TEXT.finditer(text):
        if found[0] == "{":
            start = start if depth else found.start()
            depth += 1
        elif found[0] == "}":
            depth -= 1
            if not depth:
                yield start, found.end()


class TypeNames:
    """Names for the types that recur in some lines. `titles` has a fitting word for each type that may get one.

    >>> point = "{latitude: number, longitude: number}"
    >>> TypeNames([f"a={point} -> [{point}]"], {point: "geo_point"}).shortened(f"[{point}]")
    '[GeoPoint]'
    """

    def __init__(self, lines: Iterable[str], titles: Mapping[str, str]) -> None:
        self._counts: Counter[str] = Counter()
        for line in lines:
            self._count(line)
        #: By the type's full text, in order of first use.
        self.names: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for text, count in self._counts.items():
            if text not in titles:
                continue
            words = re.findall(r"[A-Za-z]+", titles[text])[:4]
            stem = "".join(word[0].upper() + word[1:] for word in words)[:30] or "Item"
            if count * len(text) > len(text) + (count + 1) * (len(stem) + 1) + _DEFINITION:
                uses[stem] += 1
                self.names[text] = stem if uses[stem] == 1 else f"{stem}{uses[stem]}"

    def _count(self, text: str) -> None:
        """The parts of a type count once, however often the type itself comes."""
        for start, end in objects_in(text):
            found = text[start:end]
            self._counts[found] += 1
            if self._counts[found] == 1:
                self._count(found[1:-1])

    def shortened(self, text: str) -> str:
        """The text with names in place of the types that have one."""
        pieces = []
        position = 0
        for start, end in objects_in(text):
            found = text[start:end]
            pieces += [text[position:start], self.names.get(found) or self.body(found)]
            position = end
        return "".join([*pieces, text[position:]])

    def body(self, text: str) -> str:
        """An object type written out, with names for its parts."""
        return "{" + self.shortened(text[1:-1]) + "}"
