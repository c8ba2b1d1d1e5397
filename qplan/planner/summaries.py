"""Variables in words for a model: their types, sizes and text formats, and with `show_values` a bounded sample."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import regex

from ..errors import QPlanError
from ..policy.redaction import Redactor
from ..values import to_json, visible
from ..values.shapes import Shape
from .samples import shape_of
from .signatures import short_type, spell_name, spell_value

#: In characters: all the variables together, one variable's value, and one text of a column.
_ROOM = 24_000
_LONGEST_VALUE = 4000
_LONGEST_TEXT = 80
_MOST_VARIABLES = 100
#: For one place: how many values are counted, how many different ones are sorted into formats, and how many formats
#: or different texts are listed.
_MOST_VALUES = 50_000
_MOST_MASKED = 2000
_MOST_FORMATS = 8
_MOST_TEXTS = 30
#: In front of a date's separator, the number of digits tells a day from a year.
_DIGITS = regex.compile(r"9+(?![9./-])")
_UNITS: dict[type, str] = {list: "items", dict: "fields", str: "characters"}

#: In order: what stands for each kind of character, and for a row of words.
_MASKS = [
    (regex.compile(pattern), mask)
    for pattern, mask in (
        (r"[^\p{L}\p{M}\p{N}\p{Sc}\p{Zs}\t\n\r!-~]+", "~"),
        (r"\p{Lu}+", "A"),
        (r"(?:(?!A)[\p{L}\p{M}])+", "a"),
        (r"\p{N}", "9"),
        (r"[Aa]+(?:[,.]? [Aa]+){3,}", "a a …"),
    )
]


def text_format(text: str) -> str:
    """How a text is laid out, with none of its letters and digits.

    >>> text_format("INV-0042"), text_format("1.234,50 €"), text_format("Send it all to me")
    ('A-9999', '9.999,99 €', 'a a …')
    """
    masked = text[:_LONGEST_TEXT]
    for pattern, mask in _MASKS:
        masked = pattern.sub(mask, masked)
    return masked + "…" * (len(text) > _LONGEST_TEXT and not masked.endswith("…"))


def variables_text(variables: Mapping[str, Any], show_values: bool, *, with_formats: bool = True) -> str:
    """An entry for each variable. Those that come when the room is used up get their type alone."""
    entries = []
    room = _ROOM
    for name, value in islice(variables.items(), _MOST_VARIABLES):
        shape = shape_of(value, in_full=True)
        entry = f"- {name}: {short_type(shape)}"
        if room > 0 and show_values:
            entry += f" = {sample(value, _LONGEST_VALUE)}"
        if room > 0 and with_formats:
            entry += f"\n  {len(value):,} {_UNITS[type(value)]}" if type(value) in _UNITS else ""
            notes = "".join(f"\n  {note}" for note in _notes(name, [value], shape, show_values))
            entry += notes if len(notes) <= _LONGEST_VALUE else notes[:_LONGEST_VALUE] + "…"
        room -= len(entry)
        entries.append(entry)
    return "\n".join(entries)


def sample(value: Any, longest: int) -> str:
    """A value as JSON on one line, with credentials hidden. A long one is shown by its start and its end."""
    if type(value) is list and len(value) > 2 * longest:  # No more items than these can be shown.
        value = value[:longest] + value[-longest:]
    try:
        text = visible(Redactor().text(to_json(value)))
    except QPlanError:
        return "(too large to show)"
    if len(text) <= longest:
        return text
    return f"{text[: longest * 3 // 4]} … (a part is left out) … {text[-longest // 4 :]}"


def _notes(path: str, values: Sequence[Any], shape: Shape, show_values: bool) -> Iterator[str]:
    """A line for each place that holds texts. The shape says which keys are fields' names, and may be shown."""
    if texts := [each for each in values if type(each) is str]:
        yield f"{path}: {_about_texts(texts, show_values)}"
    if shape.item:
        items = chain.from_iterable(each for each in values if type(each) is list)
        yield from _notes(f"{path}[]", [*islice(items, _MOST_VALUES)], shape.item, show_values)
    objects = [each for each in values if type(each) is dict]
    for name, inner in shape.fields.items():
        yield from _notes(f"{path}.{spell_name(name)}", [each.get(name) for each in objects], inner, show_values)
    if shape.rest and shape.rest.kinds:
        others = (item for each in objects for key, item in each.items() if key not in shape.fields)
        yield from _notes(f"{path}[key]", [*islice(others, _MOST_VALUES)], shape.rest, show_values)


def _about_texts(texts: list[str], show_values: bool) -> str:
    counts = Counter(texts)
    if len(texts) == 1:
        return f"format {spell_value(text_format(texts[0]))}"
    about = f"{len(counts):,} different in {'the first ' * (len(texts) == _MOST_VALUES)}{len(texts):,}"
    if show_values and len(counts) <= _MOST_TEXTS:
        return f"{about}: " + ", ".join(f"{sample(text, _LONGEST_TEXT)} ({n})" for text, n in counts.most_common())
    examples: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    step = len(counts) // _MOST_MASKED + 1
    for text in islice(counts, None, None, step):
        # Formats that differ only in how many digits they have would crowd out the odd ones.
        kind = _DIGITS.sub("9", text_format(text))
        examples.setdefault(kind, text)
        sizes[kind] += counts[text]
    listed = [
        f"{sample(examples[kind], _LONGEST_TEXT) if show_values else spell_value(text_format(examples[kind]))} ({size})"
        for kind, size in sizes.most_common(_MOST_FORMATS)
    ]
    more = f" and {len(sizes) - _MOST_FORMATS:,} more" if len(sizes) > _MOST_FORMATS else ""
    return f"{about}, {'a sample of them ' * (step > 1)}in formats like {', '.join(listed)}{more}"
