"""Between qplan's approver, which is a function, and Amplifier's two approval interfaces."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..awaiting import settled

if TYPE_CHECKING:
    from ..runtime.context import Approval

#: The capability that holds a session's approver.
APPROVER = "qplan.approver"

_TIMEOUT_SECONDS = 300


def approver_of(coordinator: Any) -> Callable[[Approval], Any] | None:
    """The coordinator's approver, or else its Amplifier `approval_system` as one."""
    approver: Callable[[Approval], Any] | None = coordinator.get_capability(APPROVER)
    system = getattr(coordinator, "approval_system", None)
    if approver is not None or system is None:
        return approver
    return lambda approval: ask_system(system, approval.message)


async def ask_system(
    system: Any, prompt: str, options: list[str] | None = None, timeout: float = _TIMEOUT_SECONDS
) -> bool:
    """Whether an Amplifier approval system allows something. Silence is a refusal."""
    try:
        async with asyncio.timeout(timeout):
            answer = await settled(system.request_approval(prompt, options or ["Allow", "Deny"], timeout, "deny"))
    except Exception as error:
        if isinstance(error, TimeoutError) or type(error).__name__ == "ApprovalTimeoutError":
            return False
        raise
    return str(answer).lower().split()[:1] == ["allow"]


async def ask(coordinator: Any, message: str, data: Any = None) -> bool:
    """Ask the coordinator's approver outside a run. With no approver the answer is no."""
    from ..runtime.context import Approval

    approver = approver_of(coordinator)
    return approver is not None and await settled(approver(Approval(message, data, ""))) is True


def answer_approval_hook(coordinator: Any) -> None:
    """Amplifier's own approval hook asks a provider that the application must hand it."""
    register = coordinator.get_capability("approval.register_provider")
    if register is None or approver_of(coordinator) is None:
        return

    async def request_approval(request: Any) -> Any:
        approved = await ask(coordinator, f"{request.tool_name}: {request.action}", request.details)
        return SimpleNamespace(approved=approved, reason=None, remember=False)

    register(SimpleNamespace(request_approval=request_approval))
