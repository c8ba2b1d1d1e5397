"""A module gets its context however it comes to read it. One that cannot read it costs none."""

from functools import partial, wraps

import pytest

from qplan import ModuleRegistry, action_module, run_qplan_sync


def named(inputs, ctx):
    return ctx.run_id


def beside_another(inputs, ctx):
    return (inputs, ctx)[1].run_id


def in_a_closure(inputs, ctx):
    return (lambda: ctx.run_id)()


def by_locals(inputs, ctx):
    return locals()["ctx"].run_id


@wraps(lambda inputs, ctx: None)
def passed_on(*arguments):
    return named(*arguments)


class Method:
    id = "it"

    def execute(self, inputs, ctx):
        return ctx.run_id


class Partial:
    id = "it"
    execute = staticmethod(partial(named))


FUNCTIONS = [named, beside_another, in_a_closure, by_locals, passed_on]


@pytest.mark.parametrize("module", [*(action_module(each, id="it") for each in FUNCTIONS), Method(), Partial()])
def test_it_gets_its_context(module):
    assert run_qplan_sync("it -> id; return id", registry=ModuleRegistry([module]), run_id="r").result == "r"


def test_one_that_never_reads_it_needs_none():
    registry = ModuleRegistry([action_module(lambda inputs, ctx: inputs["n"] + 1, id="it")])
    assert not registry.describe("it").operations[None].takes_context
    assert run_qplan_sync("it n=1 -> n; return n", registry=registry).result == 2
