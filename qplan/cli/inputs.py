"""What a command reads: plans, params and files of modules."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import Any

from ..errors import PlanFailed, QPlanError
from ..values.text import from_json, to_json


def read_text(path: str, most: int | None = None) -> str:
    """A UTF-8 file, or standard input for `-`. Reading stops soon after `most` bytes."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            return file.read(-1 if most is None else most + 1)
    except OSError as error:
        raise QPlanError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise QPlanError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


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
    try:
        value = from_json(text)
    except PlanFailed:
        return text
    return text if type(value) in (int, float) and to_json(value) != text else value


def import_modules(name: str) -> ModuleType:
    """`-m FILE.py` or `-m package.module`"""
    from importlib.util import module_from_spec, spec_from_file_location

    is_file = name.endswith(".py")
    if is_file and not os.path.isfile(name):
        raise QPlanError(f"-m {name}: there is no such file")
    folder = os.path.dirname(os.path.abspath(name)) if is_file else os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if not is_file:
            return import_module(name)
        # A name of its own, since a user's file may be called json.py or email.py.
        spec: Any = spec_from_file_location(f"qplan_modules_{len(sys.modules)}", name)
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        from traceback import extract_tb

        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == os.path.abspath(name)]
        where = f" on line {lines[-1]}" if lines else ""
        raise QPlanError(f"-m {name} could not be imported: {type(error).__name__}{where}: {error}") from None
    return module
