"""Whether each name is set where it is read, and which of its meanings it may have there."""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import islice

from ..spelling import closest
from ..syntax import nodes as n
from ..syntax.written import constant_key
from ..values.builtins import FUNCTIONS
from ..values.shape_rules import can_hold
from ..values.shapes import A_NULL, A_TEXT, AN_INT, ANY, OBJECT, Shape, field, object_shape, union
from . import slots
from .facts import Facts, Read
from .flow import CLASH, SET, TESTED, UNSET, Binding, Flow
from .resolver import Resolver, Symbol
from .step_options import StepOutline

STEP_ERROR = object_shape({"message": A_TEXT, "code": ANY, "module": union(A_TEXT, A_NULL), "line": AN_INT})
_UNKNOWN = Binding(ANY, SET | TESTED)
_MOST_CANDIDATES = 1000

#: Gives a hint for a bare word that may be text without its quotes.
QuoteHint = Callable[[], str | None]


class Names:
    def __init__(self, resolver: Resolver, unfollowed: Collection[str]) -> None:
        self.resolver = resolver
        self.report = resolver.report
        self.outline = resolver.outline
        self.symbols = resolver.resolved.symbols
        #: The slots that the checker has given up following. Each may be set, to anything, at every point.
        self.unfollowed = unfollowed
        self.flow = Flow()
        self.facts = Facts()
        self.local_shapes: dict[Symbol, Shape] = {}
        #: The variables that a statement before the present one sets, on whatever path. False for one that is set
        #: only inside a `parallel each` that has ended.
        self.set_so_far: dict[str, bool] = {}
        #: Each read of a slot that may be unset, so that a `parallel` can tell which ones only another branch sets.
        self.risky_reads: list[tuple[str, n.Name]] = []
        #: Set while an action's argument is checked.
        self.quote_hint: QuoteHint | None = None
        #: The names that a statement was refused for changing while unset. Later reads need no error of their own.
        self.reported: set[str] = set()
        self._warned: set[str] = set()

    def binding(self, slot: str) -> Binding:
        return _UNKNOWN if slot in self.unfollowed else self.flow[slot]

    def symbol(self, name: str) -> Symbol:
        """That of a name outside any comprehension."""
        return self.resolver.table.lookup(name)

    def is_variable(self, name: str) -> bool:
        """Whether a variable of this name may be set here."""
        return bool(self.binding(self.symbol(name).slot).state & SET)

    def is_earlier_variable(self, name: str) -> bool:
        """The same, but leaving out one that only a later statement of the same loop sets."""
        state = self.binding(self.symbol(name).slot).state
        return state == SET or (bool(state & SET) and self.set_so_far.get(name, False))

    def has_run(self, step: StepOutline | None) -> bool:
        """Whether the step may have been entered."""
        return step is not None and bool(self.binding(slots.error(step.id)).state & SET)

    # Reading

    def read(self, node: n.Name, key: str | int | None, guarded: bool) -> Shape:
        """The shape of a name. `guarded` allows it to be unset.

        `key` is the first key of the path that it starts: None if there is none, and "" if that is computed.
        """
        symbol = self.symbols[node]
        if symbol.is_local:
            return self.local_shapes[symbol]
        slot = symbol.slot
        binding = self.binding(slot)
        step = symbol.step
        if step is None or (binding.state & SET and not self.has_run(step)):
            read = Read(slot, None, bool(binding.state & (UNSET | TESTED)))
        elif key == "error":
            read, binding = self._read_error(symbol, step, binding, node)
            slot = slots.error(step.id)
        else:
            read, binding = self._read_result(symbol, step, key, binding, node)
            slot = read.slot or slots.result(step.id)
            is_whole = key == "" or (key is None and read.slot is None and not guarded)
            self._check_clashes(node, step, key, is_whole)
        self.facts.reads[node] = read
        if node.name in self.outline.doubtful:
            return ANY
        if binding.state != SET and node.name not in self.reported:
            self._check_is_set(node, slot, binding.state, guarded)
        return union(binding.shape, A_NULL) if guarded and read.may_be_unset else binding.shape

    def _read_error(self, symbol: Symbol, step: StepOutline, variable: Binding, node: n.Name) -> tuple[Read, Binding]:
        """`id.error`, which may also be a field of the step's result or of a variable with the same name."""
        result = self.binding(slots.result(step.id))
        self._warn_if_hidden(node, "error", result, variable)
        shape = union(STEP_ERROR, A_NULL)
        for holder in (result.shape, variable.shape):
            if holder.kinds & OBJECT:
                shape = union(shape, field(holder, "error")._replace(sure=False))
        read = Read(symbol.slot if variable.state & SET else None, step.id)
        return read, Binding(object_shape({"error": shape}), SET if self.has_run(step) else UNSET)

    def _read_result(
        self, symbol: Symbol, step: StepOutline, key: str | int | None, variable: Binding, node: n.Name
    ) -> tuple[Read, Binding]:
        result = self.binding(slots.result(step.id))
        self._warn_if_hidden(node, key, result, variable)
        if not variable.state & SET:
            return Read(None, step.id, result.state != SET), result
        is_the_variable = key is None and variable.state == SET
        shape = variable.shape if is_the_variable else union(variable.shape, result.shape)
        state = SET if SET in (variable.state, result.state) else variable.state | result.state
        return Read(symbol.slot, step.id, state != SET), Binding(shape, state | (variable.state & CLASH))

    def _warn_if_hidden(self, node: n.Name, key: str | int | None, result: Binding, variable: Binding) -> None:
        is_field_of_result = key != node.name and key in result.shape.fields
        if is_field_of_result and variable.shape.kinds & OBJECT and can_hold(variable.shape, key):
            message = f"{node.name}.{key} reads the result of the step, not the variable of the same name"
            self.report.warn(node, "shadowed", message, "rename the step or the variable")

    def _check_clashes(self, node: n.Name, step: StepOutline, key: str | int | None, is_whole: bool) -> None:
        """A step's result holds the variables that it bound, and so is as unclear as they are."""
        result = self.facts.results.get(step.node)
        for name in result.clashes if result else ():
            if is_whole or name == key:
                self._report_clash(node, name)

    def _report_clash(self, node: n.Name, name: str) -> None:
        message = f"two parallel branches set '{name}', so its value is unclear"
        hint = "give each branch its own variable, and combine them after the parallel"
        self.report.error(node, "parallel-clash", message, hint)

    def _check_is_set(self, node: n.Name, slot: str, state: int, guarded: bool) -> None:
        name = node.name
        is_step = self.symbols[node].step is not None
        if state & CLASH:
            self._report_clash(node, name)
        elif not state & SET and self._is_outside(name):
            message = f"'{name}' is outside the function, which reads only its parameters"
            self.report.error(node, "unknown-name", message, f"add {name} to its parameters, and pass it in each call")
        elif guarded:
            if not state & SET and not is_step:
                message = f"'{name}' is never set before this point"
                self.report.warn(node, "unknown-name", message, lambda: self._guarded_hint(name))
        elif not state & SET:
            self.risky_reads.append((slot, node))
            quote_hint = self.quote_hint
            what = f"the step '{name}' has no result" if is_step else f"'{name}' is not set"
            self.report.error(node, "unknown-name", f"{what} at this point", lambda: self._hint(name, quote_hint))
        elif state & UNSET:
            self.risky_reads.append((slot, node))
            if slot not in self._warned:
                self._warned.add(slot)
                hint = f"set it on every path, or write `{name} ?? default`"
                self.report.warn(node, "maybe-unset", f"'{name}' is set on only some paths to here", hint)

    def _is_outside(self, name: str) -> bool:
        outside = self.resolver.outside
        return outside is not None and outside.defines(name) and not self.resolver.table.defines(name)

    # Hints. They are worked out after the walk.

    def _closest(self, name: str) -> str | None:
        variables = islice(self.set_so_far, _MOST_CANDIDATES)
        steps = islice(self.outline.by_name, _MOST_CANDIDATES)
        return closest(name, [*variables, *steps])

    def _guarded_hint(self, name: str) -> str:
        match = self._closest(name)
        return f"did you mean '{match}'?" if match else f'if the host may pass it, declare @params "{name}?"'

    def _hint(self, name: str, quote_hint: QuoteHint | None) -> str:
        if name in self.outline.by_name:
            return "a step has one after its `return` or its }, not after a jump, and not outside its parallel each"
        if name in self.set_so_far:
            return f"give it a first value with `set {name} = …`; out of a parallel each, only `yield` brings one"
        if hyphenated := next((each for each in self.outline.by_name if each.startswith(f"{name}-")), None):
            return f'a step id with - is read through an alias: step id="{hyphenated}" -> alias'
        as_text = quote_hint() if quote_hint else None
        if match := self._closest(name):
            return f"did you mean '{match}'? Or {as_text}" if as_text else f"did you mean '{match}'?"
        if as_text:
            return as_text
        if name in FUNCTIONS:
            return f"a function's ( follows its name with no space: {name}(…)"
        if self.resolver.modules.has(name):
            return f"a module is called on its own line: `{name} … -> result`"
        if self.outline.function:
            return "set it first, or add it to the function's parameters"
        return f'set it first, or declare it with @params "{name}"'

    # Conditions

    def assume(self, condition: n.Expr, holds: bool) -> None:
        """Take note of the names that are set if a condition holds, or if it does not."""
        condition = n.ungrouped(condition)
        if type(condition) is n.Compare:
            is_with_null = type(condition.right) is n.Const and condition.right.value is None
            if is_with_null and condition.operator in ("==", "!="):
                self._assume_exists(condition.left, holds == (condition.operator == "!="))
        elif type(condition) is n.Logic:
            if condition.operator == "??":
                self._assume_exists(condition.operands[0], holds)
            elif holds == (condition.operator == "and"):
                for operand in condition.operands:
                    self.assume(operand, holds)
        elif type(condition) is n.Unary:
            if condition.operator == "not":
                self.assume(condition.operand, not holds)
            elif condition.operator != "-":
                self._assume_exists(condition.operand, holds == (condition.operator == "exists"))
        elif type(condition) is n.Path:
            self._assume_exists(condition, holds)

    def _assume_exists(self, expr: n.Expr, exists: bool) -> None:
        root, keys = (expr.root, expr.keys) if type(expr) is n.Path else (expr, ())
        if type(root) is not n.Name or self.symbols[root].is_local:
            return
        symbol = self.symbols[root]
        step = symbol.step
        tested = []
        if step and keys and constant_key(keys[0]) == "error":
            exists = not exists  # A step without an error has, as a rule, a result and its variables.
        elif step is None or self.is_variable(root.name):
            tested.append(symbol.slot)
        if not exists:
            return
        if step:
            tested += self._slots_set_by(step)
        for slot in tested:
            binding = self.flow[slot]
            may_be_set = binding.state & SET
            if binding.state & UNSET and (may_be_set or step is None):
                state = (binding.state & ~UNSET) | SET | TESTED
                self.flow[slot] = Binding(binding.shape if may_be_set else ANY, state)

    def _slots_set_by(self, step: StepOutline) -> list[str]:
        """Those that are set once the step has reached its end."""
        result = self.facts.results.get(step.node)
        fields = result.fields if result else {}
        return [slots.result(step.id), *(self.symbol(name).slot for name, is_sure in fields.items() if is_sure)]
