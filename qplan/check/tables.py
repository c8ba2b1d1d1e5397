"""Which columns of a param's rows a plan can read. A run need not check the others, and can be compiled for these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from itertools import takewhile
from typing import NamedTuple

from ..syntax import nodes as n
from ..syntax.written import constant_key, takes_whole_items
from ..values.columns import Column
from ..values.shape_rules import SIZE_FIELDS
from ..values.shapes import Shape
from .facts import Checked
from .resolver import Symbol

#: By the name of a param: the kinds of value that were found in each column which all its rows have.
KnownColumns = Mapping[str, Mapping[Column, int]]


class TableUse(NamedTuple):
    """How a plan reads a param that it only counts or loops over, and of whose rows it reads only fields."""

    columns: set[Column]
    #: The paths that are sure to read a cell of this table.
    cells: dict[n.Path, Column]
    #: The variables that hold the table or a row of it.
    variables: set[str]


def table_uses(checked: Checked) -> dict[str, TableUse]:
    """By the name of the param."""
    uses = _Uses(checked)
    found = {}
    for param in checked.resolved.params:
        rows = uses.rows[param]
        if param in uses.not_as_tables or not uses.not_as_rows.isdisjoint(rows):
            continue
        use = found[param.name] = TableUse(set(), {}, {each.name for each in (param, *rows)})
        for row in rows:
            has_one_source = uses.sources[row] == {param} and row not in checked.resolved.params
            for path in uses.paths[row]:
                column = _leading_fields(path)
                use.columns.add(column)
                if has_one_source and len(column) == len(path.keys) and _is_surely_set(checked, path.root):
                    use.cells[path] = column
    return found


def with_known_columns(checked: Checked, uses: Mapping[str, TableUse], known: KnownColumns) -> Checked:
    """For the compiler: the plan, with the shapes that its cells have in one run."""
    shapes = {
        path: Shape(kinds[column])
        for name, kinds in known.items()
        for path, column in uses[name].cells.items()
        if column in kinds
    }
    facts = copy(checked.facts)
    facts.shapes = facts.shapes | shapes
    facts.cells = {*shapes}
    facts.partly_checked = {variable for name in known for variable in uses[name].variables}
    return checked._replace(facts=facts)


class _Uses:
    """A use of a name that is not recognised here may read all of its value."""

    def __init__(self, checked: Checked) -> None:
        symbols = checked.resolved.symbols
        #: The variables that loop over each table, and the tables that each variable loops over.
        self.rows: dict[Symbol, set[Symbol]] = defaultdict(set)
        self.sources: dict[Symbol, set[Symbol]] = defaultdict(set)
        #: The paths that start with a field of each variable.
        self.paths: dict[Symbol, list[n.Path]] = defaultdict(list)
        as_tables: set[n.Node] = set()
        as_rows: set[n.Node] = set()
        for node in n.walk(checked.tree.body):
            match node:
                case n.Each(errors=n.Target()):
                    pass  # Each of its errors holds a whole row.
                case n.Each(source=n.Name() as table) | n.Clause(source=n.Name() as table):
                    if table in symbols and takes_whole_items(node):
                        row = node.names[0]
                        as_tables.add(table)
                        as_rows.add(row)
                        self.rows[symbols[table]].add(symbols[row])
                        self.sources[symbols[row]].add(symbols[table])
                case n.FunctionCall(function="len", arguments=(counted,)) if node in checked.resolved.functions:
                    as_tables.add(counted)
                case n.Path(root=n.Name() as root) if root in symbols and _leading_fields(node):
                    as_rows.add(root)
                    self.paths[symbols[root]].append(node)
                    if constant_key(node.keys[0]) in SIZE_FIELDS:
                        as_tables.add(root)
        self.not_as_tables = {symbol for name, symbol in symbols.items() if name not in as_tables or symbol.step}
        self.not_as_rows = {symbol for name, symbol in symbols.items() if name not in as_rows or symbol.step}


def _leading_fields(path: n.Path) -> Column:
    """Its keys, up to the first that may be an index or stand for a size."""
    first, *others = map(constant_key, path.keys)
    if type(first) is not str:
        return ()
    return first, *map(str, takewhile(lambda key: type(key) is str and key not in SIZE_FIELDS, others))


def _is_surely_set(checked: Checked, name: n.Expr) -> bool:
    assert type(name) is n.Name
    read = checked.facts.reads.get(name)
    return checked.resolved.symbols[name].is_local or (read is not None and not read.may_be_unset)
