"""The names under which a run keeps its state. None is a Python identifier, so none can hide a helper."""

from __future__ import annotations

# The first character of a slot says what it holds.
VARIABLE = "$"
RESULT = "#"
ERROR = "!"

#: The number of the step that a jump is on its way to, or 0.
JUMP = ">"
#: The value of a function.
RETURNED = "<"


def variable(name: str) -> str:
    return VARIABLE + name


def own_text(variable: str) -> str:
    """True while the variable in this slot holds text that the plan itself made."""
    return f"'{variable}"


def result(step: str) -> str:
    return RESULT + step


def error(step: str) -> str:
    return ERROR + step


def bound(step: str, name: str) -> str:
    """Set once `->` has bound the variable since the step was last entered."""
    return f"?{step} {name}"


def last(step: str) -> str:
    """The value of the step's latest action."""
    return f"={step}"


def completed(step: str) -> str:
    """True once the present try of a step with an `undo` has reached its end or a `return`."""
    return f"+{step}"


def local(offset: int, name: str) -> str:
    """The variable that a comprehension declares at this offset."""
    return f"{name}@{offset}"


def invariant(offset: int, number: int) -> str:
    """A value that is the same in every turn of the loop at this offset."""
    return f"&{offset} {number}"


def yields(offset: int) -> str:
    """What the `each` at this offset has yielded so far."""
    return f"^{offset}"
