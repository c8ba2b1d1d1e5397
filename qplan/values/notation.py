"""The type notation of the module listing, read back into JSON Schema."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from ..spelling import suggest

Schema = dict[str, Any]

_LISTED = {"text": "string", "int": "integer", "number": "number", "bool": "boolean", "null": "null", "list": "array"}
#: The listing's words, and those that a writer who thinks in JSON Schema or Python would use.
_TYPES = _LISTED | {name: name for name in (*_LISTED.values(), "object")} | {"str": "string", "float": "number"}
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*+'|-?\d++(?:\.\d++)?(?!\w)|\w[\w-]*+|\S""")
_DEEPEST = 20


def schema_from_text(text: str) -> Schema:
    """The JSON Schema for a type in the listing's notation, or for a JSON Schema's text. Raises `ValueError`.

    >>> schema_from_text("[{name: text, stars?: int}]")["items"]
    {'type': 'object', 'properties': {'name': {'type': 'string'}, 'stars': {'type': 'integer'}}, 'required': ['name']}
    >>> schema_from_text('"yes"|"no"')
    {'type': 'string', 'enum': ['yes', 'no']}
    """
    with suppress(ValueError, RecursionError):
        if type(written := json.loads(text)) is dict:
            return written
    reader = _Reader(text)
    schema = reader.union(0)
    reader.expect("")
    return schema


class _Reader:
    def __init__(self, text: str) -> None:
        #: In reverse, with "" for the end of the text.
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def union(self, depth: int) -> Schema:
        if depth > _DEEPEST:
            raise ValueError(f"it nests more than {_DEEPEST} levels deep")
        parts = [self._single(depth)]
        while self._skip("|"):
            parts.append(self._single(depth))
        values = [part["enum"][0] for part in parts if "enum" in part]
        parts = [part for part in parts if "enum" not in part]
        if values:
            # Structured output wants a type beside each enum.
            parts.insert(0, {"type": "string", "enum": values} if {*map(type, values)} == {str} else {"enum": values})
        return parts[0] if len(parts) == 1 else {"anyOf": parts}

    def expect(self, token: str) -> None:
        if not self._skip(token):
            raise ValueError(f"expected {_named(token)}, but found {_named(self._tokens[-1])}")

    def _single(self, depth: int) -> Schema:
        if self._skip("["):
            items = self.union(depth + 1)
            self.expect("]")
            return {"type": "array", "items": items}
        if self._skip("{"):
            return self._object(depth + 1)
        token = self._take("a type")
        if token[0] in "\"'-0123456789" or token in ("true", "false"):
            return {"enum": [_value(token)]}
        if token == "any":
            return {}
        if token not in _TYPES:
            raise ValueError(f"'{token[:40]}' is no type: {suggest(token, [*_LISTED, 'object', 'any'], 'types')}")
        schema = {"type": _TYPES[token]}
        if self._skip("<"):
            schema["format"] = self._take("a format")
            self.expect(">")
        return schema

    def _object(self, depth: int) -> Schema:
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        while not self._skip("}"):
            if self._skip("["):
                for token in ("key", "]", ":"):
                    self.expect(token)
                schema["additionalProperties"] = self.union(depth)
            else:
                token = self._take("a field's name")
                name = _value(token) if token[0] in "\"'" else token
                if name in schema["properties"]:
                    raise ValueError(f"the field '{name}' stands twice")
                if not self._skip("?"):
                    schema["required"].append(name)
                self.expect(":")
                schema["properties"][name] = self.union(depth)
            if self._tokens[-1] != "}":
                self.expect(",")
        return schema

    def _take(self, what: str) -> str:
        token = self._tokens[-1]
        if len(token) < 2 and not token.isalnum():
            raise ValueError(f"expected {what}, but found {_named(token)}")
        return self._tokens.pop()

    def _skip(self, token: str) -> bool:
        is_next = self._tokens[-1] == token
        if is_next:
            self._tokens.pop()
        return is_next


def _value(token: str) -> Any:
    try:
        return token[1:-1] if token[0] == "'" else json.loads(token)
    except ValueError:
        raise ValueError(f"{_named(token)} is no JSON value") from None


def _named(token: str) -> str:
    return f"'{token[:40]}'" if token else "the end"
