"""What a reviewed run has done so far, which its look-ahead replays in order to get to the present."""

from __future__ import annotations

import asyncio
import hashlib
from collections import Counter
from typing import Any, NamedTuple

from ..errors import PlanFailed
from ..modules.description import Operation
from .call import Call
from .retries import signature_of


class Ended(NamedTuple):
    """How a call ended."""

    value: Any = None
    failure: PlanFailed | None = None
    #: Whether it was cancelled or left waiting, and so gave the plan nothing.
    is_cut: bool = False
    may_have_acted: bool = False
    #: Its `read_key`, if it has one.
    key: str | None = None


class Transcript:
    def __init__(self) -> None:
        #: By the call's id.
        self.ended: dict[str, Ended] = {}
        #: The calls in flight that a look-ahead waits for, since it would have to make them otherwise.
        self.in_flight: dict[str, asyncio.Event] = {}
        #: The ids of the tries that timed out, and of the `parallel`s that failed.
        self.cut_short: set[str] = set()
        self._pure_places: set[str] = set()

    def note_pure(self, call: Call, value: Any) -> None:
        """Hold the first result at each place, such as a sorted table. Those of a whole loop could fill the memory."""
        if call.site.key not in self._pure_places:
            self._pure_places.add(call.site.key)
            self.ended[call.id] = Ended(value)


def is_recomputed(operation: Operation) -> bool:
    """Whether a look-ahead simply makes the call again if its result was not held."""
    return operation.is_inline and operation.traits.borrows


def read_key(call: Call) -> str:
    """The same for equal calls at one place of one branch. Unlike a call's id, a retry before it does not shift it."""
    text = f"{call.scope.path} {call.site.key} {signature_of(call)}"
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class ReadNames:
    """Names the calls that may be made ahead, so that a run and its look-aheads agree on which is which."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def next(self, key: str) -> str:
        self._counts[key] += 1
        return f"{key}#{self._counts[key]}"
