"""A registry as an MCP server: its client writes one plan where it would have made many calls."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Unpack

from mcp import types
from mcp.server import Server

from ..errors import PlanFailed, PlanInvalid, QPlanError
from ..modules.registry import ModuleRegistry
from ..options import HostOptions, check_options
from ..plan import check_plan
from ..planner.prompt import build_plan_prompt
from ..policy.redaction import Redactor
from ..runtime.context import ExecutionContext

#: An answer goes into a model's context, so each part of it has at most this many characters.
_LARGEST_PART = 50_000
_PLAN_INPUT = {
    "type": "object",
    "properties": {
        "plan": {"type": "string", "description": "The text of the plan."},
        "params": {"type": "object", "description": "Values that the plan reads as variables."},
    },
    "required": ["plan"],
    "additionalProperties": False,
}
_RUN = (
    "Run one plan: a small program that calls the modules below, with loops, conditions and parallel calls. It is "
    "checked first, and nothing runs if it has errors. End it with `return` and only what you need to see. "
    "If this description is cut off, plan_guide gives all of it.\n\n"
)


def plan_server(registry: ModuleRegistry, **options: Unpack[HostOptions]) -> Server[Any]:
    """An SDK server with the tools `run_plan`, `check_plan` and `plan_guide`. The options are those of `Plan.run`."""
    check_options(options, HostOptions)
    guide = build_plan_prompt(registry=registry)
    read_only = types.ToolAnnotations(read_only_hint=True)
    tools = [
        types.Tool(name="run_plan", description=_RUN + guide, input_schema=_PLAN_INPUT),
        types.Tool(
            name="check_plan",
            description="Check a plan, and list the modules, files and hosts that it may touch. Nothing runs.",
            input_schema=_PLAN_INPUT,
            annotations=read_only,
        ),
        types.Tool(
            name="plan_guide",
            description="How to write a plan, and the modules that it can call.",
            input_schema={"type": "object", "properties": {}},
            annotations=read_only,
        ),
    ]

    async def list_tools(ctx: Any, request: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(ctx: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        if request.name == "plan_guide":
            return types.CallToolResult(content=[types.TextContent(text=guide)])
        answer = await _answer(request.name, request.arguments or {}, registry, options)
        # Half of a surrogate pair cannot be written, and the SDK would end the connection over it.
        text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
        content: list[types.ContentBlock] = [types.TextContent(text=text)]
        return types.CallToolResult(content=content, structured_content=json.loads(text), is_error="error" in answer)

    return Server("qplan", version=version("qplan"), on_list_tools=list_tools, on_call_tool=call_tool)


async def _answer(
    tool: str, arguments: Mapping[str, Any], registry: ModuleRegistry, options: HostOptions
) -> dict[str, Any]:
    source = arguments.get("plan")
    params = arguments.get("params") or {}
    output = io.StringIO()
    if tool not in ("run_plan", "check_plan"):
        return {"status": "invalid", "error": {"message": "the tools are run_plan, check_plan and plan_guide"}}
    if not isinstance(source, str) or not isinstance(params, dict) or arguments.keys() - {"plan", "params"}:
        return {"status": "invalid", "error": {"message": "pass `plan` as text and, if needed, `params` as an object"}}
    try:
        plan = await check_plan(source, registry=registry, params=params, **options)
        warnings = {"diagnostics": [each._asdict() for each in plan.diagnostics]} if plan.diagnostics else {}
        if tool == "check_plan":
            return {"status": "valid", "effects": {k: list(v) for k, v in plan.effects._asdict().items()}} | warnings
        printing = options.copy()
        printing["output"] = output
        return _outcome(await plan.run(params=params, **printing), output) | warnings
    except PlanInvalid as invalid:
        diagnostics = [each._asdict() for each in invalid.diagnostics]
        return {"status": "invalid", "error": {"message": str(invalid)}, "diagnostics": diagnostics}
    except PlanFailed as failed:
        error = {key: getattr(failed, key) for key in ("code", "module", "line", "step")}
        error["message"] = Redactor().text(failed.message)[:_LARGEST_PART]
        return _outcome(failed.ctx, output) | {"error": error}
    except QPlanError as other:
        return {"status": "failed", "error": {"message": str(other)}}


def _outcome(ctx: ExecutionContext | None, output: io.StringIO) -> dict[str, Any]:
    """What the plan returned and printed. Only a plan that returned nothing shows its variables."""
    if ctx is None:
        return {"status": "failed"}
    result = ctx.result
    answer = {"status": ctx.status, "result": _fitted(result), "output": _fitted(output.getvalue())}
    if result is None:
        variables = ctx.to_dict()
        share = _LARGEST_PART // max(len(variables), 1)
        answer["variables"] = {name: _fitted(value, share) for name, value in variables.items()}
    return answer


def _fitted(value: Any, most: int = _LARGEST_PART) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= most else {"too_large": f"{len(text):,} characters", "start": text[: most // 10]}
