"""Importing a user's Python file or package by its path."""

from __future__ import annotations

import hashlib
import importlib
import re
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType


def import_path(path: Path) -> ModuleType:
    """A file or package, imported once. It can import the files beside it.

    It gets its own name, or a private one if other code has that name: a user's file may be called json.py.
    Raises `ImportError`, or whatever the user's code raises.
    """
    path = path.resolve()
    file = path / "__init__.py" if path.is_dir() else path
    add_search_folder(str(path.parent))
    name = re.sub(r"\W", "_", path.stem)
    found = None if name == "__main__" else find_spec(name)
    if found and found.origin and Path(found.origin).resolve() == file:
        return importlib.import_module(name)
    if name in sys.stdlib_module_names or not _imports_itself(path, name):
        name += "_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    elif found and name in sys.modules and sys.modules[name].__file__ != str(file):
        raise ImportError(f"the package {name} is already loaded from {found.origin}: use one copy in a process")
    return sys.modules.get(name) or _load(name, file)


def add_search_folder(folder: str) -> None:
    """Let imports find what is in a folder. It comes last, so that it hides no installed package."""
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()


def _imports_itself(package: Path, name: str) -> bool:
    """Such a package works only under its own name."""
    statement = re.compile(rf"^\s*(from|import)\s+{name}\b".encode(), re.MULTILINE)
    return any(statement.search(file.read_bytes()) for file in package.rglob("*.py"))


def _load(name: str, file: Path) -> ModuleType:
    spec = spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file} is not a Python file")
    sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
    return sys.modules[name]
