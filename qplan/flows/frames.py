"""Which function's body the walk is in. A body is walked anew for each call, with slots of that call's own."""

from __future__ import annotations

from ..check.facts import Checked
from ..syntax import nodes as n

#: The characters of function bodies that one walk goes through. Nested calls can multiply, and this keeps it linear.
MOST_WALKED = 300_000


class Frame:
    """The plan's own body, or one call of a function."""

    def __init__(self, checked: Checked, prefix: str = "") -> None:
        self.checked = checked
        #: Starts the slot of each of its variables.
        self.prefix = prefix

    def slot(self, target: n.Name) -> str:
        return self.prefix + self.checked.resolved.symbols[target].slot

    def called(self, call: n.Node, body: Checked) -> Frame:
        return Frame(body, f"{self.prefix}{call.start}/")
