"""The ways in which a planner ends without a run. `ProviderError` is with the providers' protocol, in `chat`."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Diagnostic, PermissionDenied, PlanInvalid, QPlanError
from ..plan import Plan
from ..values import visible
from .feedback import findings


class RepairsExhausted(PlanInvalid):
    """The model's last plan, `source`, still has errors. It has not run."""

    def __init__(self, diagnostics: Sequence[Diagnostic], source: str = "", repairs: int = 0) -> None:
        super().__init__(diagnostics)
        self.source = source
        self.repairs = repairs

    def __str__(self) -> str:
        start = f"the model's plan has errors after {self.repairs} repair{'s' * (self.repairs != 1)}, and has not run"
        return f"{start}:\n\n{visible(self.source)}\n{findings(self.source, self.diagnostics)}"


class NotApproved(PermissionDenied):
    """`plan` makes changes and was not approved. It has not run."""

    plan: Plan

    @classmethod
    def of(cls, plan: Plan, hint: str = "") -> NotApproved:
        message = f"the plan was not approved to call {', '.join(plan.effects.changes)}, and has not run"
        error = cls(f"{message}: {hint}" if hint else message)
        error.plan = plan
        return error


class NoPlan(QPlanError):
    """The model gave `message` in the place of a plan. Nothing was changed."""

    #: The `@` line with which a model says so.
    word: str

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class NeedsInput(NoPlan):
    """The model must ask before it can plan. `message` is its question."""

    word = "ask"


class CannotPlan(NoPlan):
    """The model cannot do the task with the modules that it has. `message` is its reason."""

    word = "cannot"
