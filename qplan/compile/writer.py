"""The Python function that is being written: its slots, temporaries and constants."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import Any

from .program import Location, Unit
from .templates import builder

Code = list[ast.stmt]

_LOAD, _STORE = ast.Load(), ast.Store()
#: The cells that every run provides: the turns left before the meter is due, and two sizes from the limits.
_METERED = ("fuel", "most", "small")


class Function:
    """What is counted for each Python function."""

    def __init__(self) -> None:
        #: The loops, `try`s and `with`s around the present point. CPython allows 20.
        self.depth = 0
        self.temporaries = self.most_temporaries = 0
        self.sweeps: list[tuple[ast.Assign, set[str]]] = []
        #: The comprehensions of the present statement, as functions to define before it.
        self.hoisted: Code = []


class Writer:
    def __init__(self) -> None:
        self.function = Function()
        self.constants: dict[str, Any] = {}
        self.places = [Location(1, ())] * 2
        self.line = 1
        #: Whether the present code can run many times, so that guards in front of the helpers pay.
        self.hot = False
        #: Every slot that the code so far uses, and every one that it sets, in order.
        self.used: list[str] = []
        self.written: list[str] = []

    def move_to(self, place: Location) -> None:
        """Start a statement."""
        self.places.append(place)
        self.line, self.function.temporaries = len(self.places) - 1, 0

    def expr(self, snippet: str, **holes: Any) -> ast.expr:
        return builder(snippet, "eval")(self.line, **holes)  # type: ignore[no-any-return]

    def code(self, snippet: str, **holes: Any) -> Code:
        return builder(snippet, "exec")(self.line, **holes)  # type: ignore[no-any-return]

    def node(self, kind: Callable[..., Any], *fields: Any) -> Any:
        return kind(*fields, lineno=self.line, col_offset=0)

    def name(self, name: str) -> ast.Name:
        return ast.Name(name, _LOAD, lineno=self.line, col_offset=0)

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
        return self.code("X = V", X=self.target(slot), V=value)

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
            if not isinstance(value, ast.Name | ast.Constant):
                tests.append(self.expr("(T := V) is not ...", T=(temporary := self.temporary()), V=value))
                value = temporary
            again.append(value)
        return tests, again

    def all_of(self, tests: Sequence[ast.expr]) -> ast.expr:
        kept: list[ast.expr] = []
        for test in tests:
            if kept and _takes_over(test, kept[-1]):
                kept.pop()
            kept.append(test)
        return self.node(ast.BoolOp, ast.And(), kept) if kept[1:] else kept[0]

    def either(self, tests: Sequence[ast.expr], fast: ast.expr, slow: ast.expr) -> ast.expr:
        return self.node(ast.IfExp, self.all_of(tests), fast, slow) if tests else fast

    def sweep(self, keep: Iterable[ast.expr] = ()) -> Code:
        """Empty the function's temporaries, any of which would make a value look shared."""
        statement = self.node(ast.Assign, [], self.node(ast.Constant, None))
        self.function.sweeps.append((statement, {each.id for each in keep if isinstance(each, ast.Name)}))
        return [statement]

    def with_hoisted(self, code: Code) -> Code:
        hoisted, self.function.hoisted = self.function.hoisted, []
        return hoisted + code

    def inside(self, write: Callable[[], Code]) -> Code:
        """The body of a new Python function."""
        outer, self.function = self.function, Function()
        body = write()
        for statement, keep in self.function.sweeps:
            names = [f"t{number}" for number in range(self.function.most_temporaries + 1)]
            statement.targets = [self.node(ast.Name, name, _STORE) for name in names if name not in keep]
        self.function = outer
        return body

    def unit(self, write: Callable[[], Code]) -> Unit:
        used, written = len(self.used), len(self.written)
        unit = unit_of(self.inside(write), self.used[used:], self.written[written:])
        del self.used[used:]
        unit.code  # noqa: B018 - compiled now, so that its nodes are freed
        return unit


def unit_of(body: Code, used: Iterable[str], written: Iterable[str]) -> Unit:
    slots, writes = [*dict.fromkeys(used), *_METERED], tuple(dict.fromkeys(written))

    def build() -> CodeType:
        # Only a function inside another has free variables, so the unit is written inside one that never runs.
        shared = [ast.Nonlocal(slots, lineno=1, col_offset=0)]
        snippet = "def outer():\n async def unit(scope):\n  SHARED\n  go = 0\n  BODY"
        (outer,) = builder(snippet, "exec")(1, SHARED=shared, BODY=body)
        outer.args.args = [ast.arg(slot, lineno=1, col_offset=0) for slot in slots]
        code = compile(ast.Module([outer], []), "<plan>", "exec", dont_inherit=True)
        for _ in range(2):
            code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
        return code

    return Unit(build, writes)


def _takes_over(test: Any, earlier: Any) -> bool:
    """Make `(t := v) is not … and type(t) is …` one test, if these two are such."""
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
