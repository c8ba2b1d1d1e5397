"""A block as Python: its statements in turn, the way in for a jump, early starts, and the split into functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from ..check import slots
from ..check.facts import Checked
from ..check.outline import Route
from ..syntax import nodes as n
from .exits import Exits, Frame
from .overlap import Recorder, Runs
from .program import Unit
from .writer import Code, Writer

Body = Sequence[n.Statement]

#: CPython allows 20 nested loops, `try`s and `with`s, and one statement opens at most 7.
_DEEPEST = 11
#: CPython's compiler is more than linear in a function's size.
_LONGEST = 100


class Blocks:
    def __init__(self, w: Writer, checked: Checked, statement: Callable[[n.Statement], Code]) -> None:
        self.w, self.outline, self._statement = w, checked.outline, statement
        self.exits, self.runs = Exits(w), Runs(checked)
        #: The straight run that the present statement is part of.
        self.recorder: Recorder | None = None
        #: The position in its run of the action that is being compiled, if it may start early.
        self.position: int | None = None
        self._repeats: dict[int, bool] = {}
        for route in self.outline.routes.values():
            self._repeats[id(route.owner)] = self._repeats.get(id(route.owner), False) or route.backward
        self._dispatchers: dict[int, Frame] = {}

    def block(self, body: Body, owner: object, opened: int = 0) -> Code:
        """`opened` counts the Python blocks that the statement has put around this one."""
        w, function, hot = self.w, self.w.function, self.w.hot
        if function.depth + opened > _DEEPEST:
            return self.apart(lambda: self.block(body, owner))
        function.depth += opened + 1
        if id(owner) in self._repeats:
            self._dispatchers[id(owner)] = self.exits.open()
            w.hot |= self._repeats[id(owner)]
            code = self.exits.close_region(self._segments(body))
        else:
            code = self._segments(body)
        function.depth, w.hot = function.depth - opened - 1, hot
        return code

    def unit(self, write: Callable[[], Code]) -> tuple[Unit, Code]:
        """Code as a function of its own, and what follows a call of it whose value is put in `go`."""
        self.exits.open(is_function=True)
        unit = self.w.unit(write)
        return unit, self.exits.close()

    def apart(self, write: Callable[[], Code]) -> Code:
        unit, onward = self.unit(write)
        w = self.w
        return w.sweep() + w.code("go = await scope.enter(UNIT)", UNIT=w.constant(unit)) + onward

    def jump(self, route: Route, step: str | None) -> Code:
        """Start the block that holds the target again. It then passes over what stands before the target."""
        w = self.w
        code = w.code("await jump(scope, STEP, TARGET)", STEP=step, TARGET=route.target.id)
        code += w.store(slots.JUMP, route.target.number)
        return code + self.exits.leave(self._dispatchers[id(route.owner)], "continue")

    def _segments(self, body: Body) -> Code:
        entries, w = self.outline.entries, self.w
        if len(body) > _LONGEST:
            starts = list(range(0, len(body), max(_LONGEST, len(body) // _LONGEST + 1)))
        else:
            starts = [index for index, node in enumerate(body) if not index or id(node) in entries]
        if len(starts) < 2:
            return self._straight(body)
        last_entry = max((index for index, node in enumerate(body) if id(node) in entries), default=-1)
        code = []
        for start, end in pairwise([*starts, len(body)]):
            part = body[start:end]
            inner = self.apart(lambda: self._segments(part)) if len(body) > _LONGEST else self._straight(part)  # noqa: B023
            if end <= last_entry:
                highest = max(entries.get(id(node), 0) for node in part)
                inner = w.code("if AT <= N: INNER", AT=w.slot(slots.JUMP), N=highest, INNER=inner)
            code += inner
        return code

    def _straight(self, body: Body) -> Code:
        w, start = self.w, 0
        code: Code = []
        while start < len(body):
            if self.recorder is not None:
                end, reads = start + 1, 0
            else:
                end, reads = self.runs.extent(body, start) if self.runs.any else (len(body), 0)
            recorder = self.recorder = Recorder() if reads > 1 else self.recorder
            w.function.depth += reads > 1
            inner = [line for node in body[start:end] for line in self._recorded(node)]
            if recorder is not None and reads > 1:
                w.function.depth, self.recorder = w.function.depth - 1, None
                inner = w.code(
                    "async with early(scope, RUN): INNER", RUN=w.constant(recorder.early_statements()), INNER=inner
                )
            code, start = code + inner, end
        return code

    def _recorded(self, node: n.Statement) -> Code:
        recorder, runs = self.recorder, self.runs
        if recorder is None:
            return self._statement(node)
        if runs.is_open(node):
            code = self._statement(node)
        elif runs.is_barrier(node):
            self.recorder = None
            code = self._statement(node)
        else:
            repeatable = runs.may_run_ahead(node)
            self.position = len(recorder) if type(node) is n.Action and repeatable else None
            code = self.noted(
                lambda: self._statement(node), repeatable, runs.is_slow_read(node), runs.is_independent(node)
            )
            self.position = None
        if runs.is_barrier(node):
            self.recorder = None
        return code

    def noted(
        self,
        write: Callable[[], Code],
        repeatable: bool = True,
        is_slow_read: bool = False,
        is_independent: bool = True,
    ) -> Code:
        """Write code, and note it in the present straight run if there is one."""
        w, recorder = self.w, self.recorder
        if recorder is None:
            return write()
        used, written, self.recorder = len(w.used), len(w.written), None
        steps = w.places[w.line].steps
        code, self.recorder = write(), recorder
        recorder.note(
            code if repeatable else None, w.used[used:], w.written[written:], is_slow_read, (), steps, is_independent
        )
        return code
