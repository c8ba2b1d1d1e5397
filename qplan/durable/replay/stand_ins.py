"""Lets a run resume though the schema of a call that it has finished has changed, or its module has gone.

The statement of such a call is checked and compiled against a stand-in for its module, which takes any arguments. A
layer then gives the journal those of its calls that are stored, and fits any other to the real module. The rest of the
plan is checked as ever.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from ...check.facts import CallFacts, Checked
from ...errors import Diagnostic, PlanFailed, PlanInvalid
from ...modules.arguments import fit, select
from ...modules.description import Module, Operation, Parameter
from ...modules.registry import ModuleRegistry
from ...modules.traits import Traits
from ...runtime.call import Call, Proceed
from ...runtime.outcomes import signature
from ...syntax import nodes as n
from ...values.paths import MISSING
from ...values.shapes import ANY
from ..sqlite.database import Entry
from .calls import Calls, stored_arguments
from .schemas import fingerprint, may_be_fitted_from, module_and_word, offset_of

if TYPE_CHECKING:
    from ...syntax.parser import Tree

_ANYTHING = Parameter("", {}, ANY)
#: The states of a call that a resume has yet to make, or to take through the host's layers.
_UNFINISHED = ("open", "started", "answered")


class _Registry(ModuleRegistry):
    """The real modules, and each stand-in under a name that no plan can spell."""

    def __init__(self, real: ModuleRegistry) -> None:
        vars(self).update(vars(real))
        self.stand_ins: dict[str, Module] = {}

    def describe(self, name: str) -> Module | None:
        return self.stand_ins.get(name) or super().describe(name)


class StandIns:
    """`tree` and `registry` are the plan with its stand-ins. `checked` is the plan as today's modules find it.

    Raises `PlanInvalid` if a call that was begun and is not finished no longer fits.
    """

    def __init__(
        self,
        checked: Checked,
        registry: ModuleRegistry,
        params: Collection[str],
        changed: dict[int, list[Entry]],
        calls: Calls,
    ) -> None:
        self.registry = _Registry(registry)
        self._checked = checked
        self._changed = changed
        self._names = {*params, *checked.variables, *checked.outline.by_name}
        self._names |= {*checked.meta.params, *checked.meta.optional_params}
        #: By a statement's offset, why it may make no further call.
        self._barred: dict[int, Diagnostic] = {}
        self._calls = calls
        for inner in checked.functions.values():
            self._names |= {*inner.variables, *inner.outline.by_name}
        body = tuple(self._rewritten(node, None) for node in checked.tree.body)
        # A function may be called again, as a loop may go round again.
        functions = tuple(self._rewritten(node, node) for node in checked.tree.functions)
        self.tree: Tree = checked.tree._replace(body=body, functions=functions)

    def _rewritten(self, node: Any, loop: n.Node | None) -> Any:
        """`loop` is the outermost one around the node."""
        if type(node) is n.Action:
            if node.start not in self._changed:
                return node
            self._bar_if_misfit(node, loop)
            return self._with_stand_in(node)
        if loop is None and isinstance(node, n.Each | n.While):
            loop = node
        return n.map_children(node, lambda child: self._rewritten(child, loop))

    def _bar_if_misfit(self, node: n.Action, loop: n.Node | None) -> None:
        """Whether a loop has turns left shows only when one begins, so that is when the run is refused."""
        source = self._checked.tree.source
        start, end = source.position(node.start), source.position(node.end)
        found = [each for each in self._checked.diagnostics if start <= (each.line, each.column) < end]
        errors = [each for each in found if each.severity == "error"]
        if not errors:
            return
        is_unfinished = any(entry.state in _UNFINISHED for entry in self._changed[node.start])
        if is_unfinished and not self._calls.journal.row.is_finished:
            raise PlanInvalid(errors)
        for part in n.walk([loop or node]):
            if type(part) is n.Action and part.start <= node.start:
                self._barred.setdefault(part.start, errors[0])

    def _with_stand_in(self, node: n.Action) -> n.Action:
        facts = self._checked.facts.calls.get(node)
        name = f"{node.module.text} at {node.start}"
        self.registry.stand_ins[name] = self._module(node, facts)
        resolved = {each.name: each.value for each in facts.arguments} if facts else {}
        arguments = [replace(each, value=self._meaning(each.value, resolved.get(each.name))) for each in node.arguments]
        return replace(node, module=replace(node.module, text=name), arguments=tuple(arguments))

    def _meaning(self, written: n.Expr, resolved: n.Expr | None) -> n.Expr:
        """It takes a schema to tell that a bare word is one of an enum, or that a quoted name means a variable."""
        if type(written) is n.Name and (type(resolved) is n.Const or written.name not in self._names):
            return n.Group(written.start, written.end, n.Const(written.start, written.end, written.name))
        if type(written) is n.Const and type(resolved) in (n.Name, n.Path):
            return resolved  # type: ignore[return-value]
        if type(written) is n.Const and type(resolved) is n.Const:
            return n.Group(written.start, written.end, written)
        return written

    def _module(self, node: n.Action, facts: CallFacts | None) -> Module:
        entries = self._changed[node.start]
        stored = {module_and_word(entry)[1]: entry for entry in entries}
        real = self.registry.describe(node.module.text)
        # With no facts the checker found no such module or operation, and the journal tells what the statement did.
        operations = {**real.operations} if real and facts else {}
        for word in stored.keys() - operations.keys():
            traits = Traits(idempotent=stored[word].facts["repeatable"])
            operations[word] = Operation(node.module.text, word, "", {}, None, self._never, True, traits=traits)
        takes_word = bool(node.words or any(stored))
        op_key = real.op_key if real and (facts or takes_word) else None
        module = real or Module(node.module.text, "", "", {}, None, True, None)
        return module._replace(
            operations={word: self._operation(each, entries) for word, each in operations.items()},
            op_key=op_key or ("op" if takes_word else None),
        )

    def _operation(self, real: Operation, entries: list[Entry]) -> Operation:
        gives = fingerprint(real)[1]
        has_same_result = all(entry.facts.get("schema", [None, None])[1] == gives for entry in entries)
        return replace(
            real,
            parameters={"options": _ANYTHING._replace(name="options")} if "options" in real.parameters else {},
            extra=_ANYTHING,
            run=self._never,
            is_async=True,
            output=real.output if has_same_result else ANY,
            validate=None,
            traits=replace(real.traits, result_like=None, pure=False, independent=False, in_turn=True),
        )

    def _never(self, *_: object) -> NoReturn:
        self._calls.journal.refuse("a call that is not finished no longer fits its module")

    async def layer(self, call: Call, proceed: Proceed) -> Any:
        """Outside the journal's layers."""
        offset = offset_of(call.id)
        if offset in self._barred and self._calls.is_new(call):
            self._calls.journal.refuse(f"it has further calls to make, and {self._barred[offset]}")
        if offset not in self._changed:
            return await proceed(call)
        entry = self._calls.journal.past.get(call.id)
        is_same = self._is_same(call, entry) if entry else False
        if is_same:
            self._calls.recognised.add(call.id)
        if is_same and entry and entry.state in ("done", "failed"):
            return await proceed(call)
        try:
            call = self._for_the_real_module(call)
        except PlanFailed:
            if is_same is False:
                # A call that does not fit takes no id and is not counted. So the entry may be a later turn's.
                call.scope.counts[call.site.key] -= 1
                call.scope.run.calls_left += 1
                if entry:
                    self._calls.passed_over[entry.id] = entry
                raise
        return await proceed(call)

    def _real_operation(self, call: Call) -> Operation:
        module = self.registry.describe(call.operation.module)
        if module is None:
            raise PlanFailed(f"there is no module '{call.operation.module}'")
        return select(module, call.operation.name)

    def _for_the_real_module(self, call: Call) -> Call:
        operation = self._real_operation(call)
        required = [each for each in operation.parameters.values() if each.required and "default" in each.schema]
        defaults = {each.name: each.schema["default"] for each in required if each.name not in call.arguments}
        return replace(call, operation=operation).with_arguments(call.arguments | defaults)

    def _is_same(self, call: Call, entry: Entry) -> bool | None:
        """Whether this is the stored call. None if that cannot be told, and the journal then refuses the run."""
        given = stored_arguments(call)
        if signature(call.operation, given) == entry.facts["signature"]:
            return True
        if call.operation.label != entry.facts["call"]:
            return False
        with suppress(json.JSONDecodeError):  # Only the start of long arguments is stored.
            written = {name: value for name, value in json.loads(entry.facts["arguments"]).items() if name in given}
            return may_be_fitted_from(written, given)
        if signature(call.operation, self._fitted_where_possible(call, given)) == entry.facts["signature"]:
            return True
        return None if "schema" in entry.facts else False

    def _fitted_where_possible(self, call: Call, given: dict[str, Any]) -> dict[str, Any]:
        fitted = {}
        for name, value in given.items():
            fitted[name] = MISSING if value is None else value
            with suppress(PlanFailed):
                if parameter := self._real_operation(call).parameter(name):
                    fitted[name] = fit(value, parameter, False)
        return {name: value for name, value in fitted.items() if value is not MISSING}
