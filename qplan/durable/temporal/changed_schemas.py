"""Lets a replay on Temporal past the calls that it has made, though their modules now take other arguments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...errors import PlanFailed
from ...modules.arguments import fit, fit_all, parameter_for
from ...modules.description import Operation, Parameter
from ...modules.registry import ModuleRegistry
from ...values.shapes import ANY
from .differences import SentCall


def operation_of(registry: ModuleRegistry, module_id: str, name: str | None) -> Operation | None:
    module = registry.describe(module_id)
    return module and next((each for each in module.operations.values() if each.name == name), None)


def refusal(operation: Operation, arguments: dict[str, Any]) -> str | None:
    """Why the operation does not take these arguments, or None."""
    try:
        fitted = fit_all(operation, arguments)
        if operation.validate:
            operation.validate(fitted)
    except PlanFailed as error:
        return error.message
    return None


def have_changed(registry: ModuleRegistry, calls: Iterable[SentCall]) -> bool:
    """Whether a module would no longer take one of these calls as it was made."""
    for call in calls:
        operation = operation_of(registry, call.module, call.operation)
        if operation and (refusal(operation, call.arguments) or _misfits(operation, call.arguments)):
            return True
    return False


def widened(registry: ModuleRegistry, calls: Iterable[SentCall]) -> ModuleRegistry:
    """The same modules, but they take these calls as they were made, and say nothing of their results."""
    wider = ModuleRegistry(registry.descriptions(), stdlib=False)
    for call in calls:
        module = wider.describe(call.module)
        operation = operation_of(wider, call.module, call.operation)
        if module is None or operation is None:
            continue
        parameters = {
            name: parameter if name in call.arguments else parameter._replace(required=False)
            for name, parameter in operation.parameters.items()
        }
        parameters |= {name: Parameter(name, {}, ANY) for name in _misfits(operation, call.arguments)}
        traits = replace(operation.traits, result_like=None)
        wide = replace(operation, parameters=parameters, validate=None, output=ANY, traits=traits)
        operations = {word: wide if each is operation else each for word, each in module.operations.items()}
        wider.register(module._replace(operations=operations), replace=True)
    return wider


def _misfits(operation: Operation, arguments: dict[str, Any]) -> list[str]:
    """The names of the arguments that the operation would refuse or convert."""

    def fits(name: str, value: Any) -> bool:
        try:
            return bool(fit(value, parameter_for(operation, name), operation.traits.borrows) == value)
        except PlanFailed:
            return False

    return [name for name, value in arguments.items() if not fits(name, value)]
