"""The world outside a run. It has accounts that calls change and read, and a ledger of every call that reached it."""

import zlib
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

#: The changes. `later` gives a future, `book` runs in a thread, and `put` is idempotent by its call id.
UNREPEATABLE = ("pay", "later", "book")
CHANGES = (*UNREPEATABLE, "put")
#: The reads, of which `peek` and `poll` are independent. A `poll` that fails moves its job on, as time would.
READS = ("look", "peek", "poll")


class Answer(NamedTuple):
    """One way for a call to go."""

    has_effect: bool = False
    in_doubt: bool = False
    retry: bool = True
    retry_after: float | None = None


ANSWERS = {
    "ok": Answer(has_effect=True),
    "busy": Answer(),
    "throttled": Answer(retry_after=0.03),
    "closed": Answer(retry_after=400),
    "refused": Answer(retry=False),
    # The reply is lost, or else the request. The caller cannot tell which.
    "doubt": Answer(has_effect=True, in_doubt=True),
    "lost": Answer(in_doubt=True),
    "hang": Answer(has_effect=True, in_doubt=True),
    # The call ends, with a result that is no JSON value.
    "junk": Answer(has_effect=True, in_doubt=True),
}


class Request(NamedTuple):
    """A call's tool and arguments."""

    tool: str
    #: The number of the statement.
    at: int
    #: A path. Each branch has one of its own, so that timing does not decide what a read gives.
    account: tuple[int, ...]
    #: The turns of the loops around it. Without them, several turns may make equal calls.
    turn: tuple[int, ...]
    n: int
    #: The names of its answers in turn, of which the last one repeats.
    does: str

    def __str__(self):
        return f"{self.tool} at={self.at} account={[*self.account]} turn={[*self.turn]} n={self.n}"


@dataclass(eq=False)
class Record:
    """One call that reached the world."""

    request: Request
    key: object
    answer: str
    value: int | None = None
    has_effect: bool = False
    has_ended: bool = False
    #: False once it is known that the run will make this call again. The new call then gets the same answer.
    counts: bool = True
    #: How often a reviewer had approved this request when it arrived.
    approvals: int = 0

    @property
    def is_in_doubt(self):
        return ANSWERS[self.answer].in_doubt or not self.has_ended

    def __str__(self):
        flags = {"effect": self.has_effect, "cut short": not self.has_ended, "made again": not self.counts}
        notes = ", ".join(name for name, is_set in flags.items() if is_set)
        return f"{self.request}: {self.answer} {self.value} ({notes}) {self.key}"


class World:
    def __init__(self):
        self.ledger: list[Record] = []
        self.approved: Counter[Request] = Counter()

    def note_approved(self, changes):
        for change in changes:
            given = {"turn": (), "does": "ok"} | change.arguments
            account, turn = tuple(given["account"]), tuple(given["turn"])
            self.approved[Request(change.module, given["at"], account, turn, given["n"], given["does"])] += 1

    def receive(self, request, key):
        """A call arrives. The answer of a `look` or `peek` goes by its account, however often it is made."""
        if request.tool in ("look", "peek"):
            position = self._balance(request.account)
        else:
            position = sum(record.counts for record in self.calls_like(request))
        answers = request.does.split()
        record = Record(request, key, answers[min(position, len(answers) - 1)], approvals=self.approved[request])
        self.ledger.append(record)
        return record

    def carry_out(self, record):
        """Read the account, or change it and make a receipt."""
        request = record.request
        if request.tool in READS:
            record.value = self._balance(request.account)
            record.has_effect = request.tool == "poll" and record.answer != "ok"
        elif ANSWERS[record.answer].has_effect:
            done = [each for each in self.calls_like(request) if each.has_effect]
            same_key = [each for each in done if request.tool == "put" and record.key and each.key == record.key]
            if same_key:
                record.value = same_key[0].value
            else:
                taken = {each.value for each in done}
                receipts = (_receipt(request, number) for number in range(len(done) + 1))
                record.value = next(receipt for receipt in receipts if receipt not in taken)
                record.has_effect = True

    def end(self, record):
        """The caller has its answer."""
        record.has_ended = True

    def take_back(self, record):
        """The call will be made again. Its effect is undone, unless its key keeps that from coming twice."""
        record.counts = False
        if record.request.tool != "put":
            record.has_effect = False

    def calls_like(self, request):
        """The calls that the same statement has made on the same account."""
        return [
            each for each in self.ledger if (each.request.at, each.request.account) == (request.at, request.account)
        ]

    def effects(self):
        return Counter(each.request for each in self.ledger if each.has_effect and each.request.tool in CHANGES)

    def _balance(self, account):
        """The number of effects on this account and on those below it."""
        return sum(each.has_effect and each.request.account[: len(account)] == account for each in self.ledger)


def _receipt(request, number):
    return number * 1000 + zlib.crc32(f"{request.at} {request.account} {number}".encode()) % 1000
