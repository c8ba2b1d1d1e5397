"""Compares what a plan asks for in a replay on Temporal with what it asked for the first time.

A `pure` module and the plan's own code run again in every replay. If they now give other values, a stored result would
pass for that of another call, and the run would leave out some changes and make others twice.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..records import MOST_LISTED, digest, handle, preview

#: A client knows a worker's refusal to go on from any other failure by these first words.
HELD = "nothing was repeated, but this worker cannot go on"
#: This failure only makes the worker read the history again.
OUT_OF_DATE = "another worker has taken the run further"


class SentCall(NamedTuple):
    """A call as an activity was given it."""

    id: str
    line: int
    module: str
    operation: str | None
    arguments: dict[str, Any]

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.module, self.operation]))

    @property
    def digest(self) -> str:
        return digest(json.dumps([self.id, self.label, self.arguments], sort_keys=True), 16)

    def __str__(self) -> str:
        return f"`{self.label}` {preview(self.arguments)}"


def sent_call(request: dict[str, Any]) -> SentCall:
    return SentCall(*(request[name] for name in SentCall._fields))


class Differences:
    """Those that one worker has found in one run."""

    def __init__(self) -> None:
        #: The differences in values, each under an id that stands for it and all those before it.
        self._found: dict[str, str] = {}
        self._last_id = ""
        self._accepted_ids: set[str] = set()
        #: A difference that nobody can accept, as the stored run cannot be followed past it.
        self._dead_end: str | None = None
        #: Set if a history of format 1 has calls that were made after this worker read it.
        self.is_out_of_date = False

    def compare(self, stored: SentCall, replayed: SentCall) -> None:
        if (stored.id, stored.label) != (replayed.id, replayed.label):
            self.refuse(f"line {replayed.line} calls {replayed}, where line {stored.line} called {stored}")
        elif stored.digest != replayed.digest:
            self.note(
                f"line {replayed.line} calls {replayed}, where it called {stored}", stored.digest + replayed.digest
            )

    def note(self, text: str, identity: str) -> None:
        """A difference that a person may accept. The replay carries on to the end of the history, to find them all."""
        self._last_id = handle(self._last_id + identity)
        self._found[self._last_id] = text

    def refuse(self, text: str) -> None:
        self._dead_end = self._dead_end or text

    def accept(self, last_id: str) -> None:
        self._accepted_ids.add(last_id)

    def check(self, is_replaying: bool) -> None:
        """Raises if the run must not go on here. Any error but the SDK's own fails the task, and not the run."""
        if self.is_out_of_date:
            raise RuntimeError(OUT_OF_DATE)
        if self._dead_end:
            raise RuntimeError(held(self._dead_end))
        if self._found and not is_replaying and self._last_id not in self._accepted_ids:
            raise RuntimeError(self._report())

    def _report(self) -> str:
        texts: list[str] = []
        for found_id, text in self._found.items():
            texts.append(text)
            if found_id in self._accepted_ids:
                texts.clear()
        if len(texts) > MOST_LISTED:
            texts[MOST_LISTED:] = [f"and {len(texts) - MOST_LISTED:,} more"]
        return (
            f"{held(*texts)} Or, if these stand for the same thing, keep what is stored and go on: resume with "
            f"--accept {self._last_id}, or accept={self._last_id!r}."
        )


def held(*reasons: str) -> str:
    lines = [f"{HELD}:", *(f"  {reason}" for reason in reasons)]
    return "\n".join([*lines, "A worker with the run's first modules takes it on."])
