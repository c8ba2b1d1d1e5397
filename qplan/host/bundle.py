"""Bundles: files that say which modules a session has, what its plans may do and what its model is told."""

from __future__ import annotations

import logging
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..mcp.config import Server, load_servers, read_servers
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..spelling import closest
from .errors import BundleError, MountError
from .loader import BUILT_IN
from .mentions import Mention, mentioned_files, mentions_in
from .settings import Setting, parse_yaml, read_text, shown
from .sources import locate

if TYPE_CHECKING:
    from .session import PreparedBundle

#: In the order in which they are mounted.
SINGLE, LISTED = ("orchestrator", "context"), ("providers", "tools", "hooks")
_UNUSED = ("agents", "spawn")
_KEYS = ("bundle", "includes", "session", *LISTED, "context", "mcp", "permissions", "limits", *_UNUSED)
_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class ModuleSpec:
    """One module of a bundle."""

    module: str
    #: Where it is declared, for errors, and the folder at which its source starts.
    place: str
    folder: Path | None
    source: str | None = field(default=None, repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    #: For a provider, the name to mount it under.
    instance_id: str | None = None

    def under(self, later: ModuleSpec) -> ModuleSpec:
        if later.module != self.module:
            return later
        return replace(later if later.source else self, config=_merged(self.config, later.config))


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
    mcp: Mapping[str, Server | None] = field(default_factory=dict)
    permissions: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    #: Everything that it was read from, which plans may not change.
    files: tuple[Path, ...] = ()

    def compose(self, *others: Bundle) -> Bundle:
        """This bundle with the others on top. Mappings merge, lists add up, and anything else is replaced."""
        return reduce(_on_top, others, self)

    async def prepare(self, *, install_deps: bool = True) -> PreparedBundle:
        """Fetch and import the modules. Raises `MountError`."""
        from .session import prepare

        return await prepare(self, install_deps)

    def to_mount_plan(self) -> dict[str, Any]:
        """The modules in Amplifier's form, which is also `coordinator.config`."""
        plan: dict[str, Any] = {"session": dict(self.session), **{section: [] for section in LISTED}}
        for (section, _), spec in self.modules.items():
            entry = {
                "module": spec.module,
                "source": spec.source,
                "config": spec.config,
                "instance_id": spec.instance_id,
            }
            entry = {key: value for key, value in entry.items() if value is not None}
            if section in SINGLE:
                plan["session"][section] = entry
            else:
                plan[section].append(entry)
        return plan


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
    mentioned = mentioned_files([*reader.body_mentions, *reader.context_mentions], reader.folders)
    blocks = [f'<context_file paths="@{name}">\n{text.strip()}\n</context_file>' for name, text in mentioned.values()]
    instruction = "\n\n".join(filter(None, [bundle.instruction, *blocks]))
    return replace(bundle, instruction=instruction, files=(*bundle.files, *mentioned))


class _Reader:
    """Reads a bundle and its includes. Mentions wait until the end, when every bundle's name is known."""

    def __init__(self) -> None:
        #: By name, the folders of the bundles that were read, and behind them of the bundles around those.
        self.folders: ChainMap[str, Path] = ChainMap({}, {})
        self.body_mentions: list[Mention] = []
        self.context_mentions: list[Mention] = []

    async def read(self, file: Path, including: tuple[Path, ...]) -> Bundle:
        top, body, body_line = _split(file)
        own, chain = _own_part(top, file, body.strip()), (*including, file.resolve())
        self.folders.maps[0].setdefault(own.name, file.parent)
        for folder in file.parents[:3]:  # a part such as behaviors/x.yaml speaks of its repository's bundle by name
            with suppress(BundleError, MountError):
                outer = _bundle_file(folder)
                self.folders.maps[1].setdefault(_name(_split(outer)[0], outer), folder)
        bundle = Bundle()
        for entry in top["includes"].items():
            included = await self._included(entry["bundle"] if isinstance(entry.value, dict) else entry)
            if included.resolve() in chain:
                raise entry.error(f"the includes go in a circle: {' -> '.join(map(shown, (*chain, included)))}")
            bundle = bundle.compose(await self.read(included, chain))
        if own.instruction:
            self.body_mentions = [*mentions_in(body, file, file.parent, body_line)]
        top["context"].fields(["include"])
        for entry in top["context"]["include"].items():
            self.context_mentions.append(Mention(entry.text().lstrip("@"), entry.place, file.parent, file.parent))
        return bundle.compose(own)

    async def _included(self, entry: Setting) -> Path:
        source, folder = entry.text(), entry.folder
        name, colon, inner = source.partition(":")
        if name in self.folders and (colon or _completed(source, folder) is None):
            source, folder = inner or ".", self.folders[name]
        try:
            return _bundle_file(await locate(_completed(source, folder) or source, folder))
        except MountError as error:
            raise entry.error(str(error)) from None


def _completed(source: str, folder: Path) -> str | None:
    """A path with the ending that it may leave out, if there is such a file or folder."""
    return next((source + end for end in ("", ".md", ".yaml") if os.path.exists(folder / (source + end))), None)


def _bundle_file(path: Path) -> Path:
    for file in (path, path / "bundle.md", path / "bundle.yaml", path / "bundle.yml"):
        if file.is_file():
            return file
    raise MountError(f"{shown(path)} holds no bundle.md or bundle.yaml")


def _split(file: Path) -> tuple[Setting, str, int]:
    """The settings, the body, and the line at which the body starts."""
    text = read_text(file)
    if file.suffix.lower() in (".yaml", ".yml"):
        return parse_yaml(text, file), "", 1
    match = _FRONT_MATTER.match(text)
    if match is None:
        problem = "has no closing `---` line" if text.lstrip().startswith("---") else "must start with a `---` line"
        raise BundleError(f"{shown(file)}, line 1: a bundle {problem}: its YAML settings stand between two of those")
    return parse_yaml("\n" * (match[1].count("\n") + 1) + match[2], file), text[match.end() :], match[0].count("\n") + 1


def _own_part(top: Setting, file: Path, body: str) -> Bundle:
    """What one file says, apart from its includes."""
    for key, unused in top.fields(_KEYS).items():
        if key in _UNUSED and unused.value:
            logging.getLogger("qplan.host").warning("%s is left out: qplan starts no sub-sessions", unused.place)
    about, session = top["bundle"], top["session"].fields()
    for key, setting in session.items():
        if key not in SINGLE and (match := closest(key, SINGLE)):
            raise setting.error(f"unknown key: did you mean '{match}'?")
    modules = {(key, ""): _module(session[key]) for key in SINGLE if key in session}
    for section in LISTED:
        for entry in top[section].items():
            spec = _module(entry)
            given_id = entry["id"].optional_text() if isinstance(entry.value, dict) else None
            name = given_id or spec.instance_id or spec.module
            if modules.setdefault((section, name), spec) is not spec:
                raise entry.error(f"'{name}' is listed twice: merge the two, or give each an `id`")
    servers = _servers(top["mcp"])
    return Bundle(
        _name(top, file),
        str(about["version"].value or ""),
        str(about["description"].value or ""),
        body,
        modules,
        {key: setting.plain() for key, setting in session.items() if key not in SINGLE},
        servers,
        _permissions(top["permissions"]),
        _limits(top["limits"]),
        (file, *(server.file for server in servers.values() if server and server.file)),
    )


def _name(top: Setting, file: Path) -> str:
    return top["bundle"]["name"].optional_text() or (file.parent.name if file.stem == "bundle" else file.stem)


def _module(entry: Setting) -> ModuleSpec:
    if isinstance(entry.value, str):
        return ModuleSpec(entry.text(), entry.place, entry.folder)
    entry.fields(("module", "source", "config", "id", "instance_id"))
    module, source = entry["module"].text(), entry["source"].optional_text()
    config = {key: setting.plain() for key, setting in entry["config"].fields().items()}
    if module in BUILT_IN and source is None and "path" in config:
        config["path"] = str(entry["config"]["path"].path())
    return ModuleSpec(module, entry.place, entry.folder, source, config, entry["instance_id"].optional_text())


def _servers(setting: Setting) -> dict[str, Server | None]:
    if not isinstance(setting.value, str):
        return read_servers(setting)
    if not setting.path().is_file():
        raise setting.error(f"{shown(setting.path())} does not exist")
    return load_servers(setting.path())


def _permissions(setting: Setting) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, inner in setting.fields(("root", "read", "write", "net")).items():
        if key == "root":
            found[key] = inner.path()
            if not found[key].is_dir():
                raise inner.error(f"{shown(found[key])} is not a folder")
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


def _on_top(under: Bundle, over: Bundle) -> Bundle:
    modules = dict(under.modules)
    for key, spec in over.modules.items():
        modules[key] = modules[key].under(spec) if key in modules else spec
    return Bundle(
        over.name or under.name,
        over.version or under.version,
        over.description or under.description,
        over.instruction or under.instruction,
        modules,
        _merged(under.session, over.session),
        {**under.mcp, **over.mcp},  # whole, since two lists of a command's arguments do not add up
        _merged(under.permissions, over.permissions),
        under.limits | over.limits,
        tuple(dict.fromkeys((*under.files, *over.files))),
    )


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    if isinstance(under, list) and isinstance(over, list):
        return under + [each for each in over if each not in under]
    return over
