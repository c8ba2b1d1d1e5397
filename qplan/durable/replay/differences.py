"""Calls to which the plan now gives other arguments than the journal holds, and which a person may accept."""

from __future__ import annotations

from typing import NamedTuple

from ..records import MOST_LISTED, StoreError, handle
from ..sqlite.database import Entry
from ..sqlite.journal import Journal


class Difference(NamedTuple):
    entry: Entry
    #: Of the arguments as they are now.
    signature: str
    text: str
    is_of_format_1: bool


class Differences:
    """The replay carries on past a difference, so that one report has them all. `settle` comes before any new work."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.found: list[Difference] = []
        #: The id of a report that a person has accepted.
        self.accepted: str | None = None

    def settle(self) -> None:
        """Keep the stored calls if a person has accepted just these differences. Otherwise set the journal's fault."""
        journal = self._journal
        if not self.found or journal.fault:
            return
        report_id = handle(" ".join(sorted(each.entry.id + each.signature for each in self.found)))
        if report_id != self.accepted:
            journal.fault = self._report(report_id)
            return
        for each in self.found:
            each.entry.facts["signature"] = each.signature
            journal.stage(each.entry)
        self.found = []

    def _report(self, report_id: str) -> StoreError:
        texts = [each.text for each in self.found[:MOST_LISTED]]
        if len(self.found) > MOST_LISTED:
            texts.append(f"and {len(self.found) - MOST_LISTED:,} more")
        lines = [f"the run {self._journal.row.id} does not match its journal, and nothing was repeated:"]
        lines += [f"  {text}" for text in texts]
        if any(each.is_of_format_1 for each in self.found):
            lines.append("qplan 0.1.0 made these calls. It computed with doubles, and numbers are now decimal.")
        lines.append(
            "Resume it with the modules that it was started with. Or, if these stand for the same thing, keep what is "
            f"stored and go on: resume with --accept {report_id}, or accept={report_id!r}."
        )
        return StoreError("\n".join(lines))
