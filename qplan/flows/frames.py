"""Which function's body the walk is in. A body is walked anew for each call, with slots of that call's own."""

from __future__ import annotations

from bisect import bisect_left

from ..check.facts import Checked
from ..syntax import nodes as n

#: The characters of function bodies that one walk goes through. Nested calls can multiply, and this keeps it linear.
MOST_WALKED = 300_000


class Body:
    """What is known of the plan's own body, or of a function's, for all its calls."""

    def __init__(self, checked: Checked) -> None:
        self.checked = checked
        reads = checked.facts.reads
        #: The ids of the steps whose result or error something reads.
        self.read_steps = {read.step for read in reads.values()}
        # A target of which only a part is set is read too.
        symbols = checked.resolved.symbols.items()
        targets = [(node, each) for node, each in symbols if type(node) is n.Target and node not in reads]
        self._targets = sorted((node.start, each.slot) for node, each in targets if not each.is_local)

    def set_in(self, node: n.Node) -> list[str]:
        """The slots of the variables that a statement sets as a whole."""
        first, last = (bisect_left(self._targets, (offset, "")) for offset in (node.start, node.end))
        return [slot for _, slot in self._targets[first:last]]


class Frame:
    """The plan's own body, or one call of a function."""

    def __init__(self, body: Body, prefix: str = "") -> None:
        self.body = body
        self.checked = body.checked
        #: Starts the slot of each of its variables.
        self.prefix = prefix

    def slot(self, target: n.Name) -> str:
        return self.prefix + self.checked.resolved.symbols[target].slot

    def called(self, call: n.Node, body: Body) -> Frame:
        return Frame(body, f"{self.prefix}{call.start}/")
