"""What an adapter keeps with the answer to a plan, in the framework's own history."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from threading import Lock
from typing import Any, NamedTuple, Self
from uuid import uuid4

from ..agent.tool import PlanTool

#: Marks the tool calls that a plan makes, as against those of the model.
ID_PREFIX = "qplan_"
#: How much of the variables a saved history holds with each finished plan, in characters and items.
_SAVED_WITH_ANSWER = 20_000
#: How many conversations keep all their variables in this process, though their history was saved and loaded.
_MOST_RECENT = 64


def new_id() -> str:
    return ID_PREFIX + uuid4().hex


def is_from_plan(identifier: str | None) -> bool:
    """Whether `new_id` made this id of a call or a message."""
    return (identifier or "").startswith(ID_PREFIX)


class ToolCall(NamedTuple):
    """A call of one of the agent's tools, by the framework's name for it."""

    id: str
    name: str
    arguments: dict[str, Any]


class Note(dict[str, Any]):
    """A conversation after a plan, as JSON's values. Users store these with their histories.

    It has an `id` and the `state` of the `PlanTool`. If the plan is paused, that is the state from before it, and
    `paused` has the plan, the tools that it names, the id of its `run`, its journal, and the `calls` that it waits for.
    """

    #: The whole state, for as long as the note stays in this process.
    tool: PlanTool

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def calls_of(note: Mapping[str, Any]) -> list[ToolCall]:
    """The calls that a plan waits for. There are none once it has ended."""
    return [ToolCall(*call) for call in note["paused"]["calls"]] if "paused" in note else []


class Notes:
    """Makes notes, and finds the state that one stands for."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, PlanTool] = OrderedDict()
        self._lock = Lock()

    def of_ended(self, tool: PlanTool, earlier: Mapping[str, Any] | None) -> Note:
        note = Note(id=new_id(), state=tool.save(keep=_SAVED_WITH_ANSWER))
        note.tool = tool
        with self._lock:
            if earlier:
                self._recent.pop(earlier["id"], None)
            self._recent[note["id"]] = tool
            if len(self._recent) > _MOST_RECENT:
                self._recent.popitem(last=False)
        return note

    def of_paused(self, tool: PlanTool, earlier: Mapping[str, Any] | None, paused: dict[str, Any]) -> Note:
        """A paused plan is run again from its start, so no variable that it names may be left out."""
        if earlier and "paused" in earlier:
            state = earlier["state"]
        else:
            state = tool.save(keep=_SAVED_WITH_ANSWER, for_plan=paused["plan"])
        note = Note(id=earlier["id"] if earlier else new_id(), state=state, paused=paused)
        note.tool = tool
        return note

    def tool_at(self, note: Mapping[str, Any] | None, blank: PlanTool) -> PlanTool:
        """A tool of its own with the note's state, on the registry of `blank`."""
        if note is None:
            return blank.copy()
        kept = note.tool if isinstance(note, Note) else self._recent.get(note["id"])
        if kept:
            return kept.copy(blank.registry)
        return blank.copy().restore(note["state"]) if "state" in note else blank.copy()
