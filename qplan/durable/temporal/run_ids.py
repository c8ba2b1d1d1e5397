"""Keeps the id of a run on Temporal from being used again.

The server forgets a workflow when its namespace's retention has passed, and would then start the same run anew. It
never forgets one that is open. So a run whose id somebody chose gets a second workflow, its claim, which never begins.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError

CLAIM = "qplan.claim"
_NEVER = timedelta(days=100 * 365)


def claim_id(workflow_id: str) -> str:
    return f"claim:{workflow_id}"


async def claim(client: Client, workflow_id: str, task_queue: str) -> None:
    """A worker does this before the run's first call, so a claim with no run means that the run has been."""
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(CLAIM, id=claim_id(workflow_id), task_queue=task_queue, start_delay=_NEVER)
