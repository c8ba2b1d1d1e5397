"""A function's annotations as types, also where they are postponed."""

from __future__ import annotations

import inspect
import re
import sys
import typing
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

#: The attribute in which `@action` leaves the local names that a function's annotations use.
LOCALS = "__qplan_locals__"


def annotated_function(function: Any) -> Any:
    """The function whose annotations a callable's signature shows."""
    while True:
        function = inspect.unwrap(function)
        if isinstance(function, partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif inspect.isroutine(function):
            return function
        else:
            function = function.__init__ if inspect.isclass(function) else type(function).__call__


def local_names(function: Any) -> dict[str, Any]:
    """What postponed annotations name in the functions and classes that are being run, and so will soon be gone."""
    function = annotated_function(function)
    try:
        annotations = getattr(function, "__annotations__", {})
    except NameError:  # Since Python 3.14 they are worked out here, and can reach the local names by themselves.
        return {}
    words = {word for each in annotations.values() if type(each) is str for word in re.findall(r"\w+", each)}
    found: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe() if words else None
    while frame is not None and frame.f_locals is not function.__globals__:
        if f"{function.__qualname__}.".startswith(f"{frame.f_code.co_qualname}."):
            named = {word: frame.f_locals[word] for word in words.intersection(frame.f_locals)}
            # An earlier method called `list` does not hide the type from the annotations of a later one.
            found = {word: value for word, value in named.items() if not inspect.isfunction(value)} | found
        frame = frame.f_back
    return found


def resolved(annotation: Any, function: Any) -> Any:
    """One of a function's annotations as a type. Raises `NameError` if it names something that cannot be found."""
    if annotation is inspect.Parameter.empty:
        return Any
    if type(annotation) is type:
        return annotation
    source = annotated_function(function)
    names = dict(getattr(function, LOCALS, {}))
    holder = SimpleNamespace(__annotations__={"it": annotation})
    while True:
        try:
            return typing.get_type_hints(holder, getattr(source, "__globals__", {}), names, include_extras=True)["it"]
        except NameError as error:
            if error.name in names or not _import_for_type_checkers(error.name, source, names):
                raise


def _import_for_type_checkers(name: str | None, function: Any, names: dict[str, Any]) -> bool:
    """Bind a name that the function's file defines under `if TYPE_CHECKING:`. Gives whether that could be done."""
    import ast
    import linecache

    source = "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))
    for block in ast.parse(source).body:
        if not (isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")):
            continue
        for statement in block.body:
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                continue
            statement.names = [each for each in statement.names if (each.asname or each.name.split(".")[0]) == name]
            if statement.names:
                code = compile(ast.Module([statement], []), function.__code__.co_filename, "exec")
                try:
                    exec(code, function.__globals__, names)
                except ImportError:
                    return False
    return name in names
