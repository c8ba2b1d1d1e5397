"""The answers about one plan's flows. Each is worked out when it is first asked for."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from ..check.effects import host_of
from ..check.facts import Checked
from ..modules.description import Operation
from ..syntax import nodes as n
from ..values import shapes
from .graph import Value
from .propagation import Propagation
from .records import Flow, Origins, Source, Sources, in_order
from .statements import graph_of
from .trust import Sink, allowed_values, as_passed, guards_relied_on, sinks_of, untrusted
from .walk import CallSite


class PlanFlows:
    """`checked` has no errors."""

    def __init__(self, checked: Checked, origins: Origins) -> None:
        self._checked = checked
        self._walk = graph_of(checked, origins)
        self._sinks = [*sinks_of(checked, self._walk.calls)]
        found = Propagation(sink.value for sink in self._sinks)
        #: An `untrusted-flow` warning for each `Trusted` parameter that outside data can reach.
        self.untrusted = untrusted(checked, self._sinks, found)
        #: The `in` tests that the run must hold to the very item of a list or object.
        self.exact_tests = guards_relied_on(self._sinks, found) if self._walk.expressions.guards else set()
        known = ChainMap(*(each.facts.shapes for each in (checked, *checked.functions.values())))
        for guard in self._walk.expressions.guards:
            may_be_text = guard.test and known[guard.test.right].kinds & shapes.TEXT
            if may_be_text and guard.tested and guard.test not in self.exact_tests:
                guard.inputs.append(guard.tested)  # Being a part of some text shows nothing.

    @cached_property
    def by_site(self) -> dict[str, Flow]:
        """Each change, and each call with a URL, in written order. The key is its line and offset, as in `Site.key`."""
        sites: dict[n.Action, list[CallSite]] = defaultdict(list)
        for site in self._walk.calls:
            call = self._checked.facts.calls[site.node]
            if host_of(call) or any(map(_has_flow, call.possible_operations)):
                sites[site.node].append(site)
        merged = [_as_one(each) for each in sorted(sites.values(), key=lambda each: each[0].node.start)]
        found = Propagation(value for site in merged for value in (site.when, *site.arguments.values()))
        if self._walk.errors:
            found.sources(self._walk.errors)  # Every change in an `undo` has these, so they are gathered once.
        flows = {}
        for node, arguments, when in merged:
            call = self._checked.facts.calls[node]
            line = self._checked.tree.source.line(node.start)
            flows[f"{line}.{node.start}"] = Flow(
                module=call.module.id,
                operation=call.operation.name if call.operation else "*",
                line=line,
                arguments={name: found.sources(value) for name, value in arguments.items()},
                when=found.sources(when),
                host=host_of(call),
            )
        return flows

    @cached_property
    def sources(self) -> Sources:
        """All that the plan can come by. Like `shown` and `variables`, they are as a later plan names them."""
        return _earlier(source for value in self._walk.sources for source in value.own)

    @cached_property
    def shown(self) -> Sources:
        """Those of its result, and of what it prints."""
        shown = Value(self._walk.shown)
        return _earlier(Propagation([shown]).sources(shown))

    def variables(self, failed: bool = False) -> dict[str, Sources]:
        """Those of each variable at the plan's end or, if it has `failed`, at any point."""
        return self._variables(failed=True) if failed else self._final_variables.copy()

    @cached_property
    def _final_variables(self) -> dict[str, Sources]:
        return self._variables(failed=False)

    def _variables(self, failed: bool) -> dict[str, Sources]:
        walk = self._walk
        symbols = self._checked.resolved.table.variables
        values = {name: walk.slots[symbol.slot] for name, symbol in symbols.items()}
        if failed:
            everything = Value(walk.sources)
            for name, symbol in symbols.items():
                assigned = walk.assigned.get(symbol.slot, [])
                # Of several values, the error picks the one that stays.
                values[name] = everything if len(assigned) > 1 else Value([values[name], *assigned])
        found = Propagation(values.values())
        return {name: _earlier(found.sources(value)) for name, value in values.items()}

    @cached_property
    def trusted_params(self) -> frozenset[str]:
        """The params that reach a `Trusted` parameter, or that say which values are allowed there."""
        if not self._sinks:
            return frozenset()
        params = frozenset(self._walk.params)
        allowing = self._params_reaching(params, allowed_values)
        return allowing | self._params_reaching(params - allowing, lambda sinks: [sink.value for sink in sinks])

    def _params_reaching(self, params: frozenset[str], values: Callable[[list[Sink]], list[Value]]) -> frozenset[str]:
        marked = PlanFlows(self._checked, Origins({name: [Source(name, 0)] for name in params}))
        wanted = Value(values(marked._sinks))
        return frozenset(each.module for each in Propagation([wanted]).sources(wanted) if each.line == 0)


def _has_flow(operation: Operation) -> bool:
    """A saved plan may put its arguments into a URL."""
    return operation.is_change or (operation.runs_plan and bool(operation.touches.get("net")))


def _as_one(sites: list[CallSite]) -> CallSite:
    """A call as all its callers reach it."""
    arguments = {name: Value([as_passed(each.arguments[name]) for each in sites]) for name in sites[0].arguments}
    return CallSite(sites[0].node, arguments, Value([each.when for each in sites]))


def _earlier(sources: Iterable[Source]) -> Sources:
    return in_order(each._replace(earlier=True) for each in sources)
