"""Finding the modules that fit a request in words, by BM25 as SQLite's FTS5 computes it."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Iterable

from ..modules.description import Module

#: How much a word counts in a module's id, in its first sentence, in the rest of its text, and in its arguments.
_WEIGHTS = (4.0, 4.0, 1.0, 0.5)
_MOST_WORDS = 64
_LONGEST_TEXT = 2000


def words_of(text: str) -> list[str]:
    """The words of a text or an id, in lower case.

    >>> words_of("crm.findHTTPLogs by_day")
    ['crm', 'find', 'http', 'logs', 'by', 'day']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    return re.findall(r"[^\W_]+", spaced.casefold())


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
        columns = "id UNINDEXED, name, summary, details, arguments"
        self._database.execute(f"CREATE VIRTUAL TABLE modules USING fts5({columns}, tokenize='porter unicode61')")
        self._database.executemany("INSERT INTO modules VALUES (?, ?, ?, ?, ?)", map(_row, modules))

    def search(self, request: str, most: int) -> list[str]:
        """The ids of the modules that share a word with the request, best first."""
        words = list(dict.fromkeys(words_of(request[:_LONGEST_TEXT])))[:_MOST_WORDS]
        if not words:
            return []
        query = " OR ".join(f'"{word}"' for word in words)
        ranked = "SELECT id FROM modules WHERE modules MATCH ? ORDER BY bm25(modules, 0, ?, ?, ?, ?), rowid LIMIT ?"
        with self._lock:
            return [name for (name,) in self._database.execute(ranked, (query, *_WEIGHTS, most))]


def _row(module: Module) -> list[str]:
    operations = module.operations.values()
    summary, *details = re.split(r"(?<=\.)\s|\n\n", module.description.strip()[:_LONGEST_TEXT], maxsplit=1)
    details += [each.description[:_LONGEST_TEXT] for each in operations if each.description != module.description]
    arguments = dict.fromkeys(name for each in operations for name in each.parameters)
    columns = [[module.id, *module.words], [summary], details, [*arguments]]
    return [module.id, *(" ".join(words_of(" ".join(column))) for column in columns)]
