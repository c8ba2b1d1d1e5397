"""A step as Python: its tries, its handler and its result, and the statements that leave it."""

from __future__ import annotations

import ast

from ..check import slots
from ..check.facts import DefaultResult
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from ..values.paths import NOT_NULL
from . import undo
from .compilation import Compilation, EnclosingStep
from .program import UNSET, Policy
from .writer import Code, Writer

#: That of a step whose end no path reaches.
_NO_RESULT = DefaultResult({}, uses_last=False)


def step(c: Compilation, node: n.Step) -> Code:
    w = c.w
    outline = c.outline.steps[node]
    outer_ids = c.step_ids
    c.step_ids += (outline.id,)
    c.move_to(node)
    code = _on_entry(c, outline)
    has_changes = (outline.retries > 0 or outline.repeat) and c.has_changes(node)
    policy = w.constant(Policy(outline.id, outline.desc, w.location, outline.retries, has_changes))
    first_recorded = len(c.blocks.recorder or ())
    body = _all_tries(c, outline, policy, has_changes)
    if node.undo:
        body += undo.on_completion(c, outline, node.undo, _local(w, "mark", outline))
    if w.has_undo and (node.undo or outline.handles_errors):
        code += w.code("MARK = len(scope.undo.entries)", MARK=_local(w, "mark", outline))
    if outline.then == "continue" and c.blocks.recorder is not None:
        c.blocks.recorder.seal(first_recorded, c.step_ids)
    c.step_ids = outer_ids
    if outline.retries:
        code += w.code("TRIES = 0", TRIES=_local(w, "tries", outline))
    if c.traced:
        body = w.code("async with scope.run.tracer.step(scope, STEP): BODY", STEP=policy, BODY=body)
    return code + body


def _local(w: Writer, what: str, outline: StepOutline) -> ast.Name:
    return w.name(f"{what}{outline.number}")


def _on_entry(c: Compilation, outline: StepOutline) -> Code:
    """End a jump that was on its way here, and work out the options."""
    w = c.w
    code = []
    if outline.node in c.outline.entries:
        code += w.code("if AT == N: AT = 0", AT=w.target(slots.JUMP), N=outline.number)
    for name, option in (("timeout", outline.timeout), ("backoff", outline.backoff)):
        if option:
            value = c.expressions.value(option, NOT_NULL)
            code += w.code("X = seconds(V, NAME)", X=_local(w, name, outline), V=value, NAME=name)
    if outline.retry_on:
        value = c.expressions.value(outline.retry_on, NOT_NULL)
        code += w.code("X = retry_codes(V)", X=_local(w, "codes", outline), V=value)
    return code


def _all_tries(c: Compilation, outline: StepOutline, policy: ast.expr, has_changes: bool) -> Code:
    w = c.w
    outer_step = c.step
    was_retried = c.is_retried
    current = EnclosingStep(outline, c.exits.open(), c.facts.results.get(outline.node, _NO_RESULT))
    c.step = current
    c.is_retried = was_retried or outline.retries > 0
    w.function.depth += has_changes
    body = c.exits.close_region(_one_try(c, current, policy))
    w.function.depth -= has_changes
    c.step = outer_step
    c.is_retried = was_retried
    if not has_changes:
        return body
    snippet = "scope.tries = TryLog(scope.tries, REPEAT)\ntry: BODY\nfinally: end_tries(scope, ONLY_REPEATS)"
    return w.code(snippet, REPEAT=outline.repeat, ONLY_REPEATS=outline.retries == 0, BODY=body)


def ends_try(c: Compilation, node: n.Action) -> bool:
    """Whether the call stands in a step with a retry, and that step cannot fail once the call has succeeded."""
    outline = c.step.outline if c.step else None
    if outline is None or not outline.retries or outline.timeout:
        return False
    match outline.node.body[-2:]:
        case (call, n.Return(items=items)) if call is node:
            return all(_is_known(c, item.value if isinstance(item, n.Argument) else item) for item in items)
        case last_two:
            return last_two[-1] is node


def _is_known(c: Compilation, value: n.Expr) -> bool:
    """Whether it is a constant, or a variable that is sure to be set."""
    if type(value) is not n.Name:
        return type(value) is n.Const
    read = c.facts.reads[value]
    return read.step is None and not read.may_be_unset


def _one_try(c: Compilation, current: EnclosingStep, policy: ast.expr) -> Code:
    w = c.w
    outline = current.outline
    code = c.blocks.noted(lambda: _clear(w, current)) + _set_completed(c, outline, False)
    if outline.timeout:
        unit, onward = c.blocks.unit(lambda: _body(c, current, 0))
        snippet = "go = await within(scope, STEP, LIMIT, UNIT)"
        body = w.sweep()
        body += w.code(snippet, STEP=policy, LIMIT=_local(w, "timeout", outline), UNIT=w.constant(unit))
        body += onward
    else:
        body = _body(c, current, 1 + c.traced + outline.handles_errors)
    if not outline.handles_errors:
        return code + body
    handler = _handler(c, current, policy)
    return code + w.code("try: BODY\nexcept failures as error: HANDLER", BODY=body, HANDLER=handler)


def _handler(c: Compilation, current: EnclosingStep, policy: ast.expr) -> Code:
    w = c.w
    outline = current.outline
    code = w.store(slots.JUMP, 0) if outline.node in c.outline.entries else []
    mark = _local(w, "mark", outline) if w.has_undo else None
    if w.has_undo:
        # What the undoing adds to an error must stay with it, though it began as Python's own.
        code += w.code("error = located(error)") + _set_completed(c, outline, False)
    if outline.retries:
        code += w.code(
            "if await retry(scope, STEP, error, TRIES := TRIES + 1, BACKOFF, CODES, MARK): AGAIN",
            STEP=policy,
            TRIES=_local(w, "tries", outline),
            BACKOFF=_local(w, "backoff", outline) if outline.backoff else 0,
            CODES=_local(w, "codes", outline) if outline.retry_on else None,
            MARK=mark,
            AGAIN=c.exits.leave(current.frame, "continue"),
        )
    if outline.then == "fail":
        return code + w.code("reraise(error)" if w.has_undo else "raise")
    code += w.store(slots.error(outline.id), w.expr("await handle(scope, STEP, error, MARK)", STEP=policy, MARK=mark))
    code += w.store(slots.result(outline.id), UNSET)
    if outline.then == "jump":
        code += jump(c, outline.node)
    return code


def _clear(w: Writer, current: EnclosingStep) -> Code:
    step_id = current.outline.id
    code = []
    for name, is_sure in current.result.fields.items():
        if not is_sure:
            code += w.store(slots.bound(step_id, name), UNSET)
    code += w.store(slots.result(step_id), UNSET)
    if current.result.uses_last:
        code += w.store(slots.last(step_id), UNSET)
    return code + w.store(slots.error(step_id), None)


def _body(c: Compilation, current: EnclosingStep, python_blocks: int) -> Code:
    node = current.outline.node
    code = c.blocks.block(node.body, node, python_blocks)
    if node.body and type(node.body[-1]) is n.Return:
        return code
    return code + c.blocks.noted(lambda: _default_result(c, current)) + _set_completed(c, current.outline, True)


def _set_completed(c: Compilation, outline: StepOutline, has_completed: bool) -> Code:
    return c.w.store(slots.completed(outline.id), has_completed) if outline.node.undo else []


def _default_result(c: Compilation, current: EnclosingStep) -> Code:
    w = c.w
    step_id = current.outline.id
    fields = current.result.fields
    last = w.slot(slots.last(step_id)) if current.result.uses_last else UNSET
    if not fields:
        return w.store(slots.result(step_id), last)
    values: dict[str, ast.expr] = {}
    for name, is_sure in fields.items():
        values[name] = w.slot(c.checked.resolved.table.lookup(name).slot)
        if not is_sure:
            is_bound = w.slot(slots.bound(step_id, name))
            values[name] = w.expr("X if BOUND is True else ...", X=values[name], BOUND=is_bound)
    result = w.object(values)
    if not all(fields.values()):
        result = w.expr("bound_only(X) or LAST", X=result, LAST=last)
    return w.store(slots.result(step_id), result)


def return_(c: Compilation, node: n.Return) -> Code:
    value = _returned(c, node) if node.items else None
    if c.step is None and c.function:
        code = c.w.store(slots.RETURNED, value)
        return code if node is c.function.node.body[-1] else code + c.exits.leave(c.function_frame, "break")
    if c.step is None:
        return c.w.code("raise Ending('completed', X)", X=value)
    code = c.w.store(slots.result(c.step.outline.id), value) if value else []
    code += _set_completed(c, c.step.outline, True)
    is_last = node is c.step.outline.node.body[-1]
    return code if is_last else code + c.exits.leave(c.step.frame, "break")


def _returned(c: Compilation, node: n.Return) -> ast.expr:
    """Names and named values make an object. Outside any step, a single name gives its value."""
    first = node.items[0]
    is_field = isinstance(first, n.Name) and (c.step is not None or len(node.items) > 1)
    if not isinstance(first, n.Argument) and not is_field:
        return c.expressions.value(first)
    fields = {}
    for item in node.items:
        assert isinstance(item, (n.Argument, n.Name))
        fields[item.name] = c.expressions.value(item.value if isinstance(item, n.Argument) else item)
    return c.w.object(fields)


def jump(c: Compilation, node: n.Jump | n.Step) -> Code:
    """A `jump`, or that of a step's policy."""
    return c.blocks.jump(c.outline.routes[node], c.w.location.step)
