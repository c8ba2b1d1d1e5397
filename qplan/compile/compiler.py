"""Compiles a whole plan."""

from __future__ import annotations

from ..check.facts import Checked
from .compilation import Compilation
from .functions import compile_functions
from .program import Program
from .statements import statement
from .writer import Writer


def compile_plan(checked: Checked, traced: bool) -> Program:
    """Only `traced` code reports its steps and loops, so a run with no listener pays nothing for events."""
    w = Writer(checked.has_undo)
    compile_functions(checked, lambda body: Compilation(w, body, traced, statement))
    blocks = Compilation(w, checked, traced, statement).blocks
    main, _ = blocks.unit(lambda: blocks.block(checked.tree.body, None))
    return Program(main, w.constants, w.locations, w.has_undo, checked.facts.partly_checked)
