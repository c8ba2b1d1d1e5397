"""Each kind of statement as Python."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..check import slots
from ..check.facts import CallFacts, Checked, DefaultResult
from ..check.outline import Outline, Step
from ..modules.arguments import types_that_fit
from ..syntax import nodes as n
from ..values.paths import LENIENT, NOT_NULL, PRESENT
from .assignments import Assignment
from .blocks import Blocks
from .exits import Frame
from .expressions import Expressions
from .metering import is_quick, quick_each, quick_while, tick
from .program import Location, Policy, Site, Unit
from .writer import Code, Writer

_LONGEST_NESTED_IF = 8
_NO_RESULT = DefaultResult({}, False)


class _OpenStep(NamedTuple):
    step: Step
    frame: Frame
    result: DefaultResult


class Statements:
    def __init__(self, checked: Checked, traced: bool) -> None:
        self.w = Writer()
        self.source, self.outline, self.facts, self.traced = checked.tree.source, checked.outline, checked.facts, traced
        self.expressions, self.blocks = Expressions(self.w, self.facts), Blocks(self.w, checked, self.statement)
        self.exits = self.blocks.exits
        #: The ids of the steps around the present point, and the one that its `->` and `return` belong to.
        self.step_ids: tuple[str, ...] = ()
        self.step: _OpenStep | None = None
        #: The nearest loop, and the slot that the nearest `each` yields to.
        self.loop = Frame()
        self.yields: str | None = None
        #: Whether a step around the present point has a retry.
        self.is_retried = False

    def statement(self, node: n.Statement) -> Code:
        w, line, hoisted = self.w, self.w.line, self.w.function.hoisted
        w.move_to(Location(self.source.line(node.at), self.step_ids))
        w.function.hoisted = []
        code = w.with_hoisted(_RULES[type(node)](self, node))
        w.line, w.function.hoisted = line, hoisted
        return code

    def key(self, at: int) -> str:
        """A statement's line and offset."""
        return f"{self.source.line(at)}.{at}"

    def has_changes(self, node: n.Statement) -> bool:
        calls = (self.facts.calls[id(inner)] for inner in n.walk(node) if type(inner) is n.Action)
        return any(call.operation is None or call.operation.is_change for call in calls)

    def bind(self, target: n.Name | None, value: ast.expr) -> Code:
        """`-> target`, or an action without one."""
        if target:
            return self.w.store(slots.variable(target.name), value) + self.mark_bound(target.name)
        if self.step and self.step.result.uses_last:
            return self.w.store(slots.last(self.step.step.id), value)
        return [self.w.node(ast.Expr, value)]

    def mark_bound(self, name: str) -> Code:
        is_unsure = self.step is not None and self.step.result.fields.get(name) is False
        return self.w.store(slots.bound(self.step.step.id, name), True) if self.step and is_unsure else []

    # Simple statements

    def action(self, node: n.Action) -> Code:
        w, call = self.w, self.facts.calls[id(node)]
        names = [w.node(ast.Constant, passed.name) for passed in call.arguments]
        arguments = w.node(
            ast.Dict, names, [self.expressions.value(passed.value, PRESENT) for passed in call.arguments]
        )
        site = w.constant(self.site(call))
        if self.blocks.position is not None:
            value = w.expr("await scope.early.call(N, SITE, X)", N=self.blocks.position, SITE=site, X=arguments)
        else:
            snippet = "start(scope, SITE, X)" if node.is_async else "await dispatch(scope, SITE, X)"
            value = w.expr(snippet, SITE=site, X=arguments)
        return self.bind(node.target, value)

    def site(self, call: CallFacts) -> Site:
        node, module, operation, passed = call
        checks = tuple((name, types_that_fit(each), each) for name, _, each in passed if each and operation)
        guarded = operation is None or operation.validate is not None or operation.needs_access
        return Site(self.key(node.at), self.w.places[self.w.line], module, operation, checks, guarded)

    def print_(self, node: n.Print) -> Code:
        items = [self.expressions.value(item) for item in node.items]
        return self.bind(node.target, self.w.expr("await scope.run.print_values(*ITEMS)", ITEMS=items))

    def assignment(self, node: n.Assign) -> Code:
        return Assignment(self.expressions, node).code() + (self.mark_bound(node.target.name) if node.binds else [])

    def fail(self, node: n.Fail) -> Code:
        return self.w.code("fail(X, scope.last_change)", X=self.expressions.value(node.message))

    def yield_(self, node: n.Yield) -> Code:
        return self.w.code(
            "ITEMS.append(X)", ITEMS=self.w.slot(self.yields or ""), X=self.expressions.value(node.value)
        )

    def exit(self, node: n.Exit) -> Code:
        if node.word == "stop":
            return self.w.code("raise Ending('stopped', None)")
        if node.word == "skip" and self.step:
            return self.exits.leave(self.step.frame, "break")
        return self.exits.leave(self.loop, node.word)

    def return_(self, node: n.Return) -> Code:
        w, items, opened = self.w, node.items, self.step
        values = [self.expressions.value(item.value if type(item) is n.Argument else item) for item in items]  # type: ignore[arg-type]
        value = values[0] if values else None
        if (
            items
            and isinstance(items[0], n.Argument | n.Name)
            and (opened or items[1:] or type(items[0]) is n.Argument)
        ):
            value = w.node(ast.Dict, [w.node(ast.Constant, item[1]) for item in items], values)
        if opened is None:
            return w.code("raise Ending('completed', X)", X=value)
        code = w.store(slots.result(opened.step.id), value) if value else []
        return code if node is opened.step.node.body[-1] else code + self.exits.leave(opened.frame, "break")

    def jump(self, node: n.Jump | n.Step) -> Code:
        return self.blocks.jump(self.outline.routes[id(node)], self.w.places[self.w.line].step)

    # Branches and loops

    def bare_block(self, node: n.Block) -> Code:
        return self.blocks.block(node.body, node)

    def if_(self, node: n.If) -> Code:
        w, arms = self.w, []
        frame = self.exits.open() if len(node.arms) > _LONGEST_NESTED_IF else None
        for arm in node.arms:
            w.move_to(Location(self.source.line(arm.at), self.step_ids))
            test = self.expressions.value(arm.condition or n.Const(arm.at, True))
            body = self.blocks.block(arm.body, arm, frame is not None) + (
                self.exits.leave(frame, "break") if frame else []
            )
            arms.append(w.code("if TEST: BODY", TEST=test, BODY=body)[0])
        if frame:
            return self.exits.close_region(arms)
        for earlier, later, arm in zip(arms, arms[1:], node.arms[1:]):
            earlier.orelse = [later] if arm.condition else later.body  # type: ignore[attr-defined]
        return arms[:1]

    def turn(self, node: n.While | n.Each) -> Code:
        """The body of a loop. Its frame is left open."""
        outer, hot = self.loop, self.w.hot
        self.loop, self.w.hot = self.exits.open(), True
        body = self.blocks.block(node.body, node, 2)
        self.loop, self.w.hot = outer, hot
        return body

    def while_(self, node: n.While) -> Code:
        w, hot = self.w, self.w.hot
        w.hot = True
        test, w.hot = self.expressions.value(node.condition), hot
        body = self.turn(node)
        if is_quick((node.condition, node.body), self.facts, ("break", "continue")):
            return quick_while(w, test, body) + self.exits.close()
        # CPython 3.11 speeds up a function only after a jump back that has no condition.
        return w.code("while True:\n if not TEST: break\n BODY", TEST=test, BODY=tick(w) + body) + self.exits.close()

    def each(self, node: n.Each) -> Code:
        w = self.w
        items = self.expressions.items(node.names, node.source)
        if not (self.is_retried and self.has_changes(node)) or _can_end_early(node, self.outline):
            return self.each_over(node, items)
        taken = w.name(f"turns{node.at}")
        w.function.depth += 1
        body = self.each_over(node, taken)
        w.function.depth -= 1
        snippet = "with turns(scope, KEY, ITEMS, ARE_PAIRS) as TAKEN: BODY\nTAKEN = None"
        return w.code(
            snippet, KEY=self.key(node.at), ITEMS=items, ARE_PAIRS=len(node.names) > 1, TAKEN=taken, BODY=body
        )

    def each_over(self, node: n.Each, items: ast.expr) -> Code:
        w, outer = self.w, self.yields
        is_counted = self.traced and not w.hot
        if is_counted:
            items = w.expr("scope.run.tracer.counted(scope, ITEMS)", ITEMS=items)
        self.yields = slot = slots.yields(node.at)
        if node.parallel:
            code = self.parallel_each(node, items, slot)
        else:
            targets = [w.target(slots.variable(name.name)) for name in node.names]
            code = w.store(slot, w.expr("[]")) if node.target else []
            if not (is_counted or targets[1:]) and is_quick(node.body, self.facts, ("continue",)):
                code += quick_each(w, targets[0], items, self.turn(node))
            else:
                code += self.expressions.loop(targets, items, tick(w) + self.turn(node))
            code += self.exits.close()
        self.yields = outer
        if node.target:
            code += self.bind(node.target, w.expr("sized(X)", X=w.slot(slot))) + w.store(slot, None)
        return code

    # Concurrency

    def fan_options(self, node: n.Each | n.Parallel) -> ast.expr:
        options = self.outline.options[id(node)]
        lanes, ignoring = (options.get(name) for name in ("concurrency", "ignoreErrors"))
        return self.w.expr(
            "Fan(scope, KEY, LANES, IGNORING, YIELDS)",
            KEY=self.key(node.at),
            LANES=... if lanes is None else self.expressions.value(lanes, NOT_NULL),
            IGNORING=ignoring is not None and self.expressions.value(ignoring, LENIENT),
            YIELDS=self.yields,
        )

    def parallel_each(self, node: n.Each, items: ast.expr, slot: str) -> Code:
        w, fan = self.w, self.fan_options(node)
        names = tuple(slots.variable(name.name) for name in node.names)
        written, step, self.step = len(w.written), self.step, None
        # A loop of one turn, so that `continue` ends the iteration.
        unit, _ = self.blocks.unit(
            lambda: w.code("for turn in (0,): BODY", BODY=tick(w) + self.turn(node)) + self.exits.close()
        )
        self.step = step
        del w.written[written:]
        value = w.expr("await FAN.each(UNIT, NAMES, ITEMS)", FAN=fan, UNIT=w.constant(unit), NAMES=names, ITEMS=items)
        return w.store(slot, value)

    def parallel(self, node: n.Parallel) -> Code:
        def unit(branch: n.Block) -> Unit:
            return self.blocks.unit(lambda: self.blocks.block(branch.body, branch))[0]

        fan = self.fan_options(node)
        return self.w.code("await FAN.branches(UNITS)", FAN=fan, UNITS=self.w.constant([*map(unit, node.branches)]))

    # Steps

    def step_(self, node: n.Step) -> Code:
        w, step = self.w, self.outline.steps[id(node)]
        outer, recorder = (self.step, self.step_ids), self.blocks.recorder
        self.step_ids += (step.id,)
        w.move_to(place := Location(self.source.line(node.at), self.step_ids))
        code = []
        if id(node) in self.outline.entries:
            code += w.code("if AT == N: AT = 0", AT=w.target(slots.JUMP), N=step.number)
        for name, option in (("timeout", step.timeout), ("backoff", step.backoff)):
            if option:
                value = self.expressions.value(option, NOT_NULL)
                code += w.code("X = seconds(V, NAME)", X=w.name(f"{name}{step.number}"), V=value, NAME=name)
        self.step = _OpenStep(step, self.exits.open(), self.facts.results.get(id(node), _NO_RESULT))
        has_changes = bool(step.retries or step.repeat) and self.has_changes(node)
        policy = w.constant(Policy(step.id, step.desc, place, step.retries, has_changes))
        start = len(recorder or ())
        was_retried = self.is_retried
        self.is_retried |= bool(step.retries)
        w.function.depth += has_changes
        body = self.exits.close_region(self.tries(self.step, policy))
        w.function.depth -= has_changes
        self.is_retried = was_retried
        if has_changes:
            snippet = "with Tries(scope, HAS_RETRY, REPEAT): BODY"
            body = w.code(snippet, HAS_RETRY=bool(step.retries), REPEAT=step.repeat, BODY=body)
        if step.then == "continue" and self.blocks.recorder is not None:
            self.blocks.recorder.seal(start, self.step_ids)
        self.step, self.step_ids = outer
        if step.retries:
            code += w.code("TRIES = 0", TRIES=w.name(f"tries{step.number}"))
        if self.traced:
            body = w.code("async with scope.run.tracer.step(scope, STEP): BODY", STEP=policy, BODY=body)
        return code + body

    def tries(self, opened: _OpenStep, policy: ast.expr) -> Code:
        w, step = self.w, opened.step
        code = self.blocks.noted(lambda: self.clear(opened))
        if step.timeout:
            unit, onward = self.blocks.unit(lambda: self.one_try(opened, 0))
            snippet = "go = await within(scope, STEP, LIMIT, UNIT)"
            body = w.sweep() + w.code(
                snippet, STEP=policy, LIMIT=w.name(f"timeout{step.number}"), UNIT=w.constant(unit)
            )
            body += onward
        else:
            body = self.one_try(opened, 1 + self.traced + bool(step.retries or step.then != "fail"))
        if not step.retries and step.then == "fail":
            return code + body
        handler = w.store(slots.JUMP, 0) if id(step.node) in self.outline.entries else []
        if step.retries:
            handler += w.code(
                "if await retry(scope, STEP, error, TRIES := TRIES + 1, BACKOFF): AGAIN",
                STEP=policy,
                TRIES=w.name(f"tries{step.number}"),
                BACKOFF=w.name(f"backoff{step.number}") if step.backoff else 0,
                AGAIN=self.exits.leave(opened.frame, "continue"),
            )
        if step.then == "fail":
            handler += w.code("raise")
        else:
            handler += w.store(slots.error(step.id), w.expr("await handle(scope, STEP, error)", STEP=policy)) + w.store(
                slots.result(step.id), ...
            )
            handler += self.jump(step.node) if step.then == "jump" else []
        return code + w.code("try: BODY\nexcept failures as error: HANDLER", BODY=body, HANDLER=handler)

    def clear(self, opened: _OpenStep) -> Code:
        w, name = self.w, opened.step.id
        emptied = [slots.bound(name, field) for field, is_sure in opened.result.fields.items() if not is_sure]
        emptied += [slots.result(name), *[slots.last(name)] * opened.result.uses_last]
        return [line for slot in emptied for line in w.store(slot, ...)] + w.store(slots.error(name), None)

    def one_try(self, opened: _OpenStep, blocks: int) -> Code:
        node = opened.step.node
        code = self.blocks.block(node.body, node, blocks)
        returns = bool(node.body) and type(node.body[-1]) is n.Return
        return code if returns else code + self.blocks.noted(lambda: self.default_result(opened))

    def default_result(self, opened: _OpenStep) -> Code:
        w, step, (fields, uses_last) = self.w, opened.step.id, opened.result
        last = w.slot(slots.last(step)) if uses_last else ...
        if not fields:
            return w.store(slots.result(step), last)
        values = [
            w.slot(slots.variable(name))
            if is_sure
            else w.expr(
                "X if BOUND is True else ...", X=w.slot(slots.variable(name)), BOUND=w.slot(slots.bound(step, name))
            )
            for name, is_sure in fields.items()
        ]
        result = w.node(ast.Dict, [w.node(ast.Constant, name) for name in fields], values)
        if not all(fields.values()):
            result = w.expr("bound_only(X) or LAST", X=result, LAST=last)
        return w.store(slots.result(step), result)


def _can_end_early(loop: n.Each, outline: Outline) -> bool:
    """Whether it can be left as a loop that polls is. A later try may then make its change in another turn."""
    inside = {id(node) for node in n.walk(loop.body)}
    routes = (outline.routes[each] for each in inside if each in outline.routes)
    if any(id(route.target.node) not in inside for route in routes):
        return True
    beside_loops = _nodes_outside(loop.body, (n.Each, n.While))
    beside_steps = _nodes_outside(loop.body, (n.Step,))
    return any(type(node) is n.Exit and node.word == "break" for node in beside_loops) or any(
        type(node) is n.Return or (type(node) is n.Exit and node.word == "skip") for node in beside_steps
    )


def _nodes_outside(body: tuple[n.Statement, ...], kinds: tuple[type, ...]) -> Iterator[Any]:
    """The nodes of a block, without what is inside those of these kinds."""
    pending: list[Any] = [body]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in kinds:
            pending += [field for field in node if isinstance(field, tuple)]


_RULES: dict[type, Callable[[Statements, Any], Code]] = {
    n.Action: Statements.action,
    n.Assign: Statements.assignment,
    n.Print: Statements.print_,
    n.Block: Statements.bare_block,
    n.If: Statements.if_,
    n.While: Statements.while_,
    n.Each: Statements.each,
    n.Parallel: Statements.parallel,
    n.Step: Statements.step_,
    n.Return: Statements.return_,
    n.Jump: Statements.jump,
    n.Exit: Statements.exit,
    n.Fail: Statements.fail,
    n.Yield: Statements.yield_,
}
