"""The options that say which modules a command has and what a plan may do."""

from __future__ import annotations

import os
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import click

from ..errors import PlanInvalid, QPlanError
from ..modules.forms import describe_module, modules_in
from ..modules.registry import ModuleRegistry
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..spelling import suggest
from ..values.numbers import parse_number
from .databases import register_databases
from .inputs import import_modules
from .report import diagnostics_text, only_json

if TYPE_CHECKING:
    from ..host.session import Session
    from ..options import HostOptions

T = TypeVar("T")

_MODULE_OPTIONS = (
    click.option(
        "-m", "--module", "modules", multiple=True, metavar="FILE|NAME", help="Add a Python file's modules, or a plan."
    ),
    click.option("--bundle", metavar="FILE", help="Mount the modules of a bundle."),
    click.option("--mcp", multiple=True, metavar="CONFIG", help="Add the tools of the MCP servers in a JSON file."),
    click.option(
        "--openapi", multiple=True, metavar="NAME=FILE[,URL]", help="Add the operations of an OpenAPI document."
    ),
    click.option("--sql", multiple=True, metavar="NAME=URL", help="Add a database that the plan can read."),
    click.option("--sql-write", multiple=True, metavar="NAME=URL", help="Add a database that it can change too."),
)
_GRANT_OPTIONS = (
    click.option("--limit", "limits", multiple=True, metavar="NAME=VALUE", help="Change a limit, such as timeout=30."),
    click.option("--allow-read", multiple=True, metavar="PATH", help="Let the plan read this file or folder."),
    click.option("--allow-write", multiple=True, metavar="PATH", help="Let the plan write this file or folder."),
    click.option("--allow-net", multiple=True, metavar="HOST", help="Let the plan reach this host, host:port or *."),
)


class Opened(NamedTuple):
    """What a command has to work with, once its modules are mounted."""

    registry: ModuleRegistry
    limits: Limits
    permissions: Permissions
    #: The options for a run: the limits, the permissions, and whatever a bundle adds.
    options: HostOptions
    #: None if nothing had to be mounted.
    session: Session | None


class _Api(NamedTuple):
    name: str
    file: str
    base_url: str | None

    @classmethod
    def typed_as(cls, text: str) -> _Api:
        found = re.fullmatch(r"([^=]+)=(.+?)(?:,(https?://.*))?", text)
        if found is None:
            raise QPlanError("--openapi takes NAME=FILE, such as shop=shop.yaml, or NAME=FILE,URL with a base URL")
        return cls(found[1], os.path.expanduser(found[2]), found[3])


@dataclass
class Setup:
    """The options as they were typed."""

    modules: tuple[str, ...] = ()
    bundle: str | None = None
    mcp: tuple[str, ...] = ()
    openapi: tuple[str, ...] = ()
    sql: tuple[str, ...] = ()
    sql_write: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    allow_net: tuple[str, ...] = ()
    #: Further files that the command has loaded, which the plan may not change.
    protected: list[str] = field(default_factory=list)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Opened]:
        """Mount the modules, and clean them up afterwards."""
        if not self._needs_session:
            yield self._opened(None)
            return
        from ..host.bundle_files import open_session

        mounts = [each for each in self._imported.values() if hasattr(each, "mount")]
        async with open_session(self.bundle, self.mcp, mounts) as session:
            yield self._opened(session)

    def use(self, work: Callable[[Opened], T]) -> T:
        """For a command that runs no plan. It starts an event loop only if something must be mounted."""
        if not self._needs_session:
            return work(self._opened(None))
        import asyncio

        async def mounted() -> T:
            async with self.open() as opened:
                return work(opened)

        return asyncio.run(mounted())

    def changed_limits(self, limits: Limits) -> Limits:
        """These limits, with each `--limit` applied."""
        try:
            return replace(limits, **dict(map(_limit, self.limits)))
        except ValueError as error:
            raise QPlanError(str(error)) from None

    @cached_property
    def _imported(self) -> dict[str, ModuleType]:
        return {name: import_modules(name) for name in self.modules if name not in self._plans}

    @property
    def _plans(self) -> list[str]:
        return [name for name in self.modules if name.endswith((".qp", ".qplan"))]

    @property
    def _needs_session(self) -> bool:
        return bool(self.bundle or self.mcp or any(hasattr(each, "mount") for each in self._imported.values()))

    def _opened(self, session: Session | None) -> Opened:
        registry = session.registry if session else ModuleRegistry()
        for name, imported in self._imported.items():
            if not hasattr(imported, "mount"):
                _register(registry, name, imported)
        for api in self.openapi:
            _register_api(registry, _Api.typed_as(api))
        databases = register_databases(registry, self.sql, write=False)
        databases += register_databases(registry, self.sql_write, write=True)
        for path in self._plans:
            _register_plan(registry, path)
        granted = self._permissions(databases)
        options: HostOptions = {"permissions": granted}
        if session:
            options = cast("HostOptions", session.run_options(**options))
        options["limits"] = limits = self.changed_limits(options.get("limits") or Limits())
        return Opened(registry, limits, options.get("permissions") or granted, options, session)

    def _permissions(self, databases: list[str]) -> Permissions:
        loaded = [*self.protected, *self.mcp, *self._plans, *databases]
        loaded += [_Api.typed_as(api).file for api in self.openapi]
        if self.bundle:
            loaded.append(self.bundle)
        try:
            return Permissions(
                read=_absolute(self.allow_read),
                write=_absolute(self.allow_write),
                net=self.allow_net,
                protected=_absolute(loaded),
            )
        except ValueError as error:
            raise QPlanError(str(error)) from None


def _absolute(paths: Iterable[str]) -> list[str]:
    """A path on the command line starts at the working folder, wherever a bundle or a stored run has its root."""
    return [os.path.join(os.getcwd(), os.path.expanduser(path)) for path in paths]


def _register(registry: ModuleRegistry, name: str, imported: ModuleType) -> None:
    found = modules_in(imported)
    if not found:
        raise QPlanError(
            f"-m {name} defines no module: mark a function with @action, or define mount(coordinator, config)"
        )
    for module in found:
        try:
            described = describe_module(module)
            earlier = registry.get(described.id)
            # A user's module may take the name of a standard one, but not of another of their own.
            registry.register(described, replace=earlier is module or registry.is_standard(described.id))
        except Exception as error:
            raise QPlanError(f"-m {name}: {str(error).partition('; pass replace')[0]}") from None


def _register_api(registry: ModuleRegistry, api: _Api) -> None:
    from ..openapi import openapi_modules

    for module in openapi_modules(api.file, api.name, api.base_url):
        if module.id in registry:
            raise QPlanError(f"--openapi {api.name}: there is a module '{module.id}' already; choose another name")
        registry.register(module)


def _register_plan(registry: ModuleRegistry, path: str) -> None:
    """`-m FILE.qp`. It may call every Python module, and the plans that are named before it."""
    from ..files import read_text
    from ..plan import Plan

    source = read_text(path)
    try:
        module = Plan(source, registry=registry)._as_module(Path(path).stem)
        registry.register(module, replace=registry.is_standard(module.id))
    except PlanInvalid as error:
        raise QPlanError(f"-m {path} has errors:\n{diagnostics_text(path, source, error.diagnostics)}") from None
    except ValueError as error:
        raise QPlanError(f'-m {path}: {str(error).partition("; pass replace")[0]}; name it with @id "name"') from None


def _limit(pair: str) -> tuple[str, Any]:
    name, _, text = pair.partition("=")
    name = name.strip().lower().replace("-", "_")
    known = [each.name for each in fields(Limits)]
    if name not in known:
        raise ValueError(f"there is no limit {name!r}: {suggest(name, known, 'limits')}")
    if text.lower() == "none":
        return name, None
    number = parse_number(text.replace("_", ""))
    return name, text if number is None else number  # `Limits` refuses text, and says what it takes.


def _adding_options(options: tuple[Callable[[Any], Any], ...]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_setup(**given: Any) -> Any:
            own = {each.name: given.pop(each.name) for each in fields(Setup) if each.name in given}
            with only_json() if given.get("as_json") else nullcontext():
                return command(setup=Setup(**own), **given)

        for option in reversed(options):
            option(with_setup)
        return with_setup

    return decorate


#: Decorators that add the options to a command, and pass them to it as `setup`.
with_modules = _adding_options(_MODULE_OPTIONS)
with_modules_and_grants = _adding_options(_MODULE_OPTIONS + _GRANT_OPTIONS)
