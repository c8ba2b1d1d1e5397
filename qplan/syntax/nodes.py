"""The tree of a plan.

Nodes are compared and hashed by identity, so a later pass keeps what it learns in a dict keyed by the node. No pass
changes a node. `children` reads a node's fields, so a new kind of node needs no traversal code of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, dataclass_transform


@dataclass(slots=True, eq=False)
class Span:
    """A part of the source: the offsets of its first character, and of the one after its last."""

    start: int
    end: int


class Node(Span):
    """A part of the tree."""

    __slots__ = ()
    #: The names of its fields, but for those that hold positions.
    field_names: ClassVar[tuple[str, ...]] = ()
    #: Those of them that may hold nodes.
    child_names: ClassVar[tuple[str, ...]] = ()

    def __repr__(self) -> str:
        shown = [f"{name}={getattr(self, name)!r}" for name in self.field_names]
        return f"{type(self).__name__}({', '.join(shown)})"


N = TypeVar("N", bound=Node)


@dataclass_transform(eq_default=False)
def _node(kind: type[N]) -> type[N]:
    """Declares a kind of node. It is not frozen, since a frozen dataclass takes several times as long to make."""
    kind.field_names = tuple(name for name in kind.__annotations__ if not name.endswith("_end"))
    kind.child_names = tuple(name for name in kind.field_names if kind.__annotations__[name] not in ("str", "bool"))
    return dataclass(slots=True, eq=False, repr=False)(kind)


# Expressions


@_node
class Const(Node):
    """Null, a boolean, a number or text."""

    value: Any


@_node
class Name(Node):
    """A variable, a step's id or its alias."""

    name: str


@_node
class Template(Node):
    """Text with `${…}` holes: constants and expressions in turn."""

    parts: tuple[Expr, ...]


@_node
class Group(Node):
    """Parentheses stay in the tree: `return (a)` and `("rows")` depend on them."""

    inner: Expr


@_node
class ListOf(Node):
    """`[items]`"""

    items: tuple[Expr, ...]


@_node
class ObjectOf(Node):
    """`{key: value, …}`"""

    keys: tuple[Expr, ...]
    values: tuple[Expr, ...]


@_node
class Comprehension(Node):
    """`[value clauses]`, or `{key: value clauses}`."""

    key: Expr | None
    value: Expr
    clauses: tuple[Clause, ...]


@_node
class Path(Node):
    """`root.key[key]…`. With a `?.` anywhere in it, any of its parts may be missing."""

    root: Expr
    keys: tuple[Expr, ...]
    is_optional: bool = False


@_node
class Slice(Node):
    """`value[lower:upper]`"""

    value: Expr
    lower: Expr | None
    upper: Expr | None


@_node
class FunctionCall(Node):
    """`function(arguments, named)`. Only a function that the plan defines takes named arguments."""

    function: str
    arguments: tuple[Expr, ...]
    named: tuple[Argument, ...] = ()


@_node
class Unary(Node):
    """An operator with one operand."""

    operator: Literal["not", "-", "exists", "not_exists"]
    operand: Expr


@_node
class Compare(Node):
    """`left operator right`"""

    operator: Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in"]
    left: Expr
    right: Expr


@_node
class Arithmetic(Node):
    """A flat chain of operators of one precedence, one fewer than its operands."""

    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


@_node
class Logic(Node):
    """A flat chain of one operator."""

    operator: Literal["and", "or", "??"]
    operands: tuple[Expr, ...]


@_node
class Choice(Node):
    """The value of the first condition that holds. There is one more value, for when none does."""

    conditions: tuple[Expr, ...]
    values: tuple[Expr, ...]


Expr: TypeAlias = (
    Const
    | Name
    | Template
    | Group
    | ListOf
    | ObjectOf
    | Comprehension
    | Path
    | Slice
    | FunctionCall
    | Unary
    | Compare
    | Arithmetic
    | Logic
    | Choice
)

# Parts that are neither expressions nor statements


class Target(Name):
    """A name where it is given a value."""

    __slots__ = ()


@_node
class Word(Node):
    """A word that is no variable: a module's id, an operation, or a step's alias."""

    text: str


@_node
class Argument(Node):
    """`name=value`"""

    name: str
    name_end: int
    value: Expr

    @property
    def is_implied(self) -> bool:
        """Whether the plan leaves out the name, as it does for a `prompt` straight after a module's id."""
        return self.name_end == self.start

    @property
    def name_span(self) -> Span:
        return self if self.is_implied else Span(self.start, self.name_end)


@_node
class Parameter(Node):
    """`name`, or `name=default`, in a `def`."""

    name: Word
    default: Expr | None


@_node
class Clause(Node):
    """`for names in source if condition…`"""

    names: tuple[Target, ...]
    #: Whether the names stand in `[…]`, and so take the parts of each item.
    unpacks: bool
    source: Expr
    conditions: tuple[Expr, ...]


@_node
class Arm(Node):
    """One branch of an `if`. The `else` has no condition."""

    condition: Expr | None
    body: Body


# Statements


class Simple(Node):
    """A statement that holds no block, and after which the next one runs. The outline and the flowchart treat all
    of these alike, so a new one needs no case there.
    """

    __slots__ = ()


@_node
class Action(Simple):
    """`module words arguments -> target`"""

    module: Word
    words: tuple[Word, ...]
    arguments: tuple[Argument, ...]
    target: Target | None
    is_async: bool


@_node
class Assign(Simple):
    """`var value -> target`, which `binds` a field of its step's result, or `set target.keys = value`.

    `set x += e` is held as `set x = x + e`.
    """

    target: Target
    keys: tuple[Expr, ...]
    value: Expr
    binds: bool

    def sets(self, expr: Expr) -> bool:
        """Whether the expression spells the variable, or the part of it, that is being set."""
        root, keys = (expr.root, expr.keys) if isinstance(expr, Path) else (expr, ())
        return isinstance(root, Name) and root.name == self.target.name and alike(keys, self.keys)


@_node
class Print(Simple):
    """`print items -> target`. An item `k=v` is held as `{k: v}`."""

    items: tuple[Expr, ...]
    target: Target | None


@_node
class Yield(Simple):
    """`yield value`"""

    value: Expr


@_node
class Block(Node):
    """`{ body }`"""

    body: Body


@_node
class If(Node):
    """An `if` with its `else if`s and its `else`."""

    arms: tuple[Arm, ...]


@_node
class While(Node):
    """`while condition { body }`"""

    condition: Expr
    body: Body


@_node
class Each(Node):
    """`each names in source options -> target { body }`. The target is set last, so it is the last field."""

    is_parallel: bool
    names: tuple[Target, ...]
    unpacks: bool
    source: Expr
    options: tuple[Argument, ...]
    body: Body
    #: The name in `errors=name`, which is not among the options.
    errors: Target | None
    target: Target | None


@_node
class Parallel(Node):
    """Each statement of the block is held in a block of its own."""

    options: tuple[Argument, ...]
    branches: tuple[Block, ...]


@_node
class Step(Node):
    """`step options -> alias { body } undo { … }`"""

    options: tuple[Argument, ...]
    alias: Word | None
    body: Body
    undo: Undo | None


@_node
class Undo(Node):
    """`undo { body }`, after a step."""

    body: Body


@_node
class Return(Node):
    """`return items`"""

    items: tuple[Expr | Argument, ...]


@_node
class Jump(Node):
    """`jump to="id"`"""

    to: Argument


@_node
class Exit(Node):
    """A word that leaves a loop, a step or the plan."""

    word: Literal["break", "continue", "skip", "stop"]


@_node
class Fail(Node):
    """`fail message options`"""

    message: Expr
    options: tuple[Argument, ...]

    @property
    def code(self) -> Expr | None:
        return self.options[0].value if self.options else None


class Invalid(Node):
    """What stands in a body only if the plan has an error. It is never compiled."""

    __slots__ = ()


@_node
class HeaderLine(Invalid):
    """`@name value`. The parser takes those at the top of the plan out of its body."""

    name: str
    value: str


@_node
class Wrapper(Invalid):
    """`plan { … }`. The parser takes off the one around the file."""

    body: Body


@_node
class Def(Invalid):
    """`def name(parameters) { body }`. The parser takes those at the top level of the plan out of its body."""

    name: Word
    parameters: tuple[Parameter, ...]
    body: Body


@_node
class Broken(Invalid):
    """A statement with a syntax error. It may have defined any of the `words` in it; a function's ends in `()`."""

    words: frozenset[str]


Statement: TypeAlias = (
    Action
    | Assign
    | Print
    | Yield
    | Block
    | If
    | While
    | Each
    | Parallel
    | Step
    | Return
    | Jump
    | Exit
    | Fail
    | HeaderLine
    | Wrapper
    | Def
    | Broken
)
Body: TypeAlias = tuple[Statement, ...]

# Traversal


def children(node: Node) -> list[Node]:
    """The nodes directly inside a node, in the order of its fields."""
    found: list[Node] = []
    for name in node.child_names:
        value = getattr(node, name)
        if type(value) is tuple:
            if value and isinstance(value[0], Node):
                found += value
        elif value is not None and isinstance(value, Node):
            found.append(value)
    return found


def walk(nodes: Iterable[Node], not_into: tuple[type[Node], ...] = ()) -> Iterator[Node]:
    """The nodes and all that is inside them, each before its children. It gives, but does not enter, `not_into`."""
    pending = [*nodes][::-1]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in not_into:
            pending += reversed(children(node))


def map_children(node: N, change: Callable[[Any], Node]) -> N:
    """A copy of a node in which `change` has replaced each child."""
    changed: dict[str, Any] = {}
    for name in node.field_names:
        value = getattr(node, name)
        if isinstance(value, Node):
            changed[name] = change(value)
        elif type(value) is tuple:
            changed[name] = tuple(change(item) if isinstance(item, Node) else item for item in value)
    return replace(node, **changed)


def alike(a: object, b: object) -> bool:
    """Whether two nodes, or two tuples of nodes, are the same apart from their positions."""
    pending: list[tuple[Any, Any]] = [(a, b)]
    while pending:
        left, right = pending.pop()
        if type(left) is not type(right):
            return False
        if isinstance(left, Node):
            pending += [(getattr(left, name), getattr(right, name)) for name in left.field_names]
        elif type(left) is tuple and len(left) == len(right):
            pending += zip(left, right)
        elif left != right:
            return False
    return True


def ungrouped(expr: Expr) -> Expr:
    """An expression without the parentheses around it."""
    while type(expr) is Group:
        expr = expr.inner
    return expr
