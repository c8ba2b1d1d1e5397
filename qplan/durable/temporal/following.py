"""Follows a run on Temporal from a client: shows what it prints, passes on its questions, and gives its outcome."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar

from temporalio import client as temporal
from temporalio.exceptions import is_cancelled_exception

from ...awaiting import settled
from ...changes import Change
from ...errors import Diagnostic, PlanAborted, PlanInvalid
from ...runtime.context import Approval, ExecutionContext
from ...runtime.execution import ended_by
from ...runtime.result import Result
from ...runtime.state import RunState
from ...runtime.waiting import wind_up
from ..failures import decoded
from ..records import RunWaiting, StoreError
from .remote import RemoteRun, WorkersBusy

T = TypeVar("T")


async def follow(run: RemoteRun, local: RunState, since: int | None) -> ExecutionContext:
    """Show what the run prints until it ends or waits. `since` is the first line to show, or None for the next.

    `local` is the state in this process, which runs nothing: it has the output and the approver, and gets the result.
    """
    ending = in_background(run.handle.result())
    asking = None
    pause = 0.1
    try:
        while not (await asyncio.wait([ending], timeout=pause))[0]:
            asking = in_background(run.state(since))
            await asyncio.wait([ending, asking], return_when=asyncio.FIRST_COMPLETED)
            if ending.done():
                # A worker logs a warning if it has nobody to give its answer to.
                await asyncio.wait([asking], timeout=1)
                break
            if isinstance(asking.exception(), WorkersBusy):
                continue
            state = asking.result()
            if "since" not in state:
                continue  # It has just ended.
            since = state["since"] + len(state["printed"])
            pause = 0.1 if state["printed"] else min(pause * 1.5 + 0.01, 1)
            for line in state["printed"]:
                local.print(line)
            if state["is_waiting"]:
                await _ask(run, local, state)
                pause = 0
    except asyncio.CancelledError:
        await end_tasks(ending, asking)
        raise
    finally:
        await wind_up(filter(None, [ending, asking]))
    try:
        return _concluded(local, await run.outcome(ending.result()), since)
    except temporal.WorkflowFailureError as error:
        if is_cancelled_exception(error.cause):
            raise ended_by(local, PlanAborted("the run was aborted")) from None
        raise StoreError(f"Temporal ended the run {run.id}: {error.cause}") from None


async def _ask(run: RemoteRun, local: RunState, state: dict[str, Any]) -> None:
    """Answer the first question for which this client has a function. An approver never answers a review."""
    reviewer = local.settings.review
    approver = local.settings.approver
    for wait in state["waits"]:
        if wait.is_review and callable(reviewer):
            answer = await settled(reviewer([*map(Change.from_data, wait.data)]))
        elif wait.kind == "approval" and approver and not wait.is_review:
            answer = await settled(approver(Approval(wait.message, wait.data)))
        else:
            continue
        with suppress(WorkersBusy):
            await run.answer(state, wait.id, answer is True)
        return
    raise ended_by(local, RunWaiting(local.id, state["waits"]))


def _concluded(local: RunState, outcome: dict[str, Any], since: int | None) -> ExecutionContext:
    if outcome["status"] == "invalid":
        raise PlanInvalid([Diagnostic(*each) for each in outcome["diagnostics"]])
    for line in outcome["printed"][outcome["shown"] if since is None else since :]:
        local.print(line)
    ctx = Result.from_data(outcome).restore(local)
    if "error" in outcome:
        raise ended_by(local, decoded(outcome["error"]))
    return ctx


def in_background(work: Awaitable[T]) -> asyncio.Future[T]:
    """A task whose error may be left unread, as its caller can be cancelled first."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


async def end_tasks(*tasks: asyncio.Future[Any] | None) -> None:
    """Clean up after a cancellation, and let no later one take its place."""
    with suppress(asyncio.CancelledError):
        await wind_up(filter(None, tasks))
