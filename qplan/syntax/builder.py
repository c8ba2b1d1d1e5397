"""One function for each rule of the grammar, which makes that rule's node from its children."""

from __future__ import annotations

from typing import Any

from . import nodes as n
from .tokens import Token

Children = list[Any]


def _node(child: Any) -> Any:
    return child.value if type(child) is Token else child


def _nodes(children: Children) -> tuple[Any, ...]:
    return tuple([child.value if type(child) is Token else child for child in children])


def _arguments(children: Children) -> tuple[n.Argument, ...]:
    return tuple([child for child in children if type(child) is n.Argument])


def _target(child: Any) -> n.Name | None:
    return child if type(child) is n.Name else None


def _object(at: int, pairs: list[tuple[n.Expr, n.Expr]]) -> n.ObjectOf:
    return n.ObjectOf(at, tuple([key for key, _ in pairs]), tuple([value for _, value in pairs]))


def _path(child: Any) -> Any:
    """A path gathers its keys in a list, so that a long one is not copied once a key."""
    return n.Path(child[0].at, child[0], tuple(child[1:])) if type(child) is list else _node(child)


class Builder:
    """Lark calls these as it reduces. Every token is kept, so children are picked by position."""

    def start(self, c: Children) -> tuple[n.Statement, ...]:
        return _nodes(c[::2])

    def block(self, c: Children) -> n.Block:
        return n.Block(c[0].at, _nodes(c[1:-1:2]))

    def plan(self, c: Children) -> n.Wrapper:
        return n.Wrapper(c[0].at, c[1].body)

    def broken(self, c: Children) -> n.Broken:
        return n.Broken(c[0].at, c[0].value)

    def action(self, c: Children) -> n.Action:
        module, *words = [child.value for child in c if type(child) is Token and child.type in ("MODULE", "WORD")]
        return n.Action(c[0].at, module.name, tuple(words), _arguments(c), _target(c[-1]), c[0].type == "ASYNC")

    def prompt(self, c: Children) -> n.Argument:
        return n.Argument(c[0].at, "prompt", _node(c[0]))

    def argument(self, c: Children) -> n.Argument:
        return n.Argument(c[0].at, c[0].value, c[1])

    def using(self, c: Children) -> n.Argument:
        pairs = []
        for value in map(_path, c[1::2]):
            parts = [part for part in n.walk(value) if type(part) in (n.Name, n.Const)]
            pairs.append((n.Const(value.at, ".".join(str(part[1]) for part in parts)), value))
        return n.Argument(c[0].at, "context", _object(c[0].at, pairs))  # type: ignore[arg-type]

    def target(self, c: Children) -> Any:
        return c[1].value

    def var(self, c: Children) -> n.Assign:
        return n.Assign(c[0].at, c[2], (), c[1], True)

    def set(self, c: Children) -> n.Assign:
        place, value = _path(c[1]), c[3]
        if c[2].value != "=":
            value = n.Arithmetic(place.at, (place, value), (c[2].value[0],))
        root: Any = place.root if type(place) is n.Path else place
        keys = place.keys if type(place) is n.Path else ()
        return n.Assign(c[0].at, root, keys, value, False)

    def print(self, c: Children) -> n.Print:
        items = [
            _object(item.at, [(n.Const(item.at, item.name), item.value)]) if type(item) is n.Argument else item
            for item in (c[1] if len(c) > 1 and type(c[1]) is tuple else ())
        ]
        return n.Print(c[0].at, tuple(items), _target(c[-1]))

    def return_(self, c: Children) -> n.Return:
        return n.Return(c[0].at, c[1] if len(c) > 1 else ())

    def items(self, c: Children) -> tuple[Any, ...]:
        return tuple(c[::2])

    def if_(self, c: Children) -> n.If:
        arms = [n.Arm(c[at].at, c[at + 1], c[at + 2].body) for at in range(0, len(c) - 2, 4)]
        if len(c) % 4 == 1:
            arms.append(n.Arm(c[-2].at, None, c[-1].body))
        return n.If(c[0].at, tuple(arms))

    def while_(self, c: Children) -> n.While:
        return n.While(c[0].at, c[1], c[2].body)

    def each(self, c: Children) -> n.Each:
        parallel = c[0].type == "PARALLEL"
        _, names, _, source, options, *_ = c[parallel:]
        return n.Each(c[0].at, names, source, parallel, options, _target(c[-2]), c[-1].body)

    def names(self, c: Children) -> tuple[n.Name, ...]:
        return tuple([token.value for token in c if token.type == "NAME"])

    def parallel(self, c: Children) -> n.Parallel:
        return n.Parallel(c[0].at, c[1] + c[3], tuple([n.Block(branch.at, (branch,)) for branch in c[2].body]))

    def options(self, c: Children) -> tuple[n.Argument, ...]:
        return _arguments(c)

    def step(self, c: Children) -> n.Step:
        options = (n.Argument(c[1].at, "desc", c[1].value), *c[2]) if type(c[1]) is Token else c[1]
        return n.Step(c[0].at, options, _target(c[-2]), c[-1].body)

    def jump(self, c: Children) -> n.Jump:
        return n.Jump(c[0].at, c[1])

    def fail(self, c: Children) -> n.Fail:
        return n.Fail(c[0].at, c[1])

    def yield_(self, c: Children) -> n.Yield:
        return n.Yield(c[0].at, c[1])

    def expr(self, c: Children) -> Any:
        child = c[0]
        if type(child) is Token:
            return child.value
        return _path(child) if type(child) is list else child

    in_choice = in_or = in_and = in_compare = in_fallback = in_sum = in_product = atom = expr

    def choice(self, c: Children) -> n.Choice:
        conditions, values = zip(*c[:-1])
        return n.Choice(min(conditions[0].at, values[0].at), conditions, (*values, c[-1]))

    def arm(self, c: Children) -> tuple[n.Expr, n.Expr]:
        return (c[2], c[0]) if c[1].type == "IF" else (c[0], c[2])

    def or_(self, c: Children) -> n.Logic:
        return n.Logic(c[0].at, "or", tuple(c[::2]))

    def and_(self, c: Children) -> n.Logic:
        return n.Logic(c[0].at, "and", tuple(c[::2]))

    def fallback(self, c: Children) -> n.Logic:
        return n.Logic(c[0].at, "??", tuple(c[::2]))

    def not_(self, c: Children) -> n.Unary:
        return n.Unary(c[0].at, "not", c[1])

    def compare(self, c: Children) -> n.Compare | n.Unary:
        return n.Compare(c[0].at, c[1].value, c[0], c[2]) if len(c) == 3 else n.Unary(c[0].at, c[1].value, c[0])

    def sum(self, c: Children) -> n.Arithmetic:
        return n.Arithmetic(c[0].at, tuple(c[::2]), _nodes(c[1::2]))

    product = sum

    def negate(self, c: Children) -> n.Const | n.Unary:
        if type(c[1]) is n.Const and type(c[1].value) in (int, float):
            return n.Const(c[0].at, 0 - c[1].value)
        return n.Unary(c[0].at, "-", c[1])

    def slice(self, c: Children) -> n.Slice:
        value = _path(c[0])
        start, stop = (None if type(bound) is Token else bound for bound in (c[2], c[-2]))
        return n.Slice(value.at, value, start, stop)

    def path(self, c: Children) -> Children:
        if type(c[0]) is not list:
            return c
        c[0].append(c[1])
        return c[0]

    def key(self, c: Children) -> Any:
        return c[0].value if len(c) == 1 else c[1]

    def template(self, c: Children) -> n.Template:
        return n.Template(c[0].at, _nodes(c))

    def group(self, c: Children) -> n.Group:
        return n.Group(c[0].at, c[1])

    def call(self, c: Children) -> n.Call:
        return n.Call(c[0].at, c[0].value, tuple(c[1:-1:2]))

    def call_over(self, c: Children) -> n.Call:
        return n.Call(c[0].at, c[0].value, (self.comprehension(c),))

    def list_(self, c: Children) -> n.ListOf:
        return n.ListOf(c[0].at, tuple(c[1:-1:2]))

    def object_(self, c: Children) -> n.ObjectOf:
        return _object(c[0].at, [(_literal_key(key), value) for key, value in c[1:-1:2]])

    def entry(self, c: Children) -> tuple[n.Expr, n.Expr]:
        key = _node(c[0])
        return key, c[2] if len(c) == 3 else key

    def comprehension(self, c: Children) -> n.Comprehension:
        key, value = c[1] if c[0].type == "LBRACE" else (None, c[1])
        return n.Comprehension(c[0].at, _computed(key), value, tuple(c[2:-1]))

    def clause(self, c: Children) -> n.Clause:
        return n.Clause(c[0].at, c[1], c[3], tuple(c[5::2]))

    def __getattr__(self, rule: str) -> Any:
        """The rules that are named like Python's own words."""
        return object.__getattribute__(self, f"{rule}_")


def _literal_key(key: n.Expr) -> Any:
    return n.Const(key.at, key.name) if type(key) is n.Name else _computed(key)


def _computed(key: Any) -> Any:
    """JavaScript writes a computed key as `[key]`."""
    return n.Group(key.at, key.items[0]) if type(key) is n.ListOf and len(key.items) == 1 else key
