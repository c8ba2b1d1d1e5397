"""The libraries that a module's `pyproject.toml` asks for, installed beside the user's environment."""

from __future__ import annotations

import shutil
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from ..importing import add_search_folder
from .cache import cached, run_command
from .errors import MountError


async def provide(requirements: Iterable[str], install: bool) -> None:
    """Make the requirements importable. What the environment has is used; the rest goes to the cache."""
    missing = sorted(text for text in requirements if _is_missing(Requirement(text)))
    if not missing:
        return
    if not install:
        raise MountError(f"it needs {', '.join(missing)}: install that, or leave install_deps on")

    async def fill(target: Path) -> None:
        pip = [sys.executable, "-m", "pip", "install", "--no-input", "--disable-pip-version-check"]
        if find_spec("pip") is None and shutil.which("uv"):
            pip = ["uv", "pip", "install", "--python", sys.executable]
        try:
            await run_command(*pip, "--quiet", "--target", target, *missing)
        except MountError as error:
            raise MountError(f"cannot install {', '.join(missing)}: {error}") from None

    key = repr((sys.implementation.cache_tag, sysconfig.get_platform(), missing))
    add_search_folder(str(await cached("libraries", key, fill)))


def _is_missing(requirement: Requirement) -> bool:
    if requirement.name.lower() == "qplan" or (requirement.marker and not requirement.marker.evaluate()):
        return False
    try:
        installed = version(requirement.name)
    except PackageNotFoundError:
        return True
    if not requirement.specifier.contains(installed, prereleases=True):
        # One process holds one version of a library.
        raise MountError(f"it needs {requirement}, but {installed} is installed: install a version that fits")
    return False
