"""The prompt that a model plans from: the language guide, the modules, then the task."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from ..modules.description import Module
from ..modules.registry import ModuleRegistry
from .listing import listing_of, module_entry, preface
from .search import Index
from .signatures import LEGEND

#: How many characters the modules may take up: about 10,000 tokens.
BUDGET = 40_000
#: The standard modules that the guide teaches the language with. They are listed in full whatever the task is.
TAUGHT = ("list",)
_OPENING = (
    "Write one QPlan plan that does the task with the listed modules, and reply with it alone in a ```qplan fence."
)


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

    >>> "list sort items=list" in module_listing(ModuleRegistry())
    True
    """
    registry = ModuleRegistry() if registry is None else registry
    modules = shown_modules(registry)
    whole = listing_of(modules.values())
    if budget is None or len(whole) + 2 <= budget:
        return whole
    heading = "## More modules, by name only\n"
    room = budget - len(heading) - sum(len(name) + 2 for name in modules)
    full = set()
    paid = {""}
    taught = [name for name in TAUGHT if name in modules and registry.is_standard(name)]
    for name in dict.fromkeys([*taught, *Index(modules.values()).search(task or "", len(modules)), *modules]):
        about = preface(modules[name])
        cost = len(module_entry(modules[name])) - len(name) + (0 if about in paid else len(about) + 2)
        if cost <= room:
            full.add(name)
            paid.add(about)
            room -= cost
    others = heading + ", ".join(name for name in modules if name not in full)
    listed = listing_of([module for name, module in modules.items() if name in full])
    return f"{listed}\n\n{others}".lstrip()


def shown_modules(registry: ModuleRegistry) -> dict[str, Module]:
    """The modules that a model is told of, by id. The standard ones come without what the guide has taught."""
    left_out = import_module("qplan.stdlib_modules").LEFT_OUT
    shown = {}
    for module in registry.descriptions():
        if module.id in left_out and registry.is_standard(module.id):
            module = _without(module, left_out[module.id].split())
        if module.operations and not module.exclude_in_prompt:
            shown[module.id] = module
    return shown


def _without(module: Module, parts: list[str]) -> Module:
    """The module without its usage and these parts, which `LEFT_OUT` explains."""
    operations = {}
    for word, operation in module.operations.items():
        if word not in parts and "*" not in parts:
            parameters = {
                name: each._replace(choices=tuple(one for one in each.choices if f"{name}={one}" not in parts))
                for name, each in operation.parameters.items()
            }
            about = "" if operation.description == module.description else operation.description
            operations[word] = replace(operation, parameters=parameters, description=about)
    description = "" if "description" in parts else module.description
    return module._replace(operations=operations, description=description, usage="")


def module_entries(registry: ModuleRegistry) -> dict[str, str]:
    """The text for each module that a model may know of, by id."""
    return {name: module_entry(module) for name, module in shown_modules(registry).items()}
