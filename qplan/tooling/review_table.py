"""The changes of a review as a table for a person. Data in it is shown, and can pose as nothing else."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import regex
from rich.cells import cell_len, chop_cells
from rich.text import Text

from ..changes import Change
from ..flows.records import in_order
from ..policy.credentials import Credentials
from ..values.json_numbers import dumps
from ..values.numbers import NUMBER_TYPES

#: A value is cut after this many characters, unless the whole is asked for.
LONGEST_VALUE = 2000
_LONGEST_ONE_LINE = 100
_NARROWEST_COLUMN = 14
#: From this many calls on, a table ends with the range of each column.
_MANY = 10
_MOST_SOURCES = 4
_BAR = " │ "
_OUTSIDE = "yellow"

#: What takes no room or looks like a space, the table's own signs, and a pile of accents that would cover other lines.
_DECEPTIVE = regex.compile(
    r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\u2500-\u257f←--[ ]]|(?<=\p{M}{3})\p{M}", regex.V1
)
_WORD = regex.compile(r"(?<!\\)\p{L}{2,}")
_LATIN = regex.compile(r"\p{Latin}")
#: The scripts with letters that look like Latin ones.
_LOOK_ALIKE = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")


class Table(NamedTuple):
    lines: list[Text]
    #: Whether some value is shown only in part.
    is_cut: bool

    def __str__(self) -> str:
        return "\n".join(line.plain for line in self.lines)

    def as_question(self) -> str:
        """For a program that may render Markdown, so that the table stands in a fence that no value can close."""
        text = str(self)
        fence = "`" * max([3, *(len(run) + 1 for run in regex.findall("`+", text))])
        return f"Approve these changes?\n{fence}\n{text}\n{fence}"


class _Column(NamedTuple):
    """One argument across the calls of one place in the plan."""

    name: str
    values: list[Any]
    #: Each value as it is shown, or "" for a call without this argument.
    cells: list[str]
    #: Where its values come from, or "" if no outsider has a say in them.
    sources: str

    @property
    def style(self) -> str:
        return _OUTSIDE if self.sources else ""

    @property
    def width(self) -> int:
        return max(cell_len(line) for cell in (self.name, *self.cells) for line in cell.split("\n"))

    @property
    def is_numeric(self) -> bool:
        return all(type(value) in NUMBER_TYPES for value in self.values)


def review_table(changes: Sequence[Change], width: int = 100, longest: int | None = LONGEST_VALUE) -> Table:
    """One block for each place in the plan, then a summary. Every change is listed, and no line is over `width`."""
    width = max(width, 40)
    places: dict[tuple[str, int], dict[int, Change]] = {}
    for number, change in enumerate(changes, 1):
        places.setdefault((_label(change), change.line), {})[number] = change
    lines: list[Text] = []
    is_cut = False
    for (label, line), calls in places.items():
        columns = _columns([*calls.values()])
        if longest and any(len(cell) > longest for column in columns for cell in column.cells):
            is_cut = True
        count = f", {len(calls):,} calls" if len(calls) > 1 else ""
        lines += [*_folded(f"{label} (line {line}{count})", width, "bold"), *_block([*calls], columns, width, longest)]
        lines.append(Text())
    lines += _summary(changes, width)
    if is_cut:
        lines += _folded("Some values are shown only in part", width, _OUTSIDE)
    return Table(lines, is_cut)


def spelled(value: Any) -> str:
    r"""A value as JSON on one line, with an escape for each character that could deceive a reader.

    >>> print(spelled("Zoë\npays\u200b p\u0430ypal"))
    "Zoë\npays\u200b p\u0430ypal"
    """
    text = dumps(value, ensure_ascii=False, default=str)
    if text.isascii():
        return text.replace("\x7f", r"\u007f")
    return _DECEPTIVE.sub(_escape, _WORD.sub(_unmixed, text))


def _unmixed(word: regex.Match[str]) -> str:
    return _LOOK_ALIKE.sub(_escape, word[0]) if _LATIN.search(word[0]) else word[0]


def _escape(found: regex.Match[str]) -> str:
    return json.dumps(found[0])[1:-1]


def _name(text: str) -> str:
    """A tool names its own arguments, and may take any that a plan gives it."""
    return spelled(text[:200])[1:-1]


def _label(change: Change) -> str:
    return _name(change.label)


def _columns(calls: list[Change]) -> list[_Column]:
    columns = []
    for name in dict.fromkeys(name for call in calls for name in call.arguments):
        values = [_shown(call, name) for call in calls]
        cells = [_cell(value) if name in call.arguments else "" for call, value in zip(calls, values)]
        sources = in_order(each for call in calls for each in call.sources.get(name, ()))
        named = [*dict.fromkeys(_name(str(each)) for each in sources)]
        columns.append(_Column(_name(name), values, cells, _listed(named)))
    return columns


def _cell(value: Any) -> str:
    """A long list or object gets a line for each item. No other line break survives `spelled`."""
    text = spelled(value)
    if len(text) <= _LONGEST_ONE_LINE or type(value) not in (list, dict):
        return text
    if type(value) is list:
        return "[" + ",\n ".join(map(spelled, value)) + "]"
    return "{" + ",\n ".join(f"{spelled(key)}: {spelled(item)}" for key, item in value.items()) + "}"


def _shown(call: Change, name: str) -> Any:
    """An argument, with the host's own credentials hidden. Nothing that comes from outside is ever hidden."""
    value = call.arguments.get(name)
    return value if call.sources.get(name) else Credentials(()).in_value({name: value})[name]


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_SOURCES
    return ", ".join(names[:_MOST_SOURCES]) + (f" and {more:,} more" if more > 0 else "")


def _block(numbers: list[int], columns: list[_Column], width: int, longest: int | None) -> Iterator[Text]:
    """What all the calls share stands once. The rest is a grid, or a record for each call where that is too wide."""
    varying = [column for column in columns if len(set(column.cells)) > 1]
    shared = [column for column in columns if len(set(column.cells)) == 1]
    ranges = [_range(column) for column in varying] if len(numbers) >= _MANY else []
    varying = [column._replace(cells=[_cut(cell, longest) for cell in column.cells]) for column in varying]
    yield from _record([(column, _cut(column.cells[0], longest)) for column in shared], width)
    number_width = len(str(numbers[-1])) + 2
    widths = _widths(varying, width - number_width - len(_BAR) * len(varying))
    if varying and widths:
        yield from _grid(numbers, varying, [number_width, *widths])
    elif varying:
        for index, number in enumerate(numbers):
            yield Text(f"  #{number}", "dim")
            yield from _record([(column, column.cells[index]) for column in varying if column.cells[index]], width)
    if ranges:
        yield from _folded("; ".join(ranges), width, "dim", indent=2)


def _record(cells: list[tuple[_Column, str]], width: int) -> Iterator[Text]:
    name_width = min(max((cell_len(column.name) for column, _ in cells), default=0), width // 3)
    widths = [0, name_width, width - name_width - 2 * len(_BAR)]
    for column, cell in cells:
        value = _parts(cell, widths[2], column.style)
        if column.sources:
            note = Text(f"  ← {column.sources}", "dim")
            if value[-1].cell_len + note.cell_len <= widths[2]:
                value[-1] = Text.assemble(value[-1], note)
            else:
                value += _folded(note.plain.strip(), widths[2], "dim")
        for line in _row([_parts(column.name, name_width), value], widths[1:]):
            yield Text.assemble("  ", line)


def _grid(numbers: list[int], columns: list[_Column], widths: list[int]) -> Iterator[Text]:
    headings = [[Text("#".rjust(widths[0]), "dim")]]
    for column, room in zip(columns, widths[1:]):
        note = _folded(f"← {column.sources}", room, "dim") if column.sources else []
        headings.append([*_parts(column.name, room, "bold"), *note])
    yield from _row(headings, widths)
    yield Text("  " + "─┼─".join("─" * room for room in widths)[2:], "dim")
    aligned = [
        [cell.rjust(room) for cell in column.cells] if column.is_numeric else column.cells
        for column, room in zip(columns, widths[1:])
    ]
    for number, *cells in zip(numbers, *aligned):
        parts = [_parts(cell, room, column.style) for cell, column, room in zip(cells, columns, widths[1:])]
        yield from _row([[Text(str(number).rjust(widths[0]), "dim")], *parts], widths)


def _row(cells: list[list[Text]], widths: list[int]) -> Iterator[Text]:
    """Cells side by side. Each line of a value stays behind its bar, so that none can pass for a row of its own."""
    for parts in zip_longest(*cells, fillvalue=Text()):
        line = Text()
        for part, room in zip(parts[:-1], widths):
            line.append_text(part).append(" " * (room - part.cell_len)).append(_BAR, "dim")
        yield line.append_text(parts[-1])


def _widths(columns: list[_Column], room: int) -> list[int] | None:
    """Narrow columns get what they need, and the others share the rest. None if that leaves them too little."""
    needs = [max(column.width, min(cell_len(column.sources) + 2, 2 * _NARROWEST_COLUMN)) for column in columns]
    widths = needs.copy()
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        widths[index] = min(needs[index], room // (len(needs) - done))
        room -= widths[index]
    return widths if all(given >= min(need, _NARROWEST_COLUMN) for given, need in zip(widths, needs)) else None


def _range(column: _Column) -> str:
    """What lets a reader of hundreds of rows notice one that stands out, or stands twice."""
    if column.is_numeric:
        return f"{column.name}: {spelled(min(column.values))} to {spelled(max(column.values))}"
    different = len(set(column.cells))
    return f"{column.name}: {'all' if different == len(column.cells) else f'{different:,}'} different"


def _summary(changes: Sequence[Change], width: int) -> Iterator[Text]:
    counts = ", ".join(f"{count:,} × {label}" for label, count in Counter(map(_label, changes)).items())
    yield from _folded(f"{len(changes):,} change{'s' * (len(changes) != 1)}: {counts}", width, "bold")
    modules = {source.module for change in changes for sources in change.sources.values() for source in sources}
    if modules:
        warning = f"Values marked ← come from outside: {_listed(sorted(map(_name, modules)))}"
        yield from _folded(warning, width, _OUTSIDE)


def _cut(cell: str, longest: int | None) -> str:
    if longest is None or len(cell) <= longest:
        return cell
    start = cell[:longest].rpartition("\n")[0]
    if len(start) > longest // 2:
        items = cell.count("\n", len(start))
        return f"{start}\n … ← {items:,} more not shown"
    return f"{cell[:longest]}… ← {len(cell) - longest:,} more characters are not shown"


def _parts(text: str, width: int, style: str = "") -> list[Text]:
    """A value's lines. Unlike prose it is broken anywhere, so that no space in it is lost."""
    return [Text(part, style) for line in text.split("\n") for part in chop_cells(line, width)]


def _folded(prose: str, width: int, style: str, indent: int = 0) -> Iterable[Text]:
    lines = textwrap.wrap(prose, width, initial_indent=" " * indent, subsequent_indent=" " * indent)
    return [part for line in lines for part in _parts(line, width, style)]
