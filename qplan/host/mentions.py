"""The files that a bundle's instructions pull in with `@path` or `@bundle:path`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..settings import read_settings_file, short_path
from ..spelling import suggest
from .errors import BundleError

_CODE = re.compile(r"^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)|(`+)[^\n]*?\2", re.MULTILINE | re.DOTALL)
_MENTION = re.compile(r"(?<![\w@/.\\])@((?:[\w-]+:)?[\w./~-]*\w)")


class Mention(NamedTuple):
    name: str
    #: Where it stands, for errors.
    place: str
    #: Where a relative path starts, and the folder of the bundle, which it may not leave.
    folder: Path
    root: Path


def mentions_in(text: str, file: Path, root: Path, first_line: int = 1) -> Iterator[Mention]:
    """Mentions outside code. A bare word, such as `@team`, is one only if there is such a file."""
    prose = _CODE.sub(lambda code: " " + "\n" * code[0].count("\n"), text)
    for line, content in enumerate(prose.split("\n"), first_line):
        for name in _MENTION.findall(content):
            if re.search("[:./]", name) or _existing(file.parent / name):
                yield Mention(name, f"{short_path(file)}, line {line}", file.parent, root)


def mentioned_files(mentions: list[Mention], bundles: Mapping[str, Path]) -> dict[Path, tuple[str, str]]:
    """The name and the text of each file that is mentioned, also by another of them."""
    found: dict[Path, tuple[str, str]] = {}
    waiting = list(mentions)
    for mention in waiting:
        file, root = _resolve(mention, bundles)
        if file not in found:
            text = read_settings_file(file)
            found[file] = mention.name, text
            if file.suffix.lower() == ".md":
                waiting.extend(mentions_in(text, file, root))
    return found


def _resolve(mention: Mention, bundles: Mapping[str, Path]) -> tuple[Path, Path]:
    def error(problem: str) -> BundleError:
        return BundleError(f"{mention.place}: @{mention.name} {problem} (if it is only text, put it in backticks)")

    bundle, _, name = mention.name.rpartition(":")
    if bundle and bundle not in bundles:
        raise error(f"names no bundle that is included: {suggest(bundle, bundles, 'bundles')}")
    folder = bundles[bundle] if bundle else mention.folder
    root = bundles[bundle] if bundle else mention.root
    file = _existing(folder / name)
    if name.startswith("~") or not (file or folder / name).resolve().is_relative_to(root.resolve()):
        raise error(f"is outside the bundle: copy the file into {short_path(root)}")
    if file is None:
        raise error(f"is not a file in {short_path(folder)}")
    return file.resolve(), root


def _existing(path: Path) -> Path | None:
    return next((each for each in (path, Path(f"{path}.md")) if each.is_file()), None)
