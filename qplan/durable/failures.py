"""A run's errors as plain data, and what would have to be done again to get past one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import LimitExceeded, PermissionDenied, PlanFailed

_FIELDS = ("message", "module", "line", "step", "retry", "recoverable", "in_doubt", "retry_after", "causes")


def encoded(error: PlanFailed) -> dict[str, Any]:
    kind = "limit" if isinstance(error, LimitExceeded) else "denied" if isinstance(error, PermissionDenied) else "error"
    return {
        "kind": kind,
        "code": error.code if type(error.code) in (type(None), int, str) else str(error.code),
        **{name: getattr(error, name) for name in _FIELDS},
        **({"undone": error.undone, "undo_errors": [*map(encoded, error.undo_errors)]} if _has_undone(error) else {}),
        **({"calls": error.calls} if error.calls else {}),
    }


def _has_undone(error: PlanFailed) -> bool:
    return bool(error.undone or error.undo_errors)


def decoded(data: dict[str, Any]) -> PlanFailed:
    error: PlanFailed
    if data["kind"] == "limit":
        error = LimitExceeded(data["code"], "")
    else:
        error = (PermissionDenied if data["kind"] == "denied" else PlanFailed)(data["message"])
    for name in data.keys() & {*_FIELDS, "code", "calls"}:  # Format 1 lacks some.
        setattr(error, name, data[name])
    if "undone" in data:
        error.undone = data["undone"]
        error.undo_errors = [*map(decoded, data["undo_errors"])]
    return error


def final(message: str, code: str) -> PlanFailed:
    """An error that no policy handles."""
    error = PlanFailed(message)
    error.code, error.retry, error.recoverable = code, False, False
    return error


def causes(error: BaseException) -> Sequence[str]:
    return error.causes if isinstance(error, PlanFailed) else ()


def blame(error: BaseException, entry_ids: Iterable[str]) -> None:
    """If this error ends the run, a resume is to open these entries of the journal again."""
    if isinstance(error, PlanFailed):
        error.causes = [*error.causes, *entry_ids]
