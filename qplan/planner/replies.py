"""Taking the plan, or a JSON value, out of a model's reply."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from ..keywords import STARTERS
from .chat import ProviderError, excerpt

_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([^`\s]*+)[^`]*+")
#: The tags with which models open and close their reasoning.
_REASONING_TAG = re.compile(r"(?i:</?(?:seed:)?(?:think|thinking|thought)>)|\[/?THINK\]|◁/?think▷")
#: A string, a comment or Markdown's inline code. A quote inside a word, as in 5" or "don't", starts none.
_QUOTED = re.compile(
    r"""(?<![\w\\])(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')(?!\w)|(?<!`)`[^`\n]++`(?!`)"""
    r"|(?P<comment>(?<!\S)(?:#|//)[^\n]*|/\*(?:(?!/\*).)*?\*/)",
    re.DOTALL,
)
#: A line that goes on with a list, an object or a call, up to the quote that opens a string.
_CONTINUATION = re.compile(r"""\s*(?:[\[{(,+]\s*)*(?:["']?\w+["']?\s*[:=]\s*)?["']""")


class _Block(NamedTuple):
    tag: str
    #: Where its body starts and ends in the reply. There is no end if the fence never closes.
    start: int
    end: int | None


def plan_in(reply: str, modules: Container[str]) -> str:
    """The plan's text. Raises `ProviderError` if there is not exactly one whole plan.

    >>> plan_in("Here it is:\\n```qplan\\nreturn 1\\n```\\nGood luck!", ())
    'return 1\\n'
    """
    reply = without_reasoning(reply, modules)
    if not reply:
        raise ProviderError("the model's reply was empty", code="empty")
    blocks = _bodies(reply, _masked(reply, modules))
    plans = [body for tag, body in blocks if tag in ("qplan", "qp")] or [body for _, body in blocks]
    if len(set(plans)) > 1:
        raise ProviderError(f"the model's reply holds {len(plans)} code blocks, not one plan", code="no-plan")
    lines = plans[0].split("\n") if plans else _without_prose(reply.split("\n"))
    if not any(line.strip() if plans else _is_code(line, modules) for line in lines):
        raise ProviderError(f"the model's reply holds no plan. It said: {excerpt(reply)}", code="no-plan")
    return "\n".join(lines).strip("\n") + "\n"


def without_reasoning(reply: str, modules: Container[str] = ()) -> str:
    """The answer alone. Some open models put their reasoning, drafts included, in front of it.

    Where the chat template has opened the reasoning, the reply holds only the closing tag.

    >>> without_reasoning("Maybe 3. No.</think>4"), without_reasoning('It ends with "</think>".')
    ('4', 'It ends with "</think>".')
    """
    reply = reply.replace("\r\n", "\n").strip()
    if not _REASONING_TAG.search(reply):
        return reply
    start = 0
    opened_at = None
    for tag in _reasoning_tags(_masked(reply, modules)):
        if "/" in tag[0]:
            start = tag.end()
            opened_at = None
        elif opened_at is None:
            opened_at = tag.start()
    return reply[start:opened_at].strip()


def fenced(text: str) -> list[tuple[str, str]]:
    """The tag and the body of each Markdown code block. One that never closes means that the reply was cut off."""
    return _bodies(text, text)


def _reasoning_tags(masked: str) -> Iterator[re.Match[str]]:
    """The tags that open or close reasoning, and not those that the answer shows in a code block or speaks of."""
    blocks = [range(block.start, block.end) for block in _blocks(masked) if block.end is not None]
    is_open = False
    is_shown_open = False
    answer_start = 0
    for tag in _REASONING_TAG.finditer(masked):
        before = masked[max(answer_start, tag.start() - 1) : tag.start()]
        after = masked[tag.end() : tag.end() + 1]
        if not is_open and any(tag.start() in block for block in blocks):
            continue
        if "/" not in tag[0]:
            if before in ("", "\n"):
                is_open = True
                yield tag
            elif not is_open:
                is_shown_open = True
        elif is_shown_open:
            is_shown_open = False
        elif is_open or not (before == " " and after in (" ", ".", ",")):
            is_open = False
            answer_start = tag.end()
            yield tag


def _masked(reply: str, modules: Container[str]) -> str:
    """The reply with `_` for each character of a string, so that no fence or tag is found inside one.

    Only a string that starts in a line of code may go on over several lines.
    """
    pieces = []
    done = 0
    position = 0
    while found := _QUOTED.search(reply, position):
        start, end = found.span()
        position = end
        if "\n" in found[0]:
            line = reply[reply.rfind("\n", 0, start) + 1 : start + 1]
            if not (_is_code(line, modules) or _CONTINUATION.fullmatch(line) or line.strip() == "/"):
                position = start + 1
                continue
        elif found["comment"]:
            continue  # It was matched only so that a quote in it starts no string.
        pieces += [reply[done:start], "_" * (end - start)]
        done = end
    return "".join([*pieces, reply[done:]])


def _bodies(text: str, masked: str) -> list[tuple[str, str]]:
    blocks = list(_blocks(masked))
    if blocks and blocks[-1].end is None:
        raise ProviderError("the model's reply was cut off: its code block never closes", code="cut-off")
    return [(block.tag, text[block.start : block.end].removesuffix("\n")) for block in blocks]


def _blocks(text: str) -> Iterator[_Block]:
    lines = re.finditer(r"(?m)^.*$", text)
    for line in lines:
        if opening := _FENCE.fullmatch(line[0]):
            fence = opening[1]
            end = next((each.start() for each in lines if _closes(each[0].strip(), fence)), None)
            yield _Block(opening[2].lower(), line.end() + 1, end)


def _closes(line: str, fence: str) -> bool:
    return line.startswith(fence) and not line.strip(fence[0])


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
