"""The mounted tools as an orchestrator sees them. Amplifier's loops know only the Tool protocol."""

from __future__ import annotations

import inspect
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeGuard

from ..errors import PlanFailed, PlanInvalid
from ..modules.description import Module, Operation, Schema
from ..modules.tool_result import ToolResult
from ..plan import run_qplan
from ..planner.signatures import spell_name
from .hooks import CallData
from .wiring import mounted_modules, registry_for, with_grants

#: What the models' APIs allow as the name of a tool.
_API_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class LoopTools(Mapping[str, Any]):
    """The tools that are mounted now, by names that a model's API takes. A tool's mounted name finds it too."""

    def __init__(self, coordinator: Any) -> None:
        self._coordinator = coordinator
        self._mounted: dict[str, Any] = {}
        self._listed: dict[str, Any] = {}
        #: By either name.
        self._tools: dict[str, Any] = {}
        self._modules: dict[str, Module] = {}

    def __getitem__(self, name: str) -> Any:
        self._refresh()
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        self._refresh()
        return iter(self._listed)

    def __len__(self) -> int:
        self._refresh()
        return len(self._listed)

    def call_data(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        """A loop's event about a call, with what a plan's event would say of it, so that one hook serves both."""
        self._refresh()
        module = self._modules.get(str(data.get("tool_name")))
        if module is None:
            return data
        details: dict[str, Any] = {"tool_name": module.id}
        if operation := _operation(module, data.get("tool_input")):
            details["operation"] = operation.name
            details["read_only"] = operation.read_only
            details["harmless"] = operation.traits.harmless
        return CallData({**data, **details}, module.source)

    def _refresh(self) -> None:
        mounted = self._coordinator.get("tools")
        if mounted == self._mounted:
            return
        self._mounted = dict(mounted)
        self._listed = {}
        self._tools = {}
        self._modules = {}
        modules = mounted_modules(self._coordinator)
        for mounted_name, tool in mounted.items():
            module = modules.get(mounted_name)
            name = mounted_name
            if module is not None:  # Otherwise its schema cannot be read, which is for the loop to judge.
                name = _api_name(mounted_name, taken=mounted.keys() | self._listed.keys())
                if not _suits_a_loop(tool, name, module):
                    tool = ModuleTool(self._coordinator, name, module)
                self._modules[name] = self._modules[mounted_name] = module
            self._tools[name] = self._tools[mounted_name] = tool
            if module is None or not module.exclude_in_prompt:
                self._listed[name] = tool


class ModuleTool:
    """A module in any of qplan's forms as an Amplifier tool.

    A call is a plan of one line, so arguments, permissions and limits are checked. The loop itself tells the hooks.
    """

    def __init__(self, coordinator: Any, name: str, module: Module) -> None:
        self.name = name
        self._coordinator = coordinator
        self._module = module

    def __getattr__(self, name: str) -> Any:
        """The module's own attributes, such as its state."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._module.source, name)

    @cached_property
    def description(self) -> str:
        module = self._module
        lines = [module.description or module.id]
        for word in module.words:
            operation = module.operations[word]
            names = [name if each.required else f"{name}?" for name, each in operation.parameters.items()]
            lines.append(
                f"{module.op_key}={word} takes {', '.join(names) or 'nothing'}. {operation.description}".strip()
            )
        return "\n".join(lines)

    @cached_property
    def input_schema(self) -> Schema:
        own = getattr(self._module.source, "input_schema", None)
        return {"type": "object", "properties": {}, **own} if _is_plain(own) else _merged_schema(self._module)

    async def execute(self, input: dict[str, Any]) -> ToolResult:
        arguments = dict(input)
        operation = _operation(self._module, arguments)
        if operation and operation.wraps_params and isinstance(arguments.get("params"), dict):
            arguments = arguments.pop("params") | arguments
        params = {f"argument{number}": value for number, value in enumerate(arguments.values())}
        named = [f"{spell_name(name)}={param}" for name, param in zip(arguments, params)]
        source = " ".join([self._module.id, *named, "-> value\nreturn value"])
        options = with_grants(self._coordinator, {"params": params})
        try:
            ctx = await run_qplan(source, registry=registry_for(self._coordinator), **options)
        except PlanInvalid as invalid:
            problems = [f"{each.message} ({each.hint})" if each.hint else each.message for each in invalid.diagnostics]
            return ToolResult(False, error={"message": "; ".join(problems)})
        except PlanFailed as error:
            if error.in_doubt:
                error.message += " (the call may have had its effect: check before you make it again)"
            return ToolResult.of_error(error)
        return ToolResult(output=ctx.result)


def _api_name(name: str, taken: set[str]) -> str:
    if _API_NAME.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if _API_NAME.fullmatch(plain) and plain not in taken:
        return plain
    return f"{plain[:55]}_{zlib.crc32(ascii(name).encode()):08x}"


def _suits_a_loop(tool: Any, name: str, module: Module) -> bool:
    """Whether a loop can take the tool as it is, which holds for those that were written for Amplifier."""
    execute = getattr(tool, "execute", None)
    return (
        getattr(tool, "name", None) == name
        and hasattr(tool, "description")
        and _is_plain(getattr(tool, "input_schema", None))
        and inspect.iscoroutinefunction(execute)
        and "ToolResult" in str(inspect.signature(execute).return_annotation)
        and not any(operation.needs_access or operation.throttle for operation in module.operations.values())
    )


def _is_plain(schema: Any) -> TypeGuard[Schema]:
    """The APIs refuse a tool whose schema has alternatives at its top."""
    return isinstance(schema, dict) and schema.keys().isdisjoint(("oneOf", "anyOf", "allOf", "$ref"))


def _operation(module: Module, arguments: Any) -> Operation | None:
    word = arguments.get(module.op_key) if module.words and isinstance(arguments, Mapping) else None
    return module.operations.get(word) if isinstance(word, str | None) else None


def _merged_schema(module: Module) -> Schema:
    """One object with the arguments of all the module's operations."""
    operations = list(module.operations.values())
    variants: dict[str, list[Schema]] = {}
    definitions: Schema = {}
    for operation in operations:
        for name, parameter in operation.parameters.items():
            if parameter.schema not in variants.setdefault(name, []):
                variants[name].append(parameter.schema)
            for key in parameter.root.keys() & {"$defs", "definitions"}:
                definitions[key] = definitions.get(key, {}) | parameter.root[key]
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in variants.items()}
    required = [name for name in properties if all(_requires(operation, name) for operation in operations)]
    if any(operation.wraps_params for operation in operations):
        properties.pop("params", None)
        properties = {"params": {"type": "object", "properties": properties, "required": required}}
        required = []
    if module.op_key and module.words:
        properties = {module.op_key: {"type": "string", "enum": module.words}, **properties}
        if None not in module.operations:
            required.insert(0, module.op_key)
    return {"type": "object", "properties": properties, "required": required, **definitions}


def _requires(operation: Operation, name: str) -> bool:
    return name in operation.parameters and operation.parameters[name].required
