"""A run's errors as plain data, and what would have to be done again to get past one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..errors import LimitExceeded, PermissionDenied, PlanFailed


def encoded(error: PlanFailed) -> dict[str, Any]:
    kind = "limit" if isinstance(error, LimitExceeded) else "denied" if isinstance(error, PermissionDenied) else "error"
    return {
        "kind": kind,
        "code": error.code if type(error.code) in (type(None), int, str) else str(error.code),
        **{name: getattr(error, name) for name in ("message", "module", "line", "step", "retry", "recoverable")},
        "in_doubt": error.in_doubt,
        "retry_after": error.retry_after,
        "causes": causes(error),
    }


def decoded(data: dict[str, Any]) -> PlanFailed:
    error: PlanFailed
    if data["kind"] == "limit":
        error = LimitExceeded(data["code"], "")
    else:
        error = (PermissionDenied if data["kind"] == "denied" else PlanFailed)(data["message"])
    vars(error).update({name: value for name, value in data.items() if name != "kind"})
    return error


def final(message: str, code: str) -> PlanFailed:
    """An error that no policy handles."""
    error = PlanFailed(message)
    error.code, error.retry, error.recoverable = code, False, False
    return error


def causes(error: BaseException) -> list[str]:
    """The ids of the journal's entries that a resume opens again, if this error ends the run."""
    return list(vars(error).get("causes", ()))


def blame(error: BaseException, entry_ids: Iterable[str]) -> None:
    vars(error)["causes"] = [*causes(error), *entry_ids]
