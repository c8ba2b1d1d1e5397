"""The plan's structure: its steps and their options, where each jump goes, and what may stand where."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..spelling import suggest
from ..syntax import nodes as n, tokens
from ..syntax.parser import Tree
from .report import Report

_STEP_OPTIONS = ("id", "desc", "type", "onError", "backoff", "timeout", "repeat")
_PARALLEL_OPTIONS = ("concurrency", "ignoreErrors")
_POLICIES = 'write "fail", "continue", "retry=N", "jump=id", "retry=N,continue" or "retry=N,jump=id"'


class Place(NamedTuple):
    """A block. `kind` is plan, step, block, arm, loop, branch (of a parallel) or turn (of a parallel each)."""

    kind: str
    owner: Any
    outer: Place | None

    def outward(self) -> Iterator[Place]:
        place: Place | None = self
        while place:
            yield place
            place = place.outer


class Step:
    """A step with its options read. Steps are numbered from 1 in written order."""

    def __init__(self, node: n.Step, number: int, place: Place) -> None:
        self.node, self.number, self.place = node, number, place
        self.id, self.desc, self.type = f"step {number}", "", ""
        self.on_error, self.retries = "fail", 0
        #: What follows the last try: "fail", "continue" or "jump".
        self.then = "fail"
        self.backoff: n.Expr | None = None
        self.timeout: n.Expr | None = None
        #: Whether a retry makes its finished changes again.
        self.repeat = False
        self.children: list[Step] = []


class Route(NamedTuple):
    """A jump: it leaves everything inside the block of `owner`, and goes down from there through `entered`."""

    target: Step
    owner: Any
    entered: tuple[Step, ...]
    backward: bool


class Outline:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.top: list[Step] = []
        #: The next four are keyed by the `id()` of a node.
        self.steps: dict[int, Step] = {}
        self.options: dict[int, dict[str, n.Expr]] = {}
        #: For a jump, or for a step whose policy jumps.
        self.routes: dict[int, Route] = {}
        #: For a statement that a jump goes to or into, the highest number of those targets.
        self.entries: dict[int, int] = {}
        #: Steps by id and by alias.
        self.by_name: dict[str, Step] = {}
        #: The words of statements that did not parse. Any of them may be a name that those define.
        self.doubtful: set[str] = set()
        self._jumps: list[tuple[Any, int, str, Place]] = []
        self._yielding: set[int] = set()

    def read(self, tree: Tree) -> None:
        self._block(tree.body, Place("plan", tree, None))
        for jump in self._jumps:
            self._route(*jump)

    def _block(self, body: tuple[n.Statement, ...], place: Place) -> None:
        for node in body:
            if isinstance(node, (n.Action, n.Assign, n.Print, n.Fail)):
                continue
            match node:
                case n.Step():
                    self._step(node, place)
                case n.If():
                    for arm in node.arms:
                        self._block(arm.body, Place("arm", arm, place))
                case n.Block() | n.While():
                    self._block(node.body, Place("block" if type(node) is n.Block else "loop", node, place))
                case n.Each():
                    self._each(node, place)
                case n.Parallel():
                    self._read_options(node, _PARALLEL_OPTIONS, "parallel")
                    for branch in node.branches:
                        self._block(branch.body, Place("branch", branch, place))
                case n.Jump():
                    if node.to.name.lower() != "to":
                        self.report.error(
                            node.to.at, "option", f"jump has no option '{node.to.name}'", 'write jump to="id"'
                        )
                    elif (target := self._name(node.to)) is not None:
                        self._jumps.append((node, node.to.value.at, target, place))
                case n.Exit() | n.Return():
                    self._exit(node.at, node.word if type(node) is n.Exit else "return", place)
                case n.Yield():
                    self._yield(node, place)
                case n.Broken():
                    self.doubtful |= node.words
                    self._yielding.update(id(outer.owner) for outer in place.outward())
                case n.Meta():
                    self.report.error(
                        node.at, "meta", f"@{node.name} must come before the statements", "move it to the top"
                    )
                case n.Wrapper():
                    self.report.error(
                        node.at, "misplaced", "plan { … } must wrap the whole file", "move the rest inside it"
                    )

    def _each(self, node: n.Each, place: Place) -> None:
        if node.parallel:
            self._read_options(node, _PARALLEL_OPTIONS, "parallel each")
        elif node.options:
            self.report.error(
                node.options[0].at, "option", "each takes no options", "write `parallel each` to run at once"
            )
        self._block(node.body, Place("turn" if node.parallel else "loop", node, place))
        if node.target and id(node) not in self._yielding:
            message = f"nothing is yielded, so '{node.target.name}' would always be empty"
            self.report.error(node.target.at, "no-yield", message, "add `yield value` to the loop")

    def _yield(self, node: n.Yield, place: Place) -> None:
        loop = next((outer.owner for outer in place.outward() if type(outer.owner) is n.Each), None)
        self._yielding.add(id(loop))
        if loop is None or loop.target is None:
            message = (
                "yield needs an each with -> around it" if loop is None else "the nearest each has no -> to yield to"
            )
            self.report.error(node.at, "misplaced", message, "write `each x in xs -> results { yield … }`")

    def _exit(self, at: int, word: str, place: Place) -> None:
        if word == "stop":
            return
        ends = {"break": ("loop",), "continue": ("loop", "turn"), "skip": ("step",), "return": ("step", "plan")}[word]
        for outer in place.outward():
            if outer.kind in ends:
                return
            if outer.kind in ("branch", "turn"):
                return self._out_of_parallel(at, word, outer)
        hint = "write `continue` for a loop's next turn, or `return` to end the plan" if word == "skip" else None
        self.report.error(
            at, "misplaced", f"{word} stands outside any {ends[0]}", hint or "`skip` ends a step, `stop` the plan"
        )

    def _out_of_parallel(self, at: int, word: str, place: Place) -> None:
        hint = (
            "`yield` a value and act on it after the loop"
            if place.kind == "turn"
            else "set a variable and act on it afterwards"
        )
        what = "a parallel each" if place.kind == "turn" else "a parallel branch"
        self.report.error(at, "misplaced", f"{word} cannot leave {what}", hint)

    def _read_options(
        self, node: n.Step | n.Each | n.Parallel, known: tuple[str, ...], what: str
    ) -> dict[str, n.Argument]:
        spellings = {name.lower(): name for name in known} | ({"description": "desc"} if "desc" in known else {})
        found: dict[str, n.Argument] = {}
        for option in node.options:
            name = spellings.get(option.name.lower())
            if name is None:
                hint = (
                    'write onError="retry=N"'
                    if option.name.startswith("retr")
                    else suggest(option.name, known, "options")
                )
                self.report.error(option.at, "option", f"{what} has no option '{option.name}'", hint)
            elif name in found:
                self.report.error(option.at, "option", f"the option '{name}' is given twice", "keep one")
            else:
                found[name] = option
        self.options[id(node)] = {name: option.value for name, option in found.items()}
        return found

    def _step(self, node: n.Step, place: Place) -> None:
        step = self.steps[id(node)] = Step(node, len(self.steps) + 1, place)
        parent = next((outer.owner for outer in place.outward() if outer.kind == "step"), None)
        (self.steps[id(parent)].children if parent else self.top).append(step)
        options = self._read_options(node, _STEP_OPTIONS, "a step")
        if "id" not in options:
            self.report.error(node.at, "step-id", "a step needs an id", 'write step id="name" { … }')
        elif (name := self._name(options["id"])) is not None:
            step.id = name
            self._claim(name, options["id"].value.at, step)
        if node.alias:
            self._claim(node.alias.name, node.alias.at, step)
        step.desc, step.type = (self._label(options[key].value) if key in options else "" for key in ("desc", "type"))
        step.backoff, step.timeout = map(self.options[id(node)].get, ("backoff", "timeout"))
        if "onError" in options:
            self._policy(step, options["onError"].value)
        if step.backoff and not step.retries:
            self.report.warn(
                step.backoff.at, "option", "backoff has no effect without a retry", 'add onError="retry=N"'
            )
        if "repeat" in options:
            self._repeat(step, options["repeat"].value)
        self._block(node.body, Place("step", node, place))

    def _repeat(self, step: Step, value: n.Expr) -> None:
        if type(value) is not n.Const or type(value.value) is not bool:
            hint = 'write repeat=true, without quotes; onError="retry=N" sets the number of tries'
            return self.report.error(value.at, "option", "repeat is true or false", hint)
        step.repeat = value.value
        around = [self.steps[id(outer.owner)] for outer in step.place.outward() if outer.kind == "step"]
        if step.repeat and not any(each.retries for each in (step, *around)):
            self.report.warn(value.at, "option", "repeat has no effect without a retry", 'add onError="retry=N"')
        return None

    def _label(self, value: n.Expr) -> str:
        """A description is fixed text, so a hole in it is shown by its name alone."""
        parts = value.parts if type(value) is n.Template else (value,)
        return "".join(str(part.value) if type(part) is n.Const else "…" for part in parts)

    def _name(self, option: n.Argument) -> str | None:
        value = option.value.value if type(option.value) is n.Const else None
        if type(value) is str and f"_{value}".replace("-", "_").isidentifier() and value:
            return tokens.identifier(value)
        self.report.error(option.value.at, "step-id", "a step's id is a fixed name", 'write it like "load_rows"')
        return None

    def _claim(self, name: str, at: int, step: Step) -> None:
        if self.by_name.setdefault(name, step) is not step:
            line = self.report.source.line(self.by_name[name].node.at)
            self.report.error(at, "step-id", f"'{name}' already names the step on line {line}", "choose another name")

    def _policy(self, step: Step, value: n.Expr) -> None:
        text = value.value if type(value) is n.Const and type(value.value) is str else "?"
        step.on_error = re.sub(r"""[\s"']""", "", text)
        found = re.fullmatch(
            r"(?i)(?:(retry)(?:=([0-9]{1,9}))?(?:,(?=.)|$))?(?:(fail|continue)|jump=([^,]+))?", step.on_error
        )
        if not found or not step.on_error:
            return self.report.error(value.at, "policy", f"'{text[:60]}' is no error policy", _POLICIES)
        step.retries = int(found[2] or 1) if found[1] else 0
        step.then = "jump" if found[4] else (found[3] or "fail").lower()
        if found[4]:
            self._jumps.append((step.node, value.at, tokens.identifier(found[4]), step.place))

    def _route(self, node: Any, at: int, name: str, place: Place) -> None:
        target = self.by_name.get(name)
        if target is None:
            if name not in self.doubtful:
                self.report.error(
                    at, "unknown-step", f"there is no step '{name}'", lambda: suggest(name, self.by_name, "steps")
                )
            return None
        around_jump = {id(outer.owner) for outer in place.outward()}
        way_down: list[Any] = [target.node]
        for common in target.place.outward():
            if id(common.owner) in around_jump:
                break
            if common.kind not in ("step", "block"):
                message = f"the step '{name}' is inside a loop, if or parallel that this jump is not in"
                return self.report.error(
                    at, "misplaced", message, "jump to a step around that block, or move the step out"
                )
            way_down.append(common.owner)
        for outer in place.outward():
            if outer.owner is common.owner:
                break
            if outer.kind in ("branch", "turn"):
                return self._out_of_parallel(node.at, "a jump", outer)
        for statement in way_down:
            self.entries[id(statement)] = max(self.entries.get(id(statement), 0), target.number)
        entered = tuple(self.steps[id(each)] for each in way_down[1:] if type(each) is n.Step)
        backward = target.node.at <= node.at or any(step.node is node for step in entered)
        self.routes[id(node)] = Route(target, common.owner, entered, backward)
        return None
