"""Before Python 3.12, pydantic takes only the `TypedDict` of `typing_extensions`. This has it take `typing`'s too."""

from __future__ import annotations

import dataclasses
import sys
import types
import typing
from typing import Any, NotRequired, Required

import typing_extensions


def admit_typed_dicts(annotation: Any, seen: set[type] | None = None) -> None:
    """Give each `typing.TypedDict` anywhere in an annotation the hook by which a class tells pydantic its schema."""
    if sys.version_info >= (3, 12):
        return
    seen = set() if seen is None else seen
    for argument in typing.get_args(annotation):
        admit_typed_dicts(argument, seen)
    kind = typing.get_origin(annotation) or annotation
    if not isinstance(kind, type) or kind in seen or hasattr(kind, "__pydantic_serializer__"):
        return
    if not (typing_extensions.is_typeddict(kind) or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
        return
    seen.add(kind)
    hints = typing.get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)
    for hint in hints.values():
        admit_typed_dicts(hint, seen)
    if typing.is_typeddict(kind) and not hasattr(kind, "__get_pydantic_core_schema__"):
        twin = _twin(kind, hints)

        def schema_of_twin(source: Any, handler: Any) -> Any:
            arguments = typing.get_args(source)
            return handler.generate_schema(twin[arguments] if arguments else twin)

        kind.__get_pydantic_core_schema__ = staticmethod(schema_of_twin)  # type: ignore[attr-defined]


def _twin(kind: Any, hints: dict[str, Any]) -> Any:
    """The same `TypedDict`, made with `typing_extensions`."""
    fields = {}
    for name, hint in hints.items():
        is_settled = typing.get_origin(hint) in (Required, NotRequired) or name in kind.__required_keys__
        fields[name] = hint if is_settled else NotRequired[hint]
    members = {"__annotations__": fields, "__module__": kind.__module__, "__doc__": kind.__doc__}
    if hasattr(kind, "__pydantic_config__"):
        members["__pydantic_config__"] = kind.__pydantic_config__
    variables = getattr(kind, "__parameters__", ())
    generic = [typing.Generic[variables]] if variables else []  # type: ignore[index]
    bases = (typing_extensions.TypedDict, *generic)
    return types.new_class(kind.__name__, bases, exec_body=lambda body: body.update(members))
