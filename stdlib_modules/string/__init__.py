"""Text. Lengths and positions count Unicode code points."""

from typing import Any, Literal

from qplan import ModuleError, action
from qplan.values import checkpoint, describe, from_json, functions, reserve, spend

from .._limits import Tally
from .patterns import compiled, matches, replacement

_GROUP = {"type": ["string", "null"]}
_MATCH = {
    "type": ["object", "null"],
    "properties": {
        "text": {"type": "string"},
        "groups": {"type": "array", "items": _GROUP},
        "named": {"type": "object", "additionalProperties": _GROUP},
    },
}


class String:
    """Text. A `pattern` is a regular expression as in Python; "(?i)" at its start ignores case."""

    id = "string"
    usage = (
        'string findAll text="INV-12, INV-7" pattern="INV-(\\d+)" -> numbers\n'
        'string pad text=numbers[0] width=5 fill="0" -> code'
    )
    pure = borrows = True

    @action
    def lower(self, text: str) -> str:
        return functions.lower(text)

    @action
    def upper(self, text: str) -> str:
        return functions.upper(text)

    @action
    def trim(self, text: str) -> str:
        return functions.trim(text)

    @action
    def replace(self, text: str, search: str = "", replace: str = "") -> str:
        """Replaces every occurrence, literally."""
        return functions.replace(text, search, replace)

    @action
    def split(self, text: str, sep: str = ",") -> list[str]:
        return functions.split(text, sep)

    @action
    def join(self, arr: list[Any] | str, sep: str = ",") -> str:
        return functions.join(from_json(arr) if type(arr) is str and arr.lstrip().startswith("[") else arr, sep)

    @action
    def includes(self, text: str, search: str = "") -> bool:
        spend(len(text) >> 4)
        return search in text

    @action
    def length(self, text: str) -> int:
        return len(text)

    @action
    def substring(self, text: str, start: int = 0, end: int | None = None) -> str:
        """From `start` up to, but without, `end`. A negative `start` is 0; text[-2:] gives the last two."""
        part = text[max(start, 0) : end]
        reserve(len(part), 0)
        return part

    @action(id="startsWith")
    def starts_with(self, text: str, search: str) -> bool:
        return functions.starts_with(text, search)

    @action(id="endsWith")
    def ends_with(self, text: str, search: str) -> bool:
        return functions.ends_with(text, search)

    @action(output_schema=_MATCH)
    def match(self, text: str, pattern: str) -> Any:
        """The first match anywhere in the text, or null. groups[0] is the first group."""
        for found in matches(pattern, text):
            reserve(sum(end - start for start, end in found.regs), 1)
            return {"text": found[0], "groups": list(found.groups()), "named": found.groupdict()}
        return None

    @action(id="findAll")
    def find_all(self, text: str, pattern: str) -> list[Any]:
        """The matched texts; with one group its texts; with several, a list for each match."""
        results: list[Any] = []
        tally = Tally()
        groups = compiled(pattern).groups
        for found in matches(pattern, text):
            if groups > 1:
                tally.add(sum(end - start + 1 for start, end in found.regs[1:]))
                results.append(list(found.groups("")))
            else:
                results.append(piece := found[groups] or "")
                tally.add(len(piece) + 1)
        return results

    @action
    def sub(self, text: str, pattern: str, replace: str) -> str:
        r"""Replaces every match. In `replace`, $1 or \1 is the first group."""
        expand = replacement(replace, pattern)
        tally = Tally()
        pieces = []
        position = 0
        for found in matches(pattern, text):
            new = [text[position : found.start()]]
            for piece in expand(found):
                tally.add(len(piece))
                new.append(piece)
            pieces.append("".join(new))
            position = found.end()
        return functions.join([*pieces, text[position:]], "")

    @action
    def pad(self, text: str, width: int, fill: str = " ", side: Literal["left", "right"] = "left") -> str:
        """Adds `fill` on that side until the text is `width` long."""
        if len(fill) != 1:
            raise ModuleError(f"'fill' must be one character, but got {describe(fill)}", retry=False)
        width = max(width, 0)
        reserve(width, 1 if fill.isascii() else 4)
        return text.rjust(width, fill) if side == "left" else text.ljust(width, fill)

    @action(id="urlEncode")
    def url_encode(self, text: str) -> str:
        """Text made safe as one part of a URL."""
        from urllib.parse import quote

        tally = Tally()
        pieces = []
        checkpoint(len(text) // 2)
        for start in range(0, len(text), 65536):
            pieces.append(quote(text[start : start + 65536], safe=""))
            tally.add(len(pieces[-1]))
        return "".join(pieces)


MODULE = String()
