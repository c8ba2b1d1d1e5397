"""What a plan needs from a coordinator, ours or amplifier-core's: a registry, and the options for a run."""

from __future__ import annotations

import logging
from collections.abc import Container
from dataclasses import replace
from typing import Any

from ..modules.description import Module
from ..modules.forms import describe_module
from ..modules.registry import ModuleRegistry, is_shadowed
from ..modules.schemas import OddSchema
from ..policy.permissions import PathName, Permissions
from .approvals import approver_of
from .errors import MountError
from .hooks import CALL_EVENTS
from .layer import RUN_EVENTS, HookLayer, HookListener, heard

logger = logging.getLogger("qplan.host")

#: The capabilities in which a coordinator keeps the `Permissions` and the `Limits` of its plans.
PERMISSIONS, LIMITS = "qplan.permissions", "qplan.limits"
_REGISTRY = "qplan.registry"


def registry_for(coordinator: Any) -> ModuleRegistry:
    """The standard modules, every tool that is mounted now, and `ai` on the first provider.

    A tool takes the place of a standard module of the same name. What was registered by hand stays.
    """
    kept: tuple[ModuleRegistry, dict[str, Any]] | None = coordinator.get_capability(_REGISTRY)
    registry, known = kept or (ModuleRegistry(), dict[str, Any]())
    tools = coordinator.get("tools") or {}
    provider = next(iter((coordinator.get("providers") or {}).values()), None)
    mounted = ({} if provider is None else {"ai": provider}) | dict(tools)
    gone = known.keys() - mounted.keys()
    if gone:
        # A tool that is named like a keyword is registered under another name.
        gone |= {f"{name}_" for name in gone if f"{name}_" in registry and registry.get(f"{name}_") is known[name]}
        staying = [name for name in registry.ids() if name not in gone and not registry.is_standard(name)]
        registry = ModuleRegistry().register_all(map(registry.describe, staying), replace=True)
    for name, module in mounted.items():
        if known.get(name) is module:
            continue
        try:
            registry.register(_described(name, module, mounted) if name in tools else _ai(module), replace=True)
        except OddSchema as error:
            logger.warning("the tool %r is left out: %s", name, error)
    coordinator.register_capability(_REGISTRY, (registry, mounted))
    return registry


def run_options_for(coordinator: Any, **given: Any) -> dict[str, Any]:
    """The options for `Plan.run`: those given, with the coordinator's hooks, permissions, limits and approver.

    Given permissions add to the coordinator's. Given limits and a given approver take the place of its own.
    """
    options = {name: value for name, value in given.items() if value is not None}
    layers, listener = options.get("layers", ()), options.get("on_event")
    if heard(coordinator, *CALL_EVENTS) and not any(_serves(each, HookLayer, coordinator) for each in layers):
        options["layers"] = [*layers, HookLayer(coordinator)]
    if heard(coordinator, *RUN_EVENTS) and not _serves(listener, HookListener, coordinator):
        options["on_event"] = HookListener(coordinator, listener)
    options["permissions"] = _together(_permissions(coordinator), options.get("permissions") or Permissions())
    own = {"limits": coordinator.get_capability(LIMITS), "approver": approver_of(coordinator)}
    return {name: value for name, value in own.items() if value is not None} | options


def protect(coordinator: Any, path: PathName) -> None:
    """Keep plans from writing to a file that a module relies on."""
    coordinator.register_capability(PERMISSIONS, _together(_permissions(coordinator), Permissions(protected=[path])))


def _permissions(coordinator: Any) -> Permissions:
    own: Permissions | None = coordinator.get_capability(PERMISSIONS)
    return own or Permissions(root=coordinator.get_capability("session.working_dir"))


def _together(own: Permissions, more: Permissions) -> Permissions:
    grants: dict[str, Any] = {
        name: [*dict.fromkeys((*getattr(own, name), *getattr(more, name)))]
        for name in ("read", "write", "net", "protected")
    }
    return replace(own, root=more.root or own.root, **grants)


def _serves(given: Any, kind: type[HookLayer | HookListener], coordinator: Any) -> bool:
    """Options may come through here twice, as when an orchestrator is handed those of its session."""
    return isinstance(given, kind) and given.coordinator is coordinator


def _described(name: str, tool: Any, taken: Container[str]) -> Module:
    """The tool under the name that it was mounted with, which gets a `_` if it is a keyword."""
    try:
        module = describe_module(tool)
    except OddSchema:
        raise
    except Exception as error:
        raise MountError(f"plans cannot call the tool '{name}': {error}") from error
    if is_shadowed(module._replace(id=name)):
        if f"{name}_" in taken:
            raise MountError(f"plans cannot call the tool '{name}', which is a keyword: mount it under another name")
        logger.warning("'%s' is a keyword, so plans and hooks know the tool of that name as '%s_'", name, name)
        name += "_"
    operations = {word: replace(operation, module=name) for word, operation in module.operations.items()}
    return module._replace(id=name, operations=operations)


def _ai(provider: Any) -> Any:
    from qplan.stdlib_modules.ai import Ai

    return Ai(provider)
