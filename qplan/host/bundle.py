"""Bundles: which modules a session has, what its plans may do and what its model is told."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

from ..awaiting import settled
from ..mcp.client import connected_tools
from ..mcp.config import Server
from ..modules.description import Module
from ..policy.limits import Limits
from ..policy.permissions import PathName, Permissions
from ..runtime.context import Approval
from ..trusted_arguments import TrustedArgument
from .approvals import APPROVER, answer_approval_hook
from .coordinator import Coordinator
from .errors import MountError
from .mounting import ImportedModule, ModuleSpec, blamed_on, import_module, mount_default, mount_module
from .session import Session
from .wiring import LIMITS, PERMISSIONS, WORKING_DIR, registry_for, trust_arguments

#: The sections that hold one module, and those that hold a list. Modules are mounted in this order.
SINGLE_SECTIONS: tuple[str, ...] = ("orchestrator", "context")
LIST_SECTIONS: tuple[str, ...] = ("providers", "tools", "hooks")


@dataclass(frozen=True)
class Bundle:
    """A loaded bundle, with its includes folded in."""

    name: str = ""
    version: str = ""
    description: str = ""
    #: The body, and after it each file that it mentions.
    instruction: str = ""
    #: By their section and their id, which is empty for the orchestrator and the context.
    modules: Mapping[tuple[str, str], ModuleSpec] = field(default_factory=dict)
    #: The other keys of `session`, for modules to read.
    session: dict[str, Any] = field(default_factory=dict, repr=False)
    #: None stands for a server that is disabled.
    mcp: Mapping[str, Server | None] = field(default_factory=dict)
    #: The modules of each OpenAPI document, by the name that their ids start with.
    openapi: Mapping[str, Sequence[Module]] = field(default_factory=dict, repr=False)
    permissions: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    trusted: tuple[TrustedArgument, ...] = ()
    #: Everything that it was read from, which plans may not change.
    files: tuple[Path, ...] = ()

    def compose(self, *others: Bundle) -> Bundle:
        """This bundle with the others on top. Mappings merge, lists add up, and anything else is replaced."""
        return reduce(_merged_bundles, others, self)

    async def prepare(self, *, install_deps: bool = True) -> PreparedBundle:
        """Fetch and import the modules. Raises `MountError`."""
        order = (*SINGLE_SECTIONS, *LIST_SECTIONS)
        keys = sorted(self.modules, key=lambda key: order.index(key[0]))
        return PreparedBundle(self, [await import_module(self.modules[key], install_deps) for key in keys])

    def to_mount_plan(self) -> dict[str, Any]:
        """The modules in Amplifier's form, which is also `coordinator.config`."""
        plan: dict[str, Any] = {"session": dict(self.session), **{section: [] for section in LIST_SECTIONS}}
        for (section, _), spec in self.modules.items():
            entry = {key: getattr(spec, key) for key in ("module", "source", "config", "instance_id")}
            entry = {key: value for key, value in entry.items() if value is not None}
            if section in SINGLE_SECTIONS:
                plan["session"][section] = entry
            else:
                plan[section].append(entry)
        return plan


@dataclass(frozen=True)
class PreparedBundle:
    """A bundle whose modules are imported. Each session mounts them afresh."""

    bundle: Bundle
    modules: Sequence[ImportedModule]

    async def create_session(
        self,
        session_id: str | None = None,
        parent_id: str | None = None,
        approval_system: Any = None,
        display_system: Any = None,
        session_cwd: PathName | None = None,
        *,
        approver: Callable[[Approval], Any] | None = None,
    ) -> Session:
        """Mount the modules and start the MCP servers. If one fails, the rest is cleaned up and `MountError` raised."""
        bundle = self.bundle
        coordinator = Coordinator(
            deepcopy(bundle.to_mount_plan()),
            session_id=session_id,
            parent_id=parent_id,
            approval_system=approval_system,
            display_system=display_system,
        )
        session = Session(coordinator)
        root = os.path.abspath(session_cwd or bundle.permissions.get("root") or ".")
        permissions = replace(Permissions(**bundle.permissions), root=root, protected=bundle.files)
        coordinator.register_capability(WORKING_DIR, root)
        coordinator.register_capability(PERMISSIONS, permissions)
        coordinator.register_capability(LIMITS, Limits(**bundle.limits))
        coordinator.register_capability(APPROVER, approver)
        try:
            await self._mount_all(coordinator)
            await coordinator.hooks.emit("session:start", {})
        except BaseException:
            await coordinator.cleanup()
            raise
        return session

    async def _mount_all(self, coordinator: Coordinator) -> None:
        for module in self.modules:
            await mount_module(coordinator, module)
        await mount_default(coordinator, "context", "context-memory")
        connections = AsyncExitStack()
        coordinator.register_cleanup(connections.aclose)
        servers = [server for server in self.bundle.mcp.values() if server]
        for tool in await connections.enter_async_context(connected_tools(servers)):
            await coordinator.mount("tools", tool)
        registry = registry_for(coordinator)  # A tool that plans cannot call is an error now, and not at the first run.
        for name, operations in self.bundle.openapi.items():
            if taken := next((each.id for each in operations if each.id in registry), None):
                raise MountError(f"a tool is named '{taken}' already: give the API '{name}' another name")
            registry.register_all(operations)
        if self.bundle.trusted:
            trust_arguments(coordinator, self.bundle.trusted)
        if self.bundle.instruction:
            await _set_instruction(coordinator.get("context"), self.bundle.instruction)
        for spec, code in self.modules:
            if code.on_session_ready:
                with blamed_on(spec, "start"):
                    await settled(code.on_session_ready(coordinator))
        answer_approval_hook(coordinator)


async def _set_instruction(context: Any, instruction: str) -> None:
    async def system_prompt() -> str:
        return instruction

    message = {"role": "system", "content": instruction}
    if hasattr(context, "set_system_prompt_factory"):
        await context.set_system_prompt_factory(system_prompt)
    elif not any(message.items() <= each.items() for each in await context.get_messages()):
        await context.add_message(message)


def _merged_bundles(base: Bundle, top: Bundle) -> Bundle:
    modules = dict(base.modules)
    for key, spec in top.modules.items():
        modules[key] = _merged_specs(modules[key], spec) if key in modules else spec
    return Bundle(
        name=top.name or base.name,
        version=top.version or base.version,
        description=top.description or base.description,
        instruction=top.instruction or base.instruction,
        modules=modules,
        session=_merged(base.session, top.session),
        mcp={**base.mcp, **top.mcp},  # A server is replaced whole: two lists of a command's arguments do not add up.
        openapi={**base.openapi, **top.openapi},  # Likewise, so that credentials never go to another's base_url.
        permissions=_merged(base.permissions, top.permissions),
        limits=base.limits | top.limits,
        trusted=base.trusted + top.trusted,
        files=tuple(dict.fromkeys((*base.files, *top.files))),
    )


def _merged_specs(base: ModuleSpec, top: ModuleSpec) -> ModuleSpec:
    if top.module != base.module:
        return top
    return replace(
        top if top.source else base, config=_merged(base.config, top.config), trusted=base.trusted + top.trusted
    )


def _merged(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: _merged(base.get(key), value) for key, value in top.items()}
    if isinstance(base, list) and isinstance(top, list):
        return base + [each for each in top if each not in base]
    return top
