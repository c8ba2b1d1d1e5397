"""Arithmetic as a module. The rules are those of the operators and functions."""

import re
from typing import Any

from qplan import ModuleError, PlanFailed, action
from qplan.values import (
    arithmetic,
    checkpoint,
    describe,
    from_json,
    functions,
    operators,
    paced,
    reserve,
    to_number,
)
from qplan.values.numbers import NUMBER_TYPES, is_whole, shortest_text


class Math:
    """Arithmetic. `arr` is a list of numbers, or text that lists them."""

    id = "math"
    usage = "math median arr=[3, 1, 1200.5] -> middle\nmath format value=1200.5 digits=2 thousands=true -> shown"
    pure = borrows = True

    @action
    def add(self, a: float, b: float) -> float:
        return operators.add(a, b)  # type: ignore[no-any-return]

    @action
    def sub(self, a: float, b: float) -> float:
        return operators.subtract(a, b)

    @action
    def mul(self, a: float, b: float) -> float:
        return operators.multiply(a, b)

    @action
    def div(self, a: float, b: float) -> float:
        return operators.divide(a, b)

    @action
    def mod(self, a: float, b: float) -> float:
        return operators.modulo(a, b)

    @action
    def pow(self, a: float, b: float) -> float:
        if a == 0 and b < 0:
            problem = "is a division by zero"
        elif a < 0 and not is_whole(b):
            problem = "is not a real number"
        else:
            try:
                return arithmetic.power(a, b)
            except PlanFailed:
                problem = "is beyond the range of a number, whose limit is about 1.8e308"
        raise ModuleError(f"{a:.15g} to the power {b:.15g} {problem}", retry=False)

    @action
    def sum(self, arr: Any) -> float:
        return functions.total(_numbers(arr, "math sum"))

    @action
    def avg(self, arr: Any) -> float:
        return functions.average(_numbers(arr, "math avg"))

    @action
    def min(self, arr: Any) -> float:
        return to_number(functions.smallest(_numbers(arr, "math min")))

    @action
    def max(self, arr: Any) -> float:
        return to_number(functions.largest(_numbers(arr, "math max")))

    @action
    def median(self, arr: Any) -> float:
        ordered = functions.sorted_list(_numbers(arr, "math median"))
        if not ordered:
            raise ModuleError("the median of an empty list has no value; test `if list` first", retry=False)
        return functions.average(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])

    @action
    def round(self, value: float, digits: int = 0) -> float:
        return functions.rounded(value, digits)

    @action
    def format(self, value: float, digits: int | None = None, thousands: bool | str = False) -> str:
        """A number as text. `thousands` is true for "," or the mark itself; "." makes the decimal mark a comma."""
        text = shortest_text(value) if digits is None else functions.fixed(value, digits)
        mark = "," if thousands is True else thousands
        if not mark or "e" in text:
            return text
        if len(mark) > 1 or mark.isalnum():
            raise ModuleError(f"'thousands' is true or one mark such as \",\", not {describe(mark)}", retry=False)
        whole, point, fraction = text.partition(".")
        return (
            mark.join(re.split(r"(?<=\d)(?=(?:\d{3})+$)", whole)) + ("," if point and mark == "." else point) + fraction
        )


def _numbers(arr: Any, user: str) -> list[Any]:
    if type(arr) is str:
        arr = from_json(arr) if arr.lstrip().startswith("[") else _listed(arr, user)
    items = functions.list_of(arr, user)
    if set(map(type, paced(items, 1))) <= NUMBER_TYPES:
        return items
    return [to_number(item, user) for item in paced(items, 8)]


def _listed(text: str, user: str) -> list[str]:
    checkpoint(len(text))
    if "," in text and (
        grouped := re.search(r"\d,0\d\d(?!\d)|\d,\d{3}(?:\.\d+)?,? +\d|^\s*[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?\s*$", text)
    ):
        raise ModuleError(
            f"{user} cannot tell whether the comma in {grouped[0][:40]!r} separates numbers or thousands; pass a list",
            retry=False,
        )
    reserve(len(text) // 2, 60)
    return text.replace(",", " ").split()


MODULE = Math()
