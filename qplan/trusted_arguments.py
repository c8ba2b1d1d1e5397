"""The setting `trustedArguments`, which marks parameters as `Trusted` where the tool's own schema does not."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from .host.errors import MountError
from .modules.description import Module, Operation
from .modules.schemas import TRUSTED
from .settings import Setting
from .spelling import suggest


class TrustedArgument(NamedTuple):
    #: None stands for every tool that has such an argument.
    tool: str | None
    argument: str
    #: Where it is set, for errors.
    place: str


def read_trusted(setting: Setting) -> tuple[TrustedArgument, ...]:
    """Lists of arguments by tool, or one list of `argument` and `tool.argument`."""
    if isinstance(setting.value, dict):
        named = [(tool, each) for tool, names in setting.fields().items() for each in names.items()]
        return tuple(TrustedArgument(tool, each.text(), each.place) for tool, each in named)
    paths = [(each.text().rpartition("."), each.place) for each in setting.items()]
    return tuple(TrustedArgument(tool or None, argument, place) for (tool, _, argument), place in paths)


def by_tool(trusted: Iterable[TrustedArgument], modules: Mapping[str, Module]) -> dict[str, set[str]]:
    """The arguments to mark in each module. One that matches nothing is an error, since it would protect nothing."""
    found: dict[str, set[str]] = {}
    for tool, argument, place in trusted:
        if tool is not None and tool not in modules:
            raise MountError(f"{place}: trustedArguments names the tool '{tool}': {suggest(tool, modules, 'tools')}")
        names = [tool] if tool else modules
        operations = [(name, each) for name in names for each in modules[name].operations.values()]
        having = [name for name, each in operations if argument in each.parameters or (tool and each.extra)]
        if not having:
            hint = suggest(argument, {name: None for _, each in operations for name in each.parameters}, "arguments")
            raise MountError(f"{place}: trustedArguments names the argument '{argument}': {hint}")
        for name in having:
            found.setdefault(name, set()).add(argument)
    return found


def with_trusted(module: Module, arguments: Collection[str]) -> Module:
    return module._replace(operations={word: _marked(each, arguments) for word, each in module.operations.items()})


def _marked(operation: Operation, arguments: Collection[str]) -> Operation:
    parameters = dict(operation.parameters)
    for name in sorted(arguments):
        if parameter := operation.parameter(name):
            parameters[name] = parameter._replace(name=name, schema=parameter.schema | {TRUSTED: True}, trusted=True)
    return replace(operation, parameters=parameters)
