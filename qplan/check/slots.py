"""The names under which a run keeps its state. No name is a Python identifier, so none can shadow a helper."""

from __future__ import annotations

VARIABLE, RESULT, ERROR = "$", "#", "!"


def variable(name: str) -> str:
    return VARIABLE + name


def result(step: str) -> str:
    return RESULT + step


def error(step: str) -> str:
    return ERROR + step


def bound(step: str, name: str) -> str:
    """Set once `->` has bound the variable in this run of the step."""
    return f"?{step} {name}"


def last(step: str) -> str:
    """The value of the step's latest action."""
    return f"={step}"


def local(at: int, name: str) -> str:
    """A comprehension's variable."""
    return f"{name}@{at}"


def yields(at: int) -> str:
    """What the `each` at this offset has yielded so far."""
    return f"^{at}"


#: The number of the step that a jump is on its way to, or 0.
JUMP = ">"
