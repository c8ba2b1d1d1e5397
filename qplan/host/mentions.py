"""The files that a bundle's instructions pull in with `@path` or `@bundle:path`."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..settings import read_settings_file, short_path
from .errors import BundleError

logger = logging.getLogger("qplan.host")

#: Where Amplifier's users keep instructions for all their bundles.
_USER_FOLDER = "~/.amplifier"
_CODE = re.compile(r"^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)|(`+)[^\n]*?\2", re.MULTILINE | re.DOTALL)
_MENTION = re.compile(r"(?<![\w@/.\\])@((?:[\w-]+:)?[\w./~-]*\w)")


class Mention(NamedTuple):
    name: str
    #: Where it stands, for errors.
    place: str
    #: Where a relative path starts, and the folder of the bundle, which it may not leave.
    folder: Path
    root: Path
    #: True for a file that the settings list as part of this bundle.
    is_required: bool = False


def mentions_in(text: str, file: Path, root: Path, first_line: int = 1) -> Iterator[Mention]:
    """Mentions outside code. A bare word, such as `@team`, is one only if there is such a file."""
    prose = _CODE.sub(lambda code: " " + "\n" * code[0].count("\n"), text)
    for line, content in enumerate(prose.split("\n"), first_line):
        for name in _MENTION.findall(content):
            if re.search("[:./]", name) or _existing(file.parent / name):
                yield Mention(name, f"{short_path(file)}, line {line}", file.parent, root)


def mentioned_files(mentions: list[Mention], bundles: Mapping[str, Path]) -> dict[Path, tuple[str, str]]:
    """The name and the text of each file that is mentioned, also by another of them.

    A missing one is left out with a warning, since Amplifier's bundles mention files that only some users have.
    """
    found: dict[Path, tuple[str, str]] = {}
    missing = []
    waiting = list(mentions)
    for mention in waiting:
        file, root = _resolve(mention, bundles)
        if file is None and mention.is_required:
            raise BundleError(f"{mention.place}: @{mention.name} is not a file in {short_path(mention.folder)}")
        if file is None:
            missing.append(f"@{mention.name} ({mention.place})")
        elif file not in found:
            text = read_settings_file(file)
            found[file] = mention.name, text
            if file.suffix.lower() == ".md":
                waiting.extend(mentions_in(text, file, root))
    if missing:
        logger.warning("left out of the instructions, as there is no such file: %s", ", ".join(missing))
    return found


def _resolve(mention: Mention, bundles: Mapping[str, Path]) -> tuple[Path | None, Path]:
    """The file if it exists, and the folder that it and its own mentions may not leave."""
    bundle, _, name = mention.name.rpartition(":")
    if bundle and bundle not in bundles:
        return None, mention.root
    folder = bundles[bundle] if bundle else mention.folder
    root = bundles[bundle] if bundle else mention.root
    if name.startswith(f"{_USER_FOLDER}/"):
        root = Path(os.path.expanduser(_USER_FOLDER))
    file = _existing(folder / os.path.expanduser(name))
    if file and not file.resolve().is_relative_to(root.resolve()):
        raise BundleError(
            f"{mention.place}: @{mention.name} is outside the bundle: copy the file into {short_path(root)} "
            "(if it is only text, put it in backticks)"
        )
    return file and file.resolve(), root


def _existing(path: Path) -> Path | None:
    return next((each for each in (path, Path(f"{path}.md")) if os.path.isfile(each)), None)
