"""Runs the passes of the checker, in order."""

from __future__ import annotations

from collections.abc import Collection

from ..modules.registry import ModuleRegistry
from ..syntax.parser import Tree
from .facts import Checked, Facts
from .header import check_comments, read_header
from .outline import Outline
from .report import Report
from .statements import analyse


def check(tree: Tree, registry: ModuleRegistry, params: Collection[str], inject_quoted: bool) -> Checked:
    """Run every pass. `params` names the variables that the host passes, declared or not."""
    report = Report(tree.source)
    meta = read_header(tree.meta, report)
    outline, facts = Outline(report), Facts()
    try:
        outline.read(tree)
        given = {*params, *meta.params, *meta.optional_params}
        facts = analyse(tree, outline, registry, given, inject_quoted, report)
        check_comments(tree, {*given, *facts.variables, *outline.by_name}, report)
    except RecursionError:
        report.too_deep()
    return Checked(tree, meta, outline, facts, report.diagnostics(tree.errors))
