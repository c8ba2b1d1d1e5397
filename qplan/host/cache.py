"""The folder for what bundles fetch and install, and the commands that fill it."""

from __future__ import annotations

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import psutil

from .errors import MountError

_LONGEST_SECONDS = 600


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache")
    folder = Path(os.environ.get("QPLAN_CACHE_DIR") or base / "qplan").absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise MountError(f"cannot make {folder}: {error.strerror}; set QPLAN_CACHE_DIR to another folder") from None
    if os.name == "posix" and (folder.stat().st_mode & 0o022 or folder.stat().st_uid != os.getuid()):
        raise MountError(
            f"other users can put code in {folder}: make it yours alone (chmod 700), or set QPLAN_CACHE_DIR"
        )
    return folder


async def cached(kind: str, key: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
    """The folder for a key, filled on first use. It appears whole or not at all."""
    cache = cache_folder()
    folder = cache / f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    if not folder.is_dir():
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=cache))
        try:
            await fill(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # else another process was quicker
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


async def run_command(*command: str | Path) -> None:
    """Run a program that may ask no questions. If it fails, the error holds the end of its output."""
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    try:
        process = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=env)
    except FileNotFoundError:
        raise MountError(f"{command[0]} is needed, but is not installed") from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _LONGEST_SECONDS)
    except TimeoutError:
        raise MountError(f"{command[0]} did not finish in {_LONGEST_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                for each in (parent, *parent.children(recursive=True)):
                    each.kill()
            await process.wait()
    if process.returncode:
        raise MountError(" ".join(output.decode(errors="replace").strip().splitlines()[-5:]))
