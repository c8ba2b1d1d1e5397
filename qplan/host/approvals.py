"""Between qplan's approver, which is a function, and Amplifier's two approval interfaces."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace
from typing import Any

from ..awaiting import settled
from ..runtime.context import Approval
from .protocols import HookResult

Approver = Callable[[Approval], bool | Awaitable[bool]]

#: The capability that holds a session's approver.
APPROVER = "qplan.approver"

#: The hook's verdict whose question is being asked. An `Approval` has no place for its timeout, default and options.
_verdict: ContextVar[HookResult | None] = ContextVar("verdict", default=None)


@contextmanager
def asking_for(verdict: HookResult) -> Iterator[None]:
    """Within this block, an approver from `approver_of` asks on the terms of a hook's verdict."""
    token = _verdict.set(verdict)
    try:
        yield
    finally:
        _verdict.reset(token)


def approver_of(coordinator: Any, given: Approver | None = None) -> Approver | None:
    """The given approver, or else the coordinator's, or else its Amplifier `approval_system` as one."""
    approver = given or coordinator.get_capability(APPROVER)
    if approver is not None:
        return partial(_ask_approver, approver)
    system = getattr(coordinator, "approval_system", None)
    return None if system is None else lambda approval: ask_system(system, approval.message)


async def ask(coordinator: Any, message: str, data: Any = None) -> bool:
    """Ask the coordinator's approver outside a run. With no approver the answer is no."""
    approver = approver_of(coordinator)
    return approver is not None and await settled(approver(Approval(message, data, ""))) is True


async def ask_system(system: Any, prompt: str) -> bool:
    """Whether an Amplifier approval system allows something. Silence is a refusal, unless the hook says otherwise."""
    terms = _verdict.get() or HookResult()
    options = terms.approval_options or ["Allow", "Deny"]
    try:
        async with asyncio.timeout(terms.approval_timeout):
            answer = await settled(
                system.request_approval(prompt, options, terms.approval_timeout, terms.approval_default)
            )
    except Exception as error:
        if isinstance(error, TimeoutError) or type(error).__name__ == "ApprovalTimeoutError":
            return terms.approval_default == "allow"
        raise
    return str(answer).lower().split()[:1] == ["allow"]


async def _ask_approver(approver: Approver, approval: Approval) -> bool:
    """qplan's approver takes as long as it likes, unless the hook wants the call made when no answer comes."""
    terms = _verdict.get() or HookResult()
    deadline = asyncio.timeout(terms.approval_timeout if terms.approval_default == "allow" else None)
    try:
        async with deadline:
            return await settled(approver(approval)) is True
    except TimeoutError:
        if deadline.expired():
            return True
        raise


def answer_approval_hook(coordinator: Any) -> None:
    """Amplifier's own approval hook asks a provider that the application must hand it."""
    register = coordinator.get_capability("approval.register_provider")
    if register is None or approver_of(coordinator) is None:
        return

    async def request_approval(request: Any) -> Any:
        approved = await ask(coordinator, f"{request.tool_name}: {request.action}", request.details)
        return SimpleNamespace(approved=approved, reason=None, remember=False)

    register(SimpleNamespace(request_approval=request_approval))
