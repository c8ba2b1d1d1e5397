"""Reading a bundle, and those that it includes, from their files."""

from __future__ import annotations

import logging
import os
import re
from collections import ChainMap
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..mcp.config import Server, load_servers, read_servers
from ..modules.description import Module
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..settings import Setting, parse_yaml, read_settings_file, short_path
from ..spelling import closest
from ..trusted_arguments import read_trusted
from .bundle import LIST_SECTIONS, SINGLE_SECTIONS, Bundle
from .errors import BundleError, MountError
from .loader import BUILT_IN, BUNDLE_FILES, mountable
from .mentions import Mention, mentioned_files, mentions_in
from .mounting import ImportedModule, ModuleSpec
from .session import Session
from .sources import locate

logger = logging.getLogger("qplan.host")

#: Keys of Amplifier's bundles that qplan has no use for, since it starts no sub-sessions.
_UNUSED_KEYS = ("agents", "spawn", "default_behavior")
_OWN_KEYS = ("mcp", "openapi", "permissions", "limits", "trustedArguments")
_KEYS = ("bundle", "includes", "session", *LIST_SECTIONS, "context", *_OWN_KEYS, *_UNUSED_KEYS)
_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)


class _Parts(NamedTuple):
    settings: Setting
    body: str
    #: The line of the file at which the body starts.
    body_line: int


async def load_bundle(source: str | os.PathLike[str]) -> Bundle:
    """Read a bundle from a file, a folder, a `file://` URL or `git+URL@ref`. Raises `BundleError`. No module runs yet.

    >>> import asyncio, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "bundle.md").write_text("---\\nlimits: {calls: 50}\\n---\\nBe brief.")
    ...     bundle = asyncio.run(load_bundle(folder))
    >>> bundle.limits, bundle.instruction
    ({'calls': 50}, 'Be brief.')
    """
    try:
        file = _bundle_file(await locate(os.fspath(source), Path.cwd()))
    except MountError as error:
        raise BundleError(f"cannot load the bundle: {error}") from None
    reader = _Reader()
    bundle = await reader.read(file, ())
    for key, place in reader.unused.items():
        logger.warning("%s: qplan has no use for '%s', and leaves it out wherever it stands", place, key)
    mentioned = mentioned_files([*reader.body_mentions, *reader.context_mentions], reader.folders)
    blocks = [f'<context_file paths="@{name}">\n{text.strip()}\n</context_file>' for name, text in mentioned.values()]
    instruction = "\n\n".join(filter(None, [bundle.instruction, *blocks]))
    return replace(bundle, instruction=instruction, files=(*bundle.files, *mentioned))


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
    modules = list(prepared.modules)
    for each in mounts:
        modules.append(ImportedModule(ModuleSpec(os.path.basename(each.__file__ or each.__name__)), mountable(each)))
    async with await replace(prepared, modules=modules).create_session() as session:
        yield session


class _Reader:
    """Reads a bundle and its includes. Mentions wait until the end, when every bundle's name is known."""

    def __init__(self) -> None:
        self._read_folders: dict[str, Path] = {}
        self._outer_folders: dict[str, Path] = {}
        #: The folder of each bundle by name: of those that were read, or else of a bundle in whose folder one lies.
        self.folders = ChainMap(self._read_folders, self._outer_folders)
        self.body_mentions: list[Mention] = []
        self.context_mentions: list[Mention] = []
        #: Where each key that qplan has no use for was first seen.
        self.unused: dict[str, str] = {}

    async def read(self, file: Path, including: tuple[Path, ...]) -> Bundle:
        top, body, body_line = _split(file)
        self._check_keys(top, is_included=bool(including))
        own = _own_part(top, file, body.strip())
        chain = (*including, file.resolve())
        self._read_folders.setdefault(own.name, file.parent)
        for folder in file.parents[:3]:  # A part such as behaviors/x.yaml refers to its repository's bundle by name.
            with suppress(BundleError, MountError):
                outer = _bundle_file(folder)
                self._outer_folders.setdefault(_name(_split(outer).settings, outer), folder)
        bundle = Bundle()
        for entry in top["includes"].items():
            included = await self._included(entry["bundle"] if isinstance(entry.value, dict) else entry)
            if included.resolve() in chain:
                raise entry.error(f"the includes go in a circle: {' -> '.join(map(short_path, (*chain, included)))}")
            bundle = bundle.compose(await self.read(included, chain))
        if own.instruction:
            self.body_mentions = [*mentions_in(body, file, file.parent, body_line)]
        top["context"].fields(["include"])
        for entry in top["context"]["include"].items():
            name = entry.text().lstrip("@")
            self.context_mentions.append(Mention(name, entry.place, file.parent, file.parent, ":" not in name))
        return bundle.compose(own)

    def _check_keys(self, top: Setting, is_included: bool) -> None:
        """Amplifier ignores a key that it does not know, so an included bundle may have any that is not a typo."""
        for key, setting in top.fields(None if is_included else _KEYS).items():
            if key not in _KEYS and (match := closest(key, _KEYS)):
                raise setting.error(f"unknown key: did you mean '{match}'?")
            if setting.value and (key in _UNUSED_KEYS or key not in _KEYS):
                self.unused.setdefault(key, setting.place)

    async def _included(self, entry: Setting) -> Path:
        source = entry.text()
        folder = entry.folder
        name, colon, inner = source.partition(":")
        if name in self.folders and (colon or _with_suffix(source, folder) is None):
            source = inner or "."
            folder = self.folders[name]
        try:
            return _bundle_file(await locate(_with_suffix(source, folder) or source, folder))
        except MountError as error:
            raise entry.error(str(error)) from None


def _with_suffix(source: str, folder: Path) -> str | None:
    """A path with the ending that it may leave out, if there is such a file or folder."""
    return next((source + end for end in ("", ".md", ".yaml") if os.path.exists(folder / (source + end))), None)


def _bundle_file(path: Path) -> Path:
    for file in (path, *(path / name for name in BUNDLE_FILES)):
        if file.is_file():
            return file
    raise MountError(f"{short_path(path)} holds no bundle.md or bundle.yaml")


def _split(file: Path) -> _Parts:
    text = read_settings_file(file)
    if file.suffix.lower() in (".yaml", ".yml"):
        return _Parts(parse_yaml(text, file), "", 1)
    match = _FRONT_MATTER.match(text)
    if match is None:
        problem = "has no closing `---` line" if text.lstrip().startswith("---") else "must start with a `---` line"
        raise BundleError(
            f"{short_path(file)}, line 1: a bundle {problem}: its YAML settings stand between two of those"
        )
    padding = "\n" * (match[1].count("\n") + 1)  # so that YAML's line numbers are those of the file
    return _Parts(parse_yaml(padding + match[2], file), text[match.end() :], match[0].count("\n") + 1)


def _own_part(top: Setting, file: Path, body: str) -> Bundle:
    """What one file says, apart from its includes."""
    about = top["bundle"]
    session = top["session"].fields()
    for key, setting in session.items():
        if key not in SINGLE_SECTIONS and (match := closest(key, SINGLE_SECTIONS)):
            raise setting.error(f"unknown key: did you mean '{match}'?")
    modules = {(key, ""): _module(session[key]) for key in SINGLE_SECTIONS if key in session}
    for section in LIST_SECTIONS:
        for entry in top[section].items():
            spec = _module(entry)
            given_id = entry["id"].optional_text() if isinstance(entry.value, dict) else None
            name = given_id or spec.instance_id or spec.module
            if modules.setdefault((section, name), spec) is not spec:
                raise entry.error(f"'{name}' is listed twice: merge the two, or give each an `id`")
    servers = _servers(top["mcp"])
    apis = top["openapi"].fields()
    return Bundle(
        name=_name(top, file),
        version=str(about["version"].value or ""),
        description=str(about["description"].value or ""),
        instruction=body,
        modules=modules,
        session={key: setting.plain() for key, setting in session.items() if key not in SINGLE_SECTIONS},
        mcp=servers,
        openapi={name: _api_modules(name, api) for name, api in apis.items()},
        permissions=_permissions(top["permissions"]),
        limits=_limits(top["limits"]),
        trusted=read_trusted(top["trustedArguments"]),
        files=(
            file,
            *(server.file for server in servers.values() if server and server.file),
            *(_api_document(api) for api in apis.values()),
        ),
    )


def _name(top: Setting, file: Path) -> str:
    return top["bundle"]["name"].optional_text() or (file.parent.name if file.stem == "bundle" else file.stem)


def _module(entry: Setting) -> ModuleSpec:
    if isinstance(entry.value, str):
        return ModuleSpec(entry.text(), entry.place, entry.folder)
    entry.fields(("module", "source", "config", "id", "instance_id", "trustedArguments"))
    module = entry["module"].text()
    source = entry["source"].optional_text()
    config = {key: setting.plain() for key, setting in entry["config"].fields().items()}
    if module in BUILT_IN and source is None and "path" in config:
        config["path"] = str(entry["config"]["path"].path())
    trusted = read_trusted(entry["trustedArguments"]) + read_trusted(entry["config"]["trustedArguments"])
    return ModuleSpec(module, entry.place, entry.folder, source, config, entry["instance_id"].optional_text(), trusted)


def _servers(setting: Setting) -> dict[str, Server | None]:
    if not isinstance(setting.value, str):
        return read_servers(setting)
    if not setting.path().is_file():
        raise setting.error(f"{short_path(setting.path())} does not exist")
    return load_servers(setting.path())


def _api_document(api: Setting) -> Path:
    return (api["document"] if isinstance(api.value, dict) else api).path()


def _api_modules(name: str, api: Setting) -> list[Module]:
    """An API is the path of its document, or a mapping."""
    from ..openapi import OpenApiError, openapi_modules

    base_url = None
    headers = {}
    if isinstance(api.value, dict):
        api.fields(("document", "base_url", "headers"))
        base_url = api["base_url"].optional_text()
        headers = {header: value.text() for header, value in api["headers"].fields().items()}
    try:
        return openapi_modules(_api_document(api), name, base_url, headers)
    except OpenApiError as error:
        raise api.error(str(error)) from None


def _permissions(setting: Setting) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, inner in setting.fields(("root", "read", "write", "net")).items():
        if key == "root":
            found[key] = inner.path()
            if not found[key].is_dir():
                raise inner.error(f"{short_path(found[key])} is not a folder")
        else:
            found[key] = [each.text() if key == "net" else each.path() for each in inner.items()]
    try:
        Permissions(**found)
    except ValueError as error:
        raise setting["net"].error(str(error)) from None
    return found


def _limits(setting: Setting) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, inner in setting.fields([each.name for each in fields(Limits)]).items():
        found[key] = None if inner.value is None else inner.number()
        try:
            Limits(**found)
        except ValueError as error:
            raise inner.error(str(error)) from None
    return found
