"""What each name means where it is read, and whether it is set there."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any

from ..spelling import closest
from ..syntax import nodes as n
from ..values.functions import FUNCTIONS
from ..values.shapes import A_NULL, A_TEXT, AN_INT, ANY, OBJECT, Shape, field, object_shape, union
from . import slots
from .facts import Facts, Read
from .flow import CLASH, EXCUSED, SET, UNSET, Binding, Flow
from .outline import Outline
from .report import Report
from .rules import can_hold

STEP_ERROR = object_shape({"message": A_TEXT, "code": ANY, "module": union(A_TEXT, A_NULL), "line": AN_INT})
_UNKNOWN = Binding(ANY, SET | EXCUSED)


class Names:
    def __init__(self, outline: Outline, report: Report, modules: Collection[str], everywhere: Collection[str]) -> None:
        self.outline, self.report, self.modules = outline, report, modules
        #: Slots that count as perhaps set at every point, where following the flow was given up.
        self.everywhere = everywhere
        self.flow, self.facts = Flow(), Facts()
        #: The variables of the comprehensions around the present point, with their slots.
        self.local: dict[str, tuple[str, Shape]] = {}
        #: Reads of a slot that may be unset, so that a `parallel` can tell which ones only a sibling sets.
        self.risky: list[tuple[str, n.Name]] = []
        #: Set while an action's argument is checked, where a bare word is often text without its quotes.
        self.quote_hint: str | None = None
        #: The names that `set x += …` has been refused for. Later reads need no error of their own.
        self.given_up: set[str] = set()
        self._warned: set[str] = set()

    def binding(self, slot: str) -> Binding:
        return _UNKNOWN if slot in self.everywhere else self.flow[slot]

    def is_variable(self, name: str) -> bool:
        return bool(self.binding(slots.variable(name)).state & SET)

    def is_earlier_variable(self, name: str) -> bool:
        """Whether it is one by more than a later statement of the same loop, which no first turn has seen."""
        state = self.binding(slots.variable(name)).state
        return state == SET or (bool(state & SET) and name in self.facts.variables)

    def has_run(self, name: str) -> bool:
        step = self.outline.by_name.get(name)
        return step is not None and bool(self.binding(slots.error(step.id)).state & SET)

    def read(self, node: n.Name, key: Any, guarded: bool) -> Shape:
        """The shape of a path's root. `key` is its first key if that is constant; `guarded` allows it to be unset."""
        name = node.name
        if name in self.local:
            slot, shape = self.local[name]
            self.facts.reads[id(node)] = Read(slot)
            return shape
        slot = slots.variable(name)
        binding = self.binding(slot)
        step = self.outline.by_name.get(name)
        if step is None or (binding.state & SET and not self.has_run(name)):
            read = Read(slot, None, bool(binding.state & (UNSET | EXCUSED)))
        else:
            self._warn_if_hidden(node, step.id, key, binding)
            read, binding, slot = self._read_step(step.id, name, key, binding)
        self.facts.reads[id(node)] = read
        if binding.state != SET:
            self._judge(node, slot, binding.state, guarded)
        if name in self.outline.doubtful:
            return ANY
        return union(binding.shape, A_NULL) if guarded and read.may_be_unset else binding.shape

    def _warn_if_hidden(self, node: n.Name, step: str, key: Any, variable: Binding) -> None:
        is_steps = key != node.name and key in self.binding(slots.result(step)).shape.fields
        if is_steps and variable.shape.kinds & OBJECT and can_hold(variable.shape, key):
            message = f"{node.name}.{key} reads the result of the step, not the variable of the same name"
            self.report.warn(node.at, "shadowed", message, "rename the step or the variable")

    def _read_step(self, step: str, name: str, key: Any, variable: Binding) -> tuple[Read, Binding, str]:
        result, error = self.binding(slots.result(step)), self.binding(slots.error(step))
        both = slots.variable(name) if variable.state & SET else None
        if key == "error":
            held = [field(side.shape, "error") for side in (result, variable) if side.shape.kinds & OBJECT]
            shape = union(STEP_ERROR, A_NULL)
            for other in held:
                shape = union(shape, other._replace(sure=False))
            return (
                Read(both, step),
                Binding(object_shape({"error": shape}), SET if error.state & SET else UNSET),
                slots.error(step),
            )
        if both is None:
            return Read(None, step, result.state != SET), result, slots.result(step)
        shape = variable.shape if key is None and variable.state == SET else union(variable.shape, result.shape)
        state = SET if SET in (variable.state, result.state) else variable.state | result.state
        return Read(both, step, state != SET), Binding(shape, state | (variable.state & CLASH)), both

    def _judge(self, node: n.Name, slot: str, state: int, guarded: bool) -> None:
        at, name = node
        if name in self.outline.doubtful or name in self.given_up:
            return
        if state & CLASH:
            hint = "give each branch its own variable, and combine them after the parallel"
            self.report.error(
                at, "parallel-clash", f"two parallel branches set '{name}', so its value is unclear", hint
            )
        elif guarded:
            if not state & SET and name not in self.outline.by_name:
                self._maybe_misspelled(node)
        elif not state & SET:
            self.risky.append((slot, node))
            quote_hint = self.quote_hint
            known = name in self.outline.by_name
            message = (
                f"the step '{name}' has no result at this point" if known else f"'{name}' is not set at this point"
            )
            self.report.error(at, "unknown-name", message, lambda: self._hint(name, quote_hint))
        elif state & UNSET:
            self.risky.append((slot, node))
            if slot not in self._warned:
                self._warned.add(slot)
                hint = f"set it on every path, or write `{name} ?? default`"
                self.report.warn(at, "maybe-unset", f"'{name}' is set on only some paths to here", hint)

    def _maybe_misspelled(self, node: n.Name) -> None:
        def hint() -> str:
            match = closest(node.name, self._known())
            return f"did you mean '{match}'?" if match else f'if the host may pass it, declare @params "{node.name}?"'

        self.report.warn(node.at, "unknown-name", f"'{node.name}' is never set before this point", hint)

    def _known(self) -> list[str]:
        return [*islice(self.facts.variables, 1000), *islice(self.outline.by_name, 1000)]

    def _hint(self, name: str, quote_hint: str | None) -> str:
        if name in self.outline.by_name:
            return "a step has one after its `return` or its }, not after a jump, and not outside its parallel each"
        if name in self.facts.variables:
            return f"give it a first value with `set {name} = …`; out of a parallel each, only `yield` brings one"
        if hyphenated := next((each for each in self.outline.by_name if each.startswith(f"{name}-")), None):
            return f'a step id with - is read through an alias: step id="{hyphenated}" -> alias'
        if match := closest(name, self._known()):
            return f"did you mean '{match}'?" + (f" Or {quote_hint}" if quote_hint else "")
        if name in FUNCTIONS and not quote_hint:
            return f"a function's ( follows its name with no space: {name}(…)"
        if name in self.modules and not quote_hint:
            return f"a module is called on its own line: `{name} … -> result`"
        return quote_hint or f'set it first, or declare it with @params "{name}"'

    def assume(self, condition: n.Expr, holds: bool) -> None:
        """Take note of the names that are set if a condition holds, or if it does not."""
        condition = n.ungrouped(condition)
        if type(condition) is n.Logic:
            if condition.operator == "??":
                self._excuse(condition.operands[0], holds)
            elif holds == (condition.operator == "and"):
                for operand in condition.operands:
                    self.assume(operand, holds)
        elif type(condition) is n.Unary and condition.operator == "not":
            self.assume(condition.operand, not holds)
        elif type(condition) is n.Unary and condition.operator != "-":
            self._excuse(condition.operand, holds == (condition.operator == "exists"))
        elif type(condition) is n.Compare and condition.right[1:] == (None,) and condition.operator in ("==", "!="):
            self._excuse(condition.left, holds == (condition.operator == "!="))
        elif type(condition) is n.Path:
            self._excuse(condition, holds)

    def _excuse(self, path: n.Expr, exists: bool) -> None:
        root = path.root if type(path) is n.Path else path
        if type(root) is not n.Name or root.name in self.local:
            return
        step = self.outline.by_name.get(root.name)
        tested = [slots.variable(root.name)] if step is None or self.is_variable(root.name) else []
        if step and type(path) is n.Path and path.keys[0][1:] == ("error",):
            # A step without an error has, as a rule, a result and its variables.
            exists = not exists
            tested = [slots.result(step.id), *map(slots.variable, self._bound_in(step.node))]
        elif step:
            tested += [slots.result(step.id), *map(slots.variable, self._bound_in(step.node))]
        for slot in tested if exists else ():
            shape, state = self.flow[slot]
            if state & UNSET and (state & SET or step is None):
                self.flow[slot] = Binding(shape if state & SET else ANY, state & ~UNSET | SET | EXCUSED)

    def _bound_in(self, step: n.Step) -> Collection[str]:
        result = self.facts.results.get(id(step))
        return [name for name, certain in result.fields.items() if certain] if result else ()
