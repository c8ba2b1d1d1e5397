"""Modules as a model reads them: a typed line for each operation, in the form of a call, with nothing said twice."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..modules.description import Module
from ..values import visible
from .recurring import TypeNames
from .signatures import Signature, prose, signature_of, spell_word

_LONGEST_INSTRUCTIONS = 4000
_MOST_FIELD_NOTES = 40
#: A note on an argument moves to the top of a listing if so many operations have it.
_LEAST_SHARED = 3


class Instructions(NamedTuple):
    """What the maker of several modules, such as an MCP server, says of them all. Each has it as `instructions`."""

    #: What their ids start with, before the dot.
    prefix: str
    text: str


def module_entry(module: Module) -> str:
    """One module's description, operations and usage.

    >>> from qplan import ModuleRegistry, action
    >>> @action
    ... def repeat(text: str, times: int = 2) -> list[str]:
    ...     "Copies of a text."
    >>> print(module_entry(ModuleRegistry([repeat]).describe("repeat")))
    ## repeat
    Copies of a text.
    repeat text=text times?=int(2) -> [text]
    """
    listing = _Listing([module])
    return "\n".join([listing.entry(module), *listing.definitions()])


def listing_of(modules: Iterable[Module]) -> str:
    """The entries of these modules, after what they share. Each preface comes before the first module it is for."""
    modules = list(modules)
    listing = _Listing(modules)
    parts = []
    if definitions := listing.definitions():
        parts.append("\n".join(["## Named types", *definitions]))
    if listing.shared_notes:
        parts.append("\n".join(["## Arguments, unless a module says otherwise", *listing.shared_notes.values()]))
    parts += dict.fromkeys(part for module in modules for part in (preface(module), listing.entry(module)) if part)
    return "\n\n".join(parts)


def preface(module: Module) -> str:
    found = getattr(module.source, "instructions", None)
    return _as_section(found) if isinstance(found, Instructions) and found.text.strip() else ""


@lru_cache(maxsize=64)  # hundreds of modules may share one
def _as_section(found: Instructions) -> str:
    return f"## About the modules {found.prefix}.*\n{prose(found.text, _LONGEST_INSTRUCTIONS)}"


class _Listing:
    def __init__(self, modules: Sequence[Module]) -> None:
        self._lines = {module.id: _lines_of(module) for module in modules}
        signatures = [signature for lines in self._lines.values() for _, signature in lines]
        titles = {text: each.title for signature in signatures for text, each in signature.objects.items()}
        self._types = TypeNames([signature.text for signature in signatures], titles)
        # Two types may look alike and mean different things, so a named one has only the notes that all its uses have.
        self._type_notes: dict[str, list[str]] = {}
        for signature in signatures:
            for text, each in signature.objects.items():
                if text in self._types.names:
                    earlier = self._type_notes.get(text, each.notes)
                    self._type_notes[text] = [note for note in earlier if note in each.notes]
        self.shared_notes = _shared_notes(signatures) if len(modules) > 1 else {}

    def definitions(self) -> list[str]:
        lines = []
        for text, name in self._types.names.items():
            lines.append(f"type {name} = {self._types.body(text)}")
            lines += [f"  {note}" for note in self._type_notes[text][:_MOST_FIELD_NOTES]]
        return lines

    def entry(self, module: Module) -> str:
        about = prose(module.description)
        entry = [f"## {module.id}", about]
        for words, signature in self._lines[module.id]:
            call = [module.id, "|".join(map(spell_word, words)), self._types.shortened(signature.text)]
            entry.append(" ".join(filter(None, call)))
            entry += [f"  {note}" for note in self._notes(signature) if note and note != about]
        if module.usage.strip():
            entry += ["```qplan", visible(module.usage.strip()), "```"]
        return "\n".join(filter(None, entry))

    def _notes(self, signature: Signature) -> list[str]:
        arguments = [note for name, note in signature.arguments.items() if self.shared_notes.get(name) != note]
        fields = [
            note
            for text, each in signature.objects.items()
            for note in each.notes
            if note not in self._type_notes.get(text, ())
        ]
        return [signature.about, *arguments, signature.example, *[*dict.fromkeys(fields)][:_MOST_FIELD_NOTES]]


def _lines_of(module: Module) -> list[tuple[list[str], Signature]]:
    """Each signature with its operation words. Operations that differ in nothing but their word share a line."""
    lines: list[tuple[list[str], Signature]] = []
    for word, operation in module.operations.items():
        signature = signature_of(operation)
        alike = next((words for words, other in lines if words and other == signature), None)
        if word is not None and alike:
            alike.append(word)
        else:
            lines.append(([] if word is None else [word], signature))
    return lines


def _shared_notes(signatures: Sequence[Signature]) -> dict[str, str]:
    """By an argument's name, the note that most operations have for it. Any that has none must not seem to have it."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for signature in signatures:
        for name, note in signature.arguments.items():
            counts[name][note] += 1
    usual = {name: notes.most_common(1)[0] for name, notes in counts.items() if "" not in notes}
    return {name: note for name, (note, count) in usual.items() if count >= _LEAST_SHARED}
