"""The credentials in a request, which a server may quote back."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from qplan.policy.credentials import credentials_in
from qplan.policy.redaction import secrets_in_headers
from qplan.values.maybe_json import structure_or_text

from .requests import Request


def credentials_of(request: Request, body: Any) -> list[str]:
    """`body` is the plan's value, of which the request has only the bytes."""
    return [*_in_url(request), *_in_headers(request.headers), *_in_body(body, request)]


def _in_url(request: Request) -> Iterator[str]:
    url = request.url
    for name, value in url.params.multi_items():
        yield from secrets_in_headers({name: value})  # A query names its credentials as headers do: `key`, `auth`.
    if url.userinfo:
        yield url.password or url.username
        yield b64encode(f"{url.username}:{url.password}".encode()).decode()  # It is sent as a header.


def _in_headers(headers: dict[str, str]) -> Iterator[str]:
    yield from secrets_in_headers(headers)
    for cookie in headers.get("cookie", "").split(";"):
        yield cookie.partition("=")[2].strip()
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            yield password or user


def _in_body(body: Any, request: Request) -> Iterator[str]:
    if type(body) is str:
        is_form = "x-www-form-urlencoded" in request.headers.get("content-type", "").lower()
        body = dict(parse_qsl(body)) if is_form else structure_or_text(body)
    return credentials_in(body)
