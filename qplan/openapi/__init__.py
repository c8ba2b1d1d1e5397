"""The operations of an OpenAPI document as modules."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from ..files import PathName
from ..modules.description import Module, Operation
from ..values.text import visible
from .document import Document, OpenApiError, load_document
from .endpoints import Endpoint, operations_in, read_endpoint
from .operations import operation_of
from .service import Service

__all__ = ["OpenApiError", "openapi_modules"]

logger = logging.getLogger("qplan.openapi")


def openapi_modules(
    document: PathName | Mapping[str, Any],
    name: str = "api",
    base_url: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> list[Module]:
    """A module `name.operationId` for each operation of an OpenAPI 3 document: a JSON or YAML file, or a dict.

    `base_url` takes the place of the document's servers. `headers` go with each request, and no plan sees them.
    Raises `OpenApiError`. An operation that cannot be called is left out with a warning.

    >>> document = {"openapi": "3.1.0", "paths": {"/orders": {"get": {"operationId": "orders/list"}}}}
    >>> [module.id for module in openapi_modules(document, name="shop", base_url="https://shop.example.com")]
    ['shop.orders_list']
    """
    if not re.fullmatch(r"(?!\d)\w+(?:[-.]\w+)*", name):
        raise OpenApiError(f"{name!r} cannot start a module's id: name the API with a word, such as 'shop'")
    loaded = load_document(document)
    service = Service(loaded, name, base_url, headers or {})
    endpoints = _endpoints(loaded)
    return [_module(f"{name}.{word}", endpoint, service) for word, endpoint in zip(_words(endpoints), endpoints)]


def _endpoints(document: Document) -> list[Endpoint]:
    endpoints = []
    for method, path, item in operations_in(document):
        try:
            endpoints.append(read_endpoint(document, method, path, item))
        except OpenApiError as error:
            logger.warning("%s", visible(f"{document.name}: {method} {path} is left out: {error}"))
    if not endpoints:
        raise OpenApiError(f"{document.name} has no operation under 'paths' that can be called")
    return endpoints


def _words(endpoints: list[Endpoint]) -> list[str]:
    """The last part of each module's id. Of two that would be the same, one that had to be respelled gets a number."""
    words = [re.sub(r"\W", "_", each.operation_id) for each in endpoints]
    wanted = set(words)
    taken = set()
    for index in sorted(range(len(words)), key=lambda index: words[index] != endpoints[index].operation_id):
        word = words[index]
        number = 1
        while words[index] in taken or (number > 1 and words[index] in wanted):
            number += 1
            words[index] = f"{word}_{number}"
        taken.add(words[index])
    return words


def _module(module_id: str, endpoint: Endpoint, service: Service) -> Module:
    operations = _OnFirstUse(partial(operation_of, module_id, endpoint, service))
    return Module(module_id, endpoint.description, "", operations, None, False, endpoint)


class _OnFirstUse(Mapping[str | None, Operation]):
    """The one operation of a module, whose schemas are read only when it is asked for."""

    def __init__(self, make: Callable[[], Operation]) -> None:
        self._operation = cache(make)

    def __getitem__(self, word: str | None) -> Operation:
        if word is not None:
            raise KeyError(word)
        return self._operation()

    def __iter__(self) -> Iterator[None]:
        return iter([None])

    def __len__(self) -> int:
        return 1
