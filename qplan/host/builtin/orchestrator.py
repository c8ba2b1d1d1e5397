"""The module `loop-qplan`: an orchestrator that answers a prompt with one plan, in our session or Amplifier's."""

from __future__ import annotations

import io
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...changes import Change
from ...errors import PermissionDenied, QPlanError
from ...flows.records import in_order
from ...plan import Plan
from ...planner.chat import Message
from ...planner.conversation import ANSWERED, PLAN, answer_text, history_of
from ...planner.errors import NeedsInput, NoPlan, NotApproved
from ...planner.instructions import as_source
from ...planner.planner import Planner
from ...runtime.call import Call, Proceed
from ...runtime.context import ExactContext
from ...spelling import suggest
from ...values import visible
from .. import approvals
from ..wiring import by_priority, registry_for, run_options_for

__amplifier_module_type__ = "orchestrator"

_FOR_PLANNER = {
    "max_repairs": int,
    "max_looks": int,
    "language": str,
    "grammar": str,
    "show_values": bool,
    "budget": int,
}
_SETTINGS = {"provider": str, "auto_approve": bool, "review": bool, "max_replans": int} | _FOR_PLANNER
_LONGEST_OUTPUT = 1_000_000


async def mount(coordinator: Any, config: Mapping[str, Any] | None = None) -> None:
    await coordinator.mount("orchestrator", PlanningOrchestrator(coordinator, config or {}))


class PlanningOrchestrator:
    """Plans, checks, asks for approval, runs, and answers with what the plan printed and returned."""

    def __init__(self, coordinator: Any, config: Mapping[str, Any]) -> None:
        for name, value in config.items():
            if name not in _SETTINGS:
                raise QPlanError(f"loop-qplan has no setting {name!r}: {suggest(str(name), _SETTINGS, 'settings')}")
            if type(value) is not _SETTINGS[name]:
                kind = {int: "a whole number", str: "text", bool: "true or false"}[_SETTINGS[name]]
                raise QPlanError(f"the setting {name} of loop-qplan must be {kind}, not {value!r}")
        self.coordinator = coordinator
        self.config = config

    async def execute(
        self, prompt: str, context: Any, providers: Mapping[str, Any], tools: Any, hooks: Any, **kwargs: Any
    ) -> str:
        coordinator = kwargs.get("coordinator") or self.coordinator
        provider = self._provider(providers or {})
        reminders = await _submit(coordinator, hooks, prompt)
        output = _Output()
        options = run_options_for(coordinator, output=output, layers=[partial(_unless_cancelled, coordinator)])
        if self.config.get("review"):
            options["review"] = partial(_review, coordinator)
        planner = Planner(
            provider,
            registry_for(coordinator),
            limits=options.get("limits"),
            permissions=options["permissions"],
            **{name: value for name, value in self.config.items() if name in _FOR_PLANNER},
        )
        history = await history_of(context, planner.show_values) + reminders
        await context.add_message({"role": "user", "content": prompt})
        plans: list[Plan] = []
        last_reply = None
        answer = "The request was interrupted."
        status = "cancelled"
        try:
            ctx = await planner.run(
                prompt,
                history=history,
                approve=partial(self._approve, coordinator, hooks),
                on_plan=lambda plan, _: plans.append(plan),
                max_replans=self.config.get("max_replans", 1),
                **options,
            )
            returned = "" if ctx.result is None else answer_text(ExactContext.of(ctx).result)
            answer = (output.getvalue() + returned).rstrip("\n") or "Done."
            status = "success"
        except NoPlan as said:  # It is the model's turn in the conversation, which the user can answer.
            last_reply = as_source(said)
            answer = said.message
            status = "needs input" if isinstance(said, NeedsInput) else "cannot plan"
        except QPlanError as error:
            answer = f"Error: {error}"
            status = "not approved" if isinstance(error, NotApproved) else "error"
            raise
        finally:
            source = last_reply or (planner.standalone_source(plans[-1]) if plans else None)
            sources = [each.to_dict() for each in in_order(each for plan in plans for each in plan.flows.sources)]
            metadata = {PLAN: {"source": source, "status": status, "sources": sources}} if source else {}
            await context.add_message({"role": "assistant", "content": answer, "metadata": metadata})
            if status in ANSWERED:
                await hooks.emit("prompt:complete", {"prompt": prompt, "response": answer})
            summary = {"status": status, "turn_count": len(plans), "usage": planner.usage._asdict()}
            await hooks.emit("orchestrator:complete", {"orchestrator": "loop-qplan"} | summary)
        return answer

    def _provider(self, providers: Mapping[str, Any]) -> Any:
        name = self.config.get("provider") or next(iter(by_priority(providers)), None)
        if name is None:
            raise QPlanError("there is no model to plan with: add one under `providers`, such as provider-openai-chat")
        if name not in providers:
            raise QPlanError(f"there is no provider {name!r}: {suggest(name, providers, 'providers')}")
        return providers[name]

    async def _approve(self, coordinator: Any, hooks: Any, plan: Plan) -> bool:
        effects = plan.effects.to_dict()
        payload = {"plan": plan.source, "effects": effects}
        question = f"Run this plan? It makes changes: {', '.join(plan.effects.changes)}\n\n{plan.source}"
        is_automatic = self.config.get("auto_approve") or self.config.get("review")
        verdict = await hooks.emit("approval:required", payload)
        approved = verdict.action != "deny" and (
            is_automatic or await approvals.ask(coordinator, visible(question), effects)
        )
        await hooks.emit("approval:granted" if approved else "approval:denied", payload)
        if not approved and not is_automatic and approvals.approver_of(coordinator) is None:
            raise NotApproved.of(plan, "give the session an approver, or set auto_approve in loop-qplan's config")
        return bool(approved)


async def _review(coordinator: Any, changes: list[Change]) -> bool:
    from ...tooling.review_table import review_table

    if approvals.approver_of(coordinator) is None:
        raise PermissionDenied("the changes need a review, and none was made: give the session an approver")
    return await approvals.ask(coordinator, review_table(changes).as_question(), [each.as_data() for each in changes])


async def _submit(coordinator: Any, hooks: Any, prompt: str) -> list[Message]:
    """Show the prompt to the hooks, and give what they add for this request alone.

    As in Amplifier's loops, a hook cannot change the prompt: its redaction hook rewrites it only for the logs.
    """
    verdict = await hooks.emit("prompt:submit", {"prompt": prompt})
    outcome = await coordinator.process_hook_result(verdict, "prompt:submit", "loop-qplan")
    if outcome.action == "deny":
        raise PermissionDenied(f"a hook denied the prompt: {outcome.reason}")
    return [Message("system", verdict.context_injection)] if verdict.ephemeral and verdict.context_injection else []


async def _unless_cancelled(coordinator: Any, call: Call, proceed: Proceed) -> Any:
    """Amplifier cancels a session by setting a flag, not by cancelling its task."""
    if coordinator.cancellation.is_cancelled:
        raise PermissionDenied("the session was cancelled")
    return await proceed(call)


class _Output(io.StringIO):
    """What a plan prints, up to a length that an answer can have."""

    def write(self, text: str) -> int:
        room = _LONGEST_OUTPUT - self.tell()
        if room < 0:
            return 0
        return super().write(text if len(text) <= room else text[:room] + "… (cut off)\n")
