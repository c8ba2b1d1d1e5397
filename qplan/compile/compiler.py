"""Compiles a whole plan."""

from __future__ import annotations

from ..check.facts import Checked
from .compilation import Compilation
from .program import Program
from .statements import statement


def compile_plan(checked: Checked, traced: bool) -> Program:
    """Only `traced` code reports its steps and loops, so a run with no listener pays nothing for events."""
    compilation = Compilation(checked, traced, statement)
    blocks = compilation.blocks
    main, _ = blocks.unit(lambda: blocks.block(checked.tree.body, None))
    return Program(main, compilation.w.constants, compilation.w.locations)
