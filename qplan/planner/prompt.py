"""The prompt that a model plans from: the language guide, the modules, then the task."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..modules.registry import ModuleRegistry
from .signatures import LEGEND, module_entry, prose

#: How many characters the modules may take up: about 10,000 tokens.
BUDGET = 40_000
_LONGEST_INSTRUCTIONS = 4000
#: The standard modules that the guide teaches the language with. They are listed in full whatever the task is.
_TAUGHT = ("list",)


class Instructions(NamedTuple):
    """What the maker of several modules, such as an MCP server, says of them all. Each has it as `instructions`."""

    #: What their ids start with, before the dot.
    prefix: str
    text: str


def build_plan_prompt(
    task: str | None = None,
    *,
    registry: ModuleRegistry | None = None,
    language: str | None = None,
    budget: int = BUDGET,
) -> str:
    """The whole prompt. What never changes comes first, so that a provider's prompt cache can keep it.

    `language` is the one for the plan's title, descriptions and messages. `budget` bounds the listing.

    >>> build_plan_prompt("Count the rows of a.csv").splitlines()[-2:]
    ['# Task', 'Count the rows of a.csv']
    """
    prompt = instructions(module_listing(registry, task=task, budget=budget), language)
    return f"{prompt}\n\n# Task\n{task}" if task else prompt


def instructions(listing: str, language: str | None) -> str:
    """All of the prompt but the task."""
    parts = [guide(), f"# Modules\n{LEGEND}", listing]
    if language:
        parts.append(f"Write the title, descriptions and messages in {language}. Keywords and names stay as above.")
    return "\n\n".join(parts)


@cache
def guide() -> str:
    return Path(__file__).with_name("guide.txt").read_text(encoding="utf-8").strip()


def module_listing(
    registry: ModuleRegistry | None = None, *, task: str | None = None, budget: int | None = None
) -> str:
    """Each module's operations, typed inputs, result shape and usage.

    If that is more than `budget` characters, the modules that best fit `task` are in full and the others by name.

    >>> "math add|sub" in module_listing(ModuleRegistry())
    True
    """
    registry = ModuleRegistry() if registry is None else registry
    entries = module_entries(registry)
    prefaces = {name: _preface(registry.get(name)) for name in entries}
    whole = _joined(entries, prefaces)
    if budget is None or len(whole) + 2 <= budget:
        return whole
    heading = "## More modules, by name only\n"
    room = budget - len(heading) - sum(len(name) + 2 for name in entries)
    full = set()
    paid = {""}
    ranked = _by_fit(entries, task or "")
    ranked.sort(key=lambda name: not (name in _TAUGHT and registry.is_standard(name)))
    for name in ranked:
        cost = len(entries[name]) - len(name) + (0 if prefaces[name] in paid else len(prefaces[name]) + 2)
        if cost <= room:
            full.add(name)
            paid.add(prefaces[name])
            room -= cost
    others = heading + ", ".join(name for name in entries if name not in full)
    listed = _joined({name: entry for name, entry in entries.items() if name in full}, prefaces)
    return f"{listed}\n\n{others}".lstrip()


def _preface(source: object) -> str:
    found = getattr(source, "instructions", None)
    return _as_section(found) if isinstance(found, Instructions) and found.text.strip() else ""


@lru_cache(maxsize=64)  # hundreds of modules may share one
def _as_section(found: Instructions) -> str:
    return f"## About the modules {found.prefix}.*\n{prose(found.text, _LONGEST_INSTRUCTIONS)}"


def _joined(entries: dict[str, str], prefaces: dict[str, str]) -> str:
    """The entries, with each preface once, before the first module that it is for."""
    parts = dict.fromkeys(part for name, entry in entries.items() for part in (prefaces[name], entry) if part)
    return "\n\n".join(parts)


def module_entries(registry: ModuleRegistry) -> dict[str, str]:
    """The text for each module that a model may know of, by id."""
    return {module.id: module_entry(module) for module in registry.descriptions() if not module.exclude_in_prompt}


def _by_fit(entries: dict[str, str], task: str) -> list[str]:
    """The ids, best fit first: a word of the task counts for more the fewer modules have it, and most in an id."""
    wanted = _words(task)
    shared = {name: _words(entry) & wanted for name, entry in entries.items()}
    spread = Counter(word for words in shared.values() for word in words)

    def fit(name: str) -> float:
        in_id = _words(name)
        return sum(math.log(len(entries) / spread[word]) * (3 if word in in_id else 1) for word in shared[name])

    return sorted(entries, key=fit, reverse=True)


def _words(text: str) -> set[str]:
    """Rough stems: `findInvoices` and "invoice" share one."""
    words = re.findall(r"[^\W_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {word.removesuffix("s")[:6] for word in words}
