"""The credentials among a run's params and variables, told by their names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .redaction import is_credential_name


def credentials_in(value: Any, is_credential: bool = False) -> Iterator[str]:
    """The texts and whole numbers in a value that stand, at any depth, under the name of a credential.

    >>> list(credentials_in({"user": "ada", "db": {"password": "open-sesame"}}))
    ['open-sesame']
    """
    if type(value) is dict:
        for name, inner in value.items():
            yield from credentials_in(inner, is_credential or is_credential_name(name))
    elif type(value) is list:
        for inner in value:
            yield from credentials_in(inner, is_credential)
    elif is_credential and type(value) in (str, int):
        yield str(value)
