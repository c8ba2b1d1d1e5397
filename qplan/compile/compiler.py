"""Compiles a whole plan."""

from __future__ import annotations

from ..check.facts import Checked
from .program import Program
from .statements import Statements


def compile_plan(checked: Checked, traced: bool) -> Program:
    """Only `traced` code reports its steps and loops, so a run with no listener pays nothing for events."""
    statements = Statements(checked, traced)
    main, _ = statements.blocks.unit(lambda: statements.blocks.block(checked.tree.body, checked.tree))
    return Program(main, statements.w.constants, statements.w.places)
