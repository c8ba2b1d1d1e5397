"""Reading the parts of a value: fields, indexes, slices and the items of a loop."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from ..errors import PlanFailed
from ..spelling import closest, counted, listed, near_miss
from .budget import reserve
from .kinds import Future, describe, to_integer
from .numbers import NUMBER_TYPES, parse_number
from .operators import to_key
from .rows import is_row

#: What a field or index that is not there reads as, before it becomes null or an error.
MISSING: Any = object()

# The modes of `read`, from the mildest to the strictest.
#: A path that leads to nothing is null. This is for `??`, `?.` and `EXISTS`.
GUARDED = -1
#: So it is here, unless the missing field looks like a mistake.
LENIENT = 0
#: A missing field or index is an error.
PRESENT = 1
#: So is null.
NOT_NULL = 2

#: How many of an object's fields are searched for a near miss. An object with more is a map, and not a record.
_MOST_FIELDS = 300
#: How many fields, and how long a one, `unlike` remembers for a name.
_MOST_UNLIKE = 1000
_LONGEST_UNLIKE = 60

_PART = re.compile(r"""\[\s*+(?:"([^"]*+)"|'([^']*+)'|((?:\s*+[^\]\s]++)*+))\s*+\]|([^.\[]++)""")


def child(value: Any, key: Any) -> Any:
    """`value[key]`, or `MISSING`."""
    kind = type(value)
    if kind is dict:
        if key is None:
            return MISSING
        return value.get(key if type(key) is str else to_key(key), MISSING)
    if kind is list or kind is str:
        if type(key) is not int:
            if type(key) is str and parse_number(key) is None:
                return len(value) if key in ("length", "count") else MISSING
            key = to_integer(key, "an index")
        return value[key] if -len(value) <= key < len(value) else MISSING
    if kind is Future:
        value.refuse()
    return MISSING


def read(value: Any, keys: Sequence[Any], mode: int = LENIENT, root: str = "", computed: int = 0) -> Any:
    """The value at a path. `root` is how the plan spells `value`, for errors.

    `computed` has a bit set for each key that is worked out during the run, and so cannot be misspelled.
    """
    for depth, key in enumerate(keys):
        if value is None:
            keys = keys[:depth]
            break
        inner = child(value, key)
        if inner is MISSING:
            if mode > LENIENT or (mode == LENIENT and _is_mistake(value, key, computed >> depth & 1)):
                raise missing(value, keys[: depth + 1], root)
            return None
        value = inner
    if value is None and mode == NOT_NULL:
        raise PlanFailed(f"{spell(root, keys)} is null where a value is needed; `?? default` gives it one")
    return value


def absent(fields: dict[str, Any], key: str, root: str, is_computed: bool) -> None:
    """`read` of one key that an object is known to lack."""
    if is_row(fields) or (not is_computed and _near_field(key, fields)):
        raise missing(fields, [key], root)


def _is_mistake(holder: Any, key: Any, is_computed: int) -> bool:
    """Whether a part that `holder` lacks is one that the plan's author cannot have meant to be optional."""
    if type(holder) is dict:
        return is_row(holder) or (not is_computed and type(key) is str and _near_field(key, holder) is not None)
    if type(holder) is str:
        return type(key) is str and parse_number(key) is None
    if type(holder) is not list:
        return True
    # A reply may be a list or else an object, so `reply.error` is fine. These names can only be slips.
    is_of_an_item = bool(holder) and type(holder[0]) is dict and type(key) is str and key in holder[0]
    return not is_computed and ((is_of_an_item and key != "error") or key in ("size", "len", "lenght", "Length"))


def _near_field(name: str, fields: dict[str, Any]) -> str | None:
    harmless = unlike(name) if len(name) <= _LONGEST_UNLIKE else set()
    if harmless.issuperset(fields):
        return None
    searched = tuple(islice(fields, _MOST_FIELDS))
    found = near_miss(name, searched)
    if found is None and len(fields) <= _MOST_FIELDS:
        if len(harmless) > _MOST_UNLIKE:
            harmless.clear()
        harmless.update(field for field in searched if len(field) <= _LONGEST_UNLIKE)
    return found


@lru_cache(maxsize=256)
def unlike(name: str) -> set[str]:
    """The fields that have so far been found to be no near miss of this name. An object of only those may lack it."""
    return set()


def missing(holder: Any, keys: Sequence[Any], root: str) -> PlanFailed:
    """The error for a path whose last key `holder` lacks."""
    key = keys[-1]
    parent = spell(root, keys[:-1])
    if type(holder) is dict:
        found = f"{parent} has the fields {listed(holder)}" if holder else f"{parent} is empty"
        if type(key) is str and (match := _near_field(key, holder) or closest(key, islice(holder, 1000))):
            found += f"; did you mean '{match}'?"
    elif type(holder) is list:
        found = f"{parent} is a list of {counted(len(holder), 'item')}"
        if type(key) is str and parse_number(key) is None:
            found += f"; write len({parent}) for its size, or {spell(parent, [0, key])} for a field of its first item"
    else:
        found = f"{parent} is {describe(holder)}, which has no {'such part' if type(holder) is str else 'fields'}"
    return PlanFailed(f"{spell(root, keys)} is missing: {found} (`?? default` allows a missing part)")


def spell(root: str, keys: Iterable[Any]) -> str:
    """A path as a plan would write it."""
    for key in keys:
        if type(key) is str:
            root += f".{key[:60]}" if key.isidentifier() else f'["{key[:60]}"]'
        else:
            root += f"[{key}]" if type(key) in NUMBER_TYPES else f"[{describe(key)}]"
    return root


def split_path(path: str) -> list[str]:
    """The keys of a path given as text.

    >>> split_path('legs[1].gate'), split_path('a.0["x.y"]')
    (['legs', '1', 'gate'], ['a', '0', 'x.y'])
    """
    # A bracket that is never closed only separates keys. To find that out for each in turn would take quadratic time.
    closed, bracket, rest = path.rpartition("]")
    return ["".join(groups) for groups in _PART.findall(closed + bracket + rest.replace("[", "."))]


def lookup(value: Any, keys: Iterable[Any]) -> Any:
    """The value at these keys, or `MISSING`. A path through null is null."""
    for key in keys:
        if value is None or value is MISSING:
            break
        value = child(value, key)
    return value


def slice_of(value: Any, start: Any, stop: Any) -> Any:
    """`value[start:stop]`."""
    if value is None:
        return None
    if type(value) is not list and type(value) is not str:
        raise PlanFailed(f"a slice needs a list or text, but got {describe(value)}")
    lower, upper = (None if bound is None else to_integer(bound, "a slice") for bound in (start, stop))
    bounds = slice(lower, upper)
    reserve(len(range(len(value))[bounds]), 8 if type(value) is list else 1)
    return value[bounds]


def items_of(value: Any) -> Iterable[Any]:
    """What a loop with one name goes over."""
    if type(value) is list or type(value) is str:
        return value
    if type(value) is dict:
        raise PlanFailed("a loop with one name cannot go over an object: use keys(o), or two names and entries(o)")
    raise PlanFailed(f"a loop needs a list or text, but got {describe(value)}")


def pairs_of(value: Any) -> Iterable[tuple[Any, Any]]:
    """What a loop with two names goes over: key and value of an object, else item and index."""
    if type(value) is dict:
        return value.items()
    return zip(items_of(value), range(len(value)))
