"""What a plan needs from a coordinator, ours or amplifier-core's: a registry, and the options for a run."""

from __future__ import annotations

import logging
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

from ..mcp.client import McpTool
from ..modules.description import Module
from ..modules.forms import describe_module
from ..modules.registry import ModuleRegistry, is_shadowed
from ..modules.schemas import OddSchema
from ..options import RunOptions, SourceOptions, check_options
from ..plan import run_qplan
from ..policy.permissions import PathName, Permissions
from ..runtime.context import ExecutionContext
from ..trusted_arguments import TrustedArgument, by_tool, with_trusted
from .approvals import approver_of
from .errors import MountError
from .hooks import CALL_EVENTS
from .layer import RUN_EVENTS, HookLayer, HookListener, has_hooks

logger = logging.getLogger("qplan.host")

#: The capabilities in which a coordinator keeps the `Permissions` and the `Limits` of its plans.
PERMISSIONS = "qplan.permissions"
LIMITS = "qplan.limits"
#: Amplifier's capability for the folder at which relative paths start.
WORKING_DIR = "session.working_dir"
_MIRROR = "qplan.registry"
_DEFAULT_PRIORITY = 100


def registry_for(coordinator: Any) -> ModuleRegistry:
    """The standard modules, every tool that is mounted now, and the preferred provider as the model of `Ai`.

    A tool takes the place of a standard module of the same name. What was registered by hand stays.
    """
    return _mirror(coordinator).registry


def mounted_modules(coordinator: Any) -> Mapping[str, Module]:
    """The description of each tool that plans can call, by the name that it is mounted under."""
    return _mirror(coordinator).modules


def by_priority(providers: Mapping[str, Any]) -> dict[str, Any]:
    """The providers with the preferred one first: the lowest `priority`, found as Amplifier's loops find it."""

    def priority(name: str) -> float:
        config = getattr(providers[name], "config", None)
        found = getattr(providers[name], "priority", config.get("priority") if isinstance(config, dict) else None)
        return found if isinstance(found, int | float) else _DEFAULT_PRIORITY

    return {name: providers[name] for name in sorted(providers, key=priority)}


def _mirror(coordinator: Any) -> _Mirror:
    mirror: _Mirror | None = coordinator.get_capability(_MIRROR)
    if mirror is None:
        mirror = _Mirror()
        coordinator.register_capability(_MIRROR, mirror)
    mirror.follow_tools(coordinator.get("tools") or {})
    mirror.follow_provider(next(iter(by_priority(coordinator.get("providers") or {}).values()), None))
    mirror.keep_marks()
    return mirror


def trust_arguments(coordinator: Any, trusted: Sequence[TrustedArgument], tools: Iterable[str] | None = None) -> None:
    """Mark arguments of the tools that are mounted under these names, or of any tool."""
    mirror = _mirror(coordinator)
    registry = mirror.registry
    if tools is None:
        # A standard module counts only where it is named: `to` is meant for the mail, and not for `date diff`.
        given = {each.tool for each in trusted}
        named = [each for each in registry.descriptions() if each.id in given or not registry.is_standard(each.id)]
    else:
        named = [mirror.modules[name] for name in tools if name in mirror.modules]
    for name, arguments in by_tool(trusted, {module.id: module for module in named}).items():
        mirror.trusted.setdefault(name, set()).update(arguments)
    mirror.marked.clear()
    mirror.keep_marks()


class _Mirror:
    """A registry that follows what is mounted. A tool is described once, when it is first seen."""

    def __init__(self) -> None:
        self.registry = ModuleRegistry()
        #: Each tool, and its description, by the name that it is mounted under.
        self._tools: dict[str, Any] = {}
        self.modules: dict[str, Module] = {}
        self._provider: Any = None
        #: The arguments that a bundle has made trusted, and the descriptions that have those marks, by module.
        self.trusted: dict[str, set[str]] = {}
        self.marked: dict[str, Module] = {}

    def follow_tools(self, tools: Mapping[str, Any]) -> None:
        if gone := self._tools.keys() - tools.keys():
            self._remove({self.modules.pop(name).id for name in gone if name in self.modules})
        for name, tool in tools.items():
            if self._tools.get(name) is tool:
                continue
            try:
                module = _described(name, tool, tools)
            except OddSchema as error:
                logger.warning("the tool %r is left out: %s", name, error)
            else:
                self.registry.register(module, replace=True)
                self.modules[name] = module
        self._tools = dict(tools)

    def follow_provider(self, provider: Any) -> None:
        if provider is self._provider:
            return
        from qplan.stdlib_modules.ai import Ai

        if self.registry.is_standard(Ai.id) and Ai.id not in self._tools:
            self.registry.register(Ai(provider), replace=True)
        self._provider = provider

    def keep_marks(self) -> None:
        """A tool that takes another's place gets its marks too."""
        for name, arguments in self.trusted.items():
            module = self.registry.describe(name)
            if module and module is not self.marked.get(name):
                self.marked[name] = with_trusted(module, arguments)
                self.registry.register(self.marked[name], replace=True)

    def _remove(self, ids: Container[str]) -> None:
        """Start a new registry without these modules, so that a standard one of the same name comes back."""
        old = self.registry
        staying = [name for name in old.ids() if name not in ids and (name in self._tools or not old.is_standard(name))]
        self.registry = ModuleRegistry().register_all(map(old.describe, staying), replace=True)
        self._provider = None


def run_options_for(coordinator: Any, **options: Unpack[RunOptions]) -> RunOptions:
    """The options for `Plan.run`: those given, with the coordinator's hooks, permissions, limits and approver.

    Given permissions add to the coordinator's. Given limits and a given approver take the place of its own.
    """
    check_options(options, RunOptions)
    layers = options.get("layers") or ()
    listener = options.get("on_event")
    if has_hooks(coordinator, *CALL_EVENTS) and not any(_belongs_to(each, HookLayer, coordinator) for each in layers):
        options["layers"] = [*layers, HookLayer(coordinator)]
    if has_hooks(coordinator, *RUN_EVENTS) and not _belongs_to(listener, HookListener, coordinator):
        options["on_event"] = HookListener(coordinator, listener)
    return with_grants(coordinator, options)


def with_grants(coordinator: Any, given: RunOptions) -> RunOptions:
    """The options with the coordinator's permissions, limits and approver, but not its hooks."""
    options = given.copy()
    options["permissions"] = _permissions(coordinator).combined_with(options.get("permissions") or Permissions())
    if limits := options.get("limits") or coordinator.get_capability(LIMITS):
        options["limits"] = limits
    if approver := approver_of(coordinator, options.get("approver")):
        options["approver"] = approver
    return options


async def run_on(coordinator: Any, source: str, options: SourceOptions) -> ExecutionContext:
    """Check a plan and run it with the coordinator's tools and hooks."""
    check_options(options, SourceOptions)
    given = options.copy()
    inject_quoted = given.pop("inject_quoted", None)
    completed = run_options_for(coordinator, **cast(RunOptions, given))
    return await run_qplan(source, registry=registry_for(coordinator), inject_quoted=inject_quoted, **completed)


def protect(coordinator: Any, path: PathName) -> None:
    """Keep plans from writing to a file that a module relies on."""
    coordinator.register_capability(PERMISSIONS, _permissions(coordinator).combined_with(Permissions(protected=[path])))


def _permissions(coordinator: Any) -> Permissions:
    own: Permissions | None = coordinator.get_capability(PERMISSIONS)
    return own or Permissions(root=coordinator.get_capability(WORKING_DIR))


def _belongs_to(given: Any, kind: type[HookLayer | HookListener], coordinator: Any) -> bool:
    """Options may come through here twice, as when an orchestrator is handed those of its session."""
    return isinstance(given, kind) and given.coordinator is coordinator


def _described(name: str, tool: Any, taken: Container[str]) -> Module:
    """The tool under the name that it was mounted with, which gets a `_` if it is a keyword."""
    try:
        module = tool.module if isinstance(tool, McpTool) else describe_module(tool)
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
