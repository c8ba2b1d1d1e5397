"""The review of a run's changes in the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments

from ..changes import Change
from ..policy.credentials import Credentials, credentials_in
from ..tooling.review_table import LONGEST_VALUE, review_table
from .questions import NobodyToAsk, can_prompt, prompt

_WIDTH_IN_A_PIPE = 120


def without_credentials_of(variables: Mapping[str, Any], changes: Iterable[Change]) -> list[Change]:
    """The changes, with the value of each variable that is named like a credential hidden."""
    credentials = Credentials(credentials_in(dict(variables)))
    return [change._replace(arguments=credentials.in_value(change.arguments, by_name=False)) for change in changes]


def show_changes(changes: Sequence[Change], *, longest: int | None = LONGEST_VALUE, to_stdout: bool = False) -> bool:
    """Print the table, and tell whether some value in it is cut short."""
    console = Console(stderr=not to_stdout)
    table = review_table(changes, console.width if console.is_terminal else _WIDTH_IN_A_PIPE, longest)
    if console.color_system is None:  # Working out styles that are not shown would double the time.
        segments = [Segment(f"{table}\n")]
    else:
        segments = [segment for line in table.lines for segment in line.render(console, "\n")]
    console.print(Segments(segments), crop=False)
    return table.is_cut


class TerminalReviewer:
    """Shows the changes on standard error and, unless `yes`, asks. With no terminal to ask in, it refuses them."""

    def __init__(self, yes: bool, params: Mapping[str, Any]) -> None:
        self._params = params
        self._yes = yes

    async def __call__(self, changes: Sequence[Change]) -> bool:
        changes = without_credentials_of(self._params, changes)
        is_cut = show_changes(changes)
        if self._yes:
            return True
        if not can_prompt():
            raise NobodyToAsk("nothing was changed, as there is no terminal to ask in: pass --yes to approve")
        answer = await prompt(f"Approve? [y/N{', or w for the whole values' * is_cut}] ")
        if is_cut and answer.lower() == "w":
            show_changes(changes, longest=None)
            answer = await prompt("Approve? [y/N] ")
        return answer.lower() in ("y", "yes")
