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

from ..folders import cache_folder
from .errors import MountError

_TIMEOUT_SECONDS = 600


async def cached(kind: str, key: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
    """The folder for a key, filled on first use. It appears whole or not at all."""
    try:
        cache = Path(cache_folder())
    except OSError as error:
        raise MountError(f"the cache cannot be used: {error}; set QPLAN_CACHE_DIR to another folder") from None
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
        output, _ = await asyncio.wait_for(process.communicate(), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise MountError(f"{command[0]} did not finish in {_TIMEOUT_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                for each in (parent, *parent.children(recursive=True)):
                    each.kill()
            await process.wait()
    if process.returncode:
        raise MountError(" ".join(output.decode(errors="replace").strip().splitlines()[-5:]))
