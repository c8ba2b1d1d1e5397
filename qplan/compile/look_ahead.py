"""Compiles a plan for a review's look-ahead, which runs it without making its changes.

A value that depends on a held change is unknown, and its slot is emptied, so that Python raises when it is read.
Each statement catches that, and empties the slots that it would have set. If it might have left its block, as by a
`break`, the rest of that block is unknown too, and so it raises again.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Sequence

from ..check import slots
from ..check.facts import Checked
from ..syntax import nodes as n
from .blocks import Blocks
from .compilation import Compilation
from .expressions import ExpressionCompiler
from .functions import compile_functions
from .program import Program
from .statements import statement
from .writer import Code, Writer

_LOOPS = (n.Each, n.While)


def compile_look_ahead(checked: Checked, reviewed_reads: Collection[str]) -> Program:
    """`reviewed_reads` are the keys of the reads that are reviewed as changes are."""
    w = Writer(checked.has_undo)

    def compilation_of(body: Checked) -> Compilation:
        if body.function and not body.function.impure_at:  # Given known arguments, it meets nothing unknown.
            return Compilation(w, body, False, statement)
        return _LookAheadCompilation(w, body, checked, reviewed_reads)

    compile_functions(checked, compilation_of)
    blocks = compilation_of(checked).blocks
    main, _ = blocks.unit(lambda: blocks.block(checked.tree.body, None))
    return Program(main, w.constants, w.locations, w.has_undo)


class _LookAheadCompilation(Compilation):
    """`checked` is the `plan` itself, or the body of one of its functions."""

    def __init__(self, w: Writer, checked: Checked, plan: Checked, reviewed_reads: Collection[str]) -> None:
        super().__init__(w, checked, False, statement)
        self._plan = plan
        self.blocks = _LookAheadBlocks(self)
        self.exits = self.blocks.exits
        self.expressions = _LookAheadExpressions(self.w, checked)
        self._reviewed_reads = reviewed_reads
        self._handling_steps = {step.id for step in self.outline.steps.values() if step.then != "fail"}
        goes_back = any(route.is_backward for route in self.outline.routes.values())
        self._past_the_end = set(() if goes_back or self.function else self._after_the_last_change(checked.tree.body))

    def _located(self, node: n.Statement) -> Code:
        if node in self._past_the_end:
            return self.w.code("raise EndOfView")
        located = super()._located
        return self.unless_unknown([node], lambda: located(node))

    def unless_unknown(self, nodes: Sequence[n.Node], write: Callable[[], Code], is_turn: bool = False) -> Code:
        """The code for these nodes, and what happens if it meets an unknown value. `is_turn` is for a loop's body."""
        w = self.w
        first_written = len(w.written)
        w.function.depth += 1
        code = write()
        w.function.depth -= 1
        unknown = set(w.written[first_written:]) - {slots.JUMP}
        if self.yields and any(type(node) is n.Yield for node in n.walk(nodes, not_into=(n.Each,))):
            unknown.add(self.yields)
        handler = w.code("scope.forget(SLOTS)", SLOTS=w.constant(tuple(unknown)))
        if any(type(node) is n.Action and self._ends_the_view(node) for node in self._reached(nodes)):
            handler = w.code("raise EndOfView")
        elif self._may_leave(nodes, is_turn):
            handler += w.code("raise")
        return w.code("try: BODY\nexcept unknown: HANDLER", BODY=code or w.code("pass"), HANDLER=handler)

    def _reached(self, nodes: Sequence[n.Node]) -> Iterator[n.Node]:
        """The nodes and all that is in them, with the bodies of the functions that they call in place of the calls."""
        seen = set()
        pending = [(self.checked, nodes)]
        while pending:
            checked, body = pending.pop()
            for node in n.walk(body):
                use = checked.resolved.calls.get(node)
                if use is None:
                    yield node
                elif use.function not in seen:
                    seen.add(use.function)
                    pending.append((self._plan.functions[use.function.name], use.function.node.body))

    def _is_reviewed(self, node: n.Node) -> bool:
        if type(node) is not n.Action:
            return False
        operation = self._plan.facts.calls[node].operation
        return operation is None or operation.is_change or self.key(node) in self._reviewed_reads

    def _ends_the_view(self, node: n.Action) -> bool:
        if self._is_reviewed(node):
            return False
        operation = self._plan.facts.calls[node].operation
        return not (operation and operation.traits.may_run_ahead)

    def _may_leave(self, nodes: Sequence[n.Node], is_turn: bool) -> bool:
        """Whether running the nodes may keep what follows them from running, other than by an error that ends all."""
        inside = set(n.walk(nodes))
        routes = self.outline.routes
        if any(routes[node].target.node not in inside for node in inside if node in routes):
            return True
        if any(type(node) is n.Exit and node.word == "stop" for node in self._reached(nodes)):
            return True
        loop_exits = {node.word for node in n.walk(nodes, not_into=_LOOPS) if type(node) is n.Exit}
        if "break" in loop_exits or ("continue" in loop_exits and not is_turn):
            return True
        end_of_step = self.step.outline.node.body[-1:] if self.step else ()
        for node in n.walk(nodes, not_into=(n.Step,)):
            if (type(node) is n.Return and node not in end_of_step) or (type(node) is n.Exit and node.word == "skip"):
                return True
        may_fail = any(map(_is_meant_to_fail, self._reached(nodes)))
        return may_fail and not self._handling_steps.isdisjoint(self.step_ids)

    def _after_the_last_change(self, body: n.Body) -> Iterator[n.Statement]:
        """Looking into these could find nothing, and their calls would be wasted if the reviewer refuses."""
        for node in reversed(body):
            if any(map(self._is_reviewed, self._reached([node]))):
                if isinstance(node, (n.Step, n.Block)):
                    yield from self._after_the_last_change(node.body)
                return
            if isinstance(node, (n.Action, n.Block, n.Each, n.If, n.Parallel, n.Step, n.While)):
                yield node


class _LookAheadExpressions(ExpressionCompiler):
    def _name(self, node: n.Name, mode: int, first_key: str | int | None = None) -> ast.expr:
        """A held change is assumed to succeed, so its step's `error` is known even if the step's result is not."""
        read = self.facts.reads.get(node)
        if not (first_key == "error" and read and read.step and read.slot is None):
            return super()._name(node, mode, first_key)
        error = self.w.slot(slots.error(read.step))
        return self.w.expr("resolve(..., scope.value(R), E, 'error')", R=slots.result(read.step), E=error)


class _LookAheadBlocks(Blocks):
    def __init__(self, compilation: _LookAheadCompilation) -> None:
        super().__init__(compilation.w, compilation.checked, compilation._located)
        self._compilation = compilation
        self.stretches.any = False  # Nothing starts early.

    def block(self, body: n.Body, owner: n.Node | None, python_blocks: int = 0) -> Code:
        block = super().block
        if not isinstance(owner, _LOOPS):
            return block(body, owner, python_blocks)
        # An unknown `continue` hides the rest of one turn, and not the turns after it.
        return self._compilation.unless_unknown(body, lambda: block(body, owner, python_blocks), is_turn=True)

    def noted(self, write: Callable[[], Code], *_: bool, **__: bool) -> Code:
        """A step's result may be unknown though some of its variables are known."""
        return self._compilation.unless_unknown([], write)


def _is_meant_to_fail(node: n.Node) -> bool:
    """A new kind of simple statement counts as one that is, until it is listed here."""
    is_known_not_to = isinstance(node, n.Action | n.Assign | n.Print | n.Yield)
    return type(node) is n.Fail or (isinstance(node, n.Simple) and not is_known_not_to)
