"""A module that yields its items gives a list of them."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ..values.budget import current, spend
from .description import Runner

_BATCH = 1024


def yields(function: Any) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def listing(run: Runner, is_async: bool) -> Runner:
    """`run`, with an iterator that it gives run to its end as part of the call: in its thread, and within its time."""

    def call(arguments: dict[str, Any], ctx: Any) -> Any:
        return _listed(run(arguments, ctx))

    async def await_call(arguments: dict[str, Any], ctx: Any) -> Any:
        result = run(arguments, ctx)
        result = _listed(await result if inspect.isawaitable(result) else result)
        return await result if inspect.iscoroutine(result) else result

    return await_call if is_async else call


def _listed(result: Any) -> Any:
    if isinstance(result, AsyncIterator):
        return _gathered(result)
    if not isinstance(result, Iterator):
        return result
    items: list[Any] = []
    for item in result:
        _add(items, item)
    return items


async def _gathered(iterator: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in iterator:
        _add(items, item)
    return items


def _add(items: list[Any], item: Any) -> None:
    """An iterator that never ends is stopped by the run's limits."""
    items.append(item)
    if len(items) % _BATCH == 0:
        budget = current.get()
        if len(items) > budget.value_size:
            raise budget.too_large()
        spend(_BATCH)
