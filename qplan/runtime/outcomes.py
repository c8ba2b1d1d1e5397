"""Whether a call is done, not done or in doubt, and whether it may be made again.

Retries, resumes, replans and Temporal all decide that here.
"""

from __future__ import annotations

import json
from enum import Enum
from typing import Any

from ..errors import PlanFailed, PlanWaiting
from ..modules.description import Operation

_canonical_json = json.JSONEncoder(sort_keys=True).encode


class Outcome(Enum):
    NOT_DONE = "not done"
    #: It may have had its effect, and there is no result to go on with.
    IN_DOUBT = "in doubt"
    DONE = "done"


def may_repeat(operation: Operation, outcome: Outcome = Outcome.IN_DOUBT) -> bool:
    """Whether a call with this outcome may be made again, though neither the plan nor a person asked for that."""
    return outcome is Outcome.NOT_DONE or operation.traits.idempotent or not operation.is_change


def outcome_of(error: BaseException) -> Outcome:
    """The outcome of a call that its module had, and that ended in this error.

    Only the module can say that it did nothing: by an error of its own, or by asking a person first.
    """
    did_nothing = isinstance(error, PlanWaiting) or (isinstance(error, PlanFailed) and not error.in_doubt)
    return Outcome.NOT_DONE if did_nothing else Outcome.IN_DOUBT


class Delivery:
    """Whether a call has reached its module. The module's part of the call runs in `with delivery:`.

    A call can also end before that (it is refused, or cancelled in a queue) or after it (a layer rejects its result).
    """

    __slots__ = ("_acted_before", "may_have_acted")

    def __init__(self) -> None:
        self.may_have_acted = False

    def __enter__(self) -> None:
        self._acted_before = self.may_have_acted
        self.may_have_acted = True

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and outcome_of(error) is Outcome.NOT_DONE:
            self.may_have_acted = self._acted_before

    def outcome(self, error: BaseException) -> Outcome:
        """The outcome of the whole call, layers included, given that it ended in this error."""
        in_doubt = self.may_have_acted or getattr(error, "in_doubt", False)
        return Outcome.IN_DOUBT if in_doubt else Outcome.NOT_DONE


def signature(operation: Operation, arguments: dict[str, Any]) -> str:
    """The same for two calls exactly if they ask the same of the same operation. Stored runs hold these."""
    import hashlib  # It is slow to load, and most runs need no signature.

    text = _canonical_json([operation.label, arguments])
    return hashlib.sha256(text.encode()).hexdigest()[:32]
