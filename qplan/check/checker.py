"""Runs the passes of the checker. Each uses what the earlier ones found, and none changes the tree.

1. `header` reads the `@` lines.
2. `outline` reads the structure: steps, jumps, and what may stand where.
3. `resolver` finds what each name, function and module id refers to.
4. `statements` follows every path through the plan, with the shape of each variable along it.

`functions` takes the body of each `def` through the last three, before the plan's own paths are followed.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..modules.registry import ModuleRegistry
from ..syntax.parser import Tree
from ..values.shapes import ANY, Shape
from .comments import check_comments
from .definitions import declare_functions
from .facts import Checked, Facts
from .header import Meta, read_header
from .literal_text import check_literal_text
from .lost_work import check_lost_work
from .outline import Outline
from .registered import RegisteredModules
from .report import Report
from .resolver import Resolver
from .statements import follow_paths


def check(
    tree: Tree,
    registry: ModuleRegistry,
    params: Collection[str],
    inject_quoted: bool,
    shapes: Mapping[str, Shape] | None = None,
) -> Checked:
    """`params` names the variables that the host passes, declared or not. `shapes` is what is known of them."""
    report = Report(tree.source)
    meta = read_header(tree.header, report)
    given = [*params, *meta.params, *meta.optional_params]
    outline = Outline(report)
    modules = RegisteredModules(registry)
    resolver = Resolver(outline, modules, report, declare_functions(tree.functions, modules, report))
    functions: dict[str, Checked] = {}
    facts = Facts()
    try:
        outline.read(tree.body)
        resolver.resolve_plan(tree.body, given)
        if resolver.functions:
            functions = _functions(tree, resolver, inject_quoted)
        facts = follow_paths(tree.body, resolver, dict.fromkeys(given, ANY) | {**(shapes or {})}, inject_quoted)
        if not tree.errors:
            check_lost_work(tree.body, facts, resolver.resolved.calls, report)
        for body in functions.values():
            facts.calls |= body.facts.calls
            if not tree.errors:
                check_lost_work(body.tree.body, body.facts, body.resolved.calls, report)
        scopes = [(body.tree.body, body.resolved) for body in functions.values()]
        check_literal_text([(tree.body, resolver.resolved), *scopes], facts, report)
        tables = [resolver.table, *(body.resolved.table for body in functions.values())]
        check_comments(tree.comments, tables, report)
    except RecursionError:
        message = "an expression nests too deeply, which is past the depth limit"
        report.error(None, "limit", message, "split it with variables")
    return Checked(tree, meta, outline, resolver.resolved, facts, report.diagnostics(tree.errors), functions)


def _functions(tree: Tree, resolver: Resolver, inject_quoted: bool) -> dict[str, Checked]:
    from .functions import check_functions  # Most plans have none.

    checked = {}
    for body in check_functions(resolver, inject_quoted):
        function = body.function
        part = tree._replace(body=function.node.body, functions=())
        inner = body.resolver
        checked[function.name] = Checked(part, Meta(), inner.outline, inner.resolved, body.facts, [], {}, function)
    return checked
