"""A smolagents `Tool`."""

from __future__ import annotations

from typing import Any

from ..description import Schema
from .tool import AgentTool

#: Its other types, such as "any" and "image", are not JSON Schema's.
_JSON_TYPES = ("string", "boolean", "integer", "number", "array", "object", "null")


def agent_tool(tool: Any) -> AgentTool:
    return AgentTool(
        name=tool.name,
        description=tool.description,
        input_schema={
            "properties": {name: _schema(declared) for name, declared in tool.inputs.items()},
            # There, "nullable" marks an input that may be left out.
            "required": [name for name, declared in tool.inputs.items() if not declared.get("nullable")],
        },
        output_schema=tool.output_schema or _schema({"type": _result_type(tool)}) or None,
        execute=lambda arguments, ctx: tool(**arguments),
    )


def _result_type(tool: Any) -> str:
    """smolagents calls any class that it does not know an "object"."""
    return "any" if tool.output_type == "object" else str(tool.output_type)


def _schema(declared: dict[str, Any]) -> Schema:
    schema = {key: value for key, value in declared.items() if key not in ("type", "nullable")}
    given = declared.get("type", "any")
    types = [given] if isinstance(given, str) else [*given]
    if declared.get("nullable") and "null" not in types:
        types.append("null")
    if all(each in _JSON_TYPES for each in types):
        schema["type"] = types[0] if len(types) == 1 else types
    return schema
