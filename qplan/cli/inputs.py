"""What a command reads: plans, params and files of modules."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import PlanFailed, QPlanError
from ..files import read_text
from ..values.maybe_json import json_or_text
from ..values.numbers import NUMBER_TYPES, shortest_text
from ..values.text import from_json


def read_params(pairs: Iterable[str], file: str | None) -> dict[str, Any]:
    """`--params FILE`, and over it each `-p name=value`."""
    try:
        params = {} if file is None else from_json(read_text(file))
    except PlanFailed as error:
        raise QPlanError(f"{file}: {error.message}") from None
    if type(params) is not dict:
        raise QPlanError(f'{file} must hold one JSON object, such as {{"name": "value"}}')
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.strip():
            raise QPlanError(f"-p takes name=value, not {pair!r}")
        params[name.strip()] = _value(text)
    return params


def _value(text: str) -> Any:
    """JSON if it is JSON, else text. A number must print back the same, so that a version like 2.10 stays text."""
    if text.lower() in ("true", "false"):  # As text, Python's `False` and a spreadsheet's `FALSE` would be true.
        return text.lower() == "true"
    value = json_or_text(text)
    return text if type(value) in NUMBER_TYPES and shortest_text(value) != text else value


def import_modules(name: str) -> ModuleType:
    """`-m FILE.py` or `-m package.module`"""
    from ..importing import add_search_folder, import_path

    is_file = name.endswith(".py")
    if is_file and not os.path.isfile(name):
        raise QPlanError(f"-m {name}: there is no such file")
    try:
        if is_file:
            return import_path(Path(name))
        add_search_folder(os.getcwd())
        return import_module(name)
    except (Exception, SystemExit) as error:
        from traceback import extract_tb

        frames = extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if os.path.realpath(frame.filename) == os.path.realpath(name)]
        where = f" on line {lines[-1]}" if lines else ""
        raise QPlanError(f"-m {name} could not be imported: {type(error).__name__}{where}: {error}") from None
