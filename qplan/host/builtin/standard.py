"""qplan's own HTTP module and providers, as modules that a bundle can configure."""

from __future__ import annotations

import inspect
from typing import Any

from ...settings import read_config


async def mount_http(coordinator: Any, config: dict[str, Any]) -> None:
    """`tool-http`: the standard `http` module, with `headers` by host."""
    from qplan.stdlib_modules.http import Http

    hosts = read_config(config, ["headers"])["headers"].fields()
    headers = {host: {name: each.text() for name, each in inner.fields().items()} for host, inner in hosts.items()}
    await coordinator.mount("tools", Http(headers))


async def mount_openai(coordinator: Any, config: dict[str, Any]) -> None:
    """`provider-openai-chat`: its config holds the arguments of `OpenAIChat`."""
    from ...planner.providers import OpenAIChat

    await _mount_provider(coordinator, OpenAIChat, config)


async def mount_anthropic(coordinator: Any, config: dict[str, Any]) -> None:
    """`provider-anthropic-chat`: its config holds the arguments of `AnthropicChat`."""
    from ...planner.providers import AnthropicChat

    await _mount_provider(coordinator, AnthropicChat, config)


async def _mount_provider(coordinator: Any, kind: Any, config: dict[str, Any]) -> None:
    setting = read_config(config, [*inspect.signature(kind).parameters, "priority"])
    arguments = {name: value for name, value in config.items() if name != "priority"}  # The session applies that.
    await coordinator.mount("providers", kind(**arguments | {"model": setting["model"].text()}))
