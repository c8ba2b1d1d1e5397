"""The module `hooks-log`: one line of JSON for each event."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from ...policy.redaction import Redactor, secrets_in
from ...settings import read_config
from ...spelling import closest
from ..hooks import CALL_EVENTS
from ..layer import RUN_EVENTS
from ..wiring import protect
from .hook_redact import REDACTOR

_EVENTS = ("session:start", "session:end", "prompt:submit", "prompt:complete", *RUN_EVENTS, *CALL_EVENTS)
#: What is logged without `values`: which call or step it was, but nothing that went in or came out.
_OUTLINE = {
    *("timestamp", "session_id", "run_id", "tool_name", "operation", "tool_call_id", "line", "step"),
    *("title", "status", "attempt", "target", "error"),
}
#: Before the usual hooks, so that a call which they deny is logged too, but after redaction.
_PRIORITY = -800


async def mount(coordinator: Any, config: dict[str, Any]) -> None:
    """`path` is the file to add to, or else standard error. `values` adds arguments and results."""
    setting = read_config(config, ("path", "events", "values"))
    with_values = setting["values"].flag()
    default_redactor = Redactor(secrets_in(coordinator.config))
    for each in setting["events"].items():
        if each.text() not in _EVENTS and ":" not in each.text():
            raise each.error(f"is not an event: write one such as {closest(each.text(), _EVENTS) or 'tool:pre'}")
    file = _opened(coordinator, setting["path"].path()) if "path" in config else None

    def log(event: str, data: dict[str, Any]) -> None:
        kept = {key: value for key, value in data.items() if value is not None and (with_values or key in _OUTLINE)}
        redactor = coordinator.get_capability(REDACTOR) or default_redactor
        print(json.dumps({"event": event} | redactor.value(kept), default=repr), file=file or sys.stderr, flush=True)

    for event in [each.text() for each in setting["events"].items()] or _EVENTS:
        coordinator.hooks.register(event, log, priority=_PRIORITY, name="hooks-log")


def _opened(coordinator: Any, path: Path) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", encoding="utf-8")
    coordinator.register_cleanup(file.close)
    protect(coordinator, path)
    return file
