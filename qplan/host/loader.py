"""From a module's id and source to its `mount` function."""

from __future__ import annotations

import importlib
import inspect
import re
import tomllib
from collections.abc import Callable
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..importing import add_search_folder, import_path
from ..modules.forms import modules_in
from ..settings import read_settings_file, short_path
from ..spelling import closest
from .errors import MountError

BUNDLE_FILES = ("bundle.md", "bundle.yaml", "bundle.yml")
GROUPS = ("qplan.modules", "amplifier.modules")
BUILT_IN = {
    "context-memory": "qplan.host.builtin.contexts:mount_memory",
    "context-file": "qplan.host.builtin.contexts:mount_file",
    "hooks-approve": "qplan.host.builtin.hook_approve:mount",
    "hooks-log": "qplan.host.builtin.hook_log:mount",
    "hooks-redact": "qplan.host.builtin.hook_redact:mount",
    "loop-qplan": "qplan.host.builtin.orchestrator:mount",
    "provider-anthropic-chat": "qplan.host.builtin.standard:mount_anthropic",
    "provider-openai-chat": "qplan.host.builtin.standard:mount_openai",
    "tool-http": "qplan.host.builtin.standard:mount_http",
}


class Mountable(NamedTuple):
    mount: Callable[[Any, dict[str, Any]], Any]
    #: Called with the coordinator once every module is mounted.
    on_session_ready: Callable[[Any], Any] | None


class Loader:
    """Finds modules: our own, installed ones by entry point or package name, and those in a file or folder."""

    def discover(self) -> list[str]:
        """The ids that need no source."""
        return sorted({*BUILT_IN, *(entry.name for group in GROUPS for entry in entry_points(group=group))})

    async def find(self, module_id: str, path: Path | None = None, install_deps: bool = True) -> Mountable:
        if path is not None:
            return await _from_path(module_id, path, install_deps)
        target = BUILT_IN.get(module_id) or next(
            (entry.value for group in GROUPS for entry in entry_points(group=group, name=module_id)), None
        )
        if target is None and find_spec(_package_name(module_id)) is None:
            match = closest(module_id, self.discover())
            hint = f"did you mean '{match}'?" if match else "install its package, or give it a `source`"
            raise MountError(f"no installed module has this id: {hint}")
        name, _, attribute = (target or _package_name(module_id)).partition(":")
        return mountable(importlib.import_module(name.strip()), attribute.strip())

    async def load(self, module_id: str, config: dict[str, Any] | None = None, **_: Any) -> Callable[[Any], Any]:
        """As Amplifier's loader does, for a module that mounts another: `await (await load(id))(coordinator)`."""
        found = await self.find(module_id)
        return lambda coordinator: found.mount(coordinator, config or {})


def mountable(module: ModuleType, attribute: str = "") -> Mountable:
    """A Python module's `mount`, or else a function that mounts the plan modules that it defines."""
    mount = getattr(module, attribute) if attribute else getattr(module, "mount", None)
    if callable(mount):
        home = inspect.getmodule(mount)
        return Mountable(mount, getattr(module, "on_session_ready", getattr(home, "on_session_ready", None)))
    tools = modules_in(module)
    if not tools:
        raise MountError(f"{module.__file__} defines neither `async def mount(coordinator, config)` nor an @action")

    async def mount_all(coordinator: Any, config: dict[str, Any]) -> None:
        if config:
            raise MountError("it has no `mount` function to take the config")
        for tool in tools:
            await coordinator.mount("tools", tool() if inspect.isclass(tool) else tool)

    return Mountable(mount_all, None)


def _package_name(module_id: str) -> str:
    return "amplifier_module_" + re.sub(r"\W", "_", module_id)


def _is_bundle_project(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file() and any((folder / name).is_file() for name in BUNDLE_FILES)


async def _provide_for(folder: Path, install_deps: bool) -> dict[str, Any]:
    """Make a project's dependencies importable. Gives the `project` table of its pyproject.toml, if it has one."""
    manifest = folder / "pyproject.toml"
    project = tomllib.loads(read_settings_file(manifest)).get("project", {}) if manifest.is_file() else {}
    if project.get("dependencies"):
        from .requirements import provide

        await provide(project["dependencies"], install_deps)
    return project


async def _from_path(module_id: str, path: Path, install_deps: bool) -> Mountable:
    """The source is a Python file, a package, or a project that holds one."""
    if path.is_file() or (path / "__init__.py").is_file():
        return mountable(import_path(path))
    if path.parent.name == "modules" and _is_bundle_project(outer := path.parent.parent):
        # As in Amplifier, a bundle's modules may import the bundle's own package without declaring it.
        await _provide_for(outer, install_deps)
        add_search_folder(str(outer / "src" if (outer / "src").is_dir() else outer))
    manifest = path / "pyproject.toml"
    project = await _provide_for(path, install_deps)
    declared = {name: to for group in GROUPS for name, to in project.get("entry-points", {}).get(group, {}).items()}
    if len(declared) > 1 and module_id not in declared:
        raise MountError(f"{short_path(manifest)} declares {', '.join(declared)}: name one of them as `module`")
    target, _, attribute = declared.get(module_id, next(iter(declared.values()), "")).partition(":")
    top, dot, rest = target.strip().partition(".")
    for pattern in [top] if top else [_package_name(module_id), "amplifier_module_*", "*"]:
        found = [file.parent for root in (path, path / "src") for file in root.glob(f"{pattern}/__init__.py")]
        found = [each for each in found if each.name != "tests"] or list(path.glob(f"{pattern}.py"))
        if len(found) == 1:
            return mountable(importlib.import_module(import_path(found[0]).__name__ + dot + rest), attribute.strip())
    raise MountError(
        f"cannot tell which code in {short_path(path)} is the module: point `source` at its file or package, "
        f'or declare it in pyproject.toml under [project.entry-points."{GROUPS[0]}"]'
    )
