"""Waiting for futures."""

from typing import Any

from qplan import ModuleError, action
from qplan.values import Future, describe


@action(
    waits=True,
    inside_run=True,
    trusted=True,
    idempotent=True,
    borrows=True,
    futures_in="futures",
    usage="async sleep ms=10 -> a\nasync sleep ms=10 -> b\njoin futures=[a, b] -> values",
)
async def join(futures: Any) -> list[Any]:
    """Waits for a list of futures and gives their values in order."""
    listed = futures if type(futures) is list else [futures]
    # In futures="jobs", the name may be that of a list of futures.
    listed = [each for item in listed for each in (item if type(item) is list else [item])]
    for each in listed:
        if type(each) is not Future:
            raise ModuleError(
                f"join takes futures, but got {describe(each)}; `async module … -> f` makes one", retry=False
            )
        each.joined = True
    return [await each.value() for each in listed]


MODULE = join
