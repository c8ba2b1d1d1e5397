"""The tree of a plan. Every node starts with `at`, its offset in the source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

# Expressions


class Const(NamedTuple):
    at: int
    value: Any


class Name(NamedTuple):
    at: int
    name: str


class Template(NamedTuple):
    """Text with `${…}` holes: constants and expressions in turn."""

    at: int
    parts: tuple[Expr, ...]


class Group(NamedTuple):
    """Parentheses stay in the tree: `return (a)` and `("rows")` depend on them."""

    at: int
    inner: Expr


class ListOf(NamedTuple):
    at: int
    items: tuple[Expr, ...]


class ObjectOf(NamedTuple):
    at: int
    keys: tuple[Expr, ...]
    values: tuple[Expr, ...]


class Clause(NamedTuple):
    """`for names in source if condition…`"""

    at: int
    names: tuple[Name, ...]
    source: Expr
    conditions: tuple[Expr, ...]


class Comprehension(NamedTuple):
    at: int
    key: Expr | None
    value: Expr
    clauses: tuple[Clause, ...]


class Path(NamedTuple):
    at: int
    root: Expr
    keys: tuple[Expr, ...]


class Slice(NamedTuple):
    at: int
    value: Expr
    start: Expr | None
    stop: Expr | None


class Call(NamedTuple):
    at: int
    function: str
    arguments: tuple[Expr, ...]


class Unary(NamedTuple):
    """`not`, `-`, `exists` or `not_exists`."""

    at: int
    operator: str
    operand: Expr


class Compare(NamedTuple):
    at: int
    operator: str
    left: Expr
    right: Expr


class Arithmetic(NamedTuple):
    """A flat run of operators of one precedence, one fewer than its operands."""

    at: int
    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


class Logic(NamedTuple):
    """A flat run of `and`, of `or`, or of `??`."""

    at: int
    operator: str
    operands: tuple[Expr, ...]


class Choice(NamedTuple):
    """The value of the first condition that holds. There is one more value, for when none does."""

    at: int
    conditions: tuple[Expr, ...]
    values: tuple[Expr, ...]


Expr: TypeAlias = (
    "Const | Name | Template | Group | ListOf | ObjectOf | Comprehension | Path | Slice | Call | Unary | Compare"
    " | Arithmetic | Logic | Choice"
)

# Statements


class Argument(NamedTuple):
    at: int
    name: str
    value: Expr


class Action(NamedTuple):
    at: int
    module: str
    words: tuple[Name, ...]
    arguments: tuple[Argument, ...]
    target: Name | None
    is_async: bool


class Assign(NamedTuple):
    """`var value -> target`, which `binds` a field of its step's result, or `set target.keys = value`.

    `set x += e` is held as `set x = x + e`.
    """

    at: int
    target: Name
    keys: tuple[Expr, ...]
    value: Expr
    binds: bool


class Print(NamedTuple):
    at: int
    items: tuple[Expr, ...]
    target: Name | None


class Block(NamedTuple):
    at: int
    body: tuple[Statement, ...]


class Arm(NamedTuple):
    """One branch of an `if`. The `else` has no condition."""

    at: int
    condition: Expr | None
    body: tuple[Statement, ...]


class If(NamedTuple):
    at: int
    arms: tuple[Arm, ...]


class While(NamedTuple):
    at: int
    condition: Expr
    body: tuple[Statement, ...]


class Each(NamedTuple):
    at: int
    names: tuple[Name, ...]
    source: Expr
    parallel: bool
    options: tuple[Argument, ...]
    target: Name | None
    body: tuple[Statement, ...]


class Parallel(NamedTuple):
    """Each statement of the block is held in a block of its own."""

    at: int
    options: tuple[Argument, ...]
    branches: tuple[Block, ...]


class Step(NamedTuple):
    at: int
    options: tuple[Argument, ...]
    alias: Name | None
    body: tuple[Statement, ...]


class Return(NamedTuple):
    at: int
    items: tuple[Expr | Argument, ...]


class Jump(NamedTuple):
    at: int
    to: Argument


class Exit(NamedTuple):
    """`break`, `continue`, `skip` or `stop`."""

    at: int
    word: str


class Fail(NamedTuple):
    at: int
    message: Expr


class Yield(NamedTuple):
    at: int
    value: Expr


class Meta(NamedTuple):
    at: int
    name: str
    value: str


class Wrapper(NamedTuple):
    """`plan { … }`. The parser takes off the one around the file."""

    at: int
    body: tuple[Statement, ...]


class Broken(NamedTuple):
    """A statement with a syntax error. It may have defined any of the `words` in it."""

    at: int
    words: frozenset[str]


Statement: TypeAlias = (
    "Action | Assign | Print | Block | If | While | Each | Parallel | Step | Return | Jump | Exit | Fail | Yield"
    " | Meta | Wrapper | Broken"
)


def walk(node: Any) -> Iterator[Any]:
    """A node, or each of a tuple of nodes, and every node inside, in written order."""
    pending = [node]
    while pending:
        node = pending.pop()
        if type(node) is not tuple:
            yield node
        pending += [field for field in reversed(node) if isinstance(field, tuple)]


def alike(a: Any, b: Any) -> bool:
    """Whether two trees are the same apart from their positions."""
    pending = [(a, b)]
    while pending:
        a, b = pending.pop()
        if type(a) is not type(b):
            return False
        if isinstance(a, tuple) and len(a) == len(b):
            first = 0 if type(a) is tuple else 1
            pending += zip(a[first:], b[first:])
        elif a != b:
            return False
    return True


def ungrouped(expr: Expr) -> Expr:
    while type(expr) is Group:
        expr = expr.inner
    return expr
