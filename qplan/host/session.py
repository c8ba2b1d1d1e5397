"""A bundle's modules, mounted: plans run against them, and the application shares their state."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from traceback import walk_tb
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

from ..awaiting import settled
from ..errors import QPlanError
from ..mcp.client import connected_tools
from ..mcp.config import load_servers
from ..modules.registry import ModuleRegistry
from ..plan import run_qplan
from ..policy.limits import Limits
from ..policy.permissions import PathName, Permissions
from ..policy.redaction import Redactor, secrets_in
from .approvals import APPROVER, answer_approval_hook
from .bundle import LISTED, SINGLE, Bundle, ModuleSpec, load_bundle
from .coordinator import Coordinator
from .errors import MountError
from .loader import Loader, Mountable, mountable
from .sources import locate
from .wiring import LIMITS, PERMISSIONS, registry_for, run_options_for

if TYPE_CHECKING:
    from ..runtime.context import Approval, ExecutionContext


class Session:
    """Mounted modules. Use it in `async with`, or call `cleanup`."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator, self.session_id, self.config = coordinator, coordinator.session_id, coordinator.config
        self._is_open = True
        coordinator.session, coordinator.loader = self, Loader()

    @property
    def registry(self) -> ModuleRegistry:
        """Every mounted tool, beside the standard modules."""
        return registry_for(self.coordinator)

    def run_options(self, **given: Any) -> dict[str, Any]:
        """The options for `Plan.run`, with the session's hooks, permissions, limits and approver."""
        self._require_open()
        return run_options_for(self.coordinator, **given)

    async def run(self, source: str, **options: Any) -> ExecutionContext:
        """Check a plan and run it. The options are those of `run_qplan`."""
        return await run_qplan(source, registry=self.registry, **self.run_options(**options))

    async def execute(self, prompt: str) -> str:
        """The orchestrator's answer. Unless the bundle names another, it has a model write a plan and runs that."""
        self._require_open()
        get = self.coordinator.get
        if get("orchestrator") is None:
            await _mount(self.coordinator, await _find(_default("loop-qplan")))
        answer: str = await get("orchestrator").execute(
            prompt=prompt,
            context=get("context"),
            providers=get("providers"),
            tools=get("tools"),
            hooks=self.coordinator.hooks,
            coordinator=self.coordinator,
        )
        return answer

    async def cleanup(self) -> None:
        """End the MCP servers and run the modules' cleanups. A second call does nothing."""
        was_open, self._is_open = self._is_open, False
        try:
            if was_open:
                await self.coordinator.hooks.emit("session:end", {})
        finally:
            await self.coordinator.cleanup()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup()

    def _require_open(self) -> None:
        if not self._is_open:
            raise QPlanError("this session has been cleaned up: create a new one")


#: A module as the bundle declares it, and as it was imported.
_Found = tuple[ModuleSpec, Mountable]


@dataclass(frozen=True)
class PreparedBundle:
    """A bundle whose modules are imported. Each session mounts them afresh."""

    bundle: Bundle
    modules: Sequence[_Found]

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
        coordinator.register_capability("session.working_dir", root)
        permissions = replace(Permissions(**bundle.permissions), root=root, protected=bundle.files)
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
        for found in self.modules:
            await _mount(coordinator, found)
        if coordinator.get("context") is None:
            await _mount(coordinator, await _find(_default("context-memory")))
        servers = AsyncExitStack()
        coordinator.register_cleanup(servers.aclose)
        for tool in await servers.enter_async_context(connected_tools(filter(None, self.bundle.mcp.values()))):
            await coordinator.mount("tools", tool)
        registry_for(coordinator)
        if self.bundle.instruction:
            await _instruct(coordinator.get("context"), self.bundle.instruction)
        for spec, module in self.modules:
            if module.on_session_ready:
                with _blamed_on(spec, "start"):
                    await settled(module.on_session_ready(coordinator))
        answer_approval_hook(coordinator)


async def prepare(bundle: Bundle, install_deps: bool) -> PreparedBundle:
    specs = [
        spec for wanted in (*SINGLE, *LISTED) for (section, _), spec in bundle.modules.items() if section == wanted
    ]
    return PreparedBundle(bundle, [await _find(spec, install_deps) for spec in specs])


@asynccontextmanager
async def open_session(
    bundle: str | None = None, mcp: Sequence[str] = (), mounts: Sequence[ModuleType] = ()
) -> AsyncIterator[Session]:
    """A session of a bundle, the servers in some MCP config files, and Python modules that define `mount`."""
    loaded = await load_bundle(bundle) if bundle else Bundle()
    for config in mcp:
        servers = {name: server for name, server in load_servers(config).items() if server}
        for name, server in servers.items():
            if earlier := loaded.mcp.get(name):
                raise MountError(f"{server.place}: another MCP server has this name ({earlier.place}): rename one")
        loaded = loaded.compose(Bundle(mcp=servers, files=tuple(each.file for each in servers.values() if each.file)))
    prepared = await loaded.prepare()
    more = [(_default(os.path.basename(each.__file__ or each.__name__)), mountable(each)) for each in mounts]
    async with await replace(prepared, modules=[*prepared.modules, *more]).create_session() as session:
        yield session


def _default(module_id: str) -> ModuleSpec:
    return ModuleSpec(module_id, "", None)


async def _find(spec: ModuleSpec, install_deps: bool = False) -> _Found:
    with _blamed_on(spec, "load"):
        path = await locate(spec.source, spec.folder) if spec.source and spec.folder else None
        return spec, await Loader().find(spec.module, path, install_deps)


async def _mount(coordinator: Coordinator, found: _Found) -> None:
    spec, module = found
    providers, earlier = coordinator.get("providers"), {}
    if spec.instance_id:  # a second copy mounts under the name of the first
        earlier = dict(providers)
        providers.clear()
    with _blamed_on(spec, "mount"):
        cleanup = await settled(module.mount(coordinator, deepcopy(spec.config)))
        if callable(cleanup):
            coordinator.register_cleanup(cleanup)
        if spec.instance_id:
            added = list(providers.values())
            providers.clear()
            providers.update(earlier)
            for provider in added:
                await coordinator.mount("providers", provider, spec.instance_id)


async def _instruct(context: Any, instruction: str) -> None:
    async def system_prompt() -> str:
        return instruction

    message = {"role": "system", "content": instruction}
    if hasattr(context, "set_system_prompt_factory"):
        await context.set_system_prompt_factory(system_prompt)
    elif not any(message.items() <= each.items() for each in await context.get_messages()):
        await context.add_message(message)


@contextmanager
def _blamed_on(spec: ModuleSpec, stage: str) -> Iterator[None]:
    """Any failure as a `MountError` that names the module and holds none of its secrets."""
    try:
        yield
    except (Exception, SystemExit) as error:
        problem = _problem(error)
        safe = Redactor(secrets_in(spec.config)).text(problem)
        where = f"{spec.place}: " if spec.place else ""
        failure = MountError(f"{where}the module '{spec.module}' failed to {stage}: {safe}")
        raise failure from (error if safe == problem else None)


def _problem(error: BaseException) -> str:
    if isinstance(error, QPlanError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name == "amplifier_core":
        return "it imports amplifier_core, which is qplan's extra `amplifier`: pip install amplifier-core"
    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in {"qplan", *sys.stdlib_module_names}
    ]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
