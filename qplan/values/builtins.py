"""One record for each built-in function. The checker, the compiler, the hints and the planner all read these."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import functions as f, shapes as s
from .kinds import to_number
from .shape_rules import any_value, bits, element
from .shapes import LIST, NUMBER, NUMERIC, OBJECT, SCALAR, TEXT, UNBOUNDED, Shape
from .text import to_text


class Builtin(NamedTuple):
    """A built-in function. What is left at its default is safe: the later fields only make calls faster."""

    name: str
    #: As a plan's author sees them: `?` marks an optional one, `…` any number more.
    parameters: str
    run: Callable[..., Any]
    #: The kinds that its first argument may be. Unless null is among them, a null argument is an error.
    takes: int
    #: The shape of its result, or a function from the shapes of the arguments to that. Compiled code relies on it.
    gives: Shape | Callable[[Sequence[Shape]], Shape]
    #: The kinds of first argument of which a large one makes it take long. Such a call goes to a thread.
    slow_on: int = 0
    #: Whether its result counts as text that the plan wrote, which `+` joins even if it holds a number.
    makes_text: bool = False
    #: The record that holds instead where it is given more than one argument.
    with_several: Builtin | None = None
    #: Whether it takes a time that no value's size can change.
    is_quick: bool = False
    #: Kinds of its only argument, and Python for the argument `X` that gives the same result for those.
    native: tuple[int, str] | None = None

    @property
    def form(self) -> str:
        return f"{self.name}({self.parameters})"

    def accepts(self, count: int) -> bool:
        """Whether it takes this many arguments."""
        names = self.parameters.split(", ")
        required = sum(not name.endswith(("?", "…")) for name in names)
        return required <= count and (count <= len(names) or names[-1] == "…")

    def result(self, arguments: Sequence[Shape]) -> Shape:
        return self.gives if isinstance(self.gives, Shape) else self.gives(arguments)


# The shapes of results


def _same_items(arguments: Sequence[Shape]) -> Shape:
    return s.list_shape(element(arguments[0]))


def _an_item(arguments: Sequence[Shape]) -> Shape:
    return element(arguments[0])


def _an_item_or_null(arguments: Sequence[Shape]) -> Shape:
    return s.union(element(arguments[0]), s.A_NULL)


def _same_number(arguments: Sequence[Shape]) -> Shape:
    number = s.without(arguments[0], s.NULL)
    return number if number.only(NUMBER) else s.A_NUMBER


def _whole_number(arguments: Sequence[Shape]) -> Shape:
    return Shape(s.INT, min(bits(s.without(arguments[0], s.NULL)) + 1, UNBOUNDED))


def _rounded(arguments: Sequence[Shape]) -> Shape:
    return _whole_number(arguments) if len(arguments) == 1 else s.A_NUMBER


def _total(arguments: Sequence[Shape]) -> Shape:
    return s.AN_INT if element(arguments[0]).only(s.INT) else s.A_NUMBER


def _one_item(arguments: Sequence[Shape]) -> Shape:
    return s.without(element(arguments[0]), ~NUMERIC)


def _one_argument(arguments: Sequence[Shape]) -> Shape:
    return s.without(s.union_of(arguments), ~NUMERIC)


def _range(arguments: Sequence[Shape]) -> Shape:
    """No run gets to the 2**40th item, so the items are small if the start and the step are."""
    sizes = [bits(s.without(each, s.NULL)) for each in arguments]
    start = sizes[0] if len(sizes) > 1 else 0
    step = sizes[2] if len(sizes) > 2 else 0
    within_reach = max(start, step + s.A_SIZE.bits) + 1
    within_bounds = max(sizes[:2])
    return s.list_shape(Shape(s.INT, min(within_bounds, within_reach)))


def _values(arguments: Sequence[Shape]) -> Shape:
    return s.list_shape(any_value(arguments[0]))


def _entries(arguments: Sequence[Shape]) -> Shape:
    return s.list_shape(s.list_shape(s.union(s.A_TEXT, any_value(arguments[0]))))


def _zipped(arguments: Sequence[Shape]) -> Shape:
    return s.list_shape(s.list_shape(s.union_of(map(element, arguments))))


# The records


def _extreme(name: str, run: Callable[..., Any]) -> Builtin:
    """`min` and `max` take one list, or several values."""
    several = Builtin(name, "x, …", run, NUMERIC, _one_argument, is_quick=True)
    return Builtin(name, "x, …", run, LIST, _one_item, slow_on=LIST, with_several=several)


def _as_in_python(name: str, python: Callable[[Any], Any], gives: Callable[[Sequence[Shape]], Shape]) -> Builtin:
    """A function of one number that Python has under the same name."""
    label = f"{name}()"

    def run(value: Any) -> Any:
        return python(to_number(value, label))

    return Builtin(name, "x", run, NUMERIC, gives, is_quick=True, native=(NUMBER, f"{name}(X)"))


_SIZED = LIST | TEXT | OBJECT
_TEXTS = s.list_shape(s.A_TEXT)
_ALL = [
    Builtin("len", "x", f.length, _SIZED, s.A_SIZE, is_quick=True, native=(_SIZED, "len(X)")),
    Builtin("sum", "list", f.total, LIST, _total, slow_on=LIST),
    Builtin("avg", "list", f.average, LIST, s.A_NUMBER, slow_on=LIST),
    _extreme("min", f.smallest),
    _extreme("max", f.largest),
    Builtin("one", "list", f.only_item, LIST, _an_item, is_quick=True),
    Builtin("first", "list", f.first_item, LIST, _an_item_or_null, is_quick=True),
    Builtin("type", "x", f.type_name, s.DATA, s.A_TEXT, is_quick=True),
    _as_in_python("abs", abs, _same_number),
    _as_in_python("floor", math.floor, _whole_number),
    _as_in_python("ceil", math.ceil, _whole_number),
    Builtin("round", "x, digits?", f.rounded, NUMERIC, _rounded, is_quick=True),
    Builtin("range", "start?, stop, step?", f.range_list, NUMERIC, _range),
    Builtin(
        "str", "x", to_text, s.DATA, s.A_TEXT, slow_on=LIST | OBJECT, makes_text=True, native=(s.INT | TEXT, "f'{X}'")
    ),
    Builtin("number", "x, decimal?", f.as_number, NUMERIC, _same_number, is_quick=True),
    Builtin("fixed", "x, digits", f.fixed, NUMERIC, s.A_TEXT, makes_text=True),
    Builtin("keys", "object", f.keys, OBJECT, _TEXTS),
    Builtin("values", "object", f.values, OBJECT, _values),
    Builtin("entries", "object", f.entries, OBJECT, _entries, slow_on=OBJECT),
    Builtin("lower", "text", f.lower, NUMERIC, s.A_TEXT, slow_on=TEXT),
    Builtin("upper", "text", f.upper, NUMERIC, s.A_TEXT, slow_on=TEXT),
    Builtin("trim", "text", f.trim, NUMERIC, s.A_TEXT),
    Builtin("split", "text, sep", f.split, NUMERIC, _TEXTS, slow_on=TEXT),
    Builtin("join", "list, sep", f.join, LIST, s.A_TEXT, slow_on=LIST),
    Builtin("replace", "text, old, new", f.replace, NUMERIC, s.A_TEXT),
    Builtin("startsWith", "text, start", f.starts_with, SCALAR, s.A_BOOL),
    Builtin("endsWith", "text, end", f.ends_with, SCALAR, s.A_BOOL),
    Builtin("sorted", "list", f.sorted_list, LIST, _same_items, slow_on=LIST),
    Builtin("unique", "list", f.unique, LIST, _same_items, slow_on=LIST),
    Builtin("any", "list", f.any_true, LIST, s.A_BOOL),
    Builtin("all", "list", f.all_true, LIST, s.A_BOOL),
    Builtin("zip", "list, list, …", f.zipped, LIST, _zipped, slow_on=LIST),
]
FUNCTIONS = {builtin.name: builtin for builtin in _ALL}
