"""Arguments back as they came."""

from typing import Any

from qplan import action_module


@action_module(pure=True, borrows=True, for_show=True, usage='echo name="Ada" n=1 -> record')
def echo(inputs: dict[str, Any]) -> dict[str, Any]:
    """Gives its arguments, whichever they are, as an object."""
    return inputs


MODULE = echo
