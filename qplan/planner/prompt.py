"""The prompt that a model plans from: the language guide, the modules, then the task."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..modules.description import Module
from ..modules.registry import ModuleRegistry
from .search import Index
from .signatures import LEGEND, module_entry, prose

#: How many characters the modules may take up: about 10,000 tokens.
BUDGET = 40_000
_LONGEST_INSTRUCTIONS = 4000
#: The standard modules that the guide teaches the language with. They are listed in full whatever the task is.
TAUGHT = ("list",)
_OPENING = (
    "Write one QPlan plan that does the task with the listed modules, and reply with it alone in a ```qplan fence."
)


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


def guide() -> str:
    """What a planner's model is asked for, and the language."""
    return f"{_OPENING}\n\n{language_guide()}"


@cache
def language_guide() -> str:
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
    modules = {module.id: module for module in registry.descriptions() if not module.exclude_in_prompt}
    whole = listing_of(modules.values())
    if budget is None or len(whole) + 2 <= budget:
        return whole
    heading = "## More modules, by name only\n"
    room = budget - len(heading) - sum(len(name) + 2 for name in modules)
    full = set()
    paid = {""}
    taught = [name for name in TAUGHT if name in modules and registry.is_standard(name)]
    for name in dict.fromkeys([*taught, *Index(modules.values()).search(task or "", len(modules)), *modules]):
        preface = _preface(modules[name])
        cost = len(module_entry(modules[name])) - len(name) + (0 if preface in paid else len(preface) + 2)
        if cost <= room:
            full.add(name)
            paid.add(preface)
            room -= cost
    others = heading + ", ".join(name for name in modules if name not in full)
    listed = listing_of([module for name, module in modules.items() if name in full])
    return f"{listed}\n\n{others}".lstrip()


def listing_of(modules: Iterable[Module]) -> str:
    """The entries of these modules, with each preface once, before the first module that it is for."""
    parts = dict.fromkeys(part for module in modules for part in (_preface(module), module_entry(module)) if part)
    return "\n\n".join(parts)


def _preface(module: Module) -> str:
    found = getattr(module.source, "instructions", None)
    return _as_section(found) if isinstance(found, Instructions) and found.text.strip() else ""


@lru_cache(maxsize=64)  # hundreds of modules may share one
def _as_section(found: Instructions) -> str:
    return f"## About the modules {found.prefix}.*\n{prose(found.text, _LONGEST_INSTRUCTIONS)}"


def module_entries(registry: ModuleRegistry) -> dict[str, str]:
    """The text for each module that a model may know of, by id."""
    return {module.id: module_entry(module) for module in registry.descriptions() if not module.exclude_in_prompt}
