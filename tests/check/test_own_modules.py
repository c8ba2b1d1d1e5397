"""A host's module is ordinary, even if it has the name of a standard one or of the print statement."""

import pytest

from qplan import ModuleRegistry, action, run_qplan_sync, validate
from qplan.tooling.layout import format_plan

NAMES = ["ai", "join", "list", "print", "math", "echo", "sleep", "approve"]


def registry_with(name):
    def double(pages: int) -> int:
        return 2 * pages

    double.__name__ = name
    return ModuleRegistry([action(double)], stdlib=False)


@pytest.mark.parametrize("name", NAMES)
def test_it_is_called_and_its_result_has_its_own_type(name):
    plan = f"{name} pages=2 -> twice\n{name} pages=twice -> again\nreturn again - 1\n"
    assert validate(plan, registry=registry_with(name)).diagnostics == []
    assert run_qplan_sync(plan, registry=registry_with(name)).result == 7
    assert format_plan(plan) == plan


@pytest.mark.parametrize("name", NAMES)
def test_it_is_checked_against_its_own_description(name):
    def codes(plan):
        return [each.code for each in validate(plan, registry=registry_with(name)).diagnostics]

    assert codes(f"{name} pages=[2] -> x") == ["argument-type"]
    assert codes(f"{name} pages=2 -> x\nreturn len(x)") == ["type"]


def test_the_print_statement_stays_beside_a_module_of_that_name(capsys):
    run_qplan_sync('print pages=2 -> twice\nprint "pages:", twice', registry=registry_with("print"))
    assert capsys.readouterr().out == "pages: 4\n"


def test_no_hint_names_a_module_that_the_host_lacks():
    for registry, is_named in [(ModuleRegistry(), True), (registry_with("math"), False)]:
        [found] = validate("set a = 2 ** 3", registry=registry).diagnostics
        assert ("math pow" in found.hint) is is_named
