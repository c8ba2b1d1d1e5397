"""What a Python object that is not one of JSON's values becomes in a plan.

The rules here are for the types that a plan holds otherwise than pydantic writes them, and for the common ones that
are not worth importing pydantic for. It converts the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ..errors import PlanFailed
from .budget import checkpoint
from .kinds import Future
from .numbers import Number, from_decimal

Conversion = Callable[[Any], Any]

_conversions: dict[type, Conversion] = {}


class NotPlain(PlanFailed):
    """A Python object that has no form as a plan's value."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.path: list[str | int] = []


def convert(value: Any) -> Any:
    """The value, one step nearer to JSON's. Its parts may still need converting."""
    kind = type(value)
    if (conversion := _conversions.get(kind)) is None:
        conversion = _conversions[kind] = _conversion_for(kind)
    checkpoint(30)
    return conversion(value)


def _conversion_for(kind: Any) -> Conversion:
    import dataclasses
    import datetime
    import decimal
    import enum
    import numbers
    import os
    import uuid
    from collections import abc

    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    if "pandas" in packages and kind.__name__ in ("NaTType", "NAType"):
        return lambda value: None
    if "numpy" in packages and hasattr(kind, "tolist"):
        return _from_numpy
    if hasattr(kind, "__pydantic_serializer__"):
        return _by_pydantic(kind)
    if hasattr(kind, "model_dump"):
        return kind.model_dump  # type: ignore[no-any-return]
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return lambda value: {name: getattr(value, name) for name in names}
    rules: list[tuple[Any, Conversion]] = [
        (Future, Future.refuse),
        ((bytes, bytearray, abc.Iterator), _refuse),
        (enum.Enum, lambda value: value.value),
        (str, "".join),
        (numbers.Integral, int),
        (numbers.Real, float),
        (decimal.Decimal, _from_decimal),
        (Mapping, dict),
        ((list, tuple, range, abc.MutableSequence, abc.MappingView), list),
        (abc.Set, lambda value: sorted(value, key=lambda item: (0, item) if type(item) is int else (1, str(item)))),
        ((datetime.date, datetime.time), lambda value: value.isoformat()),
        (datetime.timedelta, lambda value: value.total_seconds()),
        (os.PathLike, os.fspath),
        (uuid.UUID, str),
    ]
    return next((conversion for base, conversion in rules if issubclass(kind, base)), None) or _by_pydantic(kind)


def _from_decimal(value: Any) -> Number:
    number = from_decimal(value)
    return float(value) if number is None else number  # which is then refused, as any such float is


def _from_numpy(value: Any) -> Any:
    dtype = getattr(value, "dtype", None)
    if dtype is not None and dtype.kind in "mM" and dtype.name.endswith(("[ns]", "[ps]", "[fs]", "[as]")):
        # Python's times have no such units, and `tolist` would give bare integers.
        value = value.astype(f"{dtype.kind}8[us]")
    elif dtype is not None and dtype.kind == "f" and dtype.itemsize != 8:
        # A float32 of 0.1 is the number that it prints as, not 0.10000000149011612.
        value = value.astype(str).astype(float)
    return value.tolist()


def _by_pydantic(kind: type) -> Conversion:
    from .dumping import Dumper

    dumper = Dumper.of(kind)
    if dumper is None:
        return _refuse

    def dump(value: Any) -> Any:
        dumped = dumper.dump(value)
        return _refuse(value) if type(dumped) is kind else dumped

    return dump


def _refuse(value: Any) -> NoReturn:
    raise NotPlain(f"a Python {type(value).__name__}")
