"""Keeping a request on the path of its own operation, whatever its arguments.

Escaping is not enough. Many servers decode `%2F` before they route, proxies fold `..`, and `/users/{id}` with the id
`me` is the path `/users/me`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from ..errors import ModuleError
from .document import Document
from .endpoints import PLACEHOLDER, Endpoint, operations_in


class Routes:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._by_start: dict[tuple[str, int, tuple[str, ...]], list[list[str]]] = {}

    @cached_property
    def _templates(self) -> dict[tuple[str, int], list[list[str]]]:
        """The segments of the document's paths, by method and by their number."""
        found = defaultdict(list)
        for method, path, _ in operations_in(self._document):
            segments = _segments(path.partition("#")[0])
            found[method, len(segments)].append(segments)
        return found

    def check(self, endpoint: Endpoint, path: str) -> None:
        """Raises unless `path`, the endpoint's with its placeholders filled, can only be taken for that."""
        if path == endpoint.path:
            return
        own = _segments(endpoint.path)
        as_sent = [unquote(each) for each in _segments(path)]
        decoded = [part for each in as_sent for part in re.split(r"[/\\]", each) if part]
        has_only_slashes = len(as_sent) < len(own) or not all(each.strip("/\\") for each in as_sent)
        if has_only_slashes or any(each.partition(";")[0] in (".", "..") for each in decoded):
            raise ModuleError(f"{unquote(path)[:200]!r} would lead out of {endpoint.path}", retry=False)
        fixed = next((at for at, each in enumerate(own) if PLACEHOLDER.search(each)), len(own))
        for segments in (as_sent, decoded):
            for other in self._starting_with(endpoint.method, len(segments), tuple(segments[:fixed])):
                if all(map(_matches, other, segments)) and _goes_before(other, own):
                    message = f"{unquote(path)[:200]!r} is the path of another operation, /{'/'.join(other)}"
                    raise ModuleError(f"{message}; call that one if you mean it", retry=False)

    def _starting_with(self, method: str, length: int, start: tuple[str, ...]) -> list[list[str]]:
        """The paths that match these first segments, which are the same in each call of an operation."""
        templates = self._templates.get((method, length))
        if templates is None:
            return []
        key = (method, length, start)
        if key not in self._by_start:
            self._by_start[key] = [each for each in templates if all(map(_matches, each, start))]
        return self._by_start[key]


def _segments(path: str) -> list[str]:
    return [each for each in path.partition("?")[0].split("/") if each]


def _matches(template: str, segment: str) -> bool:
    if not PLACEHOLDER.search(template):
        return template == segment
    start, *between, end = PLACEHOLDER.split(template)[::2]
    return segment.startswith(start) and segment.endswith(end) and all(each in segment for each in between)


def _goes_before(other: list[str], own: list[str]) -> bool:
    """Of two paths that match, a server takes the one that is first to spell out more of a segment."""
    return len(other) != len(own) or _fixed_lengths(other) > _fixed_lengths(own)


def _fixed_lengths(template: list[str]) -> list[int]:
    return [len(PLACEHOLDER.sub("", each)) for each in template]
