"""`x in xs`, where it is all that stands between outside data and a trusted parameter."""

from __future__ import annotations

from typing import Any

from ..errors import PlanFailed
from .budget import current, paced
from .indexes import SHORTEST, possible_matches
from .numbers import parse_number
from .operators import contains, same
from .text import to_text


def is_allowed(item: Any, allowed: Any) -> bool:
    """Like `in`, but it must be that very item: neither a part of a text, nor another spelling of a number.

    >>> is_allowed("1000", [1000]), is_allowed("1e3", [1000])
    (True, False)
    """
    if type(allowed) is str:
        raise PlanFailed(
            "this 'in' guards a trusted parameter, and needs a list or an object on its right, but got text: "
            'make a list of it, as with split(text, ",")'
        )
    if type(allowed) is list and len(allowed) >= SHORTEST:
        allowed = possible_matches(current.get(), item, allowed)
    if not contains(item, allowed):
        return False
    if type(allowed) is dict:
        return to_text(item) in allowed
    if type(item) is str and parse_number(item) is None:
        return True
    return any(same(item, other) and (item == other or to_text(item) == to_text(other)) for other in paced(allowed, 20))
