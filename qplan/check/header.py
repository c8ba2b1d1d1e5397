"""A plan's `@` lines, and the one kind of comment that is a mistake."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ..keywords import CONSTANTS, RESERVED
from ..spelling import closest
from ..syntax import nodes as n, tokens
from ..syntax.parser import Tree
from ..values.functions import FUNCTIONS
from .report import Report

_KNOWN = ("title", "summary", "version", "since", "params")
_OPERAND = rf"[-(\s]*+(?:{tokens.WORD}\()*+(?:[0-9.]++|{tokens.WORD}(?:\.\w++)*+)[)\s]*+"
_OPERATOR = r"//|[-+*%]|/(?!\*)|,(?=[^()]*+\))"
#: Arithmetic, and then what could follow it in a statement.
_DIVISOR = rf"//({_OPERAND}(?:(?:{_OPERATOR}){_OPERAND})*+)(?:[,\]{{}}\s]*+|->\s*\w+\s*|\w+=\S.*)(?:;\s*|(?:#|/\*).*)?"


class Meta(NamedTuple):
    """What a plan says of itself. `params` must be passed; `optional_params` are null when absent."""

    title: str | None = None
    summary: str | None = None
    version: str | None = None
    since: str | None = None
    params: tuple[str, ...] = ()
    optional_params: tuple[str, ...] = ()


def read_header(lines: tuple[n.Meta, ...], report: Report) -> Meta:
    texts: dict[str, str] = {}
    params: dict[str, bool] = {}
    for at, name, value in lines:
        if name == "params":
            for word in filter(None, re.split(r"""[\s,"']+""", value)):
                param = tokens.identifier(word.removesuffix("?"))
                params[param] = word.endswith("?")
                if not param.isidentifier() or param.lower() in {*RESERVED, *CONSTANTS}:
                    report.error(at, "meta", f"'{word[:60]}' cannot be a param's name", 'write @params "city, days?"')
        elif name in _KNOWN:
            texts[name] = value
        elif match := closest(name, _KNOWN):
            report.error(at, "meta", f"there is no @{name}", f"did you mean @{match}?")
        else:
            report.warn(at, "meta", f"@{name} is ignored", "a plan takes @" + ", @".join(_KNOWN))
    required = tuple(name for name, optional in params.items() if not optional)
    return Meta(*map(texts.get, _KNOWN[:4]), required, tuple(name for name, optional in params.items() if optional))  # type: ignore[call-arg, arg-type]


def check_comments(tree: Tree, known: Collection[str], report: Report) -> None:
    """`total // 50` is `total` and a comment, which is never what its author meant."""
    for at, text, after_value in tree.comments:
        if after_value and text.startswith("//") and len(text) < 200:
            found = re.fullmatch(_DIVISOR, re.sub(r"(?<=\w)\[[^\]]*+\]", "", text))
            names = re.findall(rf"(?<![.\w])({tokens.WORD})(\()?", found[1]) if found else ()
            if found and all(name in (FUNCTIONS if call else known) for name, call in names):
                hint = "write floor(a / b), or use # for a comment"
                report.error(at, "floor-division", "// starts a comment and does not divide", hint)
