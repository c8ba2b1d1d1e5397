"""Holding a plan's result to a Python type: by its shapes before the run, and by pydantic after it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import pydantic

from ..check.facts import Checked
from ..errors import Diagnostic, PlanFailed
from ..modules.schemas import Schemas, kinds_of, properties, required_names
from ..spelling import closest
from ..syntax import nodes as n
from ..syntax.written import constant
from ..values import shapes as s, to_json
from ..values.paths import MISSING, spell
from ..values.shapes import Shape

_CODE = "output-type"
_MOST_PROBLEMS = 5
_Path = tuple[str | int, ...]


class OutputType:
    """Any type that pydantic can read from JSON."""

    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            self._schema = self._adapter.json_schema()
        except pydantic.PydanticUserError as error:
            raise TypeError(f"output_type must be a type that JSON can hold, and {kind!r} is not") from error
        self._schemas = Schemas(self._schema)

    @property
    def instruction(self) -> str:
        schema = json.dumps(self._schema, ensure_ascii=False, separators=(",", ":"))
        return f"The plan must end with `return`, outside any step, and give a value that fits this schema:\n{schema}"

    def read(self, result: Any) -> Any:
        """A result as an instance of the type. Raises `PlanFailed`, with no value in its message."""
        try:
            return self._adapter.validate_json(to_json(result))
        except pydantic.ValidationError as error:
            problems = [f"{spell('result', each['loc'])}: {each['msg']}" for each in error.errors()[:_MOST_PROBLEMS]]
            failure = PlanFailed(f"the result does not fit the output type ({'; '.join(problems)})")
            failure.code = _CODE
            raise failure from None

    def diagnostics(self, checked: Checked) -> Iterator[Diagnostic]:
        """An error for each way to the plan's end on which the result cannot fit."""
        source = checked.tree.source
        for node in n.walk(checked.tree.body, not_into=(n.Step,)):
            if isinstance(node, n.Return) and (problem := self._problem(node, checked)):
                yield source.diagnostic(node, _CODE, problem)
        if _may_run_out(checked.tree.body) and self._misfit(s.A_NULL, self._schema, ()):
            hint = "end it with `return` or `fail`; inside a step, `return` ends only the step"
            yield source.diagnostic(None, _CODE, "the plan can end without returning its result", hint)

    def _problem(self, node: n.Return, checked: Checked) -> str | None:
        shapes = checked.facts.shapes
        match node.items:
            case ():
                shape = s.A_NULL
            case (only,) if not isinstance(only, n.Argument):
                if (value := constant(only)) is not MISSING:
                    return self._problem_with(value)
                shape = shapes.get(only, s.ANY)
            case _:
                named = [item for item in node.items if isinstance(item, n.Argument | n.Name)]
                values = {item.name: item.value if isinstance(item, n.Argument) else item for item in named}
                shape = s.object_shape({name: shapes.get(value, s.ANY) for name, value in values.items()})
        return self._misfit(shape, self._schema, ())

    def _problem_with(self, value: Any) -> str | None:
        try:
            self.read(value)
        except PlanFailed as error:
            return error.message
        return None

    def _misfit(self, shape: Shape, schema: Any, path: _Path) -> str | None:
        """Why no value of this shape fits, or None if some may."""
        variants = self._schemas.variants(schema)
        found = shape.kinds & ~s.NULL or shape.kinds  # What may be null is judged by what else it may be.
        if found & s.NUMBER:
            found |= s.NUMBER  # Only the run can tell whether a number is whole.
        fitting = [variant for variant in variants if kinds_of(variant) & found]
        if found and not fitting:
            wanted = s.union_of([Shape(kinds_of(variant)) for variant in variants]).kinds
            return f"{spell('result', path)} must be {s.name_kinds(wanted)}, but this is {s.name_kinds(shape.kinds)}"
        problems = [self._misfit_inside(shape, found, variant, path) for variant in fitting]
        return problems[0] if problems and all(problems) else None

    def _misfit_inside(self, shape: Shape, found: int, schema: dict[str, Any], path: _Path) -> str | None:
        if found == s.LIST and shape.item and "prefixItems" not in schema:
            return self._misfit(shape.item, schema.get("items"), (*path, 0))
        if found != s.OBJECT:
            return None
        fields = properties(schema)
        absent = fields.keys() - shape.fields.keys() if shape.closed else set()
        for name, inner in shape.fields.items():
            allowed = fields.get(name, schema.get("additionalProperties"))
            meant = None if name in fields else closest(name, absent)
            if allowed is False or meant:  # pydantic would drop a misspelled field in silence.
                return f"{spell('result', path)} has no field '{name}'" + (
                    f": did you mean '{meant}'?" if meant else ""
                )
            if problem := self._misfit(inner, allowed, (*path, name)):
                return problem
        missing = [name for name in required_names(schema) if name in absent]
        return f"{spell('result', path)} lacks the field '{missing[0]}'" if missing else None


def _may_run_out(body: n.Body) -> bool:
    """Whether a path clearly leads past the last statement. Where loops and jumps leave that open, the run tells."""
    for node in body:
        if isinstance(node, n.Return | n.Fail | n.Jump):
            return False
        if isinstance(node, n.While) and constant(node.condition) is True:
            return False
        if isinstance(node, n.Block) and not _may_run_out(node.body):
            return False
        has_else = isinstance(node, n.If) and node.arms[-1].condition is None
        if isinstance(node, n.If) and has_else and not any(_may_run_out(arm.body) for arm in node.arms):
            return False
    return True
