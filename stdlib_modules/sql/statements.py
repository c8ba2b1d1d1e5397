"""A plan's statement and params as SQLAlchemy takes them."""

import re
from typing import Any

from sqlalchemy import TextClause, bindparam, text

from qplan import ModuleError

#: Text, quoted names, comments and casts are passed over, since a colon in them starts no parameter.
_PIECE = re.compile(
    r"""
    (?P<inert> \bE'(?:[^'\\]|\\.)*+' | '[^']*+' | "[^"]*+" | --[^\n]*+ | /\*.*?(?:\*/|\Z)
        | (?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?:(?P=tag)|\Z) | :: )
    | \b(?P<negated>NOT\s++)?IN\s*+(?P<open>\(\s*+)?:(?P<list>[^\W\d]\w*+)(?(open)\s*+\))
    | (?<![\w\]]):(?P<name>[^\W\d]\w*+)
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


class Statement:
    """With `has_arrays`, a list after IN is passed as one array, which unlike a list of values may be empty."""

    def __init__(self, sql: str, has_arrays: bool) -> None:
        self._has_arrays = has_arrays
        #: Its parameters.
        self._names: dict[str, None] = {}
        #: Those that follow IN.
        self._lists: set[str] = set()
        #: What looks like a parameter inside quotes.
        self._quoted: set[str] = set()
        escaped = _PIECE.sub(self._escaped, sql)
        #: The lists that become a parameter for each item.
        self.expanded = set() if has_arrays else self._lists
        self.clause: TextClause = text(escaped).bindparams(*(bindparam(name, expanding=True) for name in self.expanded))

    def _escaped(self, found: re.Match[str]) -> str:
        if inert := found["inert"]:
            if inert.startswith("'"):
                self._quoted.update(re.findall(r":(\w+)", inert))
            return inert.replace(":", "\\:")
        name = found["list"] or found["name"]
        self._names[name] = None
        if not found["list"]:
            return f":{name} "
        self._lists.add(name)
        if self._has_arrays:
            return f"<> ALL(:{name})" if found["negated"] else f"= ANY(:{name})"
        return f"{found['negated'] or ''}IN :{name} "

    def values(self, params: dict[str, Any]) -> dict[str, Any]:
        """The value of each parameter. After IN, it is a list."""
        if absent := [name for name in self._names if name not in params]:
            raise ModuleError(f"the statement has :{absent[0]}; add {absent[0]} to 'params'", retry=False)
        if quoted := [name for name in params if name in self._quoted and name not in self._names]:
            message = (
                f":{quoted[0]} is inside quotes, where it is plain text; write it bare, and put any % in its value"
            )
            raise ModuleError(message, retry=False)
        values = {name: params[name] for name in self._names}
        return values | {name: [values[name]] for name in self._lists if type(values[name]) is not list}
