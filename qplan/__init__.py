"""One small, checked plan from a language model instead of tool calls turn by turn.

>>> run_qplan_sync("math add a=2 b=3 -> sum").get("sum")
5
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# A wheel holds `grammar` and `stdlib_modules` inside this package; a checkout holds them beside it.
if not os.path.isdir(os.path.join(__path__[0], "grammar")):
    __path__.append(os.path.dirname(__path__[0]))

#: Where each public name lives. It is imported on first use, because start-up is most of a command's time.
_HOMES = {
    "errors": (
        *("Diagnostic", "LimitExceeded", "ModuleError", "PermissionDenied", "PlanAborted"),
        *("PlanFailed", "PlanInvalid", "PlanWaiting", "QPlanError"),
    ),
    "events": ("Event",),
    "policy.limits": ("Limits",),
    "policy.permissions": ("Permissions",),
    "modules.registry": ("ModuleRegistry",),
    "modules.forms": ("action_module",),
    "modules.typed": ("ReadPath", "Url", "WritePath", "action"),
    "plan": ("Plan", "Validation", "runQplan", "run_qplan", "run_qplan_sync", "validate"),
    "runtime.context": ("Approval", "ExecutionContext"),
    "runtime.control": ("Run",),
    "planner.prompt": ("build_plan_prompt", "module_listing"),
    "planner.planner": ("Planner",),
    "planner.providers": ("AnthropicChat", "OpenAIChat"),
    "host.bundle_files": ("load_bundle",),
    "host.coordinator": ("Coordinator",),
    "host.protocols": ("HookResult",),
    "modules.tool_result": ("ToolResult",),
    "mcp.client": ("connect_mcp",),
    "durable.sqlite.store": ("RunStore",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)

if TYPE_CHECKING:
    from .durable.sqlite.store import RunStore as RunStore
    from .errors import (
        Diagnostic as Diagnostic,
        LimitExceeded as LimitExceeded,
        ModuleError as ModuleError,
        PermissionDenied as PermissionDenied,
        PlanAborted as PlanAborted,
        PlanFailed as PlanFailed,
        PlanInvalid as PlanInvalid,
        PlanWaiting as PlanWaiting,
        QPlanError as QPlanError,
    )
    from .events import Event as Event
    from .host.bundle_files import load_bundle as load_bundle
    from .host.coordinator import Coordinator as Coordinator
    from .host.protocols import HookResult as HookResult
    from .mcp.client import connect_mcp as connect_mcp
    from .modules.forms import action_module as action_module
    from .modules.registry import ModuleRegistry as ModuleRegistry
    from .modules.tool_result import ToolResult as ToolResult
    from .modules.typed import ReadPath as ReadPath, Url as Url, WritePath as WritePath, action as action
    from .plan import (
        Plan as Plan,
        Validation as Validation,
        run_qplan as run_qplan,
        run_qplan_sync as run_qplan_sync,
        runQplan as runQplan,
        validate as validate,
    )
    from .planner.planner import Planner as Planner
    from .planner.prompt import build_plan_prompt as build_plan_prompt, module_listing as module_listing
    from .planner.providers import AnthropicChat as AnthropicChat, OpenAIChat as OpenAIChat
    from .policy.limits import Limits as Limits
    from .policy.permissions import Permissions as Permissions
    from .runtime.context import Approval as Approval, ExecutionContext as ExecutionContext
    from .runtime.control import Run as Run
else:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f".{home}", __name__), name))
        raise AttributeError(f"module 'qplan' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
