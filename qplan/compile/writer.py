"""The Python function that is being written: its slots, temporaries and constants."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import Any, TypeVar

from ..values.numbers import Exact
from .program import METERED, FunctionCode, Location, Unit
from .templates import builder

Code = list[ast.stmt]

_Node = TypeVar("_Node", bound=ast.AST)

_LOAD = ast.Load()
_STORE = ast.Store()


class FunctionState:
    """What is counted for each Python function."""

    def __init__(self) -> None:
        #: The loops, `try`s and `with`s around the present point. CPython allows 20.
        self.depth = 0
        #: Those of the present statement, and the most that any has had.
        self.temporaries = 0
        self.most_temporaries = 0
        #: Each statement that empties the temporaries, with those that it keeps. It gets its targets at the end.
        self.sweeps: list[tuple[ast.Assign, set[str]]] = []
        #: The comprehensions of the present statement, as functions to define before it.
        self.hoisted: Code = []


class Writer:
    def __init__(self, has_undo: bool) -> None:
        self.function = FunctionState()
        #: Whether the plan has an `undo` anywhere. Any step may then have one inside, by way of a function.
        self.has_undo = has_undo
        self.constants: dict[str, Any] = {}
        #: The plan's own functions that have been compiled so far.
        self.defined: dict[str, FunctionCode] = {}
        #: The line number of Python code is an index into these. There is no line 0.
        self.locations = [Location(1, ())] * 2
        self.line = 1
        #: Whether the present code can run many times, so that guards in front of the helpers pay.
        self.hot = False
        #: Every slot that the code so far uses, and every one that it sets, in order.
        self.used: list[str] = []
        self.written: list[str] = []
        #: Those that the finished units use, which are then no longer in `used`.
        self.used_in_units: list[str] = []

    @property
    def location(self) -> Location:
        return self.locations[self.line]

    def move_to(self, location: Location) -> None:
        """Start a statement."""
        self.line = len(self.locations)
        self.locations.append(location)
        self.function.temporaries = 0

    def expr(self, snippet: str, **holes: Any) -> ast.expr:
        expr: ast.expr = builder(snippet, "eval")(self.line, **holes)
        return expr

    def code(self, snippet: str, **holes: Any) -> Code:
        code: Code = builder(snippet, "exec")(self.line, **holes)
        return code

    def node(self, kind: Callable[..., _Node], *fields: Any) -> _Node:
        return kind(*fields, lineno=self.line, col_offset=0)

    def name(self, name: str) -> ast.Name:
        return ast.Name(name, _LOAD, lineno=self.line, col_offset=0)

    def literal(self, value: Any) -> ast.expr:
        if type(value) is Exact:  # Python compiles constants of its own types only.
            return self.constant(value)
        return ast.Constant(value, lineno=self.line, col_offset=0)

    def object(self, fields: dict[str, ast.expr]) -> ast.expr:
        return self.node(ast.Dict, [*map(self.literal, fields)], [*fields.values()])

    def constant(self, value: Any) -> ast.Name:
        """A name for an object that is no literal."""
        name = f"k{len(self.constants)}"
        self.constants[name] = value
        return self.name(name)

    def slot(self, slot: str) -> ast.Name:
        self.used.append(slot)
        return self.name(slot)

    def target(self, slot: str) -> ast.Name:
        self.written.append(slot)
        return self.slot(slot)

    def store(self, slot: str, value: Any) -> Code:
        self.used.append(slot)
        self.written.append(slot)
        target = ast.Name(slot, _STORE, lineno=self.line, col_offset=0)
        value = value if isinstance(value, ast.AST) else self.literal(value)
        return [ast.Assign([target], value, lineno=self.line, col_offset=0)]

    def temporary(self) -> ast.Name:
        """A local that lasts for the present statement."""
        function = self.function
        function.temporaries += 1
        function.most_temporaries = max(function.most_temporaries, function.temporaries)
        return self.name(f"t{function.temporaries}")

    def held(self, values: Iterable[ast.expr]) -> tuple[list[ast.expr], list[ast.expr]]:
        """Tests that always hold and work out the values in order, and then a cheap way to read each again."""
        tests: list[ast.expr] = []
        again: list[ast.expr] = []
        for value in values:
            if not isinstance(value, (ast.Name, ast.Constant)):
                temporary = self.temporary()
                tests.append(self.expr("(T := V) is not ...", T=temporary, V=value))
                value = temporary
            again.append(value)
        return tests, again

    def all_of(self, tests: Sequence[ast.expr]) -> ast.expr:
        kept: list[ast.expr] = []
        for test in tests:
            if kept and _merged_into(test, kept[-1]):
                kept.pop()
            kept.append(test)
        return self.node(ast.BoolOp, ast.And(), kept) if len(kept) > 1 else kept[0]

    def either(self, tests: Sequence[ast.expr], fast: ast.expr, slow: ast.expr) -> ast.expr:
        """`fast` if all the tests hold, else `slow`."""
        return self.node(ast.IfExp, self.all_of(tests), fast, slow) if tests else fast

    def sweep(self, keep: Iterable[ast.AST] = ()) -> Code:
        """Empty the function's temporaries, any of which would make a value look shared."""
        statement = self.node(ast.Assign, [], self.literal(None))
        self.function.sweeps.append((statement, {each.id for each in keep if isinstance(each, ast.Name)}))
        return [statement]

    def with_hoisted(self, code: Code) -> Code:
        hoisted = self.function.hoisted
        self.function.hoisted = []
        return hoisted + code

    def inside(self, write: Callable[[], Code]) -> Code:
        """The body of a new Python function."""
        outer = self.function
        self.function = FunctionState()
        body = write()
        for statement, keep in self.function.sweeps:
            names = [f"t{number}" for number in range(self.function.most_temporaries + 1)]
            statement.targets = [self.node(ast.Name, name, _STORE) for name in names if name not in keep]
        self.function = outer
        return body

    def unit(self, write: Callable[[], Code]) -> Unit:
        used = len(self.used)
        written = len(self.written)
        unit = unit_of(self.inside(write), self.used[used:], self.written[written:])
        self.used_in_units += self.used[used:]
        del self.used[used:]
        unit.code  # noqa: B018 - compiled now, so that its nodes are freed
        return unit


def unit_of(body: Code, used: Iterable[str], written: Iterable[str], parameters: Iterable[str] = ()) -> Unit:
    slots = [*dict.fromkeys(used), *METERED]

    def build() -> CodeType:
        # Only a function inside another has free variables, so the unit is written inside one that never runs.
        shared = [ast.Nonlocal(slots, lineno=1, col_offset=0)]
        snippet = "def outer():\n async def unit(scope):\n  SHARED\n  go = 0\n  BODY"
        (outer,) = builder(snippet, "exec")(1, SHARED=shared, BODY=body)
        outer.args.args = [ast.arg(slot, lineno=1, col_offset=0) for slot in slots]
        outer.body[0].args.args += [ast.arg(name, lineno=1, col_offset=0) for name in parameters]
        module = compile(ast.Module([outer], []), "<plan>", "exec", dont_inherit=True)
        return _function_in(_function_in(module))

    return Unit(build, tuple(dict.fromkeys(written)))


def _function_in(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _merged_into(test: ast.expr, earlier: ast.expr) -> bool:
    """If `earlier` is `(t := v) is not ...` and `test` starts with `type(t)`, make that `type(t := v)` and say so."""
    first = test
    while type(first) is ast.BoolOp:
        first = first.values[0]
    match earlier, first:
        case (
            ast.Compare(ast.NamedExpr(ast.Name(held)) as binding, [ast.IsNot()]),
            ast.Compare(ast.Call(ast.Name("type"), [ast.Name(tested)]) as call),
        ) if held == tested:
            call.args = [binding]
            return True
    return False
