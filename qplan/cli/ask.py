"""`qplan ask`"""

from __future__ import annotations

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, Unpack

import click

from ..errors import PlanFailed, QPlanError
from ..options import RunOptions
from ..plan import Plan
from ..planner.chat import Provider, ProviderError
from ..planner.conversation import answer_text, history_of
from ..planner.ebnf import Syntax
from ..planner.errors import NeedsInput, NoPlan, RepairsExhausted
from ..planner.instructions import is_look
from ..planner.planner import Planner
from ..planner.providers import AnthropicChat, OpenAIChat
from ..runtime.context import ExactContext, ExecutionContext
from ..values.text import visible
from . import FAILED, WAITING
from .inputs import read_params
from .outcome import report_outcome, run_in_terminal
from .questions import TerminalApprover, can_prompt, prompt
from .report import diagnostics_text, effects_text, summary, write_json, write_stderr
from .review import TerminalReviewer
from .setup import Opened, Setup, with_modules_and_grants

T = TypeVar("T")

_COUNT: dict[str, Any] = {"type": click.IntRange(0), "show_default": True, "metavar": "N"}


@click.command("ask")
@click.argument("task")
@click.option("--model", help="The model's name. Without it, the bundle's provider plans.")
@click.option("--base-url", metavar="URL", help="The model's server, such as http://localhost:11434/v1.")
@click.option(
    "--provider",
    "protocol",
    type=click.Choice(["openai", "anthropic"]),
    help="The server's protocol: openai, unless the model is claude-… and there is no --base-url.",
)
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The longest reply.")
@click.option(
    "--model-timeout", type=click.FloatRange(0, min_open=True), default=300, metavar="SECONDS", help="For one reply."
)
@click.option(
    "--grammar", type=click.Choice(["gbnf", "lark"]), help="Constrain the reply: gbnf for llama.cpp, lark for vLLM."
)
@click.option("--language", help="The language of the plan's title, descriptions and messages.")
@click.option("--max-repairs", default=3, help="How often a plan with errors goes back to the model.", **_COUNT)
@click.option("--max-looks", default=2, help="How often the model may read data before it plans.", **_COUNT)
@click.option("--max-replans", default=1, help="How often a failed run is planned again.", **_COUNT)
@click.option("--show-values", is_flag=True, help="Let the model see the values of params, looks and a failed run.")
@click.option("-p", "--param", "pairs", multiple=True, metavar="NAME=VALUE", help="A variable for the plan.")
@click.option("-y", "--yes", is_flag=True, help="Show the changes and approve them.")
@click.option("--save", type=click.Path(dir_okay=False), metavar="FILE", help="Keep the plan, for `qplan run`.")
@click.option("--dry-run", is_flag=True, help="Show the plan and what it may touch; run nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object with the outcome.")
@with_modules_and_grants
def command(
    task: str,
    model: str | None,
    base_url: str | None,
    protocol: str | None,
    max_tokens: int | None,
    model_timeout: float,
    grammar: Syntax | None,
    language: str | None,
    max_repairs: int,
    max_looks: int,
    max_replans: int,
    show_values: bool,
    pairs: tuple[str, ...],
    yes: bool,
    save: str | None,
    dry_run: bool,
    as_json: bool,
    setup: Setup,
) -> None:
    """Have a model write a plan; check, show and run it.

    You see the exact changes before any is made. Keys come from OPENAI_API_KEY or ANTHROPIC_API_KEY.

    \b
    Example:
      qplan ask "Total sales.csv by region" --model llama3.2 --base-url http://localhost:11434/v1
    """
    params = read_params(pairs, None)
    provider = None
    if model:
        is_claude = model.startswith("claude") and not base_url
        kind = AnthropicChat if protocol == "anthropic" or (is_claude and not protocol) else OpenAIChat
        provider = kind(model, base_url=base_url, max_tokens=max_tokens, timeout=model_timeout)
    elif base_url or protocol or max_tokens:
        raise QPlanError("--base-url, --provider and --max-tokens need --model NAME")
    if save:
        setup.protected.append(save)

    async def main() -> int:
        async with setup.open() as opened:
            planner = Planner(
                _planning_model(provider, opened),
                opened.registry,
                limits=opened.limits,
                permissions=opened.permissions,
                grammar=grammar,
                language=language,
                max_repairs=max_repairs,
                max_looks=max_looks,
                show_values=show_values,
            )
            history = await history_of(opened.session.coordinator.get("context")) if opened.session else []
            options = opened.options.copy()
            options["review"] = TerminalReviewer(yes, params)
            terminal = _Terminal(planner, save)
            outcome: asyncio.Future[ExecutionContext] = asyncio.Future()
            try:
                if dry_run:
                    plan = await _with_answers(partial(planner.plan, params=params, history=history), task)
                    terminal.show(plan, None)
                    if as_json:
                        write_json({"ok": True, "plan": plan.source, "effects": plan.effects.to_dict()})
                    return 0
                run = partial(
                    planner.run,
                    params=params,
                    history=history,
                    on_plan=terminal.show,
                    max_replans=max_replans,
                    runner=partial(_run, yes=yes),
                    **options,
                )
                outcome.set_result(await _with_answers(run, task))
            except NoPlan as said:
                return _report_no_plan(said, as_json)
            except QPlanError as error:
                outcome.set_exception(terminal.as_outcome(error))
            code = await report_outcome(outcome, save or "plan", terminal.source, as_json)
            if not code and not as_json:
                _write_answer(outcome.result())
            return code

    raise click.exceptions.Exit(asyncio.run(main()))


def _planning_model(provider: Provider | None, opened: Opened) -> Provider:
    """The command line's model, or else the bundle's."""
    mounted = opened.session.coordinator.get("providers") if opened.session else {}
    provider = provider or next(iter(mounted.values()), None)
    if provider is None:
        raise QPlanError("there is no model to ask: pass --model NAME, or a --bundle with a provider")
    return provider


async def _with_answers(attempt: Callable[[str], Awaitable[T]], task: str) -> T:
    """In a terminal, the model's questions are put to the user, and the answers are added to the task."""
    while True:
        try:
            return await attempt(task)
        except NeedsInput as question:
            answer = await prompt(f"The model asks: {question.message}\n> ") if can_prompt() else ""
            if not answer:
                raise
            task += f"\n\nYou asked: {question.message}\nThe answer: {answer}"


async def _run(plan: Plan, yes: bool, **options: Unpack[RunOptions]) -> ExecutionContext:
    if is_look(plan):  # What it prints and returns is not the answer, so it is not shown.
        if can_prompt():
            options.setdefault("approver", TerminalApprover())
        return await plan.run(**options)
    if yes or can_prompt() or not plan.effects.changes:
        return await run_in_terminal(plan, **options)
    # It will end at its first change, and half of its output must not pass for the answer.
    printed = options["output"] = io.StringIO()
    ctx = await plan.run(**options)
    click.echo(visible(printed.getvalue()) if sys.stdout.isatty() else printed.getvalue(), nl=False, color=True)
    return ctx


def _report_no_plan(said: NoPlan, as_json: bool) -> int:
    is_question = isinstance(said, NeedsInput)
    if as_json:
        write_json(summary("needs_input" if is_question else "cannot_plan", None, {"message": said.message}))
    elif is_question:
        write_stderr(f"The model asks: {said.message}\nNothing was changed. Ask again, with the answer in the task.")
    else:
        write_stderr(f"The model cannot do this: {said.message}")
    return WAITING if is_question else FAILED


@dataclass
class _Terminal:
    """Shows each plan on standard error, and saves it."""

    planner: Planner
    save: str | None
    source: str = ""

    def show(self, plan: Plan, failure: PlanFailed | None) -> None:
        self.source = plan.source
        if failure:
            write_stderr(f"error: {failure}\nThe model planned again. Changes that were made are not repeated.\n")
        if is_look(plan):
            write_stderr(f"The model looks at the data first:\n{plan.source}")
            return
        warnings = diagnostics_text(self.save or "plan", plan.source, plan.diagnostics)
        write_stderr("\n".join(filter(None, [plan.source, warnings, effects_text(plan.effects)])) + "\n")
        if self.save:
            try:
                Path(self.save).parent.mkdir(parents=True, exist_ok=True)
                Path(self.save).write_text(self.planner.standalone_source(plan), encoding="utf-8")
            except OSError as error:
                raise QPlanError(f"cannot write {self.save}: {error.strerror}") from None

    def as_outcome(self, error: QPlanError) -> QPlanError:
        """The error as the outcome of a run."""
        if isinstance(error, RepairsExhausted):
            self.source = error.source
            write_stderr(f"{error.source}\nThe model's plan still has errors, and nothing has run.")
        if not isinstance(error, ProviderError):
            return error
        failure = PlanFailed(str(error))
        failure.code = error.code
        return failure


def _write_answer(ctx: ExecutionContext) -> None:
    """Where both streams are the terminal, the live view has shown it already."""
    if ctx.result is not None and not (sys.stdout.isatty() and sys.stderr.isatty()):
        text = answer_text(ExactContext.of(ctx).result)
        click.echo(visible(text) if sys.stdout.isatty() else text, color=True)
