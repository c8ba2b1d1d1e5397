"""How a saved plan that serves as a module reaches the reviewer of the run that calls it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..changes import Change
    from ..flows.records import Sources
    from .call import Call


class CallersReview(NamedTuple):
    #: The call of the saved plan, and the sources of its arguments.
    call: Call
    sources: Mapping[str, Sources]
    #: Takes changes, and a key for each that is the same after a resume. It raises unless they are approved.
    clear: Callable[[Call, list[Change], list[str]], Awaitable[None]]


#: Set just before a saved plan is called in a reviewed run.
callers_review: ContextVar[CallersReview | None] = ContextVar("callers_review", default=None)
