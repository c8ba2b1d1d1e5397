"""What a failed HTTP call may have done, and whether it is worth another try."""

from typing import Any

_READS = {"GET", "HEAD", "OPTIONS"}
#: The statuses that give a change another address, at which it has yet to be made.
MOVED = {301, 302, 307, 308}
#: The server errors that refuse a request whole. After any other, such as a proxy's 524, the work may have been done.
_REFUSING = {501, 503, 505, 506, 507, 508, 510, 511, 529}
#: The client errors that may pass: a timeout, a conflict, a lock, too early and too many requests.
_PASSING = {408, 409, 423, 425, 429}


class Doubt:
    """Follows one call, to tell at any moment whether the server may have made its change."""

    def __init__(self, method: str) -> None:
        self.is_change = method not in _READS
        self.may_have_acted = False
        self.is_redirected = False

    async def trace(self, event: str, _details: Any) -> None:
        """For httpcore's `trace` extension. An error's type does not say whether the request had gone out."""
        if self.is_change and event.endswith("send_request_headers.started"):
            self.may_have_acted = True

    def redirected(self) -> None:
        """From here on nothing clears the doubt, since the first server may have acted before it redirected.

        A 303 says that it has. A 307 says that it has not, but some frameworks send it in the place of a 303.
        """
        self.is_redirected = True

    def answered(self, status: int) -> None:
        """Note the status of the last reply."""
        is_refusal = status in MOVED or 400 <= status < 500 or status in _REFUSING
        if is_refusal and not self.is_redirected:
            self.may_have_acted = False


def is_worth_a_retry(status: int) -> bool:
    return status >= 500 or status in _PASSING
