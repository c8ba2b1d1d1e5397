"""A registry as an MCP server: its client writes one plan where it would have made many calls."""

from __future__ import annotations

import asyncio
import json
import secrets
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, Unpack

from mcp import types
from mcp.server import Server

from ..agent.answer import Answer
from ..agent.tool import PlanTool
from ..errors import PermissionDenied
from ..modules.registry import ModuleRegistry
from ..options import RunOptions
from ..planner.prompt import language_guide
from ..planner.signatures import LEGEND
from ..values.json_numbers import dumps
from .media import without_media
from .running import Request, RunningPlan, can_ask, is_stateless, sendable

_LONGEST_GUIDE = 50_000
#: How many conversations are kept for clients that have no session.
_MOST_NAMED = 100
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_PLAN = {
    "plan": {"type": "string", "description": "The text of the plan."},
    "params": {"type": "object", "description": "Values that the plan reads as variables."},
}
_CONVERSATION = {
    "conversation": {
        "type": "string",
        "description": "The `conversation` of your last answer. Always pass it once you have one: without it, "
        "earlier variables are gone and a failed plan's changes are made again.",
    }
}
_WAITING = "A person must answer first, and the run then goes on from the store. Do not send this plan again."


class _BadRequest(Exception):
    """A call that no plan comes of. The model is told why."""


def plan_server(registry: ModuleRegistry, **options: Unpack[RunOptions]) -> Server[Any]:
    """An SDK server on which each client has a `PlanTool` with these options.

    Approvals go to the client, unless there is an `approver`. With `review=True`, so do reviews.
    """
    if options.get("review") is True and not options.get("store"):
        options["review"] = _nobody_to_ask
    new_tool = partial(PlanTool, registry, **options)
    described = new_tool()

    @asynccontextmanager
    async def lifespan(_: Server[Any]) -> AsyncIterator[_Conversations]:
        conversations = _Conversations(new_tool)
        try:
            yield conversations
        finally:
            await asyncio.gather(*(each.cancel() for each in conversations.paused.values()))

    async def list_tools(request: Request, _: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_tools(described.description, _has_no_session(request)))

    async def call_tool(
        request: Request, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            return await _call(request, call, described, options)
        except _BadRequest as error:
            return _result({"status": "invalid", "error": {"message": str(error)}})

    return Server(
        "qplan", version=version("qplan"), lifespan=lifespan, on_list_tools=list_tools, on_call_tool=call_tool
    )


def _tools(description: str, has_no_session: bool) -> list[types.Tool]:
    def tool(name: str, about: str, inputs: dict[str, Any], annotations: types.ToolAnnotations) -> types.Tool:
        properties = inputs | _CONVERSATION if inputs and has_no_session else inputs
        schema = {"type": "object", "properties": properties, "required": [*inputs][:1], "additionalProperties": False}
        return types.Tool(name=name, description=about, input_schema=schema, annotations=annotations)

    return [
        tool(
            "run_plan",
            f"If this description is cut off, plan_guide gives all of it.\n{description}",
            _PLAN,
            types.ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False),
        ),
        tool(
            "run_read_only_plan",
            "As run_plan, with the same variables, but a plan that could change something is refused. "
            "Prefer it for a plan that only reads.",
            _PLAN,
            types.ToolAnnotations(read_only_hint=True),
        ),
        tool("check_plan", "Check a plan, and list what it may touch. Nothing runs.", _PLAN, _READS),
        tool("plan_guide", "How to write a plan, and the modules that it can call.", {}, _READS),
        tool(
            "find_modules",
            "The modules that best fit a few words or a name, and how to call them.",
            {"query": {"type": "string"}},
            _READS,
        ),
    ]


def _has_no_session(request: Request) -> bool:
    return request.request is not None and is_stateless(request)


class _Conversations:
    """Those of one connection or, over HTTP, of all the clients."""

    def __init__(self, new_tool: Callable[[], PlanTool]) -> None:
        self._new_tool = new_tool
        self._by_session: dict[str | None, PlanTool] = {}
        #: The one that was used longest ago stands first.
        self._named: dict[str, PlanTool] = {}
        self.paused: dict[str, RunningPlan] = {}

    def find(self, request: Request, name: object) -> tuple[PlanTool, str | None]:
        """The request's conversation, and its name if the client has no session to know it by."""
        if _has_no_session(request):
            return self._by_name(name)
        session = None if request.request is None else request.request.headers.get("mcp-session-id")
        if request.request is not None and session is None:
            raise _BadRequest("this server keeps each client's variables, so its HTTP transport must have sessions")
        if session not in self._by_session:
            self._by_session[session] = self._new_tool()
            if session and (handshake := request.session.client_params):
                # The SDK holds this object for just as long as the session lasts.
                weakref.finalize(handshake, self._by_session.__delitem__, session)
        return self._by_session[session], None

    def _by_name(self, given: object) -> tuple[PlanTool, str]:
        if given is not None and str(given) not in self._named:
            raise _BadRequest("that conversation is over: check which of its changes were made, and leave it out")
        name = str(given or secrets.token_urlsafe(16))
        self._named[name] = self._named.pop(name) if given else self._new_tool()
        if len(self._named) > _MOST_NAMED:
            del self._named[next(iter(self._named))]
        return self._named[name], name


async def _call(
    request: Request, call: types.CallToolRequestParams, described: PlanTool, host_options: RunOptions
) -> types.CallToolResult | types.InputRequiredResult:
    conversations: _Conversations = request.lifespan_context
    if call.request_state is not None:
        if call.request_state not in conversations.paused:
            raise _BadRequest("that question is no longer open: check which of the plan's changes were made")
        return await conversations.paused[call.request_state].follow(request, call.input_responses)
    arguments = dict(call.arguments or {})
    if call.name == "plan_guide":
        return _text(_guide(described))
    tool, name = conversations.find(request, arguments.pop("conversation", None) or None)
    if call.name == "find_modules":
        if not isinstance(arguments.get("query"), str):
            raise _BadRequest("pass `query` as text")
        return _text(tool.find(arguments["query"]))
    if call.name not in ("run_plan", "run_read_only_plan", "check_plan"):
        raise _BadRequest("the tools are run_plan, run_read_only_plan, check_plan, plan_guide and find_modules")
    source = arguments.pop("plan", None)
    params = arguments.pop("params", None) or {}
    if not isinstance(source, str) or not isinstance(params, dict) or arguments:
        raise _BadRequest("pass `plan` as text and, if needed, `params` as an object")
    finish = partial(_answer, conversation=name, is_durable=bool(host_options.get("store")))
    if call.name == "check_plan":
        return finish(await tool.check(source, params=params, from_model=params))

    running = RunningPlan(conversations.paused, host_options.get("on_event"))
    options: RunOptions = {"params": params}
    if (request.meta or {}).get("progress_token") is not None:
        options["on_event"] = running.on_event
    if can_ask(request) and not host_options.get("approver"):
        options["approver"] = running.approve
    if can_ask(request) and host_options.get("review") in (True, _nobody_to_ask):
        options["review"] = running.review
    read_only = call.name == "run_read_only_plan"
    running.start(tool.run(source, read_only=read_only, from_model=params, **options), finish)
    return await running.follow(request)


def _nobody_to_ask(_: object) -> bool:
    """The reviewer for a client that cannot ask its user, where no store lets the run wait."""
    raise PermissionDenied("changes need a review, which this client cannot ask for: start the server with --store")


def _guide(tool: PlanTool) -> str:
    """With all the modules, if they are not too many."""
    whole = f"{language_guide()}\n\n# Modules\n{LEGEND}\n\n{tool.listing()}"
    return whole if len(whole) <= _LONGEST_GUIDE else tool.description


def _answer(answer: Answer, conversation: str | None, is_durable: bool) -> types.CallToolResult:
    result, media = without_media(answer.with_all_digits().result)
    data = replace(answer, result=result).to_dict()
    if is_durable and answer.ctx:
        data["run_id"] = answer.ctx.run_id
    if answer.status == "waiting":
        data["note"] = _WAITING
    if conversation:
        data["conversation"] = conversation
    reply = _result(data)
    reply.content += media
    return reply


def _result(data: dict[str, Any]) -> types.CallToolResult:
    text = sendable(dumps(data, ensure_ascii=False, separators=(",", ":")))
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    return types.CallToolResult(content=content, structured_content=json.loads(text), is_error=bool(data["error"]))


def _text(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=sendable(text))])
