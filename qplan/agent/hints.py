"""What modules with no output schema are likely to give: learnt from their answers, or told by the host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..modules.description import Module, Operation, Schema
from ..modules.registry import ModuleRegistry
from ..modules.schemas import Schemas
from ..planner.samples import shape_of
from ..spelling import suggest
from ..values import Future, plain_copy, shapes
from ..values.shapes import Shape

if TYPE_CHECKING:
    from ..runtime.call import Call, Proceed

#: How many answers of an operation are looked at. After those its calls cost nothing extra.
_ANSWERS = 5
_TYPES = {
    shapes.NULL: "null",
    shapes.BOOL: "boolean",
    shapes.INT: "integer",
    shapes.FLOAT: "number",
    shapes.TEXT: "string",
    shapes.LIST: "array",
    shapes.OBJECT: "object",
}


def told_schemas(
    registry: ModuleRegistry, schemas: Mapping[str, Schema], examples: Mapping[str, Any]
) -> dict[str, Schema]:
    """The host's schemas and examples as schemas, by the label of an operation: "search", or "crm search"."""
    told = {label: schema_of(shape_of(plain_copy(each), in_full=True)) for label, each in examples.items()}
    for label, schema in schemas.items():
        if not isinstance(schema, dict):
            raise TypeError(f"the schema for '{label}' must be a JSON Schema as a dict, not {type(schema).__name__}")
        told[label] = schema
    for label in told:
        module = registry.describe(label.partition(" ")[0])
        labels = [each.label for each in module.operations.values()] if module else registry.ids()
        if label not in labels:
            raise ValueError(f"there is no call '{label}' to give a result's shape ({suggest(label, labels, 'calls')})")
    return told


def with_schemas(module: Module, schemas: Mapping[str, Schema]) -> Module:
    """The module as if its operations had declared these output schemas."""
    changed = {
        word: replace(operation, output=Schemas(schema).shape(schema), output_schema=schema)
        for word, operation in module.operations.items()
        if (schema := schemas.get(operation.label))
    }
    return module._replace(operations={**module.operations, **changed}) if changed else module


def schema_of(shape: Shape | None) -> Schema:
    """A JSON Schema that says what a shape says."""
    if shape is None or shape.kinds & shapes.DATA == shapes.DATA:
        return {}
    schema: Schema = {"type": [name for kind, name in _TYPES.items() if shape.kinds & kind]}
    if shape.kinds & shapes.LIST:
        schema["items"] = schema_of(shape.item)
    if shape.kinds & shapes.OBJECT:
        schema["properties"] = {name: schema_of(inner) for name, inner in shape.fields.items()}
        schema["additionalProperties"] = False if shape.closed else schema_of(shape.rest)
    return schema


def _is_vague(shape: Shape | None) -> bool:
    """Whether a result's type says as little as `Any`, `dict` or `list[dict]` does."""
    if shape is None or shape.kinds & shapes.DATA == shapes.DATA:
        return True
    if shape.kinds & shapes.LIST and _is_vague(shape.item):
        return True
    return bool(shape.kinds & shapes.OBJECT) and not shape.fields and _is_vague(shape.rest)


class Hints:
    """One conversation's hints, as output schemas by the label of an operation."""

    def __init__(self, registry: ModuleRegistry, told: Mapping[str, Schema], learnt: Mapping[str, Schema]) -> None:
        self._registry = registry
        self._told = told
        self.learnt = dict(learnt)
        self._counts: Counter[str] = Counter()

    def about(self, operations: Iterable[Operation]) -> dict[str, Schema]:
        """The hints on these operations."""
        if not self.learnt and not self._told:
            return {}
        labels = [operation.label for operation in operations]
        return {label: schema for label in labels if (schema := self._told.get(label) or self.learnt.get(label))}

    def wants(self, operations: Iterable[Operation]) -> bool:
        """Whether there is something to learn from the answers of any of these."""
        return any(map(self._wants, operations))

    def _wants(self, operation: Operation) -> bool:
        traits = operation.traits
        if self._counts[operation.label] >= _ANSWERS or operation.label in self._told:
            return False
        if traits.result_like or traits.result_schema_in or not _is_vague(operation.output):
            return False
        return not self._registry.is_standard(operation.module)  # What `http get` gives depends on its arguments.

    def doubt(self, operations: Iterable[Operation]) -> None:
        """Learn from these again, since a plan expects something else of them."""
        for operation in operations:
            del self._counts[operation.label]

    async def layer(self, call: Call, proceed: Proceed) -> Any:
        result = await proceed(call)
        if self._wants(call.operation) and type(result) is not Future and result not in (None, [], {}):
            label = call.operation.label
            self._counts[label] += 1
            shape = shape_of(result)
            if earlier := self.learnt.get(label):
                shape = shapes.union(Schemas(earlier).shape(earlier), shape)
            self.learnt[label] = schema_of(shape)
        return result
