"""What a `PlanTool` says of one plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..errors import Diagnostic, PlanFailed, PlanInvalid, QPlanError
from ..planner.ledger import Entry
from ..policy.redaction import Redactor
from ..runtime.context import ExactContext
from ..runtime.outcomes import Outcome
from ..values.json_numbers import dumps

if TYPE_CHECKING:
    from ..flows.effects import Effects
    from ..runtime.context import ExecutionContext

Status = Literal["completed", "stopped", "failed", "aborted", "waiting", "invalid", "valid"]

#: An answer goes into a model's context, so its result and its output have at most this many characters each.
_LARGEST_PART = 50_000
_LONGEST_MESSAGE = 4000
_LONGEST_ARGUMENT = 200
#: Past this many changes, those of one line are given as one, with a count.
_MOST_CHANGES = 20
_NOT_REPEATED = (
    "The changes listed stand. The next plan may leave them out, or repeat them with exactly the same arguments: "
    "such a call is not made again, and gives its first result. With other arguments it is a new change."
)


class Change(NamedTuple):
    """A call that changed something, or may have."""

    module: str
    operation: str | None
    arguments: dict[str, Any]
    line: int
    #: "done earlier" is a change that a failed plan made, and that this plan therefore did not make again.
    outcome: Literal["done", "in doubt", "done earlier"]

    @classmethod
    def of(cls, entry: Entry, is_earlier: bool) -> Change:
        if entry.outcome is Outcome.IN_DOUBT:
            return cls(entry.module, entry.operation, entry.arguments, entry.line, "in doubt")
        return cls(entry.module, entry.operation, entry.arguments, entry.line, "done earlier" if is_earlier else "done")


@dataclass(slots=True)
class Answer:
    """`to_dict()` is for the model, and the attributes are for the host."""

    status: Status
    result: Any = None
    output: str = ""
    #: The shape and size of each variable that the plan has set.
    variables: dict[str, dict[str, Any]] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    error: QPlanError | None = None
    diagnostics: Sequence[Diagnostic] = ()
    #: The entries of the modules that diagnostics are about, where the tool's description does not hold them.
    signatures: str = ""
    #: The variables that are no longer kept.
    forgotten: Sequence[str] = ()
    #: None if the plan is invalid.
    effects: Effects | None = None
    #: None if the plan has not run.
    ctx: ExecutionContext | None = None

    def to_dict(self) -> dict[str, Any]:
        """The answer as JSON's values, of a size that a model can read."""
        is_unfinished = self.error is not None
        answer = {
            "status": self.status,
            "result": _fitted(self.result, _LARGEST_PART),
            "output": _fitted(self.output, _LARGEST_PART),
            "variables": self.variables,
            "changes": _detailed(self.changes) if is_unfinished else _counted(self.changes),
            "error": _error(self.error) if self.error else None,
            "diagnostics": [_diagnostic(each) for each in self.diagnostics],
        }
        if self.signatures:
            answer["signatures"] = self.signatures
        if self.forgotten:
            answer["forgotten"] = list(self.forgotten)
        if self.changes and self.status == "failed":
            answer["note"] = _NOT_REPEATED
        if self.effects and self.status == "valid":
            answer["effects"] = self.effects.to_dict()
        return answer

    def to_json(self) -> str:
        """`to_dict()` as text that any encoder can write: half of a surrogate pair becomes "?"."""
        return _json(self.with_all_digits().to_dict()).encode(errors="replace").decode()

    def with_all_digits(self) -> Answer:
        """A copy for `json_numbers.dumps`, whose result has the plan's own numbers and not the nearest doubles."""
        if self.ctx is None or self.result is None or self.result != self.ctx.result:
            return self
        return replace(self, result=ExactContext.of(self.ctx).result)


_json = partial(dumps, ensure_ascii=False, separators=(",", ":"))


def _fitted(value: Any, most: int) -> Any:
    text = value if isinstance(value, str) else _json(value) if isinstance(value, list | dict) else ""
    return value if len(text) <= most else {"too_large": f"{len(text):,} characters", "start": text[: most // 5]}


def _counted(changes: Iterable[Change]) -> list[dict[str, Any]]:
    counts = Counter([(each.module, each.operation, each.line, each.outcome) for each in changes])
    return [_change(*place) | {"count": count} for place, count in counts.items()]


def _detailed(changes: Sequence[Change]) -> list[dict[str, Any]]:
    """The last changes with their arguments, since they tell how far the plan got."""
    if not changes:
        return []
    redactor = Redactor()
    detailed = []
    for each in changes[-_MOST_CHANGES:]:
        arguments = {name: _fitted(value, _LONGEST_ARGUMENT) for name, value in redactor.value(each.arguments).items()}
        detailed.append(_change(each.module, each.operation, each.line, each.outcome) | {"arguments": arguments})
    return _counted(changes[:-_MOST_CHANGES]) + detailed


def _change(module: str, operation: str | None, line: int, outcome: str) -> dict[str, Any]:
    named = {"module": module, "operation": operation} if operation else {"module": module}
    return {**named, "line": line, "outcome": outcome}


def _error(error: QPlanError) -> dict[str, Any]:
    if isinstance(error, PlanInvalid):
        return {"message": "the plan has errors, and nothing has run"}
    if not isinstance(error, PlanFailed):
        return {"message": Redactor().text(str(error))[:_LONGEST_MESSAGE]}
    place = {name: getattr(error, name) for name in ("code", "module", "line", "step")}
    if error.undone:
        place["undone"] = [*dict.fromkeys(error.undone)]
    return {"message": Redactor().text(error.message)[:_LONGEST_MESSAGE], **place}


def _diagnostic(found: Diagnostic) -> dict[str, Any]:
    return {name: getattr(found, name) for name in ("severity", "code", "message", "line", "column", "hint")}
