"""What the adapters share: an agent's tools as modules, and plans that pause for the framework to make a call.

A call that needs a person is *handed over*: the plan pauses, and the adapter sends the call through the agent as if
the model had made it. So the framework asks in its own way, with the tool's own name and arguments.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar, Unpack
from weakref import WeakValueDictionary

from ..agent.answer import Answer
from ..agent.tool import PlanTool, ToolLayer
from ..durable.failures import final
from ..durable.memory import MemoryRun
from ..errors import QPlanError
from ..launch import Launch
from ..modules.agent_tools.tool import AgentTool
from ..modules.registry import ModuleRegistry
from ..options import HostOptions, check_options
from ..runtime.call import Layer
from ..runtime.context import ExecutionContext
from .failures import changes_of, note_changes, outcome_of
from .lingering import Lingering
from .notes import Note, Notes, ToolCall, calls_of, new_id

logger = logging.getLogger("qplan.integrations")

RUN_PLAN = "run_plan"
FIND_MODULES = "find_modules"
FIND_DESCRIPTION = "Find the modules for a job, with their arguments and results. `query` is a few words."

#: Some of an agent's tools: their names, or a function that is given a name.
Selection = Collection[str] | Callable[[str], bool]
#: Makes a call through the framework. It may raise `HandOver` or `Escape`.
Dispatch = Callable[[ToolCall], Awaitable[Any]]
#: For the id of each call that was handed over, a function that gives its value or raises.
Results = Mapping[str, Callable[[], Any]]
T = TypeVar("T")

#: How many different sets of tools keep their registry.
_MOST_OFFERS = 16


class HandOver(Exception):
    """The framework must make this call as a call of its own."""


class Escape(Exception):
    """The framework is ending its run, with the error that is the `__cause__`. No policy of the plan may see that."""

    def __init__(self, *, in_doubt: bool) -> None:
        #: Whether the call may have been made all the same.
        self.in_doubt = in_doubt


class Offer(NamedTuple):
    """The tools that go into plans, by name, and a `PlanTool` over them that is only ever copied."""

    tools: dict[str, AgentTool]
    blank: PlanTool


#: Offers by what each was made from, newest first.
_Offers = deque[tuple[Sequence[Any], Offer]]


class Turn(NamedTuple):
    """How far a plan has come. It has ended with an `answer`, or is paused and has none."""

    #: None if the plan was sent back, and the conversation is as it was.
    note: Note | None
    answer: Answer | None


@dataclass
class _Pass:
    """One pass through a plan, from its start to its end or its next pause."""

    plans: Plans[Any]
    run: MemoryRun
    dispatch: Dispatch | None
    #: The conversation before the plan, and the copy that runs it.
    before: PlanTool
    tool: PlanTool
    lingering: Lingering | None = None
    handed_over: dict[str, ToolCall] = field(default_factory=dict)
    escaped: BaseException | None = None


_current: ContextVar[_Pass] = ContextVar("pass")
#: The passes that linger, by the id of their run, which any agent may take up. A pass is held by its own task.
_lingering: WeakValueDictionary[str, _Pass] = WeakValueDictionary()


class _Store:
    """One object for all plans, so that a plan which comes again need not be checked again."""

    async def drive(self, launch: Launch) -> ExecutionContext:
        # The answer lists the changes of every pass, so the tool's own layers must see the replayed calls.
        outside: list[Layer] = [layer for layer in launch.settings.layers or () if isinstance(layer, ToolLayer)]
        current = _current.get()
        if current.lingering:
            outside.append(current.lingering.layer)
        return await current.run.drive(launch, outside)

    async def judges_errors(self, run_id: str | None) -> bool:
        return False


_STORE = _Store()


async def _execute(name: str, arguments: dict[str, Any], ctx: ExecutionContext) -> Any:
    current = _current.get()
    call = ToolCall(new_id(), name, arguments)
    if current.dispatch:
        try:
            return await current.dispatch(call)
        except HandOver:
            pass
        except Escape as escape:
            current.escaped = current.escaped or escape.__cause__
            failure = final("the agent's run is ending", "aborted")
            failure.in_doubt = escape.in_doubt
            raise failure from None
    current.handed_over[call.id] = call
    current.run.hand_over(call.id)


def _is_selected(name: str, selection: Selection) -> bool:
    return selection(name) if callable(selection) else name in selection


class Plans(Generic[T]):
    """The plans of all of an agent's conversations. `describe` reads one of the framework's tools."""

    def __init__(
        self,
        describe: Callable[[T], AgentTool],
        tools: Selection | None,
        read_only: Selection,
        **options: Unpack[HostOptions],
    ) -> None:
        check_options(options, HostOptions)
        if options.get("review") is True:
            raise TypeError("review=True waits in a store, which an agent's plans do not have: give a function")
        for name, selection in (("tools", tools or ()), ("read_only", read_only)):
            if not callable(selection) and (isinstance(selection, str) or any(type(x) is not str for x in selection)):
                raise TypeError(f'{name} takes the names of tools, as in {name}=["search"], or a function of a name')
        self._describe = describe
        self._tools = tools
        self._read_only = read_only
        # Each pass prints all that the passes before it did, so only the last may write to the host's stream.
        self._output = options.pop("output", None)
        self._options = options
        self._offers: _Offers = deque(maxlen=_MOST_OFFERS)
        #: Those of paused plans, which have a few tools each, and must not push out one that took long to make.
        self._paused_offers: _Offers = deque(maxlen=_MOST_OFFERS)
        self._notes = Notes()

    def takes(self, name: str) -> bool:
        """Whether the user wants this tool in plans."""
        return name not in (RUN_PLAN, FIND_MODULES) and (self._tools is None or _is_selected(name, self._tools))

    def offer(self, tools: Sequence[T]) -> Offer:
        return self._offer(self._offers, tools, map(self._describe, tools))

    def _offer(self, offers: _Offers, key: Sequence[Any], tools: Iterable[AgentTool]) -> Offer:
        for known, offer in [*offers]:
            if known == key:
                return offer
        registry = ModuleRegistry(stdlib="pure")
        by_id: dict[str, AgentTool] = {}
        for tool in tools:
            read_only = tool.read_only or _is_selected(tool.name, self._read_only)
            module = replace(tool, read_only=read_only, execute=partial(_execute, tool.name))
            try:
                if module.id in by_id:
                    raise ValueError(f"a plan would spell it as it does {by_id[module.id].name!r}")
                registry.register(module, replace=True)
            except (TypeError, ValueError) as error:
                logger.warning("the tool %r stays outside plans: %s", tool.name, error)
            else:
                by_id[module.id] = module
        offer = Offer({tool.name: tool for tool in by_id.values()}, PlanTool(registry, store=_STORE, **self._options))
        offers.appendleft((key, offer))
        return offer

    def find(self, offer: Offer, earlier: Mapping[str, Any] | None, query: str) -> str:
        return self._notes.tool_at(earlier, offer.blank).find(query)

    async def run(self, offer: Offer, earlier: Mapping[str, Any] | None, plan: str, dispatch: Dispatch | None) -> Turn:
        """Run a new plan after the one that left the note `earlier`. With no `dispatch`, every call is handed over."""
        if earlier and calls_of(earlier):
            error = QPlanError("the plan before this one is waiting: send this one again")
            return Turn(None, Answer("invalid", error=error))
        current = self._new_pass(offer, earlier, MemoryRun(), dispatch)
        answer = await _noting_changes(self._make_pass(current, plan), current, offer.tools.values())
        named = answer.effects.modules if answer.effects and answer.status == "waiting" else ()
        tools = [_saved(each) for each in offer.tools.values() if each.id in named]
        return self._turn(current, answer, earlier, {"plan": plan, "tools": tools})

    async def resume(
        self, note: Mapping[str, Any], results: Results, dispatch: Dispatch | None, *, lingers: bool = False
    ) -> Turn:
        """Go on with a paused plan. One that `lingers` waits a moment at its next pause: see `lingering.py`."""
        paused = note["paused"]
        work: Awaitable[Answer | None]
        current = _lingering.pop(paused["run"], None)
        if current and current.lingering and self._can_go_on(current, note):
            current.dispatch = dispatch
            work = current.lingering.go_on(_outcomes(note, results))
        else:
            if current and current.lingering:
                await current.lingering.end()
            # The agent's tools may have changed meanwhile, and the plan must still get past the calls that it has made.
            offer = self._offer(self._paused_offers, paused["tools"], _tools_of(note))
            current = self._new_pass(offer, note, _run_at(note, results), dispatch)
            work = self._make_pass(current, paused["plan"])
            if lingers:
                current.lingering = Lingering(current.run)
                work = current.lingering.start(work)
        return self._turn(current, await _noting_changes(work, current, _tools_of(note)), note, paused)

    def _can_go_on(self, current: _Pass, note: Mapping[str, Any]) -> bool:
        """Another agent has options of its own, and an earlier checkpoint waits for another call."""
        is_at_note = current.run.handed_over == [call.id for call in calls_of(note)]
        return current.plans is self and is_at_note and bool(current.lingering and current.lingering.is_waiting())

    def _new_pass(
        self, offer: Offer, earlier: Mapping[str, Any] | None, run: MemoryRun, dispatch: Dispatch | None
    ) -> _Pass:
        before = self._notes.tool_at(earlier, offer.blank)
        return _Pass(self, run, dispatch, before, before.copy())

    async def _make_pass(self, current: _Pass, plan: str) -> Answer:
        token = _current.set(current)
        try:
            answer = await current.tool.run(plan)
        finally:
            _current.reset(token)
        if self._output and answer.output and answer.status != "waiting":
            self._output.write(answer.output)
        if current.escaped:
            raise current.escaped
        return answer

    def _turn(
        self, current: _Pass, answer: Answer | None, earlier: Mapping[str, Any] | None, paused: Mapping[str, Any]
    ) -> Turn:
        """A pass that lingers has no answer. `paused` has the plan and its tools."""
        if answer and answer.status != "waiting":
            return Turn(self._notes.of_ended(current.tool, earlier), answer)
        calls = [current.handed_over.pop(call_id) for call_id in current.run.handed_over]
        if answer is None:
            _lingering[current.run.id] = current
        paused = {**paused, "run": current.run.id, "journal": current.run.save(), "calls": [[*call] for call in calls]}
        return Turn(self._notes.of_paused(current.before, earlier, paused), None)


async def _noting_changes(work: Awaitable[T], current: _Pass, tools: Iterable[AgentTool]) -> T:
    try:
        return await work
    except BaseException as error:
        note_changes(error, current.run, _changing(tools))
        raise


def _saved(tool: AgentTool) -> dict[str, Any]:
    return {each.name: getattr(tool, each.name) for each in fields(tool) if each.name != "execute"}


def _tools_of(note: Mapping[str, Any]) -> Iterable[AgentTool]:
    return (AgentTool(**saved) for saved in note["paused"]["tools"])


def _changing(tools: Iterable[AgentTool]) -> set[str]:
    return {tool.id for tool in tools if not tool.read_only}


def _outcomes(note: Mapping[str, Any], results: Results) -> dict[str, Any]:
    return {call.id: outcome_of(call, results.get(call.id)) for call in calls_of(note)}


def _run_at(note: Mapping[str, Any], results: Results) -> MemoryRun:
    run = MemoryRun(note["paused"]["journal"])
    run.give(_outcomes(note, results))
    return run


def paused_changes(note: Mapping[str, Any], results: Results) -> list[str]:
    """The changes that a paused plan has made. One that was handed over and has no result is in doubt."""
    return changes_of(_run_at(note, results), _changing(_tools_of(note)))


def note_paused_changes(error: BaseException, note: Mapping[str, Any], results: Results) -> None:
    """Add `paused_changes` to an error that ends the agent's run."""
    note_changes(error, _run_at(note, results), _changing(_tools_of(note)))
