"""What a document says of one operation, short of its schemas. This much is read for all of them at once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .document import Document, OpenApiError, list_at, object_at

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
#: A `{name}` in a path or in a server's URL.
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_LOCATIONS = ("path", "query", "header")


class Body(NamedTuple):
    media_type: str
    is_required: bool
    #: The media type's entry, with its `schema` and `encoding`.
    content: Mapping[str, Any]


class Endpoint(NamedTuple):
    method: str
    path: str
    operation_id: str
    description: str
    #: The parameter objects for the path, the query and the headers.
    parameters: list[Mapping[str, Any]]
    body: Body | None
    #: The response objects for a success.
    responses: list[Any]
    servers: list[Any]


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower().endswith(("/json", "+json"))


def operations_in(document: Document) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    """The method, the path and the path's item, for each operation."""
    for path, item in object_at(document.root, "paths").items():
        if str(path).startswith("/") and item is not None:
            try:
                resolved = document.resolved(item)
            except OpenApiError as error:
                raise OpenApiError(f"{document.name}, path {path!r}: {error}") from None
            yield from ((method.upper(), path, resolved) for method in resolved if method in _METHODS)


def read_endpoint(document: Document, method: str, path: str, item: Mapping[str, Any]) -> Endpoint:
    """Raises `OpenApiError` if no request could be made of it."""
    operation = document.resolved(item[method.lower()])
    texts = [str(operation.get(key) or "").strip() for key in ("summary", "description")]
    return Endpoint(
        method=method,
        path=path.partition("#")[0],  # Some documents tell two operations on one path apart by a fragment.
        operation_id=str(operation.get("operationId") or "_".join(re.findall(r"\w+", f"{method.lower()} {path}"))),
        description="\n\n".join(filter(None, dict.fromkeys(texts))) or f"{method} {path}",
        parameters=_parameters(document, path, [*list_at(item, "parameters"), *list_at(operation, "parameters")]),
        body=_body(document.resolved(operation["requestBody"])) if operation.get("requestBody") else None,
        responses=_successes(object_at(operation, "responses")),
        servers=list_at(operation, "servers") or list_at(item, "servers") or list_at(document.root, "servers"),
    )


def _parameters(document: Document, path: str, listed: list[Any]) -> list[Mapping[str, Any]]:
    """A later one takes the place of an earlier one. Each placeholder in the path is one, declared or not."""
    found: dict[tuple[str, str], Mapping[str, Any]]
    found = {("path", name): {"name": name, "in": "path"} for name in PLACEHOLDER.findall(path)}
    for parameter in map(document.resolved, listed):
        location = parameter.get("in")
        name = parameter.get("name")
        if location == "cookie":
            continue
        if location not in _LOCATIONS or not isinstance(name, str):
            raise OpenApiError(f"the parameter {str(name)[:60]!r} needs a 'name', and 'in: path', 'query' or 'header'")
        if location == "path" and parameter.get("style", "simple") != "simple":
            raise OpenApiError(f"qplan has only the style 'simple' for a path parameter such as {name[:60]!r}")
        if location != "path" or (location, name) in found:
            found[location, name.lower() if location == "header" else name] = parameter
    return list(found.values())


def _body(request_body: Mapping[str, Any]) -> Body | None:
    """Of the media types that the server takes, the one that keeps most of a value."""
    content = object_at(request_body, "content")
    offered = sorted(content, key=lambda each: (not is_json(each), each != FORM, each != MULTIPART))
    if not offered:
        return None
    media_type = "application/json" if "*" in offered[0] and offered[0].startswith(("*", "application")) else offered[0]
    return Body(media_type, request_body.get("required") is True, object_at(content, offered[0]))


def _successes(responses: Mapping[Any, Any]) -> list[Any]:
    return [response for status, response in responses.items() if str(status).startswith("2")]
