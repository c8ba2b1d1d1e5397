"""The module `hooks-approve`: a person approves each call that changes something."""

from __future__ import annotations

import logging
from fnmatch import fnmatchcase
from typing import Any

from ...modules.untyped import OP_KEYS
from ...settings import read_config
from ...spelling import closest
from ..errors import MountError
from ..protocols import HookResult
from ..wiring import registry_for

logger = logging.getLogger("qplan.hooks")

#: The capability that holds the patterns under `deny` and `ask`.
_GUARDED = "qplan.guarded"
#: After the usual hooks, so that nobody is asked about a call that one of them denies.
_PRIORITY = 900


async def mount(coordinator: Any, config: dict[str, Any]) -> None:
    """`deny`, `ask` and `allow` list calls, such as `email`, `email reply` or `git.*`. The strictest match wins."""
    setting = read_config(config, ("deny", "ask", "allow"))
    rules = {
        kind: [" ".join(each.text().split()) for each in inner.items()] for kind, inner in setting.fields().items()
    }

    def approve(event: str, data: dict[str, Any]) -> HookResult | None:
        tool = data["tool_name"]
        label = _label(data)

        def listed(kind: str) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in rules.get(kind, ()) for name in (tool, label))

        if listed("deny"):
            return HookResult("deny", reason="it is under `deny` in the config of hooks-approve")
        is_harmless = data.get("read_only") or data.get("harmless")
        insists = getattr(data.get("tool_obj"), "require_approval", False) is True
        if listed("ask") or insists or not (is_harmless or listed("allow")):
            return HookResult("ask_user", approval_prompt=f"Allow '{label}'?")
        return None

    coordinator.hooks.register("tool:pre", approve, priority=_PRIORITY, name="hooks-approve")
    coordinator.register_capability(_GUARDED, [*rules.get("deny", ()), *rules.get("ask", ())])


def on_session_ready(coordinator: Any) -> None:
    """A rule that is misspelled guards nothing. One that resembles no tool may be for one that is mounted later."""
    modules = registry_for(coordinator).descriptions()
    names = [name for each in modules for name in (each.id, *(f"{each.id} {word}" for word in each.words))]
    takes_any_word = {each.id for each in modules if each.op_key and not each.words}
    for pattern in coordinator.get_capability(_GUARDED):
        if any(fnmatchcase(name, pattern) for name in names) or pattern.partition(" ")[0] in takes_any_word:
            continue
        with_server = next((name for name in names if name.endswith(f".{pattern}")), None)
        if meant := with_server or closest(pattern, names):
            raise MountError(f"the rule '{pattern}' matches no tool: did you mean '{meant}'?")
        logger.warning("the rule '%s' of hooks-approve matches no tool so far", pattern)


def _label(data: dict[str, Any]) -> str:
    """A call's tool and operation. Other orchestrators than ours give the operation only among the arguments."""
    arguments = data.get("tool_input") or {}
    word = data.get("operation") or next((arguments[key] for key in OP_KEYS if key in arguments), None)
    return f"{data['tool_name']} {word}" if isinstance(word, str) else str(data["tool_name"])
