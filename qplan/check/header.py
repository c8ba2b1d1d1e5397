"""A plan's `@` lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..keywords import CONSTANTS, RESERVED
from ..spelling import closest
from ..syntax import nodes as n
from ..syntax.tokens import identifier
from .report import Report

_KNOWN = ("title", "summary", "version", "since", "params", "id")


class Meta(NamedTuple):
    """What a plan says of itself. `params` must be passed; `optional_params` are null when absent."""

    title: str | None = None
    summary: str | None = None
    version: str | None = None
    since: str | None = None
    params: tuple[str, ...] = ()
    optional_params: tuple[str, ...] = ()
    #: Its id as a module of other plans.
    id: str | None = None


def read_header(lines: tuple[n.HeaderLine, ...], report: Report) -> Meta:
    texts: dict[str, str] = {}
    is_optional: dict[str, bool] = {}
    for line in lines:
        if line.name == "params":
            is_optional |= _read_params(line, report)
        elif line.name == "look":  # The planner reads this mark.
            if re.search("->|;|=", line.value):
                report.error(line, "meta", "@look takes up the rest of its line", "put it on a line of its own")
        elif line.name in _KNOWN:
            texts[line.name] = line.value
        elif match := closest(line.name, _KNOWN):
            report.error(line, "meta", f"there is no @{line.name}", f"did you mean @{match}?")
        else:
            report.warn(line, "meta", f"@{line.name} is ignored", "a plan takes @" + ", @".join(_KNOWN))
    required = tuple(name for name in is_optional if not is_optional[name])
    optional = tuple(name for name in is_optional if is_optional[name])
    return Meta(**texts, params=required, optional_params=optional)


def _read_params(line: n.HeaderLine, report: Report) -> dict[str, bool]:
    """Each param, with whether it is optional."""
    params = {}
    for word in re.findall(r"""[^\s,"']+""", line.value):
        name = identifier(word.removesuffix("?"))
        params[name] = word.endswith("?")
        if not name.isidentifier() or name.lower() in RESERVED or name.lower() in CONSTANTS:
            report.error(line, "meta", f"'{word[:60]}' cannot be a param's name", 'write @params "city, days?"')
    return params
