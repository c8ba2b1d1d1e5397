"""YAML and JSON settings that remember where they were written, so that an error can name file, line and key."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from .errors import QPlanError
from .files import read_text
from .host.errors import BundleError
from .spelling import suggest
from .values.numbers import NUMBER_TYPES, parse_number

Keys = tuple[Any, ...]

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:env:)?([^{}]*?)(?::-?([^{}]*))?\}")
_KINDS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false", type(None): "nothing"}
_HINTS: dict[type, str] = {list: ": write [a, b], or start each entry with '- '", str: ": put it in quotes"}
_YAML_HINTS = {
    "\t": "; indent with spaces",
    "\xa0": "; replace the no-break space on this line or the one before",
    "```": "; remove the Markdown fence",
}


@dataclass(frozen=True)
class Setting:
    """One value of a settings file. Its readers check its kind and expand `${VAR}`. No error quotes a value."""

    value: Any = field(repr=False)
    #: None for settings that were given in Python.
    file: Path | None = None
    keys: Keys = ()
    lines: Mapping[Keys, int] = field(default_factory=dict, repr=False)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()

    @property
    def place(self) -> str:
        """The file, the line and the keys. A missing setting has the line of the nearest one around it."""
        outer = (self.keys[:length] for length in range(len(self.keys), -1, -1))
        line = next((self.lines[keys] for keys in outer if keys in self.lines), None)
        name = "".join(f"[{key}]" if type(key) is int else f".{key}" for key in self.keys).removeprefix(".")
        parts = (short_path(self.file) if self.file else "", f"line {line}" if line else "", name)
        return ", ".join(filter(None, parts)) or "settings"

    def error(self, problem: str) -> BundleError:
        return BundleError(f"{self.place}: {problem}")

    def __getitem__(self, key: str) -> Setting:
        return replace(self, value=self._of_kind(dict, {}).get(key), keys=(*self.keys, key))

    def fields(self, known: Collection[str] | None = None) -> dict[str, Setting]:
        """The entries of a mapping, which may have only the `known` keys."""
        found = {str(key): self[key] for key in self._of_kind(dict, {})}
        for key, inner in found.items():
            if known is not None and key not in known:
                raise inner.error(f"unknown key: {suggest(key, known, 'keys')}")
        return found

    def items(self) -> list[Setting]:
        """The entries of a list. One text stands for a list of it."""
        values = [self.value] if isinstance(self.value, str) else self._of_kind(list, [])
        return [replace(self, value=value, keys=(*self.keys, index)) for index, value in enumerate(values)]

    def text(self) -> str:
        if type(self.value) is int:
            return str(self.value)
        if self.value is None:
            raise self.error("is missing")
        if "\0" in self._of_kind(str, ""):
            raise self.error("holds a NUL character: remove it")
        return _VARIABLE.sub(self._variable, self.value)

    def optional_text(self) -> str | None:
        return None if self.value is None else self.text()

    def path(self) -> Path:
        """A path, which starts at the file that declares it."""
        return Path(os.path.abspath(self.folder / os.path.expanduser(self.text())))

    def number(self) -> float:
        number = parse_number(self.text()) if isinstance(self.value, str) else self.value
        if type(number) not in NUMBER_TYPES:
            raise self.error("must be a number")
        return number  # type: ignore[return-value]

    def flag(self) -> bool:
        return bool(self._of_kind(bool, False))

    def plain(self) -> Any:
        """The whole value."""
        if isinstance(self.value, dict):
            return {key: self[key].plain() for key in self.value}
        if isinstance(self.value, list):
            return [inner.plain() for inner in self.items()]
        return self.text() if isinstance(self.value, str) else self.value

    def _of_kind(self, kind: type, default: Any) -> Any:
        if self.value is not None and not isinstance(self.value, kind):
            found = _KINDS.get(type(self.value), "a number")
            raise self.error(f"must be {_KINDS[kind]}, not {found}{_HINTS.get(kind, '')}")
        return default if self.value is None else self.value

    def _variable(self, match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        if name in ("BUNDLE_DIR", "CONFIG_DIR"):
            return str(self.folder)
        if default is None and name not in os.environ:
            raise self.error(f"the environment variable {name} is not set: set it, or write ${{{name}:-default}}")
        return os.environ.get(name) or default or ""


class _ExpandedSetting(Setting):
    """A module's config, in which the bundle has expanded `${VAR}` already."""

    def _variable(self, match: re.Match[str]) -> str:
        return match[0]


def read_config(config: Any, known: Collection[str]) -> Setting:
    """The config of one of our own modules, which may have only the `known` keys."""
    setting = _ExpandedSetting(config, keys=("config",))
    setting.fields(known)
    return setting


def short_path(file: Path) -> str:
    """A path as short as the working folder allows."""
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def read_settings_file(file: Path) -> str:
    try:
        return read_text(file, short_path(file))
    except QPlanError as error:
        raise BundleError(str(error)) from None


class _Loader(yaml.SafeLoader):
    """Keeps as typed what YAML 1.1 would silently change: the key `on`, `0123`, `12:30`, `version: 1.10`, a date."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        for key, inner in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.tag = self.DEFAULT_SCALAR_TAG
            if key.value == "version" and re.fullmatch(r"\d+\.\d+0", str(inner.value)):
                inner.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.rpartition(":")[2]
        if kind == "timestamp" or (kind in ("int", "float") and re.search(r"^[-+]?0\d|:", str(node.value))):
            node.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_object(node, deep)


def parse_yaml(text: str, file: Path) -> Setting:
    try:
        lines = _key_lines(yaml.compose(text, yaml.SafeLoader), file)
        return Setting(yaml.load(text, _Loader), file, (), lines)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        opened = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
        hint = yaml_hint(text, line)
        raise BundleError(f"{short_path(file)}, line {line}: not valid YAML: {opened}{error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BundleError(f"{short_path(file)}, line {line}: remove the control character") from None
    except ValueError as error:
        raise BundleError(f"{short_path(file)}: not valid YAML: {error}; put that value in quotes") from None
    except RecursionError:
        raise BundleError(f"{short_path(file)}: an anchor holds an alias of itself") from None


def yaml_hint(text: str, line: int) -> str:
    """The end of a message about a YAML error at this line, if a common slip stands near it."""
    near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    return next((hint for mark, hint in _YAML_HINTS.items() if mark in near), "")


def parse_json(text: str, file: Path) -> Setting:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if not text.strip() or text.lstrip().startswith("```"):
            problem = "remove the Markdown fence" if text.strip() else "the file is empty"
            raise BundleError(f"{short_path(file)}, line {error.lineno}: not valid JSON: {problem}") from None
        raise BundleError(
            f"{short_path(file)}, line {error.lineno}: not valid JSON: {error.msg} (JSON has no comments and no "
            "trailing commas, takes straight double quotes, and doubles each backslash)"
        ) from None
    try:  # JSON's parser keeps no positions, but nearly all JSON is YAML
        lines = _key_lines(yaml.compose(text.replace("\t", " "), yaml.SafeLoader), file)
    except yaml.YAMLError:
        lines = {}
    return Setting(value, file, (), lines)


def _key_lines(node: yaml.Node | None, file: Path, keys: Keys = ()) -> dict[Keys, int]:
    """The line of each key and list entry. A repeated key is an error, where the parsers would keep the last."""
    entries: list[tuple[Any, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        entries = [(str(key.value), key, inner) for key, inner in node.value]
    elif isinstance(node, yaml.SequenceNode):
        entries = [(index, inner, inner) for index, inner in enumerate(node.value)]
    lines: dict[Keys, int] = {}
    for key, start, inner in entries:
        here = (*keys, key)
        line = start.start_mark.line + 1
        if here in lines:
            raise Setting(None, file, here, {here: line}).error(f"repeats line {lines[here]}: merge the two")
        lines |= {here: line} | _key_lines(inner, file, here)
    return lines
