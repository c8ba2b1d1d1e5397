"""Arguments that must be the plan's own text, such as a SQL statement: no data may become a part of them.

Data may choose among literals, by a condition or as a key. A variable counts as literal if all that the plan ever puts
in it is, so the order of statements makes no difference.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..modules.schemas import LITERAL
from ..syntax import nodes as n
from ..syntax.written import spelled
from .facts import CallFacts, Facts
from .report import Report
from .resolver import Resolved, Symbol


def check_literal_text(scopes: list[tuple[n.Body, Resolved]], facts: Facts, report: Report) -> None:
    """`scopes` are the plan and its functions, and `facts` has the calls of them all."""
    marked = [passed for call in facts.calls.values() for passed in call.arguments if _is_marked(call, passed.name)]
    if not marked:
        return
    symbols = {name: symbol for _, resolved in scopes for name, symbol in resolved.symbols.items()}
    contents = {symbol: values for scope in scopes for symbol, values in _contents(*scope).items()}
    for passed in marked:
        if data := _first_data(passed.value, contents, symbols):
            message = f"'{passed.name}' must be literal text, but {spelled(data)} may put data into it"
            hint = "write it out, and pass the values in another argument, such as params={…}"
            report.error(passed.value, "argument-type", message, hint)


def _is_marked(call: CallFacts, name: str) -> bool:
    parameters = [operation.parameters.get(name) for operation in call.possible_operations]
    schemas = [each.schema for each in parameters if each]
    return any(
        part.get(LITERAL) for schema in schemas for part in (schema, *schema.get("anyOf", ())) if part is not True
    )


def _contents(body: n.Body, resolved: Resolved) -> dict[Symbol, list[n.Expr]]:
    """What is put in each variable that only `set`, `var` and loops fill."""
    sources: dict[n.Name, tuple[n.Expr, ...]] = {}
    for node in n.walk(body):
        if type(node) is n.Assign:
            sources[node.target] = (node.value, *node.keys)
        elif type(node) is n.Each:
            sources |= dict.fromkeys(node.names, (node.source,))
    contents: dict[Symbol, list[n.Expr]] = defaultdict(list)
    filled_otherwise = set(resolved.params)
    for name, symbol in resolved.symbols.items():
        if name in sources and not symbol.step:
            contents[symbol] += sources[name]
        elif type(name) is n.Target:
            filled_otherwise.add(symbol)
    return {symbol: values for symbol, values in contents.items() if symbol not in filled_otherwise}


def _first_data(value: n.Expr, contents: dict[Symbol, list[n.Expr]], symbols: dict[n.Name, Symbol]) -> n.Expr | None:
    """A part of the value, or of what its variables hold, that is not literal."""
    pending = [value]
    seen: set[Symbol] = set()
    while pending:
        expr = pending.pop()
        if type(expr) is n.Name and (symbol := symbols.get(expr)) in contents:
            pending += () if symbol in seen else contents[symbol]
            seen.add(symbol)
        elif (parts := _parts(expr)) is None:
            return expr
        else:
            pending += parts
    return None


def _parts(expr: n.Expr) -> Iterable[n.Expr] | None:
    """The expressions of which a value is made up. None if it may hold anything else."""
    match expr:
        case n.Const():
            return ()
        case n.Group():
            return (expr.inner,)
        case n.Template():
            return expr.parts
        case n.Arithmetic() | n.Logic():
            return expr.operands
        case n.Choice():
            return expr.values
        case n.ListOf():
            return expr.items
        case n.ObjectOf():
            return (*expr.keys, *expr.values)
        case n.Path():
            return (expr.root,)
        case n.FunctionCall(function="join" | "trim"):
            return expr.arguments
    return None
