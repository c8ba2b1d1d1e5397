"""What passes through Temporal. Its own JSON would sort an object's keys, whose order a plan can see."""

from __future__ import annotations

import zlib
from typing import Any

from ...values.json_numbers import dumps_stored, loads_stored

WORKFLOW, CHECK, CALL = "qplan", "qplan.check", "qplan.call"
#: Goes with each run, so that a later release can tell how to replay it.
FORMAT = 2
#: A server takes 2 MiB in one payload, unless it is set up for more.
LARGEST = 1_900_000
#: A server ends a run whose history passes 50 MiB. The rest is for small results in flight, and for the outcome.
MOST_HISTORY_BYTES = 40_000_000
#: The details of a heartbeat while a call waits for its module's pacing. Otherwise they are the reply's size, or 0.
QUEUED = -1
_COMPRESSED_FROM = 64_000


def pack(value: Any, compress: bool = True) -> bytes:
    data = dumps_stored(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")
    return zlib.compress(data, 1) if compress and len(data) >= _COMPRESSED_FROM else data


def unpack(data: bytes) -> Any:
    # No JSON text starts as zlib's header does.
    return loads_stored((zlib.decompress(data) if data.startswith(b"x") else data).decode(errors="surrogatepass"))


def too_large(what: str, data: bytes, most: int = LARGEST) -> str:
    return (
        f"{what} {len(data):,} bytes when compressed, and Temporal carries at most {most:,}: "
        "keep the data in a file or a database, and pass its name"
    )
