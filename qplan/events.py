"""What a run tells its `on_event` listener. Each event's `type` is its class name in snake case."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from .errors import PlanFailed
from .values.plain import shown


@dataclass(slots=True)
class Event:
    """The base of every event. The values in one are the run's own: read them, and copy before changing."""

    type: ClassVar[str]
    run_id: str

    def to_dict(self) -> dict[str, Any]:
        """The fields and `type`, fit for `json.dumps`. An error is its text, and a future is null.

        >>> Print("r1", "hello").to_dict()
        {'type': 'print', 'run_id': 'r1', 'text': 'hello'}
        """
        values = {"type": self.type} | {each.name: getattr(self, each.name) for each in fields(self)}
        if isinstance(error := values.get("error"), BaseException):
            values["error"] = str(error) or type(error).__name__
        return shown(values)  # type: ignore[no-any-return]

    def __init_subclass__(cls) -> None:
        cls.type = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()


@dataclass(slots=True)
class PlanStart(Event):
    title: str | None


@dataclass(slots=True)
class PlanEnd(Event):
    #: "completed", "stopped", "failed", "aborted" or "waiting".
    status: str
    error: BaseException | None


@dataclass(slots=True)
class StepEvent(Event):
    step: str
    #: Which run of a step this is, unique in the plan's run: a `parallel each` runs one step many times at once.
    instance: int


@dataclass(slots=True)
class StepStart(StepEvent):
    desc: str
    line: int
    #: The `instance` of the step around it.
    parent: int | None


@dataclass(slots=True)
class StepEnd(StepEvent):
    """Every step that starts ends with this event, however it ends."""

    #: "completed", "failed" (whether or not a policy handled the error) or "cancelled".
    status: str
    result: Any


@dataclass(slots=True)
class StepError(StepEvent):
    """The step's last try failed."""

    error: PlanFailed


@dataclass(slots=True)
class StepRetry(StepEvent):
    #: Counts from 1 for the first retry.
    attempt: int
    error: PlanFailed


@dataclass(slots=True)
class StepJump(Event):
    #: The step that the jump stands in, or whose policy it is.
    step: str | None
    target: str


@dataclass(slots=True)
class CallEvent(Event):
    call_id: str
    module: str
    operation: str | None
    line: int
    step: str | None


@dataclass(slots=True)
class CallStart(CallEvent):
    arguments: dict[str, Any]
    #: The `instance` of its step.
    parent: int | None


@dataclass(slots=True)
class CallEnd(CallEvent):
    """Every call that starts ends with this event. A cancelled one has a `CancelledError`."""

    result: Any
    error: BaseException | None


@dataclass(slots=True)
class Print(Event):
    text: str


@dataclass(slots=True)
class Pause(Event):
    pass


@dataclass(slots=True)
class Resume(Event):
    pass


@dataclass(slots=True)
class Abort(Event):
    pass


@dataclass(slots=True)
class Timeout(Event):
    """The run went past its `timeout` limit."""

    seconds: float
