"""What a plan asks of `http`."""

from typing import Any, NamedTuple

Fields = dict[str, Any] | None
#: An object, or its JSON text.
Headers = dict[str, Any] | str | None


class Arguments(NamedTuple):
    method: str
    url: str
    query: Fields = None
    headers: Headers = None
    body: Any = None
    #: In milliseconds, for the whole call.
    timeout: float | None = None
    #: That of the reply, whatever it says itself.
    encoding: str | None = None
