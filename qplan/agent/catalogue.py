"""A registry as text for a model: a description of bounded size, and the modules that fit a request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from ..errors import Diagnostic
from ..modules.description import Schema
from ..modules.registry import ModuleRegistry
from ..planner.listing import listing_of
from ..planner.prompt import TAUGHT, language_guide, shown_modules
from ..planner.search import Index
from ..planner.signatures import LEGEND
from ..planner.terms import words_of
from .hints import with_schemas

#: A description is shorter than this.
LONGEST = 8000
_FOUND = 5
_OPENING = (
    "Runs a plan: a small program that calls the modules below. It is checked first, and nothing runs if it has "
    "errors. Do as much as you can in one plan, and `return` only what you need to see. Its variables stay set for "
    "your later plans, even if it fails."
)
_MORE = "## More modules\nCall find_modules with a few words, or a name, to see how to call them.\n"
#: The least room that is kept for naming the modules that are not listed, and the most that it is worth.
_LEAST_FOR_NAMES = 200
_MOST_FOR_NAMES = 2500

_shared: WeakKeyDictionary[ModuleRegistry, Catalogue] = WeakKeyDictionary()


def catalogue_of(registry: ModuleRegistry, told: Mapping[str, Schema]) -> Catalogue:
    """Conversations on one registry share its catalogue, and so its description and index are made once."""
    found = _shared.get(registry)
    if found is None or found.revision != registry.revision or found.told != told:
        found = _shared[registry] = Catalogue(registry, told)
    return found


class Catalogue:
    """`told` has the output schemas that the host has given."""

    def __init__(self, registry: ModuleRegistry, told: Mapping[str, Schema]) -> None:
        self.revision = registry.revision
        self.told = told
        self.modules = {name: with_schemas(module, told) for name, module in shown_modules(registry).items()}
        self._standard = [name for name in self.modules if registry.is_standard(name)]
        self._own = [name for name in self.modules if name not in self._standard]

    @cached_property
    def listed(self) -> list[str]:
        """The ids of the modules that the description has in full.

        The host's own come first, but all or none, since a model would overlook the others among some.
        """
        room = LONGEST - 1 - len(self._with_listing(""))
        if self._fits(self.modules, room):
            return [*self.modules]
        room -= len(_MORE) + 2
        listed = [name for name in self._standard if name in TAUGHT]
        if self._fits(listed + self._own, room - _LEAST_FOR_NAMES):
            listed += self._own
            room -= _LEAST_FOR_NAMES
        else:
            room -= min(len(", ".join(self._own)) + _LEAST_FOR_NAMES, _MOST_FOR_NAMES)
        for name in sorted(self._standard, key=self._reaches_out, reverse=True):
            if name not in listed and self._fits([*listed, name], room):
                listed.append(name)
        return [name for name in self.modules if name in listed]

    @cached_property
    def description(self) -> str:
        text = self._with_listing(self.entries(self.listed))
        if len(self.listed) == len(self.modules):
            return text
        text += f"\n\n{_MORE}"
        standard = ", ".join(name for name in self._standard if name not in self.listed)
        own = [name for name in self._own if name not in self.listed]
        named = _named(own, LONGEST - 2 - len(text) - len(standard))
        return text + "\n".join(filter(None, [standard, named]))

    def entries(self, names: Iterable[str], learnt: Mapping[str, Schema] | None = None) -> str:
        """These modules in full."""
        return listing_of([with_schemas(self.modules[name], learnt or {}) for name in names])

    def find(self, request: str) -> list[str]:
        """The ids of the modules that best fit a request. One that it names is sure to be among them."""
        words = re.findall(r"[^\s,`'\"]+", request)
        # A plain word such as "list" or "time" is a module's name only in a request that is nothing but names.
        are_names = all(word in self.modules for word in words)
        named = [word for word in words if word in self.modules and (are_names or len(words_of(word)) > 1)]
        return list(dict.fromkeys([*named, *self._index.search(request, _FOUND)]))[: max(_FOUND, min(len(named), 20))]

    def concerned(self, source: str, diagnostics: Sequence[Diagnostic]) -> list[str]:
        """The modules that diagnostics are about: the one that a hint suggests, and the last one called up to there."""
        lines = source.split("\n")
        names = []
        for found in diagnostics:
            names += re.findall(r"did you mean '([^']+)'", found.hint or "")
            for line in reversed(lines[max(found.line - 30, 0) : found.line]):
                if called := [word for word in re.findall(r"[\w.-]+(?=\s|$)", line) if word in self.modules]:
                    names += called
                    break
        return [name for name in dict.fromkeys(names) if name in self.modules]

    @cached_property
    def _index(self) -> Index:
        return Index(self.modules.values())

    def _with_listing(self, listing: str) -> str:
        return f"{_OPENING}\n\n{language_guide()}\n\n# Modules\n{LEGEND}\n\n{listing}"

    def _fits(self, names: Iterable[str], room: int) -> bool:
        """Gives up early, so that a thousand modules are not written out only to be counted."""
        names = list(names)
        return all(len(self.entries(names[:count])) <= room for count in (16, 64, 256, None))

    def _reaches_out(self, name: str) -> bool:
        """A standard module for files or hosts is there because the host chose it, so it is listed before the rest."""
        return any(operation.needs_access for operation in self.modules[name].operations.values())


def _named(names: list[str], room: int) -> str:
    """The names if there is room, and otherwise their groups.

    >>> _named(["crm.get_lead", "crm.add_lead", "crm.get_deal", "pay.get_fee"], 50)
    '4 in all: crm.* (3), pay.* (1)'
    """
    if len(whole := ", ".join(names)) <= room:
        return whole
    prefixes = Counter(re.sub(r"(?<=[._-]).*|(?<=[a-z])[A-Z].*", "", name, count=1) + "*" for name in names)
    topics = Counter(word for name in names for word in dict.fromkeys(words_of(name)[1:]))
    text = _joined(
        f"{len(names):,} in all: ", [f"{prefix} ({count})" for prefix, count in prefixes.most_common()], room
    )
    frequent = [word for word, count in topics.most_common(80) if count > 1 and len(word) > 2]
    return text + _joined("\nWords in their names: ", frequent, room - len(text))


def _joined(start: str, items: list[str], room: int) -> str:
    """As many of the items as fit, or nothing."""
    text = start + ", ".join(items)
    if len(text) > room:
        text = text[: max(room - 3, 0)].rpartition(", ")[0] + ", …"
    return text if items and len(text) > len(start) else ""
