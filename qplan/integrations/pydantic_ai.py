"""Plans for a pydantic-ai agent: `Agent(model, tools=…, capabilities=[PlanMode()])`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import (
    AgentRunError,
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    RunCancelled,
    SkipToolExecution,
    ToolFailedError,
    ToolRetryError,
    UnexpectedModelBehavior,
    UserError,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserContent,
)
from pydantic_ai.models import ModelRequestContext

from ..errors import ModuleError
from ..modules.agent_tools.pydantic_ai import call_tool, of_definition, tool_error
from ..modules.agent_tools.tool import refusal
from ..options import HostOptions
from ..runtime.waiting import wind_up
from .failures import FAILURE, described, failure_from
from .notes import ToolCall, calls_of, is_from_plan, new_id
from .plans import (
    FIND_DESCRIPTION,
    FIND_MODULES,
    RUN_PLAN,
    Escape,
    HandOver,
    Offer,
    Plans,
    Results,
    Selection,
    note_paused_changes,
)

#: The key of the note in the metadata of a plan's answer.
_NOTE = "qplan"
_PAUSED = {"status": "waiting"}
#: The errors that end the agent's run, whichever call they come from.
_ENDINGS = (AgentRunError, UserError)


class PlanMode(AbstractCapability[Any]):
    """Offers the model `run_plan` in place of the agent's tools. See `docs/frameworks.md`.

    `tools` chooses those that go into plans, and `read_only` those that change nothing. `options` are run options.
    """

    def __init__(
        self, *, tools: Selection | None = None, read_only: Selection = (), **options: Unpack[HostOptions]
    ) -> None:
        self._plans: Plans[ToolDefinition] = Plans(of_definition, tools, read_only, **options)
        self._start_run()

    def _start_run(self) -> None:
        #: The note of this run's last plan, which reaches the history only when all the calls of its turn have ended.
        self._note: Mapping[str, Any] | None = None
        #: What the tools that are handed over have raised, so that none has to be called again to raise it.
        self._deferrals: dict[str, Exception] = {}
        #: The ids of the calls that a plan is making itself.
        self._in_flight: set[str] = set()
        #: Whether a plan is running. If it is cut short, it tells of its changes itself.
        self._is_in_plan = False

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._start_run()
        return own

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([_bound(_RUN_PLAN, self._run_plan), _bound(_FIND_MODULES, self._find_modules)])

    def _offer(self, ctx: RunContext[Any]) -> Offer:
        tools = ctx.tools.values()
        return self._plans.offer([each for each in tools if self._plans.takes(each.name) and _fits(each, ctx)])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """The agent keeps all its tools, so that a call can be handed over. Only the model sees them folded."""
        offer = self._offer(ctx)
        parameters = request_context.model_request_parameters
        shown = [
            replace(each, description=offer.blank.description) if each.name == RUN_PLAN else each
            for each in parameters.function_tools
            if each.name not in offer.tools and (each.name != FIND_MODULES or offer.blank.needs_find)
        ]
        request_context.model_request_parameters = replace(parameters, function_tools=shown)
        request_context.messages = _as_the_model_saw_them(request_context.messages)
        return request_context

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        """While a plan is paused, it takes the model's turns: one for the calls that it hands over, one to go on."""
        answer, later = _last_answer(ctx.messages)
        if answer is None or not (calls := calls_of(answer.metadata[_NOTE])):
            return await handler(request_context)
        ctx.usage.requests -= 1  # The agent counts this turn, but no model was asked.
        if any(getattr(part, "tool_call_id", None) == calls[0].id for part in later):
            return ModelResponse([ToolCallPart(RUN_PLAN, {"plan": answer.metadata[_NOTE]["paused"]["plan"]}, new_id())])
        return ModelResponse([ToolCallPart(call.name, call.arguments, call.id) for call in calls])

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        deferral = self._deferrals.pop(call.tool_call_id, None)
        if deferral and not ctx.tool_call_approved:
            raise deferral
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        """The error of a call that was handed over becomes its result, so that it reaches the plan."""
        if not is_from_plan(call.tool_call_id) or call.tool_name == RUN_PLAN or call.tool_call_id in self._in_flight:
            return await handler(args)
        try:
            return await handler(args)
        except (ApprovalRequired, CallDeferred, SkipToolExecution):
            raise
        except Exception as error:
            own = _as_the_tool_raised_it(error)
            if isinstance(own, _ENDINGS):
                raise
            assert ctx.tool_manager
            ctx.tool_manager.failed_tools.discard(call.tool_name)  # It costs none of the agent's retries.
            text, details = described(own, call.tool_name)
            part = ToolReturnPart(
                call.tool_name, text, call.tool_call_id, outcome="failed", metadata={FAILURE: details}
            )
            raise ToolFailedError(part) from error

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> Any:
        try:
            return await handler()
        except BaseException as error:
            note = self._last_note(ctx)
            if note and calls_of(note) and not self._is_in_plan:
                note_paused_changes(error, note, _results(ctx.messages))
            raise

    async def _find_modules(self, ctx: RunContext[Any], query: str) -> str:
        return self._plans.find(self._offer(ctx), self._last_note(ctx), query)

    def _last_note(self, ctx: RunContext[Any]) -> Mapping[str, Any] | None:
        answer, _ = _last_answer(ctx.messages)
        return self._note or (answer.metadata[_NOTE] if answer else None)

    async def _run_plan(self, ctx: RunContext[Any], plan: str) -> Any:
        earlier = self._last_note(ctx)
        dispatch = _Dispatch(ctx, self._deferrals, self._in_flight)
        self._is_in_plan = True
        if earlier and is_from_plan(ctx.tool_call_id):
            turn = await self._plans.resume(earlier, _results(ctx.messages), dispatch)
        else:
            turn = await self._plans.run(self._offer(ctx), earlier, plan, dispatch)
        self._is_in_plan = False
        content = turn.answer.to_dict() if turn.answer else _PAUSED
        if turn.note is None:
            return content
        self._note = turn.note
        return ToolReturn(content, content=dispatch.content or None, metadata={_NOTE: turn.note})


class _Dispatch:
    """Makes a plan's calls with the agent's own `ToolManager`."""

    def __init__(self, ctx: RunContext[Any], deferrals: dict[str, Exception], in_flight: set[str]) -> None:
        assert ctx.tool_manager
        self._ctx = ctx
        self._manager = replace(ctx.tool_manager, ctx=ctx)
        self._deferrals = deferrals
        self._in_flight = in_flight
        self._all_in_turn = self._manager.get_parallel_execution_mode() == "sequential"
        self._turn = asyncio.Lock()
        #: The slot of `max_tool_concurrency` that `run_plan` holds, and lends to one of its calls at a time.
        self._own_slot = asyncio.Lock()
        #: What the tools want the model to see besides their results, such as images.
        self.content: list[UserContent] = []

    async def __call__(self, call: ToolCall) -> Any:
        part = ToolCallPart(call.name, call.arguments, call.id)
        self._in_flight.add(call.id)
        has_started = False
        try:
            is_in_turn = self._all_in_turn or self._manager.is_sequential(part)
            async with self._turn if is_in_turn else nullcontext(), self._slot(call.name):
                self._check_limit()
                has_started = True
                result = await call_tool(self._manager, part)
        except (ApprovalRequired, CallDeferred) as deferral:
            self._deferrals[call.id] = deferral
            raise HandOver from None
        except _ENDINGS as error:
            raise Escape(in_doubt=has_started) from error
        finally:
            self._in_flight.discard(call.id)
        if not isinstance(result, ToolReturn):
            return result
        self.content += [result.content] if isinstance(result.content, str) else result.content or ()
        return result.return_value

    def _slot(self, name: str) -> AbstractAsyncContextManager[None]:
        """To wait only for the agent's slots could be to wait for ever, since plans may hold them all."""
        if getattr(self._manager, "_tool_concurrency_limiter", True) is None:  # This only saves time.
            return nullcontext()
        if not self._own_slot.locked():
            return self._own_slot
        return _first_free(self._own_slot, self._manager.acquire_tool_call_capacity(name))

    def _check_limit(self) -> None:
        """The agent counts a call when it has ended, and `run_plan` is one too."""
        limits, usage = self._ctx.usage_limits, self._ctx.usage
        if limits is None or limits.tool_calls_limit is None:
            return
        limits.check_before_tool_call(replace(usage, tool_calls=usage.tool_calls + len(self._in_flight) + 1))


@asynccontextmanager
async def _first_free(*slots: AbstractAsyncContextManager[None]) -> AsyncIterator[None]:
    """Hold whichever slot is free first. Each is entered and left in a task of its own, as a limiter requires."""
    winner: asyncio.Future[object] = asyncio.Future()

    async def hold(slot: AbstractAsyncContextManager[None]) -> None:
        try:
            async with slot:
                if not winner.done():
                    winner.set_result(asyncio.current_task())
                    await asyncio.Future()  # until it is cancelled
        except Exception as error:
            if not winner.done():
                winner.set_exception(error)

    holders = [asyncio.create_task(hold(slot)) for slot in slots]
    try:
        holder = await winner
        await wind_up([each for each in holders if each is not holder])
        yield
    finally:
        await wind_up(holders)


async def _run_plan(ctx: RunContext[Any], plan: str) -> Any:
    """Run a plan."""


async def _find_modules(ctx: RunContext[Any], query: str) -> Any: ...


# Their schemas are made once, and each run binds them to its own state.
_RUN_PLAN = Tool(_run_plan, name=RUN_PLAN, sequential=True)
_FIND_MODULES = Tool(_find_modules, name=FIND_MODULES, description=FIND_DESCRIPTION)


def _bound(tool: Tool[Any], function: Any) -> Tool[Any]:
    bound = copy(tool)
    bound.function_schema = replace(tool.function_schema, function=function)
    return bound


def _fits(tool: ToolDefinition, ctx: RunContext[Any]) -> bool:
    """The framework's own tools, such as its search for tools, are for the model itself."""
    is_for_model = tool.tool_kind or tool.unless_native or (tool.annotations and tool.annotations.model_facing)
    return tool.kind != "output" and not is_for_model and ctx.is_tool_available(tool)


def _as_the_tool_raised_it(error: BaseException) -> BaseException:
    """The agent wraps the errors that are meant for its model, and the last of a tool's retries."""
    is_last_retry = isinstance(error, UnexpectedModelBehavior) and isinstance(error.__cause__, ModelRetry)
    if is_last_retry or isinstance(error, ToolRetryError | ToolFailedError):
        error = error.__cause__ or error
    return tool_error(error) if isinstance(error, ModelRetry | RunCancelled) else error


def _results(messages: list[ModelMessage]) -> Results:
    """The results that have come since the last plan paused."""
    _, later = _last_answer(messages)
    return {part.tool_call_id: partial(_value_of, part) for part in later if isinstance(part, ToolReturnPart)}


def _value_of(part: ToolReturnPart) -> Any:
    if part.outcome == "success":
        return part.content
    message = part.model_response_str(wrap_if_error=False)
    if part.outcome in ("denied", "skipped"):
        raise refusal(part.tool_name, message)
    if isinstance(part.metadata, dict) and FAILURE in part.metadata:
        raise failure_from(message, part.metadata[FAILURE])
    raise ModuleError(message, in_doubt=part.outcome == "interrupted")


def _is_answer(part: Any) -> bool:
    return isinstance(part, ToolReturnPart) and isinstance(part.metadata, dict) and _NOTE in part.metadata


def _last_answer(messages: list[ModelMessage]) -> tuple[ToolReturnPart | None, list[Any]]:
    """The answer to the last plan, and the parts that came after it."""
    later: list[Any] = []
    for message in reversed(messages):
        for part in reversed(message.parts):
            if isinstance(part, ToolReturnPart) and _is_answer(part):
                return part, later
            later.append(part)
    return None, later


def _as_the_model_saw_them(messages: list[ModelMessage]) -> list[ModelMessage]:
    """The history without the turns that plans took, and with each plan's last answer in place of its first."""
    parts: list[Any] = [part for message in messages for part in message.parts]
    if not any(map(_is_a_plan_s, parts)):
        return messages
    # The model's ids may repeat, so each first answer is matched with the last one before the next plan.
    last_of: dict[int, Any] = {}
    first = None
    for answer in filter(_is_answer, parts):
        first = first if _is_a_plan_s(answer) else answer
        last_of[id(first)] = answer.content
    shown = []
    message: Any
    for message in messages:
        kept: list[Any] = [part for part in message.parts if not _is_a_plan_s(part)]
        kept = [replace(part, content=last_of[id(part)]) if id(part) in last_of else part for part in kept]
        if kept:
            shown.append(replace(message, parts=kept))
    return shown


def _is_a_plan_s(part: Any) -> bool:
    return is_from_plan(getattr(part, "tool_call_id", None))
