"""A block as Python: its statements in turn, the way in for a jump, early starts, and the split into functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from ..check import slots
from ..check.facts import Checked
from ..check.outline import Route
from ..syntax import nodes as n
from .exits import Exits, Frame
from .overlap import Recorder, Stretches
from .program import Unit
from .writer import Code, Writer

#: CPython allows 20 nested loops, `try`s and `with`s, and one statement opens at most 7.
_DEEPEST = 11
#: The most statements of a block in one function. CPython's compiler is more than linear in a function's size.
_LONGEST = 100


class Blocks:
    def __init__(self, w: Writer, checked: Checked, statement: Callable[[n.Statement], Code]) -> None:
        self.w = w
        self.outline = checked.outline
        self.exits = Exits(w)
        self.stretches = Stretches(checked)
        self._statement = statement
        #: Notes the statements of the present stretch, if calls may start early in it.
        self.recorder: Recorder | None = None
        #: The position in that stretch of the action that is being compiled, if it may start early.
        self.position: int | None = None
        routes = self.outline.routes.values()
        #: The owners of the blocks that a jump starts again, and of those that it makes a loop of.
        self._restarted = {route.owner for route in routes}
        self._looping = {route.owner for route in routes if route.is_backward}
        self._restart_frames: dict[n.Node | None, Frame] = {}

    def block(self, body: n.Body, owner: n.Node | None, python_blocks: int = 0) -> Code:
        """`python_blocks` counts the loops, `try`s and `with`s that the owner has put around its body."""
        w = self.w
        function = w.function
        if function.depth + python_blocks > _DEEPEST:
            return self._in_own_function(lambda: self.block(body, owner))
        was_hot = w.hot
        function.depth += python_blocks + 1
        if owner in self._restarted:
            self._restart_frames[owner] = self.exits.open()
            w.hot = was_hot or owner in self._looping
            code = self.exits.close_region(self._segments(body))
        else:
            code = self._segments(body)
        function.depth -= python_blocks + 1
        w.hot = was_hot
        return code

    def unit(self, write: Callable[[], Code]) -> tuple[Unit, Code]:
        """Code as a function of its own, and what must follow a call of it whose value is put in `go`."""
        self.exits.open(is_function=True)
        unit = self.w.unit(write)
        return unit, self.exits.close()

    def _in_own_function(self, write: Callable[[], Code]) -> Code:
        w = self.w
        unit, onward = self.unit(write)
        return w.sweep() + w.code("go = await scope.enter(UNIT)", UNIT=w.constant(unit)) + onward

    def jump(self, route: Route, from_step: str | None) -> Code:
        """Start the block that holds the target again. It then passes over what stands before the target."""
        w = self.w
        code = w.code("await jump(scope, STEP, TARGET)", STEP=from_step, TARGET=route.target.id)
        code += w.store(slots.JUMP, route.target.number)
        return code + self.exits.leave(self._restart_frames[route.owner], "continue")

    def _segments(self, body: n.Body) -> Code:
        """The statements, cut where a jump comes in, so that it can pass over each segment before its target."""
        w = self.w
        entries = self.outline.entries
        is_long = len(body) > _LONGEST
        if is_long:
            starts = list(range(0, len(body), max(_LONGEST, len(body) // _LONGEST + 1)))
        else:
            starts = [index for index, node in enumerate(body) if index == 0 or node in entries] if entries else []
        if len(starts) < 2:
            return self._in_turn(body)
        last_entry = max((index for index, node in enumerate(body) if node in entries), default=-1)
        code = []
        for start, end in pairwise([*starts, len(body)]):
            segment = body[start:end]
            inner = self._in_own_function(partial(self._segments, segment)) if is_long else self._in_turn(segment)
            if end <= last_entry:
                highest = max(entries.get(node, 0) for node in segment)
                inner = w.code("if AT <= N: INNER", AT=w.slot(slots.JUMP), N=highest, INNER=inner)
            code += inner
        return code

    def _in_turn(self, body: n.Body) -> Code:
        """Statements that no jump comes in between."""
        code: Code = []
        start = 0
        while start < len(body):
            if self.recorder is not None:  # A stretch that began outside this block goes on into it.
                code += self._recorded(body[start])
                start += 1
                continue
            end, slow_reads = self.stretches.extent(body, start) if self.stretches.any else (len(body), 0)
            if slow_reads > 1:
                code += self._with_early_starts(body[start:end])
            else:
                for node in body[start:end]:
                    code += self._statement(node)
            start = end
        return code

    def _with_early_starts(self, stretch: n.Body) -> Code:
        w = self.w
        recorder = Recorder()
        self.recorder = recorder
        w.function.depth += 1
        inner = [line for node in stretch for line in self._recorded(node)]
        w.function.depth -= 1
        self.recorder = None
        statements = w.constant(recorder.early_statements())
        return w.code("async with early(scope, STATEMENTS): INNER", STATEMENTS=statements, INNER=inner)

    def _recorded(self, node: n.Statement) -> Code:
        stretches = self.stretches
        if self.recorder is None:
            return self._statement(node)
        if stretches.open_body(node) is not None:
            code = self._statement(node)
        elif stretches.is_barrier(node):
            self.recorder = None
            code = self._statement(node)
        else:
            may_run_ahead = stretches.may_run_ahead(node)
            self.position = len(self.recorder) if may_run_ahead and type(node) is n.Action else None
            write = partial(self._statement, node)
            code = self.noted(write, may_run_ahead, stretches.is_slow_read(node), stretches.is_independent(node))
            self.position = None
        if stretches.is_barrier(node):
            self.recorder = None
        return code

    def noted(
        self,
        write: Callable[[], Code],
        may_run_ahead: bool = True,
        is_slow_read: bool = False,
        is_independent: bool = True,
    ) -> Code:
        """Write code, and note it as one statement of the present stretch if there is one."""
        w = self.w
        recorder = self.recorder
        if recorder is None:
            return write()
        used = len(w.used)
        written = len(w.written)
        steps = w.location.steps
        self.recorder = None
        code = write()
        self.recorder = recorder
        recorder.note(
            code if may_run_ahead else None,
            w.used[used:],
            w.written[written:],
            steps,
            is_slow_read=is_slow_read,
            is_independent=is_independent,
        )
        return code
