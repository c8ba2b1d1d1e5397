"""The plan's structure: its steps, where each jump goes, and what may stand where. It needs no modules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from ..spelling import suggest
from ..syntax import nodes as n
from .report import Report
from .step_options import StepOutline, read_fail, read_parallel, read_step, step_name

#: A "branch" is that of a `parallel`, and a "turn" the body of a `parallel each`.
_BlockKind = Literal["plan", "step", "block", "arm", "loop", "branch", "turn", "undo"]
#: The kinds of block at which each way out ends.
_LEAVES: dict[str, tuple[_BlockKind, ...]] = {
    "break": ("loop",),
    "continue": ("loop", "turn"),
    "skip": ("step",),
    "return": ("step", "plan"),
}
#: Those that nothing may leave early.
_CLOSED = ("branch", "turn", "undo")


class _Nesting(NamedTuple):
    """A block, and those around it."""

    kind: _BlockKind
    #: The node whose body it is. None for the plan's own.
    owner: n.Node | None
    outer: _Nesting | None

    def outward(self) -> Iterator[_Nesting]:
        nesting: _Nesting | None = self
        while nesting:
            yield nesting
            nesting = nesting.outer


class Route(NamedTuple):
    """A jump: it leaves everything inside the block of `owner`, and goes down from there through `entered`."""

    target: StepOutline
    owner: n.Node | None
    entered: tuple[StepOutline, ...]
    is_backward: bool


class Outline:
    def __init__(self, report: Report, function: str | None = None) -> None:
        self.report = report
        #: The name of the function whose body this is, if it is not the plan's own.
        self.function = function
        self.steps: dict[n.Step, StepOutline] = {}
        #: The steps that are inside no other.
        self.top: list[StepOutline] = []
        #: Steps by id and by alias.
        self.by_name: dict[str, StepOutline] = {}
        self.parallel_options: dict[n.Each | n.Parallel, dict[str, n.Expr]] = {}
        #: For a jump, or for a step whose policy jumps.
        self.routes: dict[n.Node, Route] = {}
        #: For a statement that a jump goes to or into, the highest number of those targets.
        self.entries: dict[n.Node, int] = {}
        #: For a step with an `undo`, the statements that leave it before it has completed, each with its name.
        self.unfinished: dict[n.Step, list[tuple[n.Node, str]]] = {}
        #: The words of statements that did not parse. Any of them may be a name that those define.
        self.doubtful: set[str] = set()
        #: The names of the functions whose `def` has an error.
        self.doubtful_functions: set[str] = set()
        self._around: dict[n.Step, _Nesting] = {}
        self._jumps: list[tuple[n.Jump | n.Step, n.Word, _Nesting]] = []
        self._yielding: set[n.Node | None] = set()

    def read(self, body: n.Body) -> None:
        self._block(body, _Nesting("plan", None, None))
        for node, name, nesting in self._jumps:
            self._route(node, name, nesting)

    def _block(self, body: n.Body, nesting: _Nesting) -> None:
        for node in body:
            match node:
                case n.Yield():
                    self._yield(node, nesting)
                case n.Simple():
                    pass
                case n.Fail():
                    read_fail(node, self.report)
                case n.Step():
                    self._step(node, nesting)
                case n.If():
                    for arm in node.arms:
                        self._block(arm.body, _Nesting("arm", arm, nesting))
                case n.Return():
                    self._exit(node, "return", nesting)
                case n.Exit():
                    self._exit(node, node.word, nesting)
                case n.Each():
                    self._each(node, nesting)
                case n.While():
                    self._block(node.body, _Nesting("loop", node, nesting))
                case n.Block():
                    self._block(node.body, _Nesting("block", node, nesting))
                case n.Parallel():
                    self.parallel_options[node] = read_parallel(node, self.report)
                    for branch in node.branches:
                        self._block(branch.body, _Nesting("branch", branch, nesting))
                case n.Jump():
                    self._jump(node, nesting)
                case n.Broken():
                    self.doubtful |= node.words
                    self.doubtful_functions |= {word[:-2] for word in node.words if word.endswith("()")}
                    self._yielding.update(outer.owner for outer in nesting.outward())  # It may have been a yield.
                case n.HeaderLine():
                    message = f"@{node.name} must come before the statements"
                    self.report.error(node, "meta", message, "move it to the top")
                case n.Def():
                    self.doubtful_functions.add(node.name.text)
                    message = "a function is defined at the top level of the plan"
                    self.report.error(node.name, "misplaced", message, "move it out of every block")
                case n.Wrapper():
                    message = "plan { … } must wrap the whole file"
                    self.report.error(node, "misplaced", message, "move the rest inside it")
                case _:
                    assert_never(node)

    def _each(self, node: n.Each, nesting: _Nesting) -> None:
        if node.is_parallel:
            self.parallel_options[node] = read_parallel(node, self.report)
        elif node.options:
            hint = "write `parallel each` to run at once"
            self.report.error(node.options[0], "option", "each takes no options", hint)
        self._block(node.body, _Nesting("turn" if node.is_parallel else "loop", node, nesting))
        if node.target and node not in self._yielding:
            message = f"nothing is yielded, so '{node.target.name}' would always be empty"
            self.report.error(node.target, "no-yield", message, "add `yield value` to the loop")

    def _yield(self, node: n.Yield, nesting: _Nesting) -> None:
        loop = next((outer.owner for outer in nesting.outward() if isinstance(outer.owner, n.Each | n.Undo)), None)
        self._yielding.add(loop)
        hint = "write `each x in xs -> results { yield … }`"
        if loop is None:
            self.report.error(node, "misplaced", "yield needs an each with -> around it", hint)
        elif isinstance(loop, n.Undo):
            self._out_of_undo(node, "yield")
        elif loop.target is None:
            self.report.error(node, "misplaced", "the nearest each has no -> to yield to", hint)

    def _exit(self, node: n.Exit | n.Return, word: str, nesting: _Nesting) -> None:
        if word == "stop":
            if any(outer.kind == "undo" for outer in nesting.outward()):
                self._out_of_undo(node, word)
            return
        for outer in nesting.outward():
            if word != "return":
                self._note_unfinished(node, word, outer)
            if outer.kind in _LEAVES[word]:
                return
            if outer.kind in _CLOSED:
                self._out_of_closed(node, word, outer)
                return
        if word == "skip":
            hint = "write `continue` for a loop's next turn, or `return` to end the plan"
            self.report.error(node, "misplaced", "skip stands outside any step", hint)
        else:
            hint = "`skip` ends a step, `stop` the plan"
            self.report.error(node, "misplaced", f"{word} stands outside any loop", hint)

    def _note_unfinished(self, node: n.Node, what: str, left: _Nesting) -> None:
        if isinstance(left.owner, n.Step) and left.owner.undo:
            self.unfinished.setdefault(left.owner, []).append((node, what))

    def _out_of_undo(self, node: n.Node, what: str) -> None:
        self.report.error(node, "misplaced", f"{what} cannot leave an undo", "put the rest of the undo in an `if`")

    def _out_of_closed(self, node: n.Node, what: str, left: _Nesting) -> None:
        if left.kind == "undo":
            self._out_of_undo(node, what)
        elif left.kind == "turn":
            hint = "`yield` a value and act on it after the loop"
            self.report.error(node, "misplaced", f"{what} cannot leave a parallel each", hint)
        else:
            hint = "set a variable and act on it afterwards"
            self.report.error(node, "misplaced", f"{what} cannot leave a parallel branch", hint)

    def _step(self, node: n.Step, nesting: _Nesting) -> None:
        outer_steps = (self.steps[outer.owner] for outer in nesting.outward() if isinstance(outer.owner, n.Step))
        parent = next(outer_steps, None)
        step = read_step(node, len(self.steps) + 1, parent, self.report)
        self.steps[node] = step
        self._around[node] = nesting
        siblings = parent.children if parent else self.top
        siblings.append(step)
        if step.id_span:
            self._claim(step.id, step.id_span, step)
        if self.function:
            step.id = f"{self.function}.{step.id}"  # as events and errors name it
        if node.alias:
            self._claim(node.alias.text, node.alias, step)
        if step.jump_to:
            self._jumps.append((node, step.jump_to, nesting))
        self._block(node.body, _Nesting("step", node, nesting))
        if node.undo:
            self._block(node.undo.body, _Nesting("undo", node.undo, nesting))

    def _claim(self, name: str, span: n.Span, step: StepOutline) -> None:
        holder = self.by_name.setdefault(name, step)
        if holder is not step:
            line = self.report.source.line(holder.node.start)
            self.report.error(span, "step-id", f"'{name}' already names the step on line {line}", "choose another name")

    def _jump(self, node: n.Jump, nesting: _Nesting) -> None:
        if node.to.name.lower() != "to":
            message = f"jump has no option '{node.to.name}'"
            self.report.error(node.to.name_span, "option", message, 'write jump to="id"')
        elif name := step_name(node.to.value, self.report):
            self._jumps.append((node, name, nesting))

    def _route(self, node: n.Jump | n.Step, name: n.Word, nesting: _Nesting) -> None:
        """Find the innermost block that holds both a jump and its target, and check the ways up to it and down."""
        target = self.by_name.get(name.text)
        if target is None:
            if name.text in self.doubtful:
                return
            if self.function:
                message = f"'{self.function}' has no step '{name.text}', and a jump cannot leave a function"
                self.report.error(name, "unknown-step", message, "`return` a value, and jump after the call")
            else:
                message = f"there is no step '{name.text}'"
                self.report.error(name, "unknown-step", message, lambda: suggest(name.text, self.by_name, "steps"))
            return
        around_jump = {outer.owner for outer in nesting.outward()}
        entered: list[n.Step | n.Block] = []
        for common in self._around[target.node].outward():
            if common.owner in around_jump:
                break
            if common.kind == "branch" or not isinstance(common.owner, n.Step | n.Block):
                message = f"the step '{name.text}' is inside a loop, if, parallel or undo that this jump is not in"
                self.report.error(name, "misplaced", message, "jump to a step around that block, or move the step out")
                return
            entered.append(common.owner)
        for outer in nesting.outward():
            if outer.owner is common.owner:
                break
            self._note_unfinished(node, "a jump", outer)
            if outer.kind in _CLOSED:
                self._out_of_closed(node, "a jump", outer)
                return
        for statement in (target.node, *entered):
            self.entries[statement] = max(self.entries.get(statement, 0), target.number)
        entered_steps = tuple(self.steps[each] for each in entered if isinstance(each, n.Step))
        is_backward = target.node.start <= node.start or node in entered
        self.routes[node] = Route(target, common.owner, entered_steps, is_backward)
