"""Calls to which the plan now gives other arguments than the journal holds, and which a person may accept."""

from __future__ import annotations

from typing import NamedTuple

from ..records import MOST_LISTED, StoreError, handle
from ..sqlite.database import Entry
from ..sqlite.journal import Held, Journal


class Difference(NamedTuple):
    entry: Entry
    #: Of the arguments as they are now.
    signature: str
    text: str
    is_of_format_1: bool


class Differences:
    """The replay carries on past a difference, in every branch, so that one report has them all."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.found: list[Difference] = []
        #: The id of a report that a person has accepted.
        self.accepted: str | None = None
        #: Whether a branch was held back. Once the differences are accepted, it takes another pass to go on.
        self.has_held = False

    def before_new_work(self) -> None:
        if self.found and not self._keep_if_accepted():
            self.has_held = True
            raise Held

    def settle(self) -> None:
        """At the end of a pass, set the journal's fault if there are differences that nobody has accepted."""
        if self.found and not self._journal.fault and not self._keep_if_accepted():
            self._journal.fault = self._report(self._report_id())

    def _report_id(self) -> str:
        return handle(" ".join(sorted(each.entry.id + each.signature for each in self.found)))

    def _keep_if_accepted(self) -> bool:
        if self.accepted is None or self._report_id() != self.accepted:
            return False
        for each in self.found:
            each.entry.facts["signature"] = each.signature
            self._journal.stage(each.entry)
        self.found = []
        return True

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
