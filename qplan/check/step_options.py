"""The options of a step and of a `parallel`, as far as they can be read without knowing any value."""

from __future__ import annotations

import re
from typing import Literal

from ..spelling import suggest
from ..syntax import nodes as n
from ..syntax.tokens import identifier
from ..syntax.written import constant
from .report import Report

_STEP_OPTIONS = ("id", "desc", "type", "onError", "retryOn", "backoff", "timeout", "repeat")
_PARALLEL_OPTIONS = ("concurrency", "ignoreErrors")
#: Each option by its spellings in lower case.
_STEP_SPELLINGS = {name.lower(): name for name in _STEP_OPTIONS} | {"description": "desc"}
_PARALLEL_SPELLINGS = {name.lower(): name for name in _PARALLEL_OPTIONS}
_PARALLEL_EACH_SPELLINGS = _PARALLEL_SPELLINGS | {"errors": "errors"}

_POLICY = r"""(?ix)
    (?: (?P<retry>retry) (?:=(?P<times>[0-9]{1,9}))? (?:,(?=.)|$) )?
    (?: fail | (?P<continue>continue) | jump=(?P<target>[^,]+) )?
"""
_POLICIES = 'write "fail", "continue", "retry=N", "jump=id", "retry=N,continue" or "retry=N,jump=id"'
_ADD_RETRY = 'add onError="retry=N"'


class StepOutline:
    """A step with its options read. Steps are numbered from 1 in written order."""

    def __init__(self, node: n.Step, number: int, parent: StepOutline | None) -> None:
        self.node = node
        self.number = number
        self.parent = parent
        self.children: list[StepOutline] = []
        self.id = f"step {number}"
        #: Where the id is written. None if the step has no valid one.
        self.id_span: n.Span | None = None
        self.desc = ""
        self.type = ""
        #: The policy as written. The next three say what it means.
        self.on_error = "fail"
        self.retries = 0
        #: What follows the last try.
        self.then: Literal["fail", "continue", "jump"] = "fail"
        #: The name of the step that the policy jumps to.
        self.jump_to: n.Word | None = None
        self.retry_on: n.Expr | None = None
        self.backoff: n.Expr | None = None
        self.timeout: n.Expr | None = None
        #: Whether a retry makes its finished changes again.
        self.repeat = False

    @property
    def settings(self) -> list[n.Expr]:
        """The options that are worked out when the step is entered."""
        return [each for each in (self.timeout, self.backoff, self.retry_on) if each]

    @property
    def handles_errors(self) -> bool:
        return self.retries > 0 or self.then != "fail"

    @property
    def is_retried(self) -> bool:
        """By its own policy, or by that of a step around it."""
        return self.retries > 0 or (self.parent is not None and self.parent.is_retried)


def read_step(node: n.Step, number: int, parent: StepOutline | None, report: Report) -> StepOutline:
    step = StepOutline(node, number, parent)
    options = _by_name(node.options, _STEP_SPELLINGS, "a step", report)
    if "id" not in options:
        report.error(node, "step-id", "a step needs an id", 'write step id="name" { … }')
    elif name := step_name(options["id"], report):
        step.id = name.text
        step.id_span = name
    if "desc" in options:
        step.desc = _label(options["desc"])
    if "type" in options:
        step.type = _label(options["type"])
    if "onError" in options:
        _read_policy(step, options["onError"], report)
    if "repeat" in options:
        _read_repeat(step, options["repeat"], report)
    step.timeout = options.get("timeout")
    step.backoff = options.get("backoff")
    if step.backoff and not step.retries:
        report.warn(step.backoff, "option", "backoff has no effect without a retry", _ADD_RETRY)
    step.retry_on = options.get("retryOn")
    if step.retry_on and not step.retries:
        report.warn(step.retry_on, "option", "retryOn has no effect without a retry", _ADD_RETRY)
    return step


def read_parallel(node: n.Each | n.Parallel, report: Report) -> dict[str, n.Expr]:
    if isinstance(node, n.Parallel):
        return _by_name(node.options, _PARALLEL_SPELLINGS, "parallel", report)
    options = _by_name(node.options, _PARALLEL_EACH_SPELLINGS, "parallel each", report)
    if errors := options.pop("errors", None):
        report.error(errors, "option", "errors= takes one name, without quotes", "write errors=failed")
    if node.errors:
        ignore = options.setdefault("ignoreErrors", n.Const(node.errors.start, node.errors.end, True))
        if constant(ignore) is False:
            report.error(ignore, "option", "errors= goes on after an error", "leave out ignoreErrors=false")
    return options


def read_fail(node: n.Fail, report: Report) -> None:
    _by_name(node.options, {"code": "code"}, "fail", report)


def step_name(value: n.Expr, report: Report) -> n.Word | None:
    """The id that `id=` or `to=` gives, or None after an error."""
    text = _text(value)
    if text and f"_{text}".replace("-", "_").isidentifier():
        return n.Word(value.start, value.end, identifier(text))
    report.error(value, "step-id", "a step's id is a fixed name", 'write it like "load_rows"')
    return None


def _by_name(
    options: tuple[n.Argument, ...], spellings: dict[str, str], label: str, report: Report
) -> dict[str, n.Expr]:
    found: dict[str, n.Expr] = {}
    for option in options:
        name = spellings.get(option.name.lower())
        if name is None:
            known = dict.fromkeys(spellings.values())
            is_retry = option.name.startswith("retr") and option.name != "retry_on"
            hint = 'write onError="retry=N"' if is_retry else suggest(option.name, known, "options")
            report.error(option.name_span, "option", f"{label} has no option '{option.name}'", hint)
        elif name in found:
            report.error(option, "option", f"the option '{name}' is given twice", "keep one")
        else:
            found[name] = option.value
    return found


def _text(value: n.Expr) -> str | None:
    return value.value if type(value) is n.Const and type(value.value) is str else None


def _label(value: n.Expr) -> str:
    """A label is fixed text, so a `${…}` in it is shown as three dots."""
    parts = value.parts if type(value) is n.Template else (value,)
    return "".join([str(part.value) if type(part) is n.Const else "…" for part in parts])


def _read_policy(step: StepOutline, value: n.Expr, report: Report) -> None:
    text = _text(value)
    written = "?" if text is None else text
    step.on_error = re.sub(r"""[\s"']""", "", written)
    found = re.fullmatch(_POLICY, step.on_error)
    if not found or not step.on_error:
        report.error(value, "policy", f"'{written[:60]}' is no error policy", _POLICIES)
        return
    if found["retry"]:
        step.retries = int(found["times"] or 1)
    if found["continue"]:
        step.then = "continue"
    if found["target"]:
        step.then = "jump"
        step.jump_to = n.Word(value.start, value.end, identifier(found["target"]))


def _read_repeat(step: StepOutline, value: n.Expr, report: Report) -> None:
    if type(value) is not n.Const or type(value.value) is not bool:
        hint = 'write repeat=true, without quotes; onError="retry=N" sets the number of tries'
        report.error(value, "option", "repeat is true or false", hint)
        return
    step.repeat = value.value
    if step.repeat and not step.is_retried:
        report.warn(value, "option", "repeat has no effect without a retry", _ADD_RETRY)
