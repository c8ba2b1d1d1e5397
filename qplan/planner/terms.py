"""The words of a request or of a module's text that are worth searching for.

A request seldom uses a tool's own verb, and BM25 knows no synonyms. So each common verb also stands for its kind of
action. The lists are English; other languages are matched word for word.
"""

from __future__ import annotations

import re

_STOP_WORDS = """
    a an the this that these those of in on at to for from by with into over under about as and or is are was were be
    been do does did has have had it its i we you our your their there some any all one please can could would should
    want need someone somebody something s
"""
_ACTIONS = {
    "read": "get list show see view fetch read retrieve display describe download check what which who how details",
    "create": "create add new make open insert register publish post submit upload start define put store save reply",
    "update": "update edit change modify set rename replace patch write save store close move",
    "delete": "delete remove erase drop revoke destroy discard clear purge",
    "search": "search find query lookup",
    "stop": "stop cancel abort terminate kill halt disable deactivate",
    "run": "run trigger execute dispatch launch invoke retry rerun start enable activate",
    "send": "send notify share forward",
}
#: Phrases and short forms, as the words that a tool's text would have.
_SPELLINGS = {
    "get rid of": "delete",
    "throw away": "delete",
    "look up": "get",
    "look for": "search",
    "set up": "create",
    "shut down": "stop",
    "turn off": "disable",
    "turn on": "enable",
    "my": "my user",
    "me": "me user",
    "repo": "repository",
    "repos": "repository",
    "org": "organization",
    "orgs": "organization",
    "pr": "pull request",
    "prs": "pull request",
    "db": "database",
    "dir": "directory",
    "folder": "folder directory",
    "config": "configuration",
    "info": "information",
    "msg": "message",
    "mail": "email",
    "newest": "latest",
}

_IGNORED = frozenset(_STOP_WORDS.split())
_SPELLED = re.compile(rf"\b(?:{'|'.join(_SPELLINGS)})\b")
_VERBS = {action: frozenset(verbs.split()) for action, verbs in _ACTIONS.items()}


def words_of(text: str) -> list[str]:
    """The words of a text or an id, in lower case.

    >>> words_of("crm.findHTTPLogs by_day")
    ['crm', 'find', 'http', 'logs', 'by', 'day']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    return re.findall(r"[^\W_]+", spaced.casefold())


def terms_of(text: str) -> list[str]:
    """
    >>> terms_of("Get rid of the repo")
    ['delete', 'repository']
    """
    spelled = _SPELLED.sub(lambda found: _SPELLINGS[found[0]], " ".join(words_of(text)))
    return [word for word in spelled.split() if word not in _IGNORED]


def actions_of(terms: list[str]) -> list[str]:
    """The kinds of action that the first verb among some terms may stand for.

    >>> actions_of(["shop", "removes", "open", "orders"])
    ['delete']
    """
    for term in terms:
        if actions := [action for action, verbs in _VERBS.items() if term in verbs or term.removesuffix("s") in verbs]:
            return actions
    return []


def is_verb(term: str) -> bool:
    return any(term in verbs for verbs in _VERBS.values())
