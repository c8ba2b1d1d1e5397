"""Recognising credentials, to keep them out of results, logs and errors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

HIDDEN = "[hidden]"

#: A shorter value is too likely to occur in ordinary text.
_SHORTEST = 6
#: In settings, where hiding too much costs little.
_SETTING = re.compile(r"(?i)(key|token|secret|passw(or)?d|pass|credentials?|authorization|cookie)$")
#: In headers, where the telling word may stand anywhere (`X-Auth-User`), unless the header only names a method.
_HEADER = re.compile(r"(?i)(auth|token|key|secret|cookie|password|session)(?!.*(type|method|mode|scheme|version)$)")
#: In data, where `key` and `next_page_token` are ordinary fields.
_FIELD = re.compile(
    r"(?i)(passw(or)?d|secret|authorization|cookie|(api|private|secret|access)[-_]?key"
    r"|(access|refresh|auth|api|session)[-_]?token)$"
)
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}"
    r"|(?<=://)[^\s/@:]{0,200}:[^\s/@]{1,200}(?=@)"
    r"|(?<![\w-])(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{20,}"
    r"|\bAKIA[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"
)


def secrets_in(settings: Any) -> Iterator[str]:
    """The values, at any depth of some settings, whose names say that they are secret."""
    if isinstance(settings, list):
        for inner in settings:
            yield from secrets_in(inner)
    elif isinstance(settings, Mapping):
        for name, inner in settings.items():
            if isinstance(inner, str) and _SETTING.search(str(name)):
                yield inner
                yield _token(inner)
            else:
                yield from secrets_in(inner)


def secrets_in_headers(headers: Mapping[str, object]) -> list[str]:
    """The credentials among some HTTP headers.

    >>> secrets_in_headers({"Authorization": "Bearer open-sesame", "X-Auth-Type": "simple", "Accept": "text/plain"})
    ['open-sesame']
    """
    return [_token(str(value)) for name, value in headers.items() if _HEADER.search(name) or _SETTING.search(name)]


def _token(credential: str) -> str:
    """The token in "Bearer token", or all of a credential that is one word."""
    return credential.strip().rpartition(" ")[2]


def hide_secrets(text: str, secrets: Iterable[str]) -> str:
    """The text without these secrets, and otherwise unchanged. For data, in which a guess would do harm.

    >>> hide_secrets("say open-sesame", ["open-sesame"])
    'say [hidden]'
    """
    for secret in sorted(secrets, key=len, reverse=True):  # longest first, as one may hold another
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return text


def as_data(value: Any) -> Any:
    """The fields of a pydantic model or of an object like one, such as a tool's result. Anything else as it is."""
    return value.model_dump() if hasattr(value, "model_dump") and not isinstance(value, type) else value


class Redactor:
    """Hides the given `secrets`, those in the environment, well-known kinds of key, and whatever `patterns` match.

    >>> Redactor(["open-sesame"]).value({"note": "say open-sesame", "password": "x"})
    {'note': 'say [hidden]', 'password': '[hidden]'}
    """

    def __init__(self, secrets: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self._secrets = {*secrets, *secrets_in(os.environ)}
        self._patterns = [_SHAPES, *map(re.compile, patterns)]

    def text(self, text: str) -> str:
        text = hide_secrets(text, self._secrets)
        for pattern in self._patterns:
            text = pattern.sub(HIDDEN, text)
        return text

    def value(self, value: Any) -> Any:
        value = as_data(value)
        if isinstance(value, Mapping):
            return {
                name: HIDDEN if inner and isinstance(inner, str) and _FIELD.search(str(name)) else self.value(inner)
                for name, inner in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value
