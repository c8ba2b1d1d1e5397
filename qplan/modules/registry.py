"""The modules that a plan may call."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, Literal

from ..keywords import hides_module
from .description import Module
from .forms import describe_module
from .schemas import OddSchema

_STANDARD = "qplan.stdlib_modules"
#: What was compiled against standard modules alone holds for every registry that has just those.
_STANDARD_PLANS: dict[tuple[str, ...], dict[Any, Any]] = {}


def is_shadowed(module: Module) -> bool:
    """Whether a plan's call of the module could be read as a statement of the language."""
    if not hides_module(module.id, needs_argument=False):
        return False  # Its operations may be built on first use, so they are left alone.
    operations = module.operations.values()
    needs_argument = all(any(each.required for each in one.parameters.values()) for one in operations)
    return hides_module(module.id, needs_argument)


@cache
def _standard(name: str) -> Module:
    return describe_module(import_module(f"{_STANDARD}.{name}").MODULE)


def _standard_names(stdlib: bool | str) -> tuple[str, ...]:
    if isinstance(stdlib, str) and stdlib != "pure":
        raise ValueError(f'stdlib must be True, False or "pure", not {stdlib!r}')
    if not stdlib:
        return ()
    standard = import_module(_STANDARD)
    return tuple(standard.PURE if stdlib == "pure" else standard.NAMES)


class ModuleRegistry:
    """A set of modules by id. It starts with the standard ones unless `stdlib` is false.

    With `stdlib="pure"` it has only those that touch no file, host or model.

    >>> "csv" in ModuleRegistry(), ModuleRegistry(stdlib=False).list()
    (True, [])
    """

    def __init__(self, modules: Iterable[Any] = (), *, stdlib: bool | Literal["pure"] = True) -> None:
        names = _standard_names(stdlib)
        # None stands for a standard module, which is imported when a plan first names it.
        self._modules: dict[str, Module | None] = dict.fromkeys(names)
        #: Plans that were compiled against these modules, for `qplan.plan` to reuse. Every change drops them.
        self.compiled: dict[Any, Any] = _STANDARD_PLANS.setdefault(names, {}) if names else {}
        #: Goes up with every change, for those who keep something that they made from the modules.
        self.revision = 0
        self.register_all(modules)

    def register(self, module: Any, *, replace: bool = False) -> ModuleRegistry:
        """Add a module in any of its forms. A repeated id is a `ValueError` unless `replace` is true.

        So is an id such as `set` or `step`, which a plan could not call.
        """
        described = module if isinstance(module, Module) else describe_module(module)
        if is_shadowed(described):
            word = described.id
            raise ValueError(
                f"no plan could call a module named '{word}', which is a keyword: give it an id like '{word}_'"
            )
        if described.id in self._modules and not replace:
            raise ValueError(f"a module named '{described.id}' is already registered; pass replace=True to replace it")
        self._modules[described.id] = described
        self.compiled = {}
        self.revision += 1
        return self

    def register_all(self, modules: Iterable[Any], *, replace: bool = False) -> ModuleRegistry:
        """Add modules. One whose schema is not JSON Schema is left out with a warning, and the others still work."""
        for module in modules:
            try:
                self.register(module, replace=replace)
            except OddSchema as error:
                import logging

                logging.getLogger("qplan").warning("a module is left out: %s", error)
        return self

    def describe(self, name: str) -> Module | None:
        """The description of a module, or None."""
        return (self._modules[name] or _standard(name)) if name in self._modules else None

    def get(self, name: str) -> Any:
        """The object that was registered under an id, or None."""
        described = self.describe(name)
        return described and described.source

    def is_standard(self, name: str) -> bool:
        """Whether an id stands for one of the standard modules, and not for another of that name."""
        described = self._modules.get(name)
        if described is None:
            return name in self._modules
        is_ours = str(getattr(described.source, "__module__", "")).startswith(_STANDARD)
        return is_ours and name in _standard_names(True)  # A database is ours too, but it is the host's own tool.

    def ids(self) -> builtins.list[str]:
        return [*self._modules]

    def descriptions(self) -> builtins.list[Module]:
        return [module or _standard(name) for name, module in self._modules.items()]

    def list(self) -> builtins.list[dict[str, Any]]:
        """Each module's id, description, usage, input names and operations, as plain data."""
        return [module.metadata() for module in self.descriptions()]

    def __contains__(self, name: object) -> bool:
        return name in self._modules
