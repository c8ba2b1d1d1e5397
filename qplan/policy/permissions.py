"""Which files and hosts a run may reach."""

from __future__ import annotations

import os
import re
import stat
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..errors import ModuleError, PermissionDenied
from ..files import PathName as PathName
from . import addresses

_CODE_SUFFIXES = {
    *("py", "pyc", "pyd", "pyw", "pyz", "pth", "egg", "egg-link", "whl", "ipynb"),
    *("sh", "bash", "zsh", "fish", "command", "desktop", "service", "mk"),
    *("js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua", "jar", "so", "dylib"),
    *("exe", "dll", "bat", "cmd", "ps1", "psm1", "vbs", "lnk", "scr", "msi"),
}
#: Files that tell a common tool which commands to run or what to install.
_CODE_NAMES = {
    *("makefile", "gnumakefile", "justfile", "rakefile", "gemfile", "dockerfile", "jenkinsfile"),
    *("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pyvenv.cfg", "requirements.txt", "package.json"),
    *("compose.yml", "compose.yaml", "docker-compose.yml", "docker-compose.yaml"),
}
_CODE_FOLDERS = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_LONGEST_PATH = 4096
#: The fields of `Permissions` that hold lists.
_LISTS = ("read", "write", "net", "protected")


class _Store(NamedTuple):
    paths: Sequence[Path]
    #: All that is in this folder belongs to the store too.
    folder: Path
    #: The paths' names, as `_plain_name` gives them.
    names: frozenset[str]


#: The stores of runs that this process uses, by the id of their owner.
_stores: dict[int, _Store] = {}


def reserve_files(owner: object, files: Sequence[Path], folder: Path) -> None:
    """Close a store's files to every plan in this process, whatever its grants, for as long as `owner` lives.

    Reading is no exception: closing any descriptor of a file ends all the locks that the process has on it.
    """
    paths = [*files, folder]
    _stores[id(owner)] = _Store(paths, folder, frozenset(map(_plain_name, paths)))
    weakref.finalize(owner, _stores.pop, id(owner)).atexit = False


@dataclass(frozen=True)
class Permissions:
    """What a plan may read, write and connect to. The grants add to the defaults.

    By default a plan reads and writes below `root` (the working folder) and has no network. A folder, be it the root
    or a grant, leaves out what is hidden in it and, for writing, code and the `protected` files: each of those needs
    a grant of its own. A network grant is a host, `host:port`, `*.domain`, or `*` for every public address.

    >>> Permissions(net=["api.example.com"]).check_url("https://api.example.com/v1")
    >>> Permissions().check_url("https://api.example.com/v1")
    Traceback (most recent call last):
    qplan.errors.PermissionDenied: the plan may not connect to api.example.com; to allow it, pass --allow-net api.example.com
    """  # noqa: E501

    root: PathName | None = None
    read: Sequence[PathName] = ()
    write: Sequence[PathName] = ()
    net: Sequence[str] = ()
    #: The plan, bundle and config files that were loaded.
    protected: Sequence[PathName] = ()

    def __post_init__(self) -> None:
        for name in _LISTS:
            given = getattr(self, name)
            if type(given) is not tuple:
                # One path, taken as a sequence of letters, would grant "/".
                is_one = isinstance(given, str | os.PathLike)
                object.__setattr__(self, name, (given,) if is_one else tuple(given or ()))
        for grant in self.net:
            addresses.read_grant(grant)

    def anchored(self) -> Permissions:
        """These permissions with the root fixed, so that a later change of working folder does not move it."""
        if self.root is not None and os.path.isabs(self.root):
            return self
        return replace(self, root=os.path.abspath(self.root) if self.root else os.getcwd())

    def combined_with(self, other: Permissions) -> Permissions:
        """The grants and the protected files of both. The root is that of `other`, if it has one."""
        lists = {name: [*dict.fromkeys((*getattr(self, name), *getattr(other, name)))] for name in _LISTS}
        return Permissions(other.root or self.root, **lists)

    def check(self, access: str, target: str) -> None:
        """Raises `PermissionDenied` unless the plan may "read" or "write" a path, or reach a URL on the "net"."""
        if access == "net":
            self.check_url(target)
        else:
            self._check_path(target, access, self.read if access == "read" else self.write)

    def check_read(self, path: PathName) -> Path:
        """The path with its links followed. Raises `PermissionDenied` unless the plan may read it."""
        return self._check_path(path, "read", self.read)

    def check_write(self, path: PathName) -> Path:
        """The path with its links followed. Raises `PermissionDenied` unless the plan may write it."""
        return self._check_path(path, "write", self.write)

    def check_url(self, url: str) -> None:
        """Raises `PermissionDenied` unless a grant covers the URL's host. Looks nothing up and connects to nothing."""
        host, port = addresses.endpoint(url)
        if self._grants(host, port):
            return
        if "*" not in self.net:
            raise addresses.denial(host, port)
        address = addresses.address_of(host)
        if host.rpartition(".")[2] == "localhost" or (address is not None and not addresses.is_public(address)):
            raise addresses.denial(host, port, ", as * covers only public addresses")

    def check_address(self, host: str, port: int, address: str) -> None:
        """Raises `PermissionDenied` unless the plan may connect to `address`, to which `host` resolved.

        Connect to that very address afterwards: a second lookup may give another.
        """
        host = addresses.spelling(host)
        found = addresses.address_of(address)
        if self._grants(host, port) or (found is not None and self._grants(str(found), port)):
            return
        if "*" not in self.net:
            raise addresses.denial(host, port)
        if found is None or not addresses.is_public(found):
            raise addresses.denial(host, port, f", which resolves to {address}, as * covers only public addresses")

    def _grants(self, host: str, port: int) -> bool:
        """Whether a grant other than `*` names the host."""
        return any(
            only in (None, port) and (name == host or (name.startswith("*.") and host.endswith(name[1:])))
            for name, only in map(addresses.read_grant, self.net)
        )

    def _check_path(self, path: PathName, access: str, grants: Sequence[PathName]) -> Path:
        root = Path(os.path.realpath(self.root or "."))
        target = _resolve(root, _path_text(path))
        if _stores and _belongs_to_a_store(target):
            raise PermissionDenied(
                f"the plan may not {access} {os.fspath(path)!r}, which belongs to a store of runs; "
                f"use another file, as even --allow-{access} does not open this one"
            )
        granted = [_resolve(root, grant) for grant in grants]
        if target in granted:
            return target
        # The deepest folder decides: a grant of `.cache` covers what the root leaves out as hidden.
        folder = max((each for each in (root, *granted) if target.is_relative_to(each)), key=_depth, default=None)
        if folder is None:
            reason: str | None = "is outside the working folder"
        elif any(part.startswith(".") for part in target.parts[_depth(folder) :]):
            reason = "is hidden"
        elif target.parts[:2] == ("/", "proc"):
            reason = "shows the inside of a process"
        else:
            reason = self._unwritable(root, folder, target) if access == "write" else None
        if reason is None:
            return target
        from shlex import quote

        shown = str(target.relative_to(root) if target.is_relative_to(root) else target)
        raise PermissionDenied(
            f"the plan may not {access} {os.fspath(path)!r}, which {reason}; "
            f"to allow it, pass --allow-{access} {quote(shown) if shown.isprintable() else repr(shown)}"
        )

    def _unwritable(self, root: Path, folder: Path, target: Path) -> str | None:
        """Why a file in a writable folder still needs a grant of its own, if it does."""
        if any(_same_file(target, _resolve(root, each)) for each in self.protected):
            return "this run was loaded from"
        name = _plain_name(target)
        if name in _CODE_NAMES or ("." in name and name.rpartition(".")[2] in _CODE_SUFFIXES):
            return "is code that something may run"
        for parent in target.parents[: _depth(target) - _depth(folder) - 1]:
            if parent.name.lower() in _CODE_FOLDERS or os.path.exists(parent / "pyvenv.cfg"):
                return "is among installed code"
        if os.name == "posix" and os.path.isfile(target) and os.stat(target).st_mode & 0o111:
            return "is executable"
        return None


def _belongs_to_a_store(target: Path) -> bool:
    try:
        status = os.stat(target)
    except OSError:
        status = None
    has_other_names = status is not None and stat.S_ISREG(status.st_mode) and status.st_nlink > 1
    name = _plain_name(target)
    folder_name = _plain_name(target.parent)
    for store in [*_stores.values()]:
        if folder_name in store.names and _same_file(target.parent, store.folder):
            return True
        for path in store.paths if has_other_names or name in store.names else ():
            if _same_file(target, path):
                return True
            # A file that is not there yet can only be told by its name.
            if status is None and name == _plain_name(path) and _same_file(target.parent, path.parent):
                return True
    return False


def _plain_name(path: Path) -> str:
    """What the spellings of a name have in common. Windows opens "a.py", "A.PY." and "a.py::$DATA" as one file, and
    macOS takes an accented letter for the letter followed by its accent.
    """
    name = path.name
    if not name.isascii():
        from unicodedata import normalize

        name = normalize("NFD", name)
    return name.lower().partition("::")[0].rstrip(". ")


def _path_text(path: PathName) -> str:
    text = os.fspath(path)
    if not text or len(text) > _LONGEST_PATH or re.search("[\x00\ud800-\udfff]", text):
        raise ModuleError(f"{text[:60]!r} is not a path: write one such as 'data/report.csv'", retry=False)
    return text


def _resolve(root: Path, path: PathName) -> Path:
    text = os.fspath(path)
    whole = str(root / (os.path.expanduser(text) if text == "~" or text.startswith("~/") else text))
    found = os.path.realpath(whole)
    # At a loop of links, realpath gives up and folds the rest of the path as text, leaving later links unfollowed.
    if found != whole and os.path.realpath(found) != found:
        raise ModuleError(f"{text!r} goes through a loop of links", retry=False)
    return Path(found)


def _depth(path: Path) -> int:
    return len(path.parts)


def _same_file(a: Path, b: Path) -> bool:
    try:
        return a == b or os.path.samefile(a, b)
    except (OSError, ValueError):
        return False
