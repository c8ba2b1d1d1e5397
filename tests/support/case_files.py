"""Reads the cases in `tests/cases/` and runs them. `tests/cases/README.md` describes the format."""

import asyncio
import contextlib
import io
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

import qplan

EXPECTATIONS = {"status", "values", "unset", "calls", "files", "lines", "mentions"}


@dataclass(frozen=True)
class Case:
    name: str
    plan: str
    expect: dict
    params: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    tools: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    task: str = ""
    recorded: bool = False

    def __post_init__(self):
        assert self.expect.keys() <= EXPECTATIONS, f"{self.name}: `expect` takes {sorted(EXPECTATIONS)}"

    def __str__(self):
        return self.name


def read_cases(path):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [Case(**fields) for fields in yaml.load(path.read_bytes(), loader)]


CASES = [case for path in sorted(Path(__file__).parents[1].glob("cases/*.yaml")) for case in read_cases(path)]


class FakeTool:
    """A module that answers from a case's `replies`, or returns its arguments when there are none."""

    def __init__(self, name, spec):
        self.id, self.description, self.calls = name, name, 0
        vars(self).update(spec)
        self.replies = [dict(reply) for reply in spec["replies"]] if "replies" in spec else None

    async def execute(self, inputs, ctx):
        self.calls += 1
        if self.replies is None:
            return dict(inputs)
        for reply in self.replies:
            fits = all(name in inputs and same(inputs[name], value) for name, value in reply.get("when", {}).items())
            if fits and reply.get("times", 1) > 0:
                if "times" in reply:
                    reply["times"] -= 1
                if "raises" in reply:
                    raise RuntimeError(reply["raises"])
                return reply["returns"]
        raise RuntimeError(f"no reply for {inputs}")


def same(got, want):
    """Equality as JSON has it, where true is not 1. A double may differ in its last digits."""
    if isinstance(want, bool) or isinstance(got, bool):
        return got is want
    if isinstance(want, float) and isinstance(got, int | float):
        return math.isclose(got, want, rel_tol=1e-12)
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(same, got, want))
    if isinstance(want, dict):
        return isinstance(got, dict) and got.keys() == want.keys() and all(same(got[key], want[key]) for key in want)
    return got == want


@dataclass
class Outcome:
    status: str
    #: None for an invalid plan.
    ctx: object = None
    #: The lines of the errors, and their text.
    lines: list = field(default_factory=list)
    message: str = ""
    printed: str = ""
    calls: dict = field(default_factory=dict)
    #: What the files that the case expects hold afterwards; None for a missing one.
    files: dict = field(default_factory=dict)


def registry_for(case):
    """The standard modules and fresh fake tools."""
    registry, tools = qplan.ModuleRegistry(), [FakeTool(name, spec) for name, spec in case.tools.items()]
    for tool in tools:
        registry.register(tool, replace=True)
    return registry, tools


def run_case(case, **options):
    """Run a case in an empty working folder. `options` go to `run_qplan`, over the case's own."""
    registry, tools = registry_for(case)
    options = {"registry": registry, "params": case.params} | case.options | options
    if isinstance(options.get("limits"), dict):
        options["limits"] = qplan.Limits(**options["limits"])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in case.files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            outcome = asyncio.run(asyncio.wait_for(_run(case.plan, options), 30))
        for name in case.expect.get("files", {}):
            outcome.files[name] = Path(name).read_text("utf-8") if Path(name).exists() else None
    outcome.printed, outcome.calls = printed.getvalue(), {tool.id: tool.calls for tool in tools}
    return outcome


async def _run(plan, options):
    try:
        ctx = await qplan.run_qplan(plan, **options)
    except qplan.PlanInvalid as error:
        errors = [found for found in error.diagnostics if found.severity == "error"]
        message = " ".join(f"{found.message} {found.hint or ''}" for found in errors)
        return Outcome("invalid", None, [found.line for found in errors], message)
    except qplan.PlanFailed as error:
        return Outcome("failed", error.ctx, [error.line], str(error))
    return Outcome(ctx.status, ctx)


def differences(case, outcome):
    """Each way in which an outcome is not what the case expects."""
    expect, ctx = case.expect, outcome.ctx
    if outcome.status not in expect["status"].split("|"):
        return [f"the status is {outcome.status}, not {expect['status']}: {outcome.message}"]
    found = []
    if ctx is not None:
        for path, want in expect.get("values", {}).items():
            if not same(ctx.get(path), want):
                found.append(f"{path} is {ctx.get(path)!r}, not {want!r}")
        found += [f"{name} is set" for name in expect.get("unset", []) if ctx.has(name)]
    calls = dict.fromkeys(outcome.calls, 0) if outcome.status == "invalid" else {}
    for name, want in (calls | expect.get("calls", {})).items():
        if outcome.calls[name] != want:
            found.append(f"{name} was called {outcome.calls[name]} times, not {want}")
    for name, want in expect.get("files", {}).items():
        if outcome.files[name] != want:
            found.append(f"the file {name} holds {outcome.files[name]!r}, not {want!r}")
    if "lines" in expect and set(outcome.lines) != set(expect["lines"]):
        found.append(f"the errors are on lines {outcome.lines}, not {expect['lines']}")
    missing = [word for word in expect.get("mentions", []) if word not in outcome.message]
    return found + [f"the message lacks {word!r}: {outcome.message}" for word in missing]


def check_case(case, **options):
    """Run a case, and fail unless it does what it expects."""
    outcome = run_case(case, **options)
    found = differences(case, outcome)
    assert not found, "\n".join([*found, "", case.plan])
    return outcome
