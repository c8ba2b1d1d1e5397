"""The `{"mcpServers": …}` file that MCP clients share."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..settings import Setting, parse_json, read_settings_file
from ..spelling import closest, suggest
from ..trusted_arguments import TrustedArgument, read_trusted

McpConfig = str | os.PathLike[str] | Mapping[str, Any]

_TRANSPORTS = ("stdio", "http", "streamable-http", "streamable_http", "streamableHttp", "sse")
_KEYS = (
    *("command", "args", "env", "cwd", "url", "headers", "timeoutSeconds", "startupTimeoutSeconds"),
    *("disabled", "disabledTools", "excludeTools", "includeTools", "independentTools", "trustedArguments"),
)


@dataclass(frozen=True)
class Server:
    """How to reach one server: a `command` to start, or a `url`."""

    name: str
    place: str
    #: The file that declares it.
    file: Path | None
    timeout: float
    startup_timeout: float
    command: str | None = None
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    #: The only tools to offer, or None for all, and those to leave out.
    included: list[str] | None = None
    excluded: list[str] = field(default_factory=list)
    #: The tools that only read, and whose calls may start early.
    independent: list[str] = field(default_factory=list)
    trusted: tuple[TrustedArgument, ...] = ()

    @property
    def is_streamable(self) -> bool:
        """Whether it is on streamable HTTP, where each call has a request and a reply of its own."""
        return bool(self.url) and not self.sse

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)


def load_servers(config: McpConfig) -> dict[str, Server | None]:
    """The servers in a file, or in a mapping of the same form."""
    if isinstance(config, Mapping):
        return read_servers(Setting(dict(config)))
    file = Path(os.path.abspath(os.path.expanduser(config)))
    setting = parse_json(read_settings_file(file), file)
    if not setting.value or not isinstance(setting.value, dict):
        raise setting.error('holds no servers: write {"mcpServers": {"name": {"command": "…"}}}')
    return read_servers(setting)


def read_servers(setting: Setting) -> dict[str, Server | None]:
    """The servers by name, with None for one that is disabled. VS Code's `servers`, or no outer key, will do too."""
    fields = setting.fields()
    outer = next((fields[key] for key in ("mcpServers", "servers") if key in fields), setting)
    return {name: None if each["disabled"].flag() else _server(name, each) for name, each in outer.fields().items()}


def _server(name: str, setting: Setting) -> Server:
    if not name:
        raise setting.error("a server needs a name")
    for key, inner in setting.fields().items():
        # Other clients keep keys of their own here, so only what looks like a slip for one of ours is refused.
        match = closest(key, _KEYS)
        if key not in _KEYS and match and abs(len(match) - len(key)) < 3:
            raise inner.error(f"unknown key: did you mean '{match}'?")
    transport = setting["type"].optional_text() or setting["transport"].optional_text() or "stdio"
    if transport not in _TRANSPORTS:
        raise setting["type"].error(f"unknown transport: {suggest(transport, ('stdio', 'http', 'sse'), 'transports')}")
    command = setting["command"].optional_text()
    url = setting["url"].optional_text()
    if bool(command) == bool(url):
        raise setting.error('a server needs either "command" or "url", and belongs under "mcpServers"')
    if url:
        _check_url(url, setting["url"])
    if isinstance(setting["args"].value, str):
        raise setting["args"].error('must be a list with one text for each argument, such as ["-y", "server"]')
    cwd = setting["cwd"].path() if setting["cwd"].value else setting.folder
    if not cwd.is_dir():
        raise setting["cwd"].error("is not a folder")
    return Server(
        name,
        setting.place,
        setting.file,
        _seconds(setting["timeoutSeconds"]),
        _seconds(setting["startupTimeoutSeconds"]),
        str(setting["command"].path()) if command and os.path.dirname(command) else command,
        [each.text() for each in setting["args"].items()],
        {key: _word(each) for key, each in setting["env"].fields().items()},
        cwd,
        url,
        {key: _word(each).strip() for key, each in setting["headers"].fields().items()},
        transport == "sse",
        None if setting["includeTools"].value is None else [each.text() for each in setting["includeTools"].items()],
        [each.text() for key in ("disabledTools", "excludeTools") for each in setting[key].items()],
        [each.text() for each in setting["independentTools"].items()],
        read_trusted(setting["trustedArguments"]),
    )


def _check_url(url: str, setting: Setting) -> None:
    if not url.startswith(("http://", "https://")):
        raise setting.error("must start with https:// or http://")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise setting.error("is not a URL: check its host and port") from None


def _word(setting: Setting) -> str:
    return str(setting.value).lower() if isinstance(setting.value, bool) else setting.text()


def _seconds(setting: Setting) -> float:
    seconds = 60 if setting.value is None else setting.number()
    if not seconds > 0:
        raise setting.error("must be a number of seconds above 0")
    return seconds
