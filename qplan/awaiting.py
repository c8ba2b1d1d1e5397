"""Callbacks that may be sync or async."""

import inspect
from typing import Any


async def settled(result: Any) -> Any:
    """What a callback gave, awaited if it has to be."""
    return await result if inspect.isawaitable(result) else result
