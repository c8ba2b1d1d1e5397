"""The credentials among a run's params and variables, told by their names."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import Any
from urllib.parse import quote, quote_plus

from .redaction import HIDDEN, hide_secrets

_CREDENTIAL = re.compile(
    r"(^|_)(pass(w(or)?d|phrase|code)|pwd|secrets?|cred(ential)?s|credential|auth(orization)?|cookies?|jwt|bearer"
    r"|(api|access|auth|refresh|session)?token|(db|smtp|imap|mail|admin|user)_?pass|(db|admin|user)password"
    r"|(api|private|secret|access|auth|license|signing|encryption|master|app|ssh|subscription)_?keys?)"
    r"(_?\d+|_(value|header))?$"
)
#: These tokens only say where to go on.
_POSITION = re.compile(r"(^|_)(page|paging|pagination|next|continuation|cursor|sync|delta)_token$")
#: Credentials are looked for in settings and the like: objects and lists that are no deeper or larger than this.
_DEEPEST = 3
_LARGEST = 100
#: A message that cuts a long value short still shows this much of a credential, or more.
_TELLING_START = 12


@lru_cache(maxsize=1024)
def is_credential_name(name: str) -> bool:
    """Whether a param, variable or field of this name holds a credential.

    >>> [is_credential_name(name) for name in ("token", "slackToken", "DB_PASS", "key", "next_page_token", "tokens")]
    [True, True, True, False, False, False]
    """
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name[-60:]).lower()
    return _CREDENTIAL.search(words) is not None and _POSITION.search(words) is None


def credentials_in(value: Any, is_credential: bool = False, depth: int = 0) -> Iterator[str]:
    """The texts and whole numbers that stand under the name of a credential in an object, or in those that it holds.

    >>> list(credentials_in({"user": "ada", "db": {"password": "open-sesame"}}))
    ['open-sesame']
    """
    if type(value) in (str, int):
        if is_credential:
            yield str(value)
    elif type(value) is dict and depth <= _DEEPEST and (depth == 0 or len(value) <= _LARGEST):
        for name, inner in value.items():
            is_secret = is_credential or is_credential_name(str(name))
            # In `each token in words` it is a word of a text, which must not be hidden wherever it stands.
            if not (name == "token" and type(inner) is str and inner.isalpha() and len(inner) <= _TELLING_START):
                yield from credentials_in(inner, is_secret, depth + 1)
    elif type(value) is list and is_credential and depth <= _DEEPEST:
        for inner in value[:_LARGEST]:
            yield from credentials_in(inner, is_credential, depth + 1)


class Credentials:
    """Hides these values: as they are, escaped for a URL or in quotes, or cut short.

    >>> Credentials(["open sesame"]).in_value({"url": "/?q=open%20sesame", "password": "pin", "n": 1})
    {'url': '/?q=[hidden]', 'password': '[hidden]', 'n': 1}
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        self._spellings = {spelling for secret in secrets for spelling in _spellings(secret)}

    def in_text(self, text: str) -> str:
        text = hide_secrets(text, self._spellings)
        for secret in self._spellings:
            if len(secret) > _TELLING_START and secret[:_TELLING_START] in text:
                text = _without_cut(text, secret)
        return text

    def in_value(self, value: Any, by_name: bool = True, is_credential: bool = False) -> Any:
        """With `by_name`, whatever stands under the name of a credential is hidden too."""
        if type(value) is dict:
            return {
                name: self.in_value(inner, by_name, is_credential or (by_name and is_credential_name(name)))
                for name, inner in value.items()
            }
        if type(value) is list:
            return [self.in_value(inner, by_name, is_credential) for inner in value]
        if is_credential and type(value) in (str, int) and value != "":
            return HIDDEN
        return self.in_text(value) if type(value) is str and self._spellings else value


def _spellings(secret: str) -> set[str]:
    data = secret.encode(errors="replace")
    in_json = {json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    in_urls = {quote(data), quote(data, safe=""), quote_plus(data)}
    as_typed = {secret, secret.strip(), secret.removeprefix("Bearer "), repr(secret)[1:-1]}
    return as_typed | in_urls | in_json | {each.replace("/", "\\/") for each in in_json}


def _without_cut(text: str, secret: str) -> str:
    """Hide each start of the secret that ends where a quotation does."""
    start = secret[:_TELLING_START]
    hidden, *parts = text.split(start)
    for part in parts:
        shared = sum(1 for _ in takewhile(bool, map(eq, part, secret[_TELLING_START:])))
        rest = part[shared:]
        hidden += HIDDEN + rest if rest[:1] in ("", "…", "'", '"') else start + part
    return hidden
