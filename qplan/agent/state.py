"""A conversation's state as JSON text. Users store this, so a change to it needs a new format number."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, NamedTuple

from ..errors import PlanFailed
from ..flows.records import Origins
from ..modules.description import Schema
from ..planner.ledger import Entry
from ..planner.samples import shape_of
from ..planner.variables import Variable
from ..runtime.outcomes import Outcome
from ..values.budget import Budget, current
from ..values.json_numbers import dumps_stored, loads_stored
from ..values.plain import adopt, plain_copy

_FORMAT = 1


class State(NamedTuple):
    variables: dict[str, Variable]
    #: The calls of the plans that have not completed.
    calls: list[Entry]
    #: The learnt output schemas.
    shapes: dict[str, Schema]
    #: The sources of the variables, and of what the model has seen.
    origins: Origins
    #: Those that each waiting run started with, by its id.
    waiting: dict[str, Origins]


def dumps(state: State) -> str:
    calls = [{each.name: getattr(entry, each.name) for each in fields(Entry)} for entry in state.calls]
    with _any_size():
        rest = {"calls": calls, "shapes": state.shapes, "origins": state.origins.to_json()}
        rest["waiting"] = {run_id: each.to_json() for run_id, each in state.waiting.items()}
        variables = ",".join([f"{json.dumps(name)}:{_stored(each)}" for name, each in state.variables.items()])
        return f'{{"format":{_FORMAT},"variables":{{{variables}}},{_json(rest)[1:]}'


def _stored(variable: Variable) -> str:
    variable.stored = variable.stored or _json(variable.value)
    return variable.stored


def _json(value: Any) -> str:
    return dumps_stored(plain_copy(value), ensure_ascii=False, separators=(",", ":"))


def loads(text: str) -> State:
    if not isinstance(text, str):
        raise TypeError(f"a state is the text that save() gave, not {type(text).__name__}")
    try:
        with _any_size():
            data = adopt(loads_stored(text), "the state")
        if data["format"] != _FORMAT:
            raise ValueError(f"its format is {data['format']!r}, and this qplan reads {_FORMAT}: upgrade qplan")
        calls = [Entry(**call | {"outcome": Outcome(call["outcome"])}) for call in data["calls"]]
        waiting = {run_id: Origins.from_json(each) for run_id, each in data["waiting"].items()}
        variables = {name: Variable(value, shape_of(value)) for name, value in data["variables"].items()}
        return State(variables, calls, {**data["shapes"]}, Origins.from_json(data["origins"]), waiting)
    except KeyError as error:
        raise ValueError(f"this is not a state that save() gave: it has no {error}") from None
    except (AttributeError, PlanFailed, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"this state cannot be restored: {error}") from None


@contextmanager
def _any_size() -> Iterator[None]:
    """The limit on one value's size is not one on many values together."""
    token = current.set(Budget(2**62))
    try:
        yield
    finally:
        current.reset(token)
