"""Where each argument goes in a request, and how it is spelled there."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ..errors import ModuleError
from ..values.budget import paced, reserve
from ..values.plain import measure
from ..values.text import to_json, to_text
from .document import object_at
from .endpoints import FORM, MULTIPART, PLACEHOLDER, Endpoint, is_json

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


@dataclass
class Layout:
    """The keys and names here are those of a plan's arguments."""

    endpoint: Endpoint
    accept: str
    #: False if an empty reply stands for null.
    may_be_text: bool = False
    #: The document's parameter object for each argument that is one.
    parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The field of the body for each argument that is one.
    fields: dict[str, str] = field(default_factory=dict)
    #: The argument that is the whole body.
    body: str | None = None
    #: The arguments that name files to send.
    files: set[str] = field(default_factory=set)
    pages: str | None = None

    def body_fields(self, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
        """The body as an object, or None if none is to be sent."""
        in_body = [name for name in arguments if name not in self.parameters and name != self.pages]
        if not in_body and not (self.endpoint.body and self.endpoint.body.is_required):
            return None
        return {self.fields.get(name, name): arguments[name] for name in in_body}

    def given(self, location: str, arguments: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Any]]:
        """The parameters in one part of the request, with their values. Null leaves one out."""
        for name, parameter in self.parameters.items():
            if parameter["in"] == location and (value := arguments.get(name)) is not None:
                measure(value)
                yield parameter, to_json(value) if any(map(is_json, object_at(parameter, "content"))) else value


def path_of(layout: Layout, arguments: Mapping[str, Any]) -> str:
    """A value is escaped so that it stays within its segment, unless GitHub's `x-multi-segment` allows more."""
    escaped = {
        parameter["name"]: ",".join(
            quote(part, safe="/" if parameter.get("x-multi-segment") is True else "")
            for part in _parts(value, parameter)
        )
        for parameter, value in layout.given("path", arguments)
    }
    for name in PLACEHOLDER.findall(layout.endpoint.path):
        if not escaped.get(name):
            raise ModuleError(f"'{name}' is a part of the path, so it cannot be empty or null", retry=False)
    return PLACEHOLDER.sub(lambda found: escaped[found[1]], layout.endpoint.path)


def query_of(layout: Layout, arguments: Mapping[str, Any]) -> str:
    return "&".join(pair for how, value in layout.given("query", arguments) for pair in _pairs(how["name"], value, how))


def headers_of(layout: Layout, arguments: Mapping[str, Any]) -> dict[str, str]:
    return {how["name"]: ",".join(_parts(value, how)) for how, value in layout.given("header", arguments)}


def body_of(layout: Layout, arguments: Mapping[str, Any], files: Mapping[str, bytes]) -> tuple[str, Any] | None:
    """The content type, and the body as `http` takes it. `files` has the content of each file by its path."""
    body = layout.endpoint.body
    value: Any = arguments.get(layout.body) if layout.body else layout.body_fields(arguments)
    if body is None or value is None:
        return None
    measure(value)
    if layout.body in layout.files:
        return body.media_type, files[value]
    if is_json(body.media_type):
        return body.media_type, to_json(value)
    if body.media_type == FORM and type(value) is dict:
        styles = object_at(body.content, "encoding")
        return FORM, "&".join(
            pair for name in value for pair in _form_field(name, value[name], object_at(styles, name))
        )
    if body.media_type == MULTIPART and type(value) is dict:
        return _multipart(value, {layout.fields[name] for name in layout.files}, files)
    return body.media_type, to_text(value)


def _parts(value: Any, how: Mapping[str, Any]) -> list[str]:
    """The texts that the style `simple` puts commas between."""
    if type(value) is dict and how.get("explode") is True:
        return [f"{name}={to_text(inner)}" for name, inner in value.items()]
    if type(value) is dict:
        value = [part for pair in value.items() for part in pair]
    return [to_text(item) for item in (value if type(value) is list else [value]) if item is not None]


def _form_field(name: str, value: Any, how: Mapping[str, Any]) -> Iterator[str]:
    """With no style, an object in a form is JSON."""
    return _pairs(name, to_json(value) if type(value) is dict and not {"style", "explode"} & {*how} else value, how)


def _pairs(name: str, value: Any, how: Mapping[str, Any]) -> Iterator[str]:
    """The escaped `name=value`s of a query or form, by the `style` and `explode` in `how`."""
    style = how.get("style", "form")
    if value is None:
        return
    if type(value) not in (list, dict):
        yield f"{quote(name, safe='')}={quote(to_text(value), safe='')}"
    elif style == "deepObject":
        reserve(len(name) * len(value), 3)
        for key, inner in paced(list(value.items() if type(value) is dict else enumerate(value)), 30):
            yield from _pairs(f"{name}[{key}]", inner, how)
    elif how.get("explode", style == "form"):
        for key, inner in value.items() if type(value) is dict else [(name, value)]:
            for item in paced(inner if type(inner) is list else [inner], 30):
                yield from _pairs(key, to_json(item) if type(item) in (list, dict) else item, how)
    else:
        separator = _SEPARATORS.get(str(style), ",")
        yield f"{quote(name, safe='')}={separator.join(quote(part, safe='') for part in _parts(value, how))}"


def _multipart(fields: Mapping[str, Any], file_fields: set[str], files: Mapping[str, bytes]) -> tuple[str, bytes]:
    import httpx

    parts: list[tuple[str, tuple[str | None, bytes]]] = []
    for name, value in fields.items():
        for item in value if type(value) is list else [value]:
            if name in file_fields:
                parts.append((name, (os.path.basename(item), files[item])))
            elif item is not None:
                parts.append((name, (None, to_text(item).encode())))
    request = httpx.Request("POST", "", files=parts)
    return request.headers.get("content-type", FORM), request.read()
