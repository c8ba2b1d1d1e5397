"""`plan.effects`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from ..check.effects import Touched, touched_by
from ..check.facts import Checked
from .records import Flow


class Effects(Touched):
    """What a plan may touch, and the outside data that can get there."""

    _find_flows: Callable[[], Iterable[Flow]]

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        """The outside data that can reach each change, and each call with a URL. It is worked out on first use."""
        return tuple(self._find_flows())

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON."""
        touched = {name: list(names) for name, names in self._asdict().items()}
        return touched | {"flows": [flow.to_dict() for flow in self.flows]}

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(sorted({*self.reads, *self.writes}))


def effects_of(checked: Checked, find_flows: Callable[[], Iterable[Flow]]) -> Effects:
    effects = Effects(*touched_by(checked))
    effects._find_flows = find_flows
    return effects
