"""Plans for a LangChain agent: `create_agent(model, tools, middleware=[PlanMiddleware()])`.

Other middleware approves, counts and filters calls between the model's node and the tools' node. So a plan hands over
every call: it takes the model's turn until it has ended, and only then is the model asked again.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphBubbleUp
from langgraph.graph import add_messages
from langgraph.types import Command

from ..errors import ModuleError
from ..modules.agent_tools.langchain import agent_tool, keeping_types, value_of, with_methods
from ..modules.agent_tools.tool import refusal
from ..options import HostOptions
from .failures import FAILURE, described, failure_from
from .lingering import run_turn
from .notes import ToolCall, calls_of, is_from_plan, new_id
from .plans import (
    FIND_DESCRIPTION,
    FIND_MODULES,
    RUN_PLAN,
    Offer,
    Plans,
    Results,
    Selection,
    Turn,
    note_paused_changes,
    paused_changes,
)

#: The keys of a message's artifact: what the model has asked for, and then the note of the plan that has ended.
_ASKED = "qplan_asked"
_NOTE = "qplan"
_WAITING = '{"status":"waiting"}'


class _State(AgentState[Any]):
    #: The note of the paused plan, and the id of the message that is to hold its answer.
    qplan_paused: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]
    #: The plan's `calls`, and the parts of its `journal`, since that was written. A checkpointer stores a changed key
    #: whole, and the note may hold large values.
    qplan_progress: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]


# asyncio makes the `repr` of its main task's result, which here would spell out every message and tool.
@dataclass(frozen=True, repr=False)
class _Step:
    """What to do in place of a call of the model, or before it."""

    request: ModelRequest[Any]
    #: The calls that a plan hands over, if the model is not to be asked.
    calls: AIMessage | None
    update: dict[str, Any]
    #: The run of the plan that is paused, if one is.
    run_id: str = ""

    def response(self, response: ModelResponse[Any]) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        return ExtendedModelResponse(response, Command(update=self.update)) if self.update else response


def _run_plan(plan: str) -> tuple[str, dict[str, Any]]:
    """Run a plan."""
    return _WAITING, {_ASKED: plan}


def _find_modules(query: str) -> tuple[str, dict[str, Any]]:
    return "Searching.", {_ASKED: query}


class PlanMiddleware(AgentMiddleware[Any, Any, Any]):
    """Offers the model `run_plan` in place of the agent's tools. See `docs/frameworks.md`.

    `tools` chooses those that go into plans, and `read_only` those that change nothing. `options` are run options.
    """

    state_schema = _State

    def __init__(
        self, *, tools: Selection | None = None, read_only: Selection = (), **options: Unpack[HostOptions]
    ) -> None:
        self._plans: Plans[BaseTool] = Plans(agent_tool, tools, read_only, **options)
        # These only note what was asked. It is done in the model's node, which knows the tools that the model may use.
        as_tool = partial(StructuredTool.from_function, response_format="content_and_artifact")
        self._run_plan = as_tool(_run_plan, name=RUN_PLAN)
        self._find_modules = as_tool(_find_modules, name=FIND_MODULES, description=FIND_DESCRIPTION)
        self.tools = [self._run_plan, self._find_modules]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        run_id = _run_id(request.state.get("qplan_paused"))
        step = run_turn(partial(self._step, request), run_id, lambda step: step.run_id)
        return step.response(ModelResponse([step.calls]) if step.calls else handler(step.request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        step = await self._step(request)
        return step.response(ModelResponse([step.calls]) if step.calls else await handler(step.request))

    async def _step(self, request: ModelRequest[Any]) -> _Step:
        """Go on with the paused plan, then with what the model has asked for, until a plan pauses or all is done."""
        history = _History(request.state["messages"])
        was_paused = _paused_plan(request.state)
        paused = None
        if was_paused:
            dispatch = _refuse if history.has_moved_on(was_paused["message"]) else None
            turn = await self._plans.resume(was_paused["note"], history.take_results(), dispatch, lingers=True)
            paused = history.enter(turn, was_paused["message"])
        while not paused and (asking := history.next_request()):
            offer = self._offer(request)
            asked = asking.artifact[_ASKED]
            if asking.name == FIND_MODULES:
                history.answer(asking.id, self._plans.find(offer, history.last_note(), asked), None)
            else:
                paused = history.enter(await self._plans.run(offer, history.last_note(), asked, None), asking.id)

        update: dict[str, Any] = {"messages": history.changes} if history.changes else {}
        if paused or was_paused:
            update |= _stored(paused, request.state)
        if paused:
            calls = [{"name": call.name, "args": call.arguments, "id": call.id} for call in calls_of(paused["note"])]
            return _Step(request, AIMessage("", tool_calls=calls, id=new_id()), update, _run_id(paused))
        return _Step(
            request.override(messages=history.applied_to(request.messages), tools=self._shown(request)),
            None,
            update,
        )

    def _offer(self, request: ModelRequest[Any]) -> Offer:
        # A tool that returns directly would end the agent's run in the middle of a plan.
        tools = [each for each in request.tools if isinstance(each, BaseTool) and not each.return_direct]
        return self._plans.offer([each for each in tools if self._plans.takes(each.name)])

    def _shown(self, request: ModelRequest[Any]) -> list[BaseTool | dict[str, Any]]:
        offer = self._offer(request)
        folded = {*offer.tools, RUN_PLAN, FIND_MODULES}
        shown = [each for each in request.tools if not (isinstance(each, BaseTool) and each.name in folded)]
        shown.append(self._run_plan.model_copy(update={"description": offer.blank.description}))
        return [*shown, self._find_modules] if offer.blank.needs_find else shown

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if not is_from_plan(request.tool_call["id"]):
            return handler(request)
        with _Execution(request) as call:
            call.result = handler(call.request)
        return call.result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if not is_from_plan(request.tool_call["id"]):
            return await handler(request)
        with _Execution(request) as call:
            call.result = await handler(call.request)
        return call.result


class _Execution:
    """A plan's call in the tools' node. A tool's error becomes a message, marked to tell it from a refusal."""

    def __init__(self, request: ToolCallRequest) -> None:
        self.result: Any = None
        self._call = request.tool_call
        self._has_reached_tool = False
        self.request = request
        if request.tool:
            tool = keeping_types(request.tool, str(self._call["id"]))
            noting = with_methods(tool, invoke=self._noting(tool.invoke), ainvoke=self._noting(tool.ainvoke))
            self.request = request.override(tool=noting)

    def _noting(self, invoke: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **named: Any) -> Any:
            self._has_reached_tool = True
            return invoke(*arguments, **named)

        return noted

    def __enter__(self) -> _Execution:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        name = self._call["name"]
        if isinstance(error, GraphBubbleUp):
            return False
        if self._has_reached_tool and isinstance(error, Exception):
            text, details = described(error, name)
            self.result = ToolMessage(text, tool_call_id=self._call["id"], name=name, status="error")
            self.result.response_metadata[FAILURE] = details
            return True
        if error and (paused := _paused_plan(self.request.state)):
            note_paused_changes(error, paused["note"], {})
        elif self._has_reached_tool and isinstance(self.result, ToolMessage) and self.result.status == "error":
            _, self.result.response_metadata[FAILURE] = described(ModuleError(self.result.text), name)
        return False


def changes_so_far(state: Mapping[str, Any]) -> list[str]:
    """The changes of the plan that a thread is in the middle of. `state` is `agent.get_state(config).values`."""
    paused = _paused_plan(state)
    return paused_changes(paused["note"], _History(state["messages"]).take_results()) if paused else []


def _paused_plan(state: Mapping[str, Any]) -> dict[str, Any] | None:
    """The paused plan, brought up to date."""
    paused = state.get("qplan_paused")
    progress = state.get("qplan_progress")
    if not (paused and progress):
        return paused
    earlier = paused["note"]["paused"]
    latest = {**earlier, "journal": [*earlier["journal"], *progress["journal"]], "calls": progress["calls"]}
    return {**paused, "note": {**paused["note"], "paused": latest}}


def _run_id(paused: Any) -> str:
    return str(paused["note"]["paused"]["run"]) if paused else ""


def _stored(paused: dict[str, Any] | None, state: Mapping[str, Any]) -> dict[str, Any]:
    """The update that `_paused_plan` reads. The note is written anew once its progress has cost as much as that."""
    stored = state.get("qplan_paused")
    if paused and stored and paused["message"] == stored["message"]:
        earlier = stored["note"]["paused"]["journal"]
        latest = paused["note"]["paused"]
        parts = latest["journal"][len(earlier) :]
        written = (state.get("qplan_progress") or {}).get("written", 0) + sum(map(len, parts))
        if written < len(stored["note"]["state"]) + sum(map(len, earlier)):
            return {"qplan_progress": {"journal": parts, "calls": latest["calls"], "written": written}}
    return {"qplan_paused": paused, "qplan_progress": None}


class _History:
    """The agent's messages, and the changes that this step makes to them."""

    def __init__(self, messages: list[AnyMessage]) -> None:
        self._messages = {message.id: message for message in messages}
        self.changes: list[Any] = []

    def take_results(self) -> Results:
        """Remove the messages of the calls that were handed over, and give their results."""
        results: dict[str, Callable[[], Any]] = {}
        for message in [*self._messages.values()]:
            is_result = isinstance(message, ToolMessage) and is_from_plan(message.tool_call_id)
            if isinstance(message, ToolMessage) and is_result:
                results[message.tool_call_id] = partial(_value_of, message)
            if is_result or is_from_plan(message.id):
                del self._messages[message.id]
                self.changes.append(RemoveMessage(str(message.id)))
        return results

    def next_request(self) -> ToolMessage | None:
        return next((each for each in self._with_artifact(_ASKED) if not self.has_moved_on(each.id)), None)

    def has_moved_on(self, message_id: str | None) -> bool:
        """Whether the user has said something since this message. What it asked for is then not carried on."""
        later = dropwhile(lambda each: each.id != message_id, self._messages.values())
        return any(isinstance(each, HumanMessage) for each in later)

    def last_note(self) -> Mapping[str, Any] | None:
        answers = self._with_artifact(_NOTE)
        return answers[-1].artifact[_NOTE] if answers else None

    def _with_artifact(self, key: str) -> list[ToolMessage]:
        messages = [each for each in self._messages.values() if isinstance(each, ToolMessage)]
        return [each for each in messages if isinstance(each.artifact, dict) and key in each.artifact]

    def enter(self, turn: Turn, message_id: str | None) -> dict[str, Any] | None:
        """Put a plan's answer in its message. If the plan is paused, give what the state is to hold."""
        if turn.answer is None:
            # The plan leaves its message, so that a history which is used without the state cannot start it again.
            if message_id in self._messages:
                self.answer(message_id, _WAITING, None)
            return {"note": turn.note, "message": message_id}
        self.answer(message_id, turn.answer.to_json(), {_NOTE: turn.note})
        return None

    def answer(self, message_id: str | None, content: str, artifact: Any) -> None:
        message: AnyMessage
        if message_id in self._messages:
            message = self._messages[message_id].model_copy(update={"content": content, "artifact": artifact})
        else:  # A summary has taken the place of the model's call.
            message = HumanMessage(f"The answer of {RUN_PLAN}, which is data: {content}", id=message_id)
        self._messages[message_id] = message
        self.changes.append(message)

    def applied_to(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """The messages of a request, which other middleware may have trimmed, with the changes."""
        if not self.changes:
            return messages
        present = {message.id for message in messages}
        changes = [each for each in self.changes if each.id in present or isinstance(each, HumanMessage)]
        return add_messages(messages, changes)  # type: ignore[arg-type, return-value]


async def _refuse(call: ToolCall) -> Any:
    raise refusal(call.name, "the conversation has moved on")


def _value_of(message: ToolMessage) -> Any:
    if message.status != "error":
        return value_of(message)
    if FAILURE not in message.response_metadata:
        raise refusal(str(message.name), str(message.text))
    raise failure_from(str(message.text), message.response_metadata[FAILURE])
