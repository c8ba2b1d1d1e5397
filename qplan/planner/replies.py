"""Taking the plan, or a JSON value, out of a model's reply."""

from __future__ import annotations

import re
from collections.abc import Container

from ..keywords import STARTERS
from .chat import ProviderError, excerpt

_OPENING = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([^`\s]*+)[^`]*+")


def plan_in(reply: str, modules: Container[str]) -> str:
    """The plan's text. Raises `ProviderError` if there is not exactly one whole plan.

    >>> plan_in("Here it is:\\n```qplan\\nreturn 1\\n```\\nGood luck!", ())
    'return 1\\n'
    """
    reply = without_thinking(reply)
    if not reply:
        raise ProviderError("the model's reply was empty", code="empty")
    blocks = fenced(reply)
    plans = [body for tag, body in blocks if tag in ("qplan", "qp")] or [body for _, body in blocks]
    if len(set(plans)) > 1:
        raise ProviderError(f"the model's reply holds {len(plans)} code blocks, not one plan", code="no-plan")
    lines = plans[0].split("\n") if plans else _without_prose(reply.split("\n"))
    if not any(line.strip() if plans else _is_code(line, modules) for line in lines):
        raise ProviderError(f"the model's reply holds no plan. It said: {excerpt(reply)}", code="no-plan")
    return "\n".join(lines).strip("\n") + "\n"


def without_thinking(reply: str) -> str:
    """Some open models put their reasoning, drafts included, in front of the answer."""
    reply = reply.replace("\r\n", "\n").strip()
    return reply.partition("</think>")[2].strip() if reply.startswith("<think>") else reply


def fenced(reply: str) -> list[tuple[str, str]]:
    """The tag and the body of each Markdown code block. One that never closes means that the reply was cut off."""
    blocks = []
    lines = iter(reply.split("\n"))
    for line in lines:
        if opening := _OPENING.fullmatch(line):
            body = []
            for inner in lines:
                if inner.strip().startswith(opening[1]) and not inner.strip().strip(opening[1][0]):
                    break
                body.append(inner)
            else:
                raise ProviderError("the model's reply was cut off: its code block never closes", code="cut-off")
            blocks.append((opening[2].lower(), "\n".join(body)))
    return blocks


def _without_prose(lines: list[str]) -> list[str]:
    """Only whole sentences at either end go. Any other line stays, for the checker to judge."""
    kept = [at for at, line in enumerate(lines) if line.strip() and not _is_sentence(line.strip())]
    return lines[kept[0] : kept[-1] + 1] if kept else []


def _is_sentence(line: str) -> bool:
    starts_as_one = line[0].isalpha() and not line[0].islower()
    return starts_as_one and line[-1] in ".:!?。：" and "=" not in line and "->" not in line


def _is_code(line: str, modules: Container[str]) -> bool:
    first = next(iter(line.split()), "")
    return first in STARTERS or first in modules or bool(re.search(r'^\s*(@\w|plan\s*\{)|->|\w=[\w"\[{]', line))
