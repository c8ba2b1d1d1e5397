# The public names. Type checkers read this file, and so does `__init__.py`.

from .agent.answer import Answer as Answer
from .agent.tool import PlanTool as PlanTool
from .changes import Change as Change
from .durable.records import RunWaiting as RunWaiting, StoreError as StoreError
from .durable.sqlite.store import RunStore as RunStore
from .environment import Environment as Environment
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
from .flows.records import Flow as Flow, Origins as Origins, Source as Source
from .host.bundle_files import load_bundle as load_bundle
from .host.coordinator import Coordinator as Coordinator
from .host.errors import BundleError as BundleError, MountError as MountError
from .host.protocols import HookResult as HookResult
from .host.session import Session as Session
from .mcp.client import connect_mcp as connect_mcp
from .modules.decorators import action as action, action_module as action_module
from .modules.registry import ModuleRegistry as ModuleRegistry
from .modules.tool_result import ToolResult as ToolResult
from .modules.typed import ReadPath as ReadPath, Trusted as Trusted, Url as Url, WritePath as WritePath
from .openapi import OpenApiError as OpenApiError, openapi_modules as openapi_modules
from .options import RunOptions as RunOptions
from .plan import (
    Plan as Plan,
    Validation as Validation,
    run_qplan as run_qplan,
    run_qplan_sync as run_qplan_sync,
    runQplan as runQplan,
    validate as validate,
)
from .planner.chat import ProviderError as ProviderError
from .planner.errors import (
    CannotPlan as CannotPlan,
    NeedsInput as NeedsInput,
    NotApproved as NotApproved,
    RepairsExhausted as RepairsExhausted,
)
from .planner.planner import Planner as Planner
from .planner.prompt import build_plan_prompt as build_plan_prompt, module_listing as module_listing
from .planner.providers import AnthropicChat as AnthropicChat, OpenAIChat as OpenAIChat
from .policy.limits import Limits as Limits
from .policy.permissions import Permissions as Permissions
from .runtime.call import Call as Call, Layer as Layer, Proceed as Proceed
from .runtime.context import Approval as Approval, ExecutionContext as ExecutionContext
from .runtime.control import Run as Run
from .stdlib_modules.sql import Sql as Sql
