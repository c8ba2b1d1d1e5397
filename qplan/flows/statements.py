"""Follows the statements of a checked plan, and builds the graph of its values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, assert_never

from ..check import slots as slot_names
from ..check.effects import host_of
from ..check.facts import CallFacts, Checked
from ..check.outline import Outline
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from ..syntax.written import constant
from ..values.budget import checkpoint
from .control import Changing, Control, Head, Region
from .expressions import Expressions, field_names, loop_values
from .frames import MOST_WALKED, Body, Frame
from .graph import ABSENT, MOST_FIELDS, Record, Value, extent, listed, mix, with_field
from .jumps import Jumps
from .records import Origins, Source

#: After this many walks, or if the loops need more nodes than this, one last walk pools the values of each slot.
_MOST_WALKS = 6
_NODES_PER_CHARACTER = 2


class CallSite(NamedTuple):
    node: n.Action
    arguments: dict[str, Value]
    when: Value


def graph_of(checked: Checked, origins: Origins) -> Walk:
    """A walk learns which slots change round each loop, and the next gives them nodes. Most plans take one or two."""
    changing: Changing = defaultdict(dict)
    for _ in range(_MOST_WALKS):
        walk = Walk(checked, origins, changing)
        if not walk.control.has_learnt:
            return walk
        if sum(map(len, changing.values())) > _NODES_PER_CHARACTER * len(checked.tree.source.text):
            break
    return Walk(checked, origins, None)


class Walk:
    def __init__(self, checked: Checked, origins: Origins, changing: Changing | None) -> None:
        self._functions = {name: Body(each) for name, each in checked.functions.items()}
        #: How much of them has been walked, and those that were walked once for all the calls past `MOST_WALKED`.
        self._walked = 0
        self._walked_for_all: set[str] = set()
        #: What picks the round of a backward jump around the calls that lead here.
        self._outer_rounds: list[Value] = []
        literal = Value([], origins.literals)
        self.control = Control(literal, changing)
        self.slots = self.control.slots
        self.expressions = Expressions(Frame(Body(checked)), self.slots, literal, self._function_call)
        self.calls: list[CallSite] = []
        #: What the plan prints and returns, with what decides whether it does.
        self.shown: list[Value] = []
        #: Each node that has a source of its own.
        self.sources = [literal]
        #: Every value that a variable is given.
        self.assigned: dict[str, list[Value]] = defaultdict(list)
        self.params: dict[str, Value] = {}
        #: The step that a `->` belongs to, if its result is read. And the nearest `each` with its yields and what decides which it has.
        self._step: StepOutline | None = None
        self._yields: tuple[Region, list[Value], Value] | None = None
        self._jumps = Jumps(self.outline.routes, self.control, self.expressions)
        #: In a plan with an `undo`: all that may bring about an error, and so decides whether one runs.
        self._errors = Value([]) if checked.has_undo else None
        #: The regions that handle errors.
        self._handlers: set[Region] = set()

        for symbol in checked.resolved.params:
            param = self.params[symbol.name] = Value([], origins.variables.get(symbol.name, ()))
            param.label = n.Target(0, 0, symbol.name)
            self.sources.append(param)
            self.slots[symbol.slot] = param
            self.assigned[symbol.slot].append(param)
        self._plan = self.control.enter()
        #: What decides whether the plan ends early, and so cancels its futures.
        self._plan.repeats = Value([])
        self._statements(checked.tree.body)
        self.control.close(self._plan)

    @property
    def checked(self) -> Checked:
        return self.expressions.frame.checked

    @property
    def outline(self) -> Outline:
        return self.checked.outline

    def _block(self, owner: n.Node, body: n.Body) -> None:
        region = self.control.enter("block", owner)
        self._statements(body)
        self.control.close(region)

    def _statements(self, body: n.Body) -> None:
        checkpoint()
        for node in body:
            match node:
                case n.Assign():
                    self._assign(node)
                case n.Action():
                    self._action(node)
                case n.If():
                    self._if(node)
                case n.Step():
                    self._run_step(node)
                case n.Each():
                    self._each(node)
                case n.While():
                    self._while(node)
                case n.Print():
                    items = [self._value(item) for item in node.items]
                    self.shown += [*items, self.control.when]
                    self._bind(node.target, items[-1] if items else mix())
                case n.Return():
                    self._return(node)
                case n.Yield():
                    self._yield(node)
                case n.Exit():
                    self._exit(node)
                case n.Fail():
                    for part in filter(None, (node.message, node.code)):
                        self._value(part)
                    self.control.leave_for(self.control.handler or self._plan, [])
                case n.Block():
                    self._block(node, node.body)
                case n.Parallel():
                    self._parallel(node)
                case n.Jump():
                    self._jumps.jump(node)
                case n.Invalid():
                    pass
                case _:
                    assert_never(node)

    def _value(self, node: n.Expr) -> Value:
        value = self.expressions.value(node)
        self._may_fail()
        return value

    def _may_fail(self, *causes: Value) -> None:
        """The present statement may fail here, for what it has read or for these."""
        read = self.expressions.read
        if self._errors:
            self._errors.inputs += [*read, *causes, self.control.when]
        if self.control.handler:
            self.control.may_fail([*read, *causes])
        read.clear()

    # Values

    def _store(self, target: n.Target, value: Value) -> None:
        slot = self.expressions.frame.slot(target)
        if value.label is None and value is not ABSENT:
            value.label = target
        self.slots[slot] = value
        self.assigned[slot].append(value)

    def _bind(self, target: n.Target | None, value: Value) -> None:
        """`-> target`, or an action without one. Either may become the result of the step around it."""
        if target:
            self._store(target, value)
        if self._step and target:
            self.slots[slot_names.bound(self._step.id, target.name)] = mix()
        elif self._step:
            self.slots[slot_names.last(self._step.id)] = value

    def _assign(self, node: n.Assign) -> None:
        value = self.expressions.value(node.value)
        if node.keys:
            holder = self.slots[self.expressions.frame.slot(node.target)]
            keys = self.expressions.mixed(node.keys)
            names = field_names(node.keys)
            self.expressions.read.append(holder)
            value = mix(holder, keys, value) if names is None else with_field(holder, names, value)
        self._may_fail()
        if node.binds:
            self._bind(node.target, value)
        else:
            self._store(node.target, value)

    def _action(self, node: n.Action) -> None:
        if value := self._function_call(node):
            self._may_fail()
            self._bind(node.target, value)
            return
        call = self.checked.facts.calls[node]
        arguments = {each.name: self.expressions.value(each.value) for each in call.arguments}
        result = Value([*arguments.values()])
        result.label = node
        when = mix(self.control.when, self._plan.repeats) if node.is_async else self.control.when
        self.calls.append(CallSite(node, arguments, when))
        if not (call.operation and call.operation.traits.pure):
            result.inputs += [*self._outer_rounds, *self._jumps.rounds_at(node)]
            if not all(each.traits.pure or each.traits.trusted for each in call.possible_operations):
                result.own = (self._source(node, call),)
                self.sources.append(result)
        self._may_fail(result)
        self._bind(node.target, mix(result))

    def _source(self, node: n.Action, call: CallFacts) -> Source:
        host = host_of(call)
        return Source(call.module.id, self.checked.tree.source.line(node.start), None if host == "*" else host)

    # Functions

    def _function_call(self, node: n.Action | n.FunctionCall) -> Value | None:
        """The value, if this calls a function of the plan's own."""
        use = self.checked.resolved.calls.get(node)
        if use is None:
            return None
        function = use.function
        arguments = [self.expressions.value(each) for each in use.arguments]
        if self._walked < MOST_WALKED:
            self._walked += function.node.end - function.node.start
            return self._function_body(node, function.name, arguments)
        # From here on, every source of the plan is taken to bear on all that a function gets, does and gives.
        everything = Value(self.sources)
        self.control.when = mix(self.control.when, everything)
        self.shown.append(everything)
        if function.name not in self._walked_for_all:
            self._walked_for_all.add(function.name)
            self._function_body(node, function.name, [everything] * len(arguments))
        self._may_fail(everything)
        if function.impure_at:  # It may `stop`.
            self.control.branch_to(self._plan, self._plan.ends)
        return mix(everything)

    def _function_body(self, call: n.Node, name: str, arguments: list[Value]) -> Value:
        expressions = self.expressions
        self._may_fail()
        before = self.slots.mark()
        caller = (expressions.frame, self._jumps, self._outer_rounds, self._step, self._yields)
        self._outer_rounds = [*self._outer_rounds, *self._jumps.rounds_at(call)]
        frame = expressions.frame = expressions.frame.called(call, self._functions[name])
        self._jumps = Jumps(self.outline.routes, self.control, expressions)
        self._step = self._yields = None
        self.control.prefix = frame.prefix
        for symbol, value in zip(frame.checked.resolved.params, arguments):
            self.slots[frame.prefix + symbol.slot] = value
        returned = frame.prefix + slot_names.RETURNED
        self.slots[returned] = mix()
        region = self.control.enter("step")
        self._statements(frame.checked.tree.body)
        self.control.close(region)
        value = self.slots[returned]
        if type(call) is n.FunctionCall:  # It may be passed over, as in `a and f(b)`, and then shows nothing.
            self.slots.join(region.choice, self.slots.mark(), before)
        expressions.frame, self._jumps, self._outer_rounds, self._step, self._yields = caller
        self.control.prefix = expressions.frame.prefix
        return value

    # Branches and loops

    def _condition(self, region: Region, condition: n.Expr) -> None:
        value = mix(self._value(condition))
        value.label = condition
        self.control.decide(region, value)

    def _if(self, node: n.If) -> None:
        slots = self.slots
        region = self.control.enter()
        for arm in node.arms:
            if arm.condition is None:
                self._block(arm, arm.body)
                break
            self._condition(region, arm.condition)
            undecided = slots.save()
            self.expressions.assume(arm.condition, True)
            self._block(arm, arm.body)
            region.ends.append(slots.leave())
            slots.restore(undecided)
            self.expressions.assume(arm.condition, False)
        self.control.close(region)

    def _head(self, key: Hashable, node: n.Statement, region: Region) -> Head:
        return self.control.head(key, region.choice, self.expressions.frame.body.set_in(node))

    def _enter_loop(self, node: n.While | n.Each) -> Region:
        loop = self.control.enter("loop")
        loop.choice.label = node
        loop.entry = self.slots.mark()
        self.control.repeat(loop)
        return loop

    def _turn(self, node: n.While | n.Each, loop: Region, head: Head) -> None:
        turn = self.control.enter("turn", node)
        self._statements(node.body)
        self.control.close(turn)
        self.control.carry(head, self.slots.mark())

    def _while(self, node: n.While) -> None:
        loop = self._enter_loop(node)
        head = self._head(node, node, loop)
        self._condition(loop, node.condition)
        condition_fails = self.slots.mark()
        self.expressions.assume(node.condition, True)
        self._turn(node, loop, head)
        if loop.ends:
            loop.ends += (loop.entry, condition_fails)
        else:
            # It ends only at its head, where all that it changes has the gate already.
            self.slots.resume(condition_fails)
            self.expressions.assume(node.condition, False)
        self.control.close(loop)

    def _each(self, node: n.Each) -> None:
        source = self._value(node.source)
        loop = self._enter_loop(node)
        self.control.decide(loop, extent(source))
        outer = self._yields
        yielded: list[Value] = []
        chosen = mix(loop.choice)
        self._yields = (loop, yielded, chosen)
        head = None if node.is_parallel else self._head(node, node, loop)
        before = self.slots.save()
        for target, value in zip(node.names, loop_values(node.names, source)):
            self._store(target, value)
        if head:
            self._turn(node, loop, head)
            loop.ends.append(loop.entry)
        else:
            step = self._step
            self._step = None
            self._strand(node, node, loop, chosen)
            self._step = step
            self.slots.restore(before)
        self._yields = outer
        self.control.close(loop)
        if node.errors:
            self._bind(node.errors, mix(source, chosen))
        if node.target:
            self._bind(node.target, listed(yielded, chosen))

    def _yield(self, node: n.Yield) -> None:
        assert self._yields
        loop, yielded, chosen = self._yields
        yielded.append(self._value(node.value))
        regions = self.control.regions
        chosen.inputs += [each.choice for each in regions[regions.index(loop) :]]

    def _exit(self, node: n.Exit) -> None:
        kind = {"break": "loop", "continue": "turn", "skip": "step", "stop": "plan"}[node.word]
        self.control.leave_for(self.control.nearest(kind))

    # Concurrency

    def _strand(self, node: n.Each | n.Parallel, owner: n.Each | n.Block, around: Region, kept: Value) -> None:
        """One branch, or one item of a `parallel each`. `kept` is told what decides whether its yields are kept."""
        control = self.control
        options = self.outline.parallel_options[node]
        settings = self.expressions.mixed([*options.values()])
        self._may_fail()
        control.decide(around, settings)
        outer = control.handler
        catching = control.enter()
        ignoring = constant(options["ignoreErrors"]) if "ignoreErrors" in options else False
        if ignoring is not False:
            control.handler = catching
            self._handlers.add(catching)
            catching.choice.inputs.append(settings)
        body = control.enter("turn" if owner is node else "block", owner)
        self._statements(owner.body)
        control.close(body)
        control.handler = outer
        if ignoring is not True:
            self._may_fail(catching.choice)
        kept.inputs.append(catching.choice)
        control.close(catching)

    def _parallel(self, node: n.Parallel) -> None:
        slots = self.slots
        region = self.control.enter()
        self.control.repeat(region)  # A way out of one branch cancels the others, the earlier ones too.
        changed: dict[Hashable, list[Value]] = defaultdict(list)
        for branch in node.branches:
            before = slots.save()
            self._strand(node, branch, region, mix())
            for slot, value in slots.meet([before[0]], before[0]).items():
                if slots[slot] is not value and type(slot) is str:
                    changed[slot].append(slots[slot])
            slots.restore(before)
        for slot, values in changed.items():
            slots[slot] = values[0] if len(values) == 1 else Value(values)
        self.control.close(region)

    # Steps

    def _run_step(self, node: n.Step) -> None:
        control = self.control
        step = self.outline.steps[node]
        if node in self.outline.entries:
            self._jumps.arrive(node)
        settings = [self._value(each) for each in step.settings]
        if not step.handles_errors:
            self._step_body(node, step)
            return
        outer = control.handler
        control.handler = catching = control.enter()
        catching.choice.label = node
        self._handlers.add(catching)
        head = None
        if step.retries:
            control.repeat(catching)
            head = self._head(step, node, catching)
        self._may_fail(*settings)
        self._step_body(node, step)
        control.handler = outer
        succeeds = self.slots.mark()
        self.slots.join(catching.choice, *catching.ends)
        catching.ends = [succeeds]
        if head:
            self.control.carry(head, self.slots.mark())
        if step.then == "fail":
            self._may_fail(catching.choice)
            self.slots.leave()
        elif step.id in self.expressions.frame.body.read_steps:
            self.slots[slot_names.result(step.id)] = ABSENT
            self.slots[slot_names.error(step.id)] = mix(catching.choice)
        if step.then == "jump":
            self._jumps.jump(node)
        control.close(catching)

    def _step_body(self, node: n.Step, step: StepOutline) -> None:
        is_read = step.id in self.expressions.frame.body.read_steps
        if is_read:
            self.control.clear(step)
        outer = self._step
        self._step = step if is_read else None
        region = self.control.enter("step", node)
        self._statements(node.body)
        self._step = outer
        if is_read and (default := self.checked.facts.results.get(node)):
            table = self.checked.resolved.table
            fields = {
                name: self.slots[self.expressions.frame.prefix + table.lookup(name).slot] for name in default.fields
            }
            unsure = [self.slots[slot_names.bound(step.id, name)] for name, sure in default.fields.items() if not sure]
            result = _object(fields, Value(unsure))
            if default.uses_last:
                last = self.slots[slot_names.last(step.id)]
                result = mix(result, last) if fields else last
            self.slots[slot_names.result(step.id)] = result
        self.control.close(region)
        if node.undo:
            self._undo(node, node.undo)

    def _undo(self, step: n.Step, undo: n.Undo) -> None:
        """It reads the variables as its step leaves them. Only its error can reach the plan, in a handler around it."""
        assert self._errors
        control = self.control
        before = self.slots.save()
        outer = (control.handler, control.when, self._step)
        around = [each for each in control.regions if each in self._handlers and each.choice.label is not step]
        control.when = mix(control.when, self._errors)
        control.handler = catching = control.enter()
        self._step = None
        self._block(undo, undo.body)
        control.close(catching)
        for handler in around:
            handler.choice.inputs.append(catching.choice)
        control.handler, control.when, self._step = outer
        self.slots.restore(before)

    def _return(self, node: n.Return) -> None:
        values = [self._value(item.value if isinstance(item, n.Argument) else item) for item in node.items]
        names = [item.name for item in node.items if isinstance(item, (n.Argument, n.Name))]
        region = self.control.nearest("step")
        if region is self._plan:
            self.shown += [*values, self.control.when]
        elif values and region.owner is None:
            is_object = len(names) > 1 or type(node.items[0]) is n.Argument
            returned = self.expressions.frame.prefix + slot_names.RETURNED
            self.slots[returned] = _object(dict(zip(names, values)), mix()) if is_object else values[0]
        elif values and self._step:
            self.slots[slot_names.result(self._step.id)] = (
                _object(dict(zip(names, values)), mix()) if names else values[0]
            )
        self.control.leave_for(region)


def _object(fields: dict[str, Value], over: Value) -> Value:
    return Record(fields, None, over) if len(fields) <= MOST_FIELDS else mix(*fields.values(), over)
