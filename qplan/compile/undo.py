"""An `undo` as Python. A plan without one gets none of this code."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..check import slots
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from .compilation import Compilation
from .program import UndoBlock
from .writer import Code


def on_completion(c: Compilation, step: StepOutline, undo: n.Undo, mark: ast.expr) -> Code:
    """What follows the tries of a step. `mark` holds where the step began in the log."""
    w = c.w
    outer = (c.step, c.is_retried, w.line)
    c.step = None
    c.is_retried = False
    c.move_to(undo)
    written = len(w.written)
    in_units = len(w.used_in_units)
    unit, _ = c.blocks.unit(lambda: c.blocks.block(undo.body, undo))
    del w.written[written:]  # What it sets stays inside it.
    c.step, c.is_retried, w.line = outer
    block = UndoBlock(step.id, c.key(undo), unit, tuple(dict.fromkeys(w.used_in_units[in_units:])))
    snippet = "if HAS_COMPLETED: completed(scope, BLOCK, MARK)"
    return w.code(snippet, HAS_COMPLETED=w.slot(slots.completed(step.id)), BLOCK=w.constant(block), MARK=mark)


def branch(c: Compilation, write: Callable[[], Code]) -> Code:
    """A branch of a `parallel`, or one item of a `parallel each`."""
    w = c.w
    if not w.has_undo:
        return write()
    w.function.depth += 1
    body = write() or w.code("pass")
    w.function.depth -= 1
    return w.code("try: BODY\nexcept failures as error: await undo_branch(scope, error)", BODY=body)
