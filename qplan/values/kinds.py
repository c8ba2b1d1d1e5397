"""The kinds of value, and which of them can serve as a number."""

from __future__ import annotations

from typing import Any, NoReturn

from ..errors import PlanFailed
from .numbers import NUMBER_TYPES, Number, is_whole, parse_number, shortest_text


class Future:
    """A value that is still being worked out. A plan can only store it, or `join` it."""

    __slots__ = ("joined", "task")

    def __init__(self, task: Any) -> None:
        self.task = task
        self.joined = False

    async def value(self) -> Any:
        """Wait for it. A wait that is cancelled leaves it running."""
        import asyncio

        self.joined = True
        value = self.task.result() if self.task.done() else await asyncio.shield(self.task)
        return await value.value() if type(value) is Future else value

    def refuse(self, *_: object) -> NoReturn:
        raise PlanFailed("a future has no value until it is joined: write `join futures=[f] -> results` first")

    __bool__ = __eq__ = __ne__ = refuse
    __hash__ = object.__hash__


def describe(value: Any) -> str:
    """A value as an error message names it.

    >>> describe("12"), describe([1])
    ("the text '12'", 'a list')
    """
    kind = type(value)
    if kind is str:
        return f"the text {value[:40]!r}" + ("…" if len(value) > 40 else "")
    if kind is bool:
        return "true" if value else "false"
    if kind in NUMBER_TYPES:
        text = shortest_text(value)
        return f"the number {text if len(text) <= 40 else format(value, '.15g')}"
    if kind is Future:
        return "a future (join it first)"
    if value is None:
        return "null"
    return "a list" if kind is list else "an object"


def to_number(value: Any, label: str = "arithmetic") -> Number:
    """A number, or the number in numeric text. `label` names what needs it, for the error."""
    if type(value) in NUMBER_TYPES:
        return value  # type: ignore[no-any-return]
    if type(value) is str and (number := parse_number(value)) is not None:
        return number
    has_digits = type(value) is str and any(map(str.isdigit, value[:40]))
    hint = "; number() reads currency signs, % and thousands marks" if has_digits else ""
    raise PlanFailed(f"{label} needs a number, but got {describe(value)}{hint}")


def to_integer(value: Any, label: str) -> int:
    """Like `to_number`, for a whole number."""
    if type(value) is int:
        return value
    number = to_number(value, label)
    if not is_whole(number):
        raise PlanFailed(f"{label} needs a whole number, but got {describe(value)}; use floor() or round()")
    return int(number)


def seconds(milliseconds: Any, option: str) -> float:
    """A step's `timeout` or `backoff`."""
    number = to_number(milliseconds, option)
    if number < 0 or (number == 0 and option == "timeout"):
        raise PlanFailed(f"{option} cannot be {number}: write a number of milliseconds above 0")
    return number / 1000
