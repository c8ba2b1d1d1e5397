"""One method for each rule of the grammar, which makes that rule's node from its parts."""

from __future__ import annotations

from typing import Any

from ..values.arithmetic import negative
from ..values.numbers import NUMBER_TYPES
from . import nodes as n
from .tokens import Token

#: What a rule matched: every token, punctuation included, and what the methods of the inner rules gave.
Parts = list[Any]


class _OpenPath:
    """A path that may get more keys. They gather in a list, so that a long path is not copied once a key."""

    def __init__(self, root: n.Expr) -> None:
        self.root = root
        self.keys: list[n.Expr] = []
        self.end = root.end
        self.is_optional = False

    def closed(self) -> n.Path:
        return n.Path(self.root.start, self.end, self.root, tuple(self.keys), self.is_optional)


class Builder:
    """The parser calls these as it reduces."""

    def __getattr__(self, rule: str) -> Any:
        """The method of a rule that is named like one of Python's own words has a `_` at its end."""
        return object.__getattribute__(self, f"{rule}_")

    # Blocks

    def start(self, parts: Parts) -> n.Body:
        return tuple(parts[::2])

    def block(self, parts: Parts) -> n.Block:
        opening, *inner, closing = parts
        return n.Block(opening.start, closing.end, tuple(inner[::2]))

    def statement(self, parts: Parts) -> Any:
        return parts[0]

    def header_line(self, parts: Parts) -> n.HeaderLine:
        (token,) = parts
        name, value = token.value
        return n.HeaderLine(token.start, token.end, name, value)

    def plan(self, parts: Parts) -> n.Wrapper:
        keyword, block = parts
        return n.Wrapper(keyword.start, block.end, block.body)

    def def_(self, parts: Parts) -> n.Def:
        keyword, name, *inner, block = parts
        parameters = tuple([part for part in inner if type(part) is n.Parameter])
        return n.Def(keyword.start, block.end, _word(name), parameters, block.body)

    def parameter(self, parts: Parts) -> n.Parameter:
        (part,) = parts
        if type(part) is Token:
            return n.Parameter(part.start, part.end, _word(part), None)
        return n.Parameter(part.start, part.end, n.Word(part.start, part.name_end, part.name), part.value)

    def broken(self, parts: Parts) -> n.Broken:
        first = parts[0]
        return n.Broken(first.start, parts[-1].end, first.value)

    # Statements

    def action(self, parts: Parts) -> n.Action:
        tokens = [part for part in parts if type(part) is Token]
        module, *words = [_word(token) for token in tokens if token.type in ("MODULE", "WORD")]
        first, last = parts[0], parts[-1]
        is_async = first.type == "ASYNC"
        return n.Action(first.start, last.end, module, tuple(words), _arguments(parts), _if_target(last), is_async)

    def prompt(self, parts: Parts) -> n.Argument:
        return _implied("prompt", self.atom(parts))

    def argument(self, parts: Parts) -> n.Argument:
        name, value = parts
        return n.Argument(name.start, value.end, name.value, name.end, value)

    def using(self, parts: Parts) -> n.Argument:
        """`using a, b.c` is `context={"a": a, "b.c": b.c}`."""
        values = [self.atom([part]) if type(part) is Token else part.closed() for part in parts[1::2]]
        keys = [n.Const(value.start, value.end, _dotted(value)) for value in values]
        return _implied("context", n.ObjectOf(parts[0].start, values[-1].end, tuple(keys), tuple(values)))

    def target(self, parts: Parts) -> n.Target:
        _, name = parts
        return _target(name)

    def var(self, parts: Parts) -> n.Assign:
        keyword, value, target = parts
        return n.Assign(keyword.start, target.end, target, (), value, binds=True)

    def set(self, parts: Parts) -> n.Assign:
        keyword, name, *key_parts, operator, value = parts
        keys = tuple([_field(part) if type(part) is Token else part for part in key_parts if _is_key(part)])
        if operator.value != "=":
            present: n.Expr = n.Name(name.start, name.end, name.value)
            if keys:
                present = n.Path(name.start, key_parts[-1].end, present, keys)
            value = n.Arithmetic(name.start, value.end, (present, value), (operator.value.removesuffix("="),))
        return n.Assign(keyword.start, value.end, _target(name), keys, value, binds=False)

    def print(self, parts: Parts) -> n.Print:
        keyword, *rest = parts
        written = rest[0] if rest and type(rest[0]) is tuple else ()
        items = tuple([_as_object(item) if type(item) is n.Argument else item for item in written])
        target = _if_target(parts[-1])
        last = target or (items[-1] if items else keyword)
        return n.Print(keyword.start, last.end, items, target)

    def return_(self, parts: Parts) -> n.Return:
        if len(parts) == 1:
            return n.Return(parts[0].start, parts[0].end, ())
        keyword, items = parts
        return n.Return(keyword.start, items[-1].end, items)

    def items(self, parts: Parts) -> tuple[n.Expr | n.Argument, ...]:
        return tuple(parts[::2])

    def if_(self, parts: Parts) -> n.If:
        # The parts go `if condition block else if condition block … else block`.
        arms = [
            n.Arm(keyword.start, block.end, condition, block.body)
            for keyword, condition, block in zip(parts[::4], parts[1::4], parts[2::4])
        ]
        if len(parts) % 4 == 1:
            keyword, block = parts[-2:]
            arms.append(n.Arm(keyword.start, block.end, None, block.body))
        return n.If(parts[0].start, parts[-1].end, tuple(arms))

    def while_(self, parts: Parts) -> n.While:
        keyword, condition, block = parts
        return n.While(keyword.start, block.end, condition, block.body)

    def each(self, parts: Parts) -> n.Each:
        first, block = parts[0], parts[-1]
        is_parallel = first.type == "PARALLEL"
        _, (names, unpacks), _, source, options, *_ = parts[1:] if is_parallel else parts
        options, errors = _without_errors(options) if is_parallel else (options, None)
        target = _if_target(parts[-2])
        return n.Each(first.start, block.end, is_parallel, names, unpacks, source, options, block.body, errors, target)

    def names(self, parts: Parts) -> tuple[tuple[n.Target, ...], bool]:
        """The names, and whether they unpack."""
        return tuple([_target(token) for token in parts if token.type == "NAME"]), parts[0].type == "LSQB"

    def parallel(self, parts: Parts) -> n.Parallel:
        keyword, options_before, block, options_after = parts
        branches = tuple([n.Block(branch.start, branch.end, (branch,)) for branch in block.body])
        last = options_after[-1] if options_after else block
        return n.Parallel(keyword.start, last.end, options_before + options_after, branches)

    def options(self, parts: Parts) -> tuple[n.Argument, ...]:
        return _arguments(parts)

    def step(self, parts: Parts) -> n.Step:
        end = parts[-1].end
        undo = parts.pop() if type(parts[-1]) is n.Undo else None
        keyword, *header, block = parts
        description = (_implied("desc", _const(header.pop(0))),) if type(header[0]) is Token else ()
        options, *targets = header
        alias = n.Word(targets[0].start, targets[0].end, targets[0].name) if targets else None
        return n.Step(keyword.start, end, description + options, alias, block.body, undo)

    def undo(self, parts: Parts) -> n.Undo:
        keyword, block = parts
        return n.Undo(keyword.start, block.end, block.body)

    def jump(self, parts: Parts) -> n.Jump:
        keyword, to = parts
        return n.Jump(keyword.start, to.end, to)

    def exit(self, parts: Parts) -> n.Exit:
        (keyword,) = parts
        return n.Exit(keyword.start, keyword.end, keyword.value)

    def fail(self, parts: Parts) -> n.Fail:
        keyword, message, options = parts
        return n.Fail(keyword.start, (options[-1] if options else message).end, message, options)

    def yield_(self, parts: Parts) -> n.Yield:
        keyword, value = parts
        return n.Yield(keyword.start, value.end, value)

    # Operators

    def expr(self, parts: Parts) -> Any:
        (inner,) = parts
        return inner.closed() if type(inner) is _OpenPath else inner

    in_choice = in_or = in_and = in_compare = in_fallback = in_sum = in_product = expr

    def choice(self, parts: Parts) -> n.Choice:
        *arms, otherwise = parts
        conditions, values = zip(*arms)
        start = min(conditions[0].start, values[0].start)
        return n.Choice(start, otherwise.end, conditions, (*values, otherwise))

    def arm(self, parts: Parts) -> tuple[n.Expr, n.Expr]:
        """The condition and the value of `value if condition else`, or of `condition ? value :`."""
        first, operator, second, _ = parts
        return (second, first) if operator.type == "IF" else (first, second)

    def or_(self, parts: Parts) -> n.Logic:
        return n.Logic(parts[0].start, parts[-1].end, "or", tuple(parts[::2]))

    def and_(self, parts: Parts) -> n.Logic:
        return n.Logic(parts[0].start, parts[-1].end, "and", tuple(parts[::2]))

    def fallback(self, parts: Parts) -> n.Logic:
        return n.Logic(parts[0].start, parts[-1].end, "??", tuple(parts[::2]))

    def not_(self, parts: Parts) -> n.Unary:
        operator, operand = parts
        return n.Unary(operator.start, operand.end, "not", operand)

    def compare(self, parts: Parts) -> n.Compare:
        left, operator, right = parts
        return n.Compare(left.start, right.end, operator.value, left, right)

    def exists(self, parts: Parts) -> n.Unary:
        operand, operator = parts
        return n.Unary(operand.start, operator.end, operator.value, operand)

    def sum(self, parts: Parts) -> n.Arithmetic:
        operators = tuple([token.value for token in parts[1::2]])
        return n.Arithmetic(parts[0].start, parts[-1].end, tuple(parts[::2]), operators)

    product = sum

    def negate(self, parts: Parts) -> n.Const | n.Unary:
        sign, operand = parts
        if type(operand) is n.Const and type(operand.value) in NUMBER_TYPES:
            return n.Const(sign.start, operand.end, negative(operand.value))
        return n.Unary(sign.start, operand.end, "-", operand)

    def slice(self, parts: Parts) -> n.Slice:
        value = self.expr(parts[:1])
        lower, upper = (None if type(bound) is Token else bound for bound in (parts[2], parts[-2]))
        return n.Slice(value.start, parts[-1].end, value, lower, upper)

    def path(self, parts: Parts) -> _OpenPath:
        holder, last = parts[0], parts[-1]
        path = holder if type(holder) is _OpenPath else _OpenPath(holder)
        path.keys.append(_field(last) if last.type == "FIELD" else parts[-2])
        path.end = last.end
        path.is_optional |= last.type == "FIELD" and _is_after_question_mark(last)
        return path

    # Values

    def atom(self, parts: Parts) -> Any:
        (inner,) = parts
        if type(inner) is not Token:
            return inner
        kind = n.Name if inner.type == "NAME" else n.Const
        return kind(inner.start, inner.end, inner.value)

    def template(self, parts: Parts) -> n.Template:
        pieces = tuple([_const(part) if type(part) is Token else part for part in parts])
        return n.Template(parts[0].start, parts[-1].end, pieces)

    def group(self, parts: Parts) -> n.Group:
        opening, inner, closing = parts
        return n.Group(opening.start, closing.end, inner)

    def call(self, parts: Parts) -> n.FunctionCall:
        name, *inner, closing = parts
        by_position = tuple([part for part in inner[::2] if type(part) is not n.Argument])
        return n.FunctionCall(name.start, closing.end, name.value, by_position, tuple(inner[2 * len(by_position) :: 2]))

    def call_over(self, parts: Parts) -> n.FunctionCall:
        name, value, *clauses, closing = parts
        items = n.Comprehension(name.start, closing.end, None, value, tuple(clauses))
        return n.FunctionCall(name.start, closing.end, name.value, (items,))

    def list_(self, parts: Parts) -> n.ListOf:
        opening, *inner, closing = parts
        return n.ListOf(opening.start, closing.end, tuple(inner[::2]))

    def object_(self, parts: Parts) -> n.ObjectOf:
        opening, *inner, closing = parts
        entries = inner[::2]
        keys = tuple([_literal_key(key) for key, _ in entries])
        return n.ObjectOf(opening.start, closing.end, keys, tuple([value for _, value in entries]))

    def entry(self, parts: Parts) -> tuple[n.Expr, n.Expr]:
        """The key and the value. A lone name is both."""
        if len(parts) == 1:
            return self.atom(parts), self.atom(parts)
        key, _, value = parts
        return key, value

    def comprehension(self, parts: Parts) -> n.Comprehension:
        opening, item, *clauses, closing = parts
        if opening.type == "LSQB":
            return n.Comprehension(opening.start, closing.end, None, item, tuple(clauses))
        key, value = item
        return n.Comprehension(opening.start, closing.end, _computed_key(key), value, tuple(clauses))

    def clause(self, parts: Parts) -> n.Clause:
        keyword, (names, unpacks), _, source, *filters = parts
        return n.Clause(keyword.start, parts[-1].end, names, unpacks, source, tuple(filters[1::2]))


def _const(token: Token) -> n.Const:
    return n.Const(token.start, token.end, token.value)


def _word(token: Token) -> n.Word:
    return n.Word(token.start, token.end, token.value)


def _target(token: Token) -> n.Target:
    return n.Target(token.start, token.end, token.value)


def _if_target(part: Any) -> n.Target | None:
    return part if type(part) is n.Target else None


def _is_key(part: Any) -> bool:
    """Whether a part of `.field[index]` is more than a bracket."""
    return type(part) is not Token or part.type == "FIELD"


def _is_after_question_mark(field: Token) -> bool:
    _, key_start = field.value
    return bool(key_start - field.start == len("?."))


def _field(token: Token) -> n.Const:
    key, start = token.value
    return n.Const(start, token.end, key)


def _arguments(parts: Parts) -> tuple[n.Argument, ...]:
    return tuple([part for part in parts if type(part) is n.Argument])


def _without_errors(options: tuple[n.Argument, ...]) -> tuple[tuple[n.Argument, ...], n.Target | None]:
    """The other options, and the variable that `errors=name` binds."""
    for option in options:
        value = option.value
        if option.name.lower() == "errors" and type(value) is n.Name:
            return tuple([each for each in options if each is not option]), n.Target(value.start, value.end, value.name)
    return options, None


def _implied(name: str, value: n.Expr) -> n.Argument:
    """An argument whose name the plan does not write."""
    return n.Argument(value.start, value.end, name, value.start, value)


def _as_object(argument: n.Argument) -> n.ObjectOf:
    key = n.Const(argument.start, argument.name_end, argument.name)
    return n.ObjectOf(argument.start, argument.end, (key,), (argument.value,))


def _dotted(path: n.Expr) -> str:
    """The names and constants in a path, with dots between them."""
    parts = [part for part in n.walk([path]) if isinstance(part, n.Name | n.Const)]
    return ".".join(part.name if isinstance(part, n.Name) else str(part.value) for part in parts)


def _literal_key(key: n.Expr) -> n.Expr:
    """In `{a: 1}` the key is the text "a"."""
    return n.Const(key.start, key.end, key.name) if type(key) is n.Name else _computed_key(key)


def _computed_key(key: n.Expr) -> n.Expr:
    """JavaScript writes a computed key as `[key]`."""
    if type(key) is n.ListOf and len(key.items) == 1:
        return n.Group(key.start, key.end, key.items[0])
    return key
