"""YAML as OpenAPI defines it: version 1.2, with the values of JSON and no others.

PyYAML's own loaders follow 1.1, in which the choices `no` and `on` are booleans and `2022-11-28` is a date. They also
put no bound on nesting or on what aliases stand for. So the values are built here, from its parser's events.
"""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from ..settings import yaml_hint

_DEEPEST = 200
#: Each alias counts as all the values that it stands for. GitHub's document has a twentieth of this.
_MOST_VALUES = 5_000_000
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")


def parse_yaml(text: str) -> Any:
    """Raises a `ValueError` that starts with the line."""
    builder = _Builder(text)
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: not valid YAML: {error.problem}{yaml_hint(text, line)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(int(error.character))), 0)) + 1
        raise ValueError(f"line {line}: remove the control character") from None


class _Builder:
    def __init__(self, text: str) -> None:
        self._next_event = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text).get_event
        #: The value of each anchor, and how many values it holds.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def document(self) -> Any:
        self._next_event()  # The start of the stream.
        if type(self._next_event()) is yaml.StreamEndEvent:
            return None
        value = self._value(self._next_event(), 0)
        self._next_event()  # The end of the document.
        if type(event := self._next_event()) is not yaml.StreamEndEvent:
            raise _error(event, "a second document starts here; keep one in a file")
        return value

    def _value(self, event: Any, depth: int) -> Any:
        count_before = self._count
        self._count += 1
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._aliased(event)
        if depth > _DEEPEST:
            raise _error(event, f"it is nested more than {_DEEPEST} deep")
        if kind is yaml.ScalarEvent:
            value = _scalar(event)
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := self._next_event()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        fields = {}
        while type(key := self._next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise _error(key, "a key must be text")
            fields[key.value] = self._value(self._next_event(), depth)
        merged = fields.pop("<<", [])
        for inherited in merged if type(merged) is list else [merged]:
            if type(inherited) is dict:
                fields = inherited | fields
        return fields

    def _aliased(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"*{event.anchor} does not follow a finished anchor of that name")
        value, count = self._anchors[event.anchor]
        self._count += count
        if self._count > _MOST_VALUES:
            raise _error(event, f"with its aliases it has more than the limit of {_MOST_VALUES:,} values")
        return value


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or str(event.tag).endswith(":str"):
        return text
    if text in _WORDS:
        return _WORDS[text]
    return json.loads(text) if _NUMBER.fullmatch(text) else text


def _error(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")
