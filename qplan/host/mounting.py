"""Finding and mounting one module of a bundle, with errors that say which module it was."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from traceback import walk_tb
from typing import Any, NamedTuple

from ..awaiting import settled
from ..errors import QPlanError
from ..policy.redaction import Redactor, secrets_in
from ..settings import Setting
from ..trusted_arguments import TrustedArgument
from .coordinator import Coordinator
from .errors import MountError
from .loader import Loader, Mountable
from .sources import locate
from .wiring import by_priority, trust_arguments


@dataclass(frozen=True)
class ModuleSpec:
    """A module as a bundle declares it."""

    module: str
    #: The file and line of the declaration, for errors.
    place: str = ""
    #: Where a relative `source` starts.
    folder: Path = field(default_factory=Path)
    source: str | None = field(default=None, repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    #: For a provider, the name to mount it under.
    instance_id: str | None = None
    #: For the tools that it mounts.
    trusted: tuple[TrustedArgument, ...] = ()


class ImportedModule(NamedTuple):
    spec: ModuleSpec
    code: Mountable


async def import_module(spec: ModuleSpec, install_deps: bool = False) -> ImportedModule:
    with blamed_on(spec, "load"):
        path = await locate(spec.source, spec.folder) if spec.source else None
        return ImportedModule(spec, await Loader().find(spec.module, path, install_deps))


async def mount_module(coordinator: Coordinator, module: ImportedModule) -> None:
    spec = module.spec
    earlier_tools = dict(coordinator.get("tools"))
    with blamed_on(spec, "mount"):
        providers: dict[str, Any] = coordinator.get("providers")
        earlier = dict(providers)
        if spec.instance_id:
            providers.clear()  # A second copy of a provider mounts under the same name as the first.
        cleanup = await settled(module.code.mount(coordinator, deepcopy(spec.config)))
        if callable(cleanup):
            coordinator.register_cleanup(cleanup)
        if spec.instance_id:
            added = list(providers.values())
            providers.clear()
            providers.update(earlier)
            for provider in added:
                await coordinator.mount("providers", provider, spec.instance_id)
        if "priority" in spec.config:
            for name in providers.keys() - earlier.keys():
                with suppress(AttributeError):  # It has a property of that name, and reads the config itself.
                    providers[name].priority = Setting(spec.config, keys=("config",))["priority"].number()
        preferred_first = by_priority(providers)
        providers.clear()
        providers.update(preferred_first)
    if spec.trusted:
        mounted = [name for name, tool in coordinator.get("tools").items() if tool is not earlier_tools.get(name)]
        trust_arguments(coordinator, spec.trusted, mounted)


async def mount_default(coordinator: Coordinator, mount_point: str, module_id: str) -> None:
    """Mount one of qplan's own modules, unless the bundle has put another at that mount point."""
    if coordinator.get(mount_point) is None:
        await mount_module(coordinator, await import_module(ModuleSpec(module_id)))


@contextmanager
def blamed_on(spec: ModuleSpec, stage: str) -> Iterator[None]:
    """Turn any failure into a `MountError` that names the module and holds none of its secrets."""
    try:
        yield
    except (Exception, SystemExit) as error:
        problem = _problem(error)
        safe = Redactor(secrets_in(spec.config)).text(problem)
        where = f"{spec.place}: " if spec.place else ""
        failure = MountError(f"{where}the module '{spec.module}' failed to {stage}: {safe}")
        raise failure from (error if safe == problem else None)


def _problem(error: BaseException) -> str:
    """The error, with the last line of the module's own code that it passed through."""
    if isinstance(error, QPlanError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name == "amplifier_core":
        return "it imports amplifier_core, which is qplan's extra `amplifier`: pip install amplifier-core"
    place = ""
    for frame, line in walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "qplan" and package not in sys.stdlib_module_names:
            place = f" ({frame.f_code.co_filename}, line {line})"
    return f"{type(error).__name__}: {error}{place}"
