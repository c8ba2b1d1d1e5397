"""Fitting arguments to what an operation declares. The checker does it for constants, the dispatcher for the rest."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any

from ..errors import PlanFailed
from ..spelling import suggest
from ..values import shapes
from ..values.budget import spend
from ..values.kinds import describe
from ..values.numbers import is_whole, parse_number
from ..values.paths import MISSING, spell
from ..values.plain import plain_copy, python_copy
from ..values.shapes import ANY, KIND_OF, Shape
from ..values.text import to_text
from .description import Module, Operation, Parameter, Runner
from .schemas import TAKES_DECIMALS, Schemas


def select(module: Module, word: Any) -> Operation:
    """The operation that a word, or None, stands for."""
    if word is not None and type(word) is not str:
        raise PlanFailed(f"the operation of '{module.id}' must be text, but got {describe(word)}")
    operation = module.operations.get(word if module.words else None)
    if operation is not None:
        return operation
    if word is None:
        raise PlanFailed(f"'{module.id}' needs an operation: one of {', '.join(module.words)}")
    raise PlanFailed(f"'{module.id}' has no operation '{word[:60]}': {suggest(word, module.words, 'operations')}")


def parameter_for(operation: Operation, name: str) -> Parameter:
    parameter = operation.parameters.get(name)
    if parameter is not None:
        return parameter
    if operation.extra is not None:
        return operation.extra._replace(name=name)
    hint = suggest(name, operation.parameters, "arguments")
    raise PlanFailed(f"'{operation.label}' has no argument '{name}': {hint}")


def fit_all(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments about which nothing was proved, as the operation takes them."""
    fitted = {
        name: fit(value, parameter_for(operation, name), operation.traits.borrows) for name, value in arguments.items()
    }
    fitted = {name: value for name, value in fitted.items() if value is not MISSING}
    for name, parameter in operation.parameters.items():
        if parameter.required and name not in fitted:
            raise PlanFailed(f"'{operation.label}' needs the argument '{name}'")
    return fitted


def targets(parameter: Parameter | None, value: Any) -> list[tuple[str, str]]:
    """The paths and URLs in an argument, as pairs of a permission and a target."""
    found: list[tuple[str, str]] = []

    def note(access: str, target: str) -> str:
        found.append((access, target))
        return target

    _with_targets(parameter, value, note)
    return found


def call_targets(operation: Operation, arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """The `targets` of a whole call, with those that it leaves to their defaults."""
    given = _with_default_targets(operation, arguments)
    return [each for name, value in given.items() for each in targets(operation.parameter(name), value)]


def _with_targets(parameter: Parameter | None, value: Any, change: Callable[[str, str], str]) -> Any:
    if parameter is None or not parameter.access:
        return value
    return Schemas(parameter.root, effort=math.inf).with_targets(parameter.schema, value, change)


def _with_default_targets(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """A path or URL that a plan leaves to its default is held to the permissions too."""
    schemas = {name: each.schema for name, each in operation.parameters.items() if each.access}
    return {name: schema["default"] for name, schema in schemas.items() if schema.get("default")} | arguments


def with_paths_from_root(operation: Operation) -> Runner:
    """Its `run`, with relative paths made to start at the permissions' root.

    That is where they were checked. The module itself would look for them in the working folder.
    """

    def run(arguments: dict[str, Any], ctx: Any) -> Any:
        root = os.path.abspath(ctx.permissions.root or ".")

        def from_root(access: str, target: str) -> str:
            return target if access == "net" else os.path.join(root, target)

        if root != os.getcwd():
            arguments = {
                name: _with_targets(operation.parameter(name), value, from_root)
                for name, value in _with_default_targets(operation, arguments).items()
            }
        return operation.run(arguments, ctx)

    return run


def types_that_fit(parameter: Parameter) -> frozenset[type]:
    """The types of the values that `fit` would give back as they are, with no further look."""
    kinds = 0 if parameter.choices or parameter.validate else parameter.shape.kinds
    return frozenset(kind for kind in (type(None), bool, int, str) if KIND_OF[kind] & kinds)


def fit(value: Any, parameter: Parameter, borrows: bool) -> Any:
    """A value as its parameter takes it, or `MISSING` for a null that leaves an optional argument out."""
    shape = parameter.shape
    kind = KIND_OF[type(value)]
    if value is None and not parameter.required and not shape.kinds & shapes.NULL:
        return MISSING
    if kind == shapes.FUTURE and not borrows:
        value.refuse()
    if shape is not ANY:
        value = _convert(value, shape, (parameter.name,))
        kind = KIND_OF[type(value)]
    keeps_digits = borrows or TAKES_DECIMALS in parameter.root
    if kind == shapes.FLOAT or (kind & (shapes.LIST | shapes.OBJECT) and not borrows):
        value = plain_copy(value) if keeps_digits else python_copy(value)
    if parameter.choices and value is not None and not _among(value, parameter.choices):
        spelled = [to_text(choice) for choice in parameter.choices]
        hint = suggest(value if type(value) is str else "", spelled, "choices")
        raise PlanFailed(f"'{parameter.name}' cannot be {describe(value)}: {hint}")
    if parameter.validate:
        parameter.validate(python_copy(value) if keeps_digits else value)  # The validator knows only plain numbers.
    return value


def _among(value: Any, choices: tuple[Any, ...]) -> bool:
    return any(value == choice and (type(value) is bool) == (type(choice) is bool) for choice in choices)


def _convert(value: Any, shape: Shape, path: tuple[Any, ...]) -> Any:
    """The value with numeric text as numbers, and numbers as text, where the shape asks for that."""
    kind = KIND_OF[type(value)]
    wanted = shape.kinds
    if kind == shapes.LIST and wanted & kind:
        item = shape.item
        if item is None or item is ANY:
            return value
        spend(len(value))
        flat = not item.fields and item.item in (None, ANY, shapes.NOTHING) and item.rest in (None, ANY, shapes.NOTHING)
        if flat and all(KIND_OF[found] & item.kinds for found in set(map(type, value))):
            return value
        return [_convert(inner, item, (*path, index)) for index, inner in enumerate(value)]
    if kind == shapes.OBJECT and wanted & kind:
        return _convert_object(value, shape, path)
    if wanted & kind or (kind == shapes.INT and wanted & shapes.FLOAT):
        return value
    if kind & shapes.NUMBER and wanted & shapes.INT and is_whole(value):
        return int(value)
    if kind & shapes.NUMBER and wanted & shapes.TEXT:
        return to_text(value)
    number = parse_number(value) if kind == shapes.TEXT else None
    if number is not None and (wanted & shapes.FLOAT or (wanted & shapes.INT and is_whole(number))):
        return plain_copy(number) if wanted & shapes.FLOAT else int(number)
    raise PlanFailed(f"'{spell(path[0], path[1:])}' must be {shapes.name_kinds(wanted)}, but got {describe(value)}")


def _convert_object(value: dict[str, Any], shape: Shape, path: tuple[Any, ...]) -> dict[str, Any]:
    if not shape.fields and shape.rest in (None, ANY):
        return value
    spend(len(value))
    result = {}
    for name, inner in value.items():
        field = shape.fields.get(name) or shape.rest or ANY
        if not field.kinds:
            raise PlanFailed(
                f"'{spell(path[0], path[1:])}' has no field '{name}': {suggest(name, shape.fields, 'fields')}"
            )
        if inner is not None or field.kinds & shapes.NULL or name not in shape.fields:
            result[name] = _convert(inner, field, (*path, name))
    return result
