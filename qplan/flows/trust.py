"""Holds the arguments of `Trusted` parameters to having no source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..check.facts import Checked, Passed
from ..diagnostics import Diagnostic
from ..modules.schemas import TRUSTED, Schemas, properties
from ..syntax import nodes as n
from ..syntax.source import MOST_DIAGNOSTICS
from .graph import Allowed, Items, Record, Value, Vetted, element, field
from .propagation import Propagation
from .screening import trusted_parameter
from .walk import CallSite

#: A longer way is told by its two ends.
_LONGEST_WAY = 8


class Sink(NamedTuple):
    """A value, or a part of one, that must have no source."""

    call: n.Action
    passed: Passed
    value: Value


def as_passed(value: Value) -> Value:
    """An argument. A list of allowed values is as good as one of them, though outsiders pick which it holds."""
    return element(value) if type(value) is Items and type(value.item) is Vetted else value


def sinks_of(checked: Checked, calls: list[CallSite]) -> Iterator[Sink]:
    for site in calls:
        call = checked.facts.calls[site.node]
        for operation in call.possible_operations:
            for passed in call.arguments if operation.takes_trusted else ():
                if parameter := trusted_parameter(operation, passed.name):
                    value = site.arguments[passed.name]
                    if parameter.schema.get(TRUSTED) is True:
                        yield Sink(site.node, passed, as_passed(value))
                        continue
                    for part in _trusted_parts(Schemas(parameter.root), parameter.schema, value):
                        yield Sink(site.node, passed, part)


def _trusted_parts(schemas: Schemas, schema: Any, value: Value, depth: int = 0) -> Iterator[Value]:
    for variant in schemas.variants(schema):
        if not schemas.has_trusted(variant):
            continue
        is_followed = depth < 8 and variant.get(TRUSTED) is not True
        others = {key: inner for key, inner in variant.items() if key not in ("properties", "items")}
        if not is_followed or schemas.has_trusted(others) or type(value) not in (Record, Items):
            yield as_passed(value)
        elif type(value) is Record:
            for name, inner in properties(variant).items():
                yield from _trusted_parts(schemas, inner, field(value, name), depth + 1)
        elif isinstance(variant.get("items"), dict):
            yield from _trusted_parts(schemas, variant["items"], element(value), depth + 1)
        else:
            yield value


def guards_relied_on(sinks: list[Sink], found: Propagation) -> set[n.Compare]:
    """The `in` tests without which a trusted argument would have a source."""
    pending = [sink.value for sink in sinks if not found.has_source(sink.value)]
    seen = set(pending)
    tests = set()
    while pending:
        value = pending.pop()
        inputs = value.inputs
        if type(value) is Vetted and any(map(found.has_source, inputs)):
            inputs = [value.allowed, *(each for each in inputs if not found.has_source(each))]
        elif type(value) is Allowed and value.test:
            tests.add(value.test)
        pending += set(inputs) - seen
        seen.update(inputs)
    return tests


def allowed_values(sinks: list[Sink]) -> list[Value]:
    """The right side of each `in` that a part of a trusted argument has passed."""
    pending = [sink.value for sink in sinks]
    seen = set(pending)
    while pending:
        value = pending.pop()
        inputs = {*value.inputs, value.allowed} if type(value) is Vetted else set(value.inputs)
        inputs -= seen
        seen |= inputs
        pending += inputs
    return [value.inputs[0] for value in seen if type(value) is Allowed and value.test]


def untrusted(checked: Checked, sinks: list[Sink], found: Propagation) -> list[Diagnostic]:
    """A warning for each trusted argument that has a source."""
    first = {(sink.call, sink.passed.name): sink for sink in reversed(sinks) if found.has_source(sink.value)}
    return [_diagnostic(checked, sink, found) for sink in [*reversed(first.values())][:MOST_DIAGNOSTICS]]


def _diagnostic(checked: Checked, sink: Sink, found: Propagation) -> Diagnostic:
    start, *way = found.way_to(sink.value)
    source = start.own[0]
    name = sink.passed.name
    stops = [*dict.fromkeys(_told(checked, each.label) for each in way if each.label)]
    if start.label is None:
        stops.insert(0, "the plan's own text, written after seeing that")
    elif type(start.label) is not n.Action:
        stops.insert(0, _told(checked, start.label))
    if len(stops) > _LONGEST_WAY:
        stops[_LONGEST_WAY // 2 : -_LONGEST_WAY // 2] = ["…"]
    others = [*dict.fromkeys(each.module for each in found.sources(sink.value) if each.module != source.module)]
    message = (
        f"'{name}' of '{sink.call.module.text}' takes only trusted values, but outside data can reach it: "
        + " → ".join([str(source), *stops, f"{name}="])
        + (f"; also from {', '.join(others[:5])}" if others else "")
    )
    hint = "pass a param or a value from a trusted module, test it with `if x in allowed { … }`, or run with a review"
    return checked.tree.source.diagnostic(sink.passed.value, "untrusted-flow", message, hint, "warning")


def _told(checked: Checked, label: n.Node) -> str:
    line = checked.tree.source.line(label.start)
    match label:
        case n.Target():
            return label.name
        case n.Action():
            return f"{label.module.text} (line {line})"
        case n.Step():
            return f"an error in the step on line {line}"
        case n.Each() | n.While():
            return f"the loop on line {line}"
        case n.Jump():
            return f"the jump on line {line}"
    return f"the condition on line {line}"
