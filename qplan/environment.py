"""What a host offers to plans: its modules, limits and permissions."""

from __future__ import annotations

from dataclasses import dataclass, field

from .modules.registry import ModuleRegistry
from .policy.limits import Limits
from .policy.permissions import Permissions


@dataclass(frozen=True)
class Environment:
    """A registry, limits and permissions as one value, to pass as `environment=`.

    >>> from qplan import validate
    >>> offline = Environment(limits=Limits(timeout=30))
    >>> validate('http get url="https://example.com"', environment=offline).ok
    False
    >>> validate('http get url="https://example.com"', environment=offline, permissions=Permissions(net=["*"])).ok
    True
    """

    registry: ModuleRegistry = field(default_factory=ModuleRegistry)
    limits: Limits = Limits()  # noqa: RUF009 (it is frozen)
    permissions: Permissions = Permissions()  # noqa: RUF009

    def __post_init__(self) -> None:
        for name, kind in (("registry", ModuleRegistry), ("limits", Limits), ("permissions", Permissions)):
            value = getattr(self, name)
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be a {kind.__name__}(…), not {type(value).__name__}")
