"""Reading an OpenAPI document within the limits, and following its references."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..errors import QPlanError
from ..files import PathName, read_text

MOST_BYTES = 50_000_000
_MOST_HOPS = 20
_JSON_RULES = " (JSON has no comments and no trailing commas)"


class OpenApiError(QPlanError):
    """An OpenAPI document, or a setting that goes with it, cannot be used."""


class Document(NamedTuple):
    #: For messages.
    name: str
    root: Mapping[str, Any]

    def target(self, reference: Any) -> Any:
        """What a `$ref` points to. None if that is missing, or in another file, which is never opened."""
        if not isinstance(reference, str) or not reference.startswith("#/"):
            return None
        node: Any = self.root
        for token in unquote(reference).split("/")[1:]:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(node, Mapping) else None
        return node

    def resolved(self, node: Any) -> Mapping[str, Any]:
        """An object of the document, such as a parameter, or the one that it refers to."""
        for _ in range(_MOST_HOPS):
            if not isinstance(node, Mapping):
                raise OpenApiError(f"{str(node)[:60]!r} stands where an object must")
            if "$ref" not in node:
                return node
            reference = node["$ref"]
            node = self.target(reference)
            if node is None:
                raise OpenApiError(f"{str(reference)[:100]!r} is not in the document; bundle it into one file")
        raise OpenApiError("its references go in a circle")


def object_at(node: Any, key: str) -> Mapping[str, Any]:
    """The object under a key. Documents in use have null, or worse, where they mean none."""
    found = node.get(key) if isinstance(node, Mapping) else None
    return found if isinstance(found, Mapping) else {}


def list_at(node: Any, key: str) -> list[Any]:
    found = node.get(key) if isinstance(node, Mapping) else None
    return found if isinstance(found, list) else []


def load_document(source: PathName | Mapping[str, Any]) -> Document:
    if isinstance(source, Mapping):
        name = "the document"
        root: Any = source
    elif isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{")):
        name = "the document"
        root = _parsed(source.removeprefix("\ufeff"), name)
    else:
        name = os.fspath(source)
        root = _parsed(_text_of(name), name)
    if isinstance(root, Mapping) and "swagger" in root:
        raise OpenApiError(f"{name} is Swagger 2.0: convert it to OpenAPI 3")
    if not isinstance(root, Mapping) or not str(root.get("openapi")).startswith("3"):
        raise OpenApiError(f"{name} is not an OpenAPI 3 document, which has a field such as `openapi: 3.1.0`")
    return Document(name, root)


def _text_of(path: str) -> str:
    if re.match("https?://", path, re.I):
        raise OpenApiError("the document must be a file, not a URL: download it first")
    with suppress(OSError):
        _refuse_past_the_limit(os.path.getsize(path), path)
    try:
        return read_text(path, most_bytes=MOST_BYTES)
    except QPlanError as error:
        raise OpenApiError(str(error)) from None


def _refuse_past_the_limit(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise OpenApiError(f"{name} is past the limit of {MOST_BYTES // 10**6} MB: keep only the paths that you need")


def _parsed(text: str, name: str) -> Any:
    _refuse_past_the_limit(len(text), name)
    try:
        if re.match(r'\s*(\{\s*"|//)', text):
            return json.loads(text)
        from .yaml_values import parse_yaml

        return parse_yaml(text)
    except json.JSONDecodeError as error:
        raise OpenApiError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}{_JSON_RULES}") from None
    except ValueError as error:
        raise OpenApiError(f"{name}, {error}") from None
    except RecursionError:
        raise OpenApiError(f"{name} is nested too deeply") from None
