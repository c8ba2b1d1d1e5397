"""A run's params, from what the host passes to what the plan holds."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .check.facts import Checked
from .errors import Diagnostic, PlanFailed, PlanInvalid
from .policy.limits import Limits
from .spelling import closest
from .syntax.tokens import identifier
from .values.budget import current
from .values.plain import adopt

#: A shorter list is checked whole sooner than the plan's use of it is worked out.
_LONG = 1000


class PartlyPlain(dict[str, Any]):
    """The params of a run whose variables go on to another, and so must be plain throughout.

    Those named in `plain` come from an earlier run, and need no walk to see that they fit.
    """

    plain: Collection[str] = ()


def param_names(params: Collection[str]) -> frozenset[str]:
    if not all(isinstance(name, str) for name in params):
        raise TypeError('params are given by name, as in params={"city": "Oslo"}')
    return frozenset(map(identifier, [params] if isinstance(params, str) else params))


def long_lists(params: Mapping[str, Any], limits: Limits) -> dict[str, list[Any]]:
    """The params of which it pays to check only the columns that the plan reads."""
    # A host that has lowered `value_size` gets it held, and that takes a count of the whole value.
    if isinstance(params, PartlyPlain) or limits.value_size < Limits.value_size:
        return {}
    return {identifier(name): value for name, value in params.items() if type(value) is list and len(value) >= _LONG}


def param_values(params: Mapping[str, Any], limits: Limits, known: Collection[str] = ()) -> dict[str, Any]:
    """Plain values are shared with the host until the plan changes them. Call this inside a `Preparation`.

    Those that are `known` have been checked as far as the plan reads them.
    """
    # The budget is the preparation's own. Checking keeps to the usual size, since other runs reuse its outcome.
    budget = current.get()
    usual_size = budget.value_size
    budget.value_size = limits.value_size
    plain = params.plain if isinstance(params, PartlyPlain) else known
    try:
        return {
            identifier(name): value if name in plain else adopt(value, f"the param {name}")
            for name, value in params.items()
        }
    except PlanFailed as error:
        raise PlanInvalid([Diagnostic("error", "param", error.message, 1, 1)]) from None
    finally:
        budget.value_size = usual_size


def refuse_missing(checked: Checked, names: Collection[str], given: Collection[str]) -> None:
    """`names` are the params that the plan was checked with, beside those that it declares."""
    tree = checked.tree
    problems = []
    for name in dict.fromkeys([*checked.meta.params, *sorted(names)]):
        if name not in given:
            declared = next((line for line in tree.header if line.name == "params"), None)
            match = closest(name, given)
            hint = f"'{match}' was passed; is it misspelled?" if match else f"pass it with -p {name}=… or in params"
            problems.append(tree.source.diagnostic(declared, "param", f"the param '{name}' is missing", hint))
    if problems:
        raise PlanInvalid(problems)
