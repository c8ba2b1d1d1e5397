"""The modules `context-memory` and `context-file`, which hold a session's conversation."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from copy import deepcopy
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...files import replace_file
from ...settings import Setting, read_config, short_path
from ..errors import MountError
from ..protocols import Message
from ..wiring import protect

_CHARACTERS_A_TOKEN = 4
_MAX_TOKENS = 100_000


class MemoryContext:
    """A conversation that lasts as long as its session."""

    def __init__(self, max_tokens: float = _MAX_TOKENS) -> None:
        self.max_tokens = max_tokens
        self._messages: list[Message] = []
        self._system_prompt: Callable[[], Awaitable[str]] | None = None

    async def set_system_prompt_factory(self, factory: Callable[[], Awaitable[str]]) -> None:
        """What it gives goes in front of each request, and is not stored."""
        self._system_prompt = factory

    async def add_message(self, message: Message) -> None:
        self._messages.append(deepcopy(message))

    async def get_messages(self) -> list[Message]:
        return deepcopy(self._messages)

    async def get_messages_for_request(self, token_budget: int | None = None, provider: Any = None) -> list[Message]:
        """The system messages, and as many whole turns from the end as fit. The last turn always does."""
        messages = [{"role": "system", "content": await self._system_prompt()}] if self._system_prompt else []
        messages += await self.get_messages()
        excess = sum(map(_size, messages)) - (token_budget or self.max_tokens) * _CHARACTERS_A_TOKEN
        start = 0
        for turn in [index for index, message in enumerate(messages) if message.get("role") == "user"]:
            if excess > 0:
                excess -= sum(_size(each) for each in messages[start:turn] if each.get("role") != "system")
                start = turn
        return [each for index, each in enumerate(messages) if index >= start or each.get("role") == "system"]

    async def set_messages(self, messages: list[Message]) -> None:
        self._messages = deepcopy(messages)

    async def clear(self) -> None:
        await self.set_messages([])


class FileContext(MemoryContext):
    """A conversation in a file of JSON lines that only its owner can read."""

    def __init__(self, path: Path, max_tokens: float = _MAX_TOKENS) -> None:
        super().__init__(max_tokens)
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = path.read_bytes().split(b"\n") if path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._messages.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                if number < len(lines):  # a last line without its end is a write that a crash cut short
                    raise MountError(f"{short_path(path)}, line {number} is not a message: mend or delete it") from None
        if lines and lines[-1]:  # The file must end in a line end, or the next message would join the last.
            self._rewrite(self._messages)

    async def add_message(self, message: Message) -> None:
        self.path.touch(mode=0o600)
        with self.path.open("ab") as file:
            file.write(_as_lines([message]))
        await super().add_message(message)

    async def set_messages(self, messages: list[Message]) -> None:
        self._rewrite(messages)
        await super().set_messages(messages)

    def _rewrite(self, messages: list[Message]) -> None:
        self.path.touch(mode=0o600)
        replace_file(self.path, _as_lines(messages))


async def mount_memory(coordinator: Any, config: dict[str, Any]) -> None:
    await coordinator.mount("context", MemoryContext(_max_tokens(read_config(config, ["max_tokens"]))))


async def mount_file(coordinator: Any, config: dict[str, Any]) -> None:
    """`path` is a folder, with a file for each session id."""
    setting = read_config(config, ["path", "max_tokens"])
    folder = setting["path"].path() if "path" in config else Path(".qplan", "sessions").absolute()
    path = folder / f"{quote(coordinator.session_id, safe='')}.jsonl"
    protect(coordinator, path)
    await coordinator.mount("context", FileContext(path, _max_tokens(setting)))


def _max_tokens(config: Setting) -> float:
    return _MAX_TOKENS if config["max_tokens"].value is None else config["max_tokens"].number()


def _size(message: Message) -> int:
    return len(json.dumps(message, default=_jsonable, ensure_ascii=False))


def _jsonable(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def _as_lines(messages: list[Message]) -> bytes:
    return "".join(json.dumps(message, default=_jsonable) + "\n" for message in messages).encode()
