"""Finding the modules that fit a request in words, by BM25 as SQLite's FTS5 computes it."""

from __future__ import annotations

import re
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..modules.description import Module, Operation
from .terms import actions_of, is_verb, terms_of

#: An operation's id, its first sentence, and the rest of its text. Each has a table of its own, since FTS5 would let a
#: long text make a match in the id count for less.
_TABLES = ("names", "summaries", "details")
_DETAILS_WEIGHT = 0.4
#: A common verb counts for less than other words. The right kind of action multiplies the score instead.
_VERB_WEIGHT = 0.2
_RIGHT_ACTION = 1.5
#: A request with no known verb, such as "recent orders", is somewhat more likely to be for a read.
_LIKELY_ACTION = 1.15
#: The score grows by up to this part as the request covers more of an id or a first sentence. So "delete a
#: repository" comes before "delete a repository's webhook" for a request that names no webhook.
_COVERED = 1.0
#: It also grows with each term that is found there, so that two common words count for more than one rare one.
_EACH_TERM = 2.0
_MOST_TERMS = 64
_LONGEST_TEXT = 2000


class Index:
    """A full-text index of modules, in memory. Any thread may search it.

    >>> from qplan import ModuleRegistry
    >>> Index(ModuleRegistry().descriptions()).search("sorting lists", 1)
    ['list']
    """

    def __init__(self, modules: Iterable[Module]) -> None:
        import sqlite3  # A prompt that has room for every module needs no index.

        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        operations = [(module, each) for module in modules for each in module.operations.values()]
        rows = [_terms(module, operation) for module, operation in operations]
        self._ids = [module.id for module, _ in operations]
        self._actions = [{*actions_of(name), *actions_of(summary)} for name, summary, _ in rows]
        self._lengths = [[len({term for term in text if not is_verb(term)}) or 1 for text in row[:2]] for row in rows]
        for column, table in enumerate(_TABLES):
            self._database.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(text, tokenize='porter unicode61')")
            texts = [(number, " ".join(row[column])) for number, row in enumerate(rows)]
            self._database.executemany(f"INSERT INTO {table} (rowid, text) VALUES (?, ?)", texts)

    def search(self, request: str, most: int) -> list[str]:
        """The ids of the modules that share a word with the request, best first."""
        terms = [*dict.fromkeys(terms_of(request[:_LONGEST_TEXT]))][:_MOST_TERMS]
        scores: dict[int, float] = defaultdict(float)
        in_name: Counter[int] = Counter()
        in_summary: Counter[int] = Counter()
        for term in terms:
            names, summaries, details = (self._matches(table, term) for table in _TABLES)
            weight = _VERB_WEIGHT if is_verb(term) else 1
            if not is_verb(term):
                in_name.update(names.keys())
                in_summary.update(summaries.keys())
            for number in {*names, *summaries, *details}:
                best = max(names.get(number, 0), summaries.get(number, 0))
                scores[number] += weight * (best + _DETAILS_WEIGHT * details.get(number, 0))
        actions = actions_of(terms)
        boost = _RIGHT_ACTION if actions else _LIKELY_ACTION
        for number in scores:
            name_length, summary_length = self._lengths[number]
            covered = max(in_name[number] / name_length, in_summary[number] / summary_length)
            scores[number] *= 1 + _COVERED * min(covered, 1)
            scores[number] *= 1 + _EACH_TERM * max(in_name[number], in_summary[number])
            if not self._actions[number].isdisjoint(actions or ["read"]):
                scores[number] *= boost
        ranked = sorted(scores, key=lambda number: (-scores[number], number))
        return [*dict.fromkeys(self._ids[number] for number in ranked)][:most]

    def _matches(self, table: str, term: str) -> dict[int, float]:
        """The BM25 score of each row that has the term. FTS5 gives it with a minus sign."""
        query = f"SELECT rowid, -rank FROM {table} WHERE {table} MATCH ?"
        with self._lock:
            return dict(self._database.execute(query, (f'"{term}"',)))


def _terms(module: Module, operation: Operation) -> list[list[str]]:
    """The terms for each table."""
    text = (operation.description or module.description).strip()[:_LONGEST_TEXT]
    summary, *details = re.split(r"(?<=\.)\s|\n\n", text, maxsplit=1)
    if operation.description and operation.description != module.description:
        details.append(module.description[:_LONGEST_TEXT])
    for name, parameter in operation.parameters.items():
        details += [name, *map(str, parameter.choices[:20])]
    return [terms_of(operation.label), terms_of(summary), terms_of(" ".join(details))]
