"""The module `hooks-redact`: credentials in results and errors never reach the plan."""

from __future__ import annotations

import re
from typing import Any

from ...policy.redaction import Redactor, as_data, secrets_in
from ...settings import read_config
from ..protocols import HookResult

#: The capability that holds the session's `Redactor`.
REDACTOR = "qplan.redactor"
#: Before the usual hooks, so that they see no credentials either.
_PRIORITY = -900


async def mount(coordinator: Any, config: dict[str, Any]) -> None:
    """`secrets` lists further texts to hide, and `patterns` regular expressions."""
    setting = read_config(config, ("secrets", "patterns"))
    patterns = [re.escape(each.text()) for each in setting["secrets"].items() if each.text()]
    for each in setting["patterns"].items():
        try:
            patterns.append(re.compile(each.text()).pattern)
        except re.error as error:
            raise each.error(f"is not a regular expression: {error}") from None
    redactor = Redactor(secrets_in(coordinator.config), patterns)

    def redact(event: str, data: dict[str, Any]) -> HookResult | None:
        key = "result" if event == "tool:post" else "error"
        given = as_data(data.get(key))
        redacted = redactor.value(given)
        # Amplifier's loops send the model any result that a hook gives, in place of the tool's own text.
        return None if redacted == given else HookResult("modify", data=data | {key: redacted})

    for event in ("tool:post", "tool:error"):
        coordinator.hooks.register(event, redact, priority=_PRIORITY, name="hooks-redact")
    coordinator.register_capability(REDACTOR, redactor)
