"""Computing in an async operation without holding up the event loop."""

from collections.abc import Callable
from types import CoroutineType
from typing import Any, TypeVar, cast

from qplan.values.budget import current

T = TypeVar("T")


async def computed(function: Callable[..., T], *arguments: Any) -> T:
    """The function's value. As with a pure operation, short work is done in place and long work in a thread.

    The function must change nothing, since it is interrupted at a `checkpoint` and started again.
    """
    compute = getattr(current.get(), "compute", None)  # Only the budget of a run has this.
    result = compute(function, *arguments) if compute else function(*arguments)
    return cast(T, await result if type(result) is CoroutineType else result)
