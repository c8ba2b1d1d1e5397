"""From a source, as a bundle writes it, to a file or folder on this machine."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import url2pathname

from ..policy.redaction import HIDDEN
from ..settings import short_path
from .cache import cached, run_command
from .errors import MountError


async def locate(source: str, folder: Path) -> Path:
    """Where a path, a `file://` URL or a `git+URL@ref` is. A relative path starts at `folder`."""
    if source.startswith("git+"):
        return await _checkout(source.removeprefix("git+"))
    if source.startswith("file://"):
        source = url2pathname(source.removeprefix("file://").removeprefix("localhost"))
    elif "://" in source:
        raise MountError("a source is a path, a file:// URL or git+URL@ref; for a repository, put git+ in front")
    path = Path(os.path.abspath(folder / os.path.expanduser(source)))
    if not os.path.exists(path):
        raise MountError(f"{short_path(path)} does not exist")
    return path


async def _checkout(source: str) -> Path:
    address, _, fragment = source.partition("#")
    parts = re.fullmatch(r"((?:https?|ssh|git|file)://[^/]*/[^@]*)(?:@([^-].*))?", address)
    if parts is None:
        raise MountError("write a repository as git+https://host/path@ref, with ssh:// or file:// if you like")
    url = parts[1]
    ref = parts[2] or "HEAD"
    login = urlsplit(url).netloc.rpartition("@")[0]

    async def clone(target: Path) -> None:
        try:
            await run_command("git", "clone", "--quiet", "--no-checkout", "--", url, target)
            await run_command("git", "-C", target, "checkout", "--quiet", ref, "--")
        except MountError as error:
            problem = f"cannot fetch {url} at {ref}: {error}"
            raise MountError(problem.replace(f"{login}@", f"{HIDDEN}@") if login else problem) from None
        shutil.rmtree(target / ".git", ignore_errors=True)  # it holds the URL, and so any token in it

    checkout = (await cached("git", f"{url}@{ref}", clone)).resolve()
    inner = parse_qs(fragment).get("subdirectory", [""])[0]
    path = (checkout / inner).resolve()
    if not path.is_relative_to(checkout) or not path.exists():
        raise MountError(f"the repository has no '{inner}' at {ref}")
    return path
