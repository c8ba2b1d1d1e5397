"""What a name reads as when only the run can tell."""

from __future__ import annotations

from typing import Any, NoReturn

from ..compile.program import UNSET
from ..errors import PlanFailed


def resolve(variable: Any, result: Any, error: Any, key: Any) -> Any:
    """Where a path starts whose name is a step's, and perhaps a variable's too. `key` is its first key, or None."""
    if key == "error" and type(error) is dict:
        return {"error": error}
    if type(result) is dict and key in result:
        return result
    if key == "error" and not (type(variable) is dict and key in variable):
        return {"error": None}
    return result if variable is UNSET else variable


def unset(name: str, is_step: bool) -> NoReturn:
    what = f"the step '{name}' has no result" if is_step else f"'{name}' is not set"
    raise PlanFailed(f"{what} at this point; `{name} ?? default` or `if {name} EXISTS` allows for that")


def bound_only(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not UNSET}
