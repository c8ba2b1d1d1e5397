"""How much a run may do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

#: The most calls that a plan may ask to have in flight.
MAX_CONCURRENCY = 10_000


class _Unset(int):
    """The `concurrency` of a host that has set none. It reads as any other number, but a plan may ask for more."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits of a run. All are on by default except `timeout`.

    >>> Limits(timeout=30).calls
    1000000
    """

    source_bytes: int = 2_000_000
    depth: int = 64
    iterations: int = 20_000_000
    calls: int = 1_000_000
    value_size: int = 50_000_000
    memory: int = 1_000_000_000
    concurrency: int = _Unset(100)
    timeout: float | None = None
    call_timeout: float | None = 300

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            seconds = name.endswith("timeout")
            if (value is None and seconds) or type(value) is _Unset:
                continue
            least = 0 if name in ("calls", "iterations") else 1e-9
            if type(value) not in (int, float) or not least <= value < 1e300 or not (seconds or value % 1 == 0):
                wanted = "a number of seconds above 0, or None" if seconds else "a whole number above 0"
                raise ValueError(f"the limit {name} must be {wanted}, not {value!r}")
            if not seconds:
                object.__setattr__(self, name, int(value))

    @property
    def caps_concurrency(self) -> bool:
        """Whether the host has set `concurrency`, which then holds whatever a plan asks for."""
        return type(self.concurrency) is not _Unset

    def to_dict(self) -> dict[str, Any]:
        """Plain data from which `Limits(**data)` makes the same limits."""
        return {name: value for name, value in vars(self).items() if type(value) is not _Unset}
