"""What a plan must do, worked out one statement at a time from the rules in the manual. Nothing here is qplan's."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from .world import ANSWERS, READS, World

#: A tool that asks for a longer wait gets no retry.
LONGEST_WAIT = 300


class Failure(Exception):
    """An error that a policy may handle."""

    def __init__(self, code, retry=True, in_doubt=False, rejects=None):
        self.code = code
        self.retry = retry
        self.in_doubt = in_doubt
        #: After the plan's own `fail`, the change whose result it did not like.
        self.rejects = rejects


class Hung(Exception):
    """This branch goes no further until something cancels it."""


class Race(Exception):
    """Timing decides what this plan does."""


class Jumped(Exception):
    def __init__(self, target):
        self.target = target


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Skip(Exception):
    pass


class Stop(Exception):
    pass


class Outcome(NamedTuple):
    """How a run ended, and what it had done by then."""

    status: str
    #: The variables that hold what calls gave, and the codes of the steps' errors.
    values: dict
    effects: Counter
    printed: list[str]
    #: The statements that asked a person, and the reads that were made.
    asked: set[int]
    reads: set


class Prediction(NamedTuple):
    outcome: Outcome
    #: False if it holds only for a run that is never stopped and never waits for a person.
    survives_stops: bool


@dataclass(eq=False)
class Change:
    """A change that was made, or may have been. An idempotent one has this for its key."""

    request: object
    #: None while it is in doubt.
    value: int | None = None
    #: Whether it is a future that the plan has not joined, and so knows nothing of.
    is_future: bool = False
    #: Whether the plan has come to it in the present try, and whether it has asked for it to be made again.
    is_taken: bool = True
    is_wanted_again: bool = False
    #: Whether it is known to have had no effect, and so is nothing for a later try to go by.
    has_failed: bool = False

    @property
    def is_in_doubt(self):
        return self.value is None and not (self.has_failed or self.is_future) and self.request.tool != "put"


@dataclass(eq=False)
class Future:
    request: object
    outcome: int | Failure
    change: Change | None


def predict(plan):
    """None if timing decides the outcome."""
    model = Model(plan)
    try:
        status = model.run_to_the_end()
    except (Race, Hung):
        return None
    values = {name: value for name, value in model.variables.items() if is_compared(name) and value is not None}
    outcome = Outcome(status, values, model.world.effects(), model.printed, model.asked, reads_in(model.world))
    return Prediction(outcome, model.survives_stops)


def is_compared(name):
    return name.startswith("v") or name.endswith(".error")


def error_name(code):
    """The manual gives no one code to a change in doubt, or to the plan's own `fail`."""
    return code if code == "rejected" or (code in ANSWERS and not ANSWERS[code].in_doubt) else "other"


def reads_in(world):
    return {record.request for record in world.ledger if record.request.tool in READS}


class Model:
    def __init__(self, plan):
        self.plan = plan
        self.world = World()
        self.variables = {}
        self.printed = []
        self.asked = set()
        self.survives_stops = True
        #: The most seconds that the run can have taken so far, were nothing to overlap.
        self._elapsed = 0
        self._timeouts = 0
        self._unjoined = []
        #: The turns that the plan is in, and the changes that have been made for each request at each such place.
        self._place = ()
        self._changes = defaultdict(list)
        #: The changes that the plan has come to, in order, and the one that a `fail` in this branch would reject.
        self._taken = []
        self._last_change = None
        self._calls = 0
        #: Each `undo` that is due after an error, with its variables and the changes of its step.
        self.completions = []

    def run_to_the_end(self):
        try:
            self.run(self.plan.body)
        except (Failure, Stop) as ending:
            if self._unjoined:
                raise Race from None  # They are cancelled wherever they are.
            if type(ending) is Stop:
                return "stopped"
            self.undo_since(0, ending)
            return "failed"
        failed = [future for future in self._unjoined if type(future.outcome) is Failure]
        if failed and len(self._unjoined) > 1:
            raise Race
        if failed:
            self.undo_since(0, failed[0].outcome)
        return "failed" if failed else "completed"

    def value(self, value, variables=None):
        return (variables or self.variables).get(value, 0) if type(value) is str else value

    def spend(self, seconds):
        """Something that waits, and that a durable run has to store."""
        self._elapsed += seconds + self.plan.pace.call

    @contextmanager
    def in_turn(self, turn):
        outer = self._place
        self._place = (*outer, turn)
        try:
            yield
        finally:
            self._place = outer

    def run(self, body, entry=None):
        """Run a block, from the step `entry` if a jump leads there."""
        position = self._position_of(entry, body) if entry else 0
        while position < len(body):
            statement = body[position]
            try:
                if entry and entry != statement.id:
                    statement.run(self, entry)
                else:
                    statement.run(self)
                position, entry = position + 1, None
            except Jumped as jump:
                position, entry = self._position_of(jump.target, body), jump.target
                if position is None:
                    raise

    @staticmethod
    def _position_of(step_id, body):
        return next((index for index, statement in enumerate(body) if statement.leads_to(step_id)), None)

    # Calls

    def ask(self, at):
        self.asked.add(at)
        self.spend(0)
        if self._timeouts:
            self.survives_stops = False  # The timeout keeps running while the run waits.

    def call(self, request, asks=False):
        self._calls += 1
        if request.tool in READS:
            self._last_change = None
            return self._send(request, asks)
        changes = self._changes[self._place, request]
        change = next((each for each in changes if not (each.is_taken or each.has_failed)), None)
        is_new = change is None
        if request.tool == "put" and any(each.has_failed and each.is_taken for each in changes):
            # Had a stop come during that call, it would be in doubt, and the first in the order of equal calls.
            self.survives_stops = False
        if is_new:
            changes.append(change := Change(request))
        change.is_taken = True
        self._taken.append(change)
        self._last_change = change
        if not (is_new or change.is_wanted_again or request.tool == "put"):
            return change.value
        change.is_wanted_again = False
        change.value = None
        try:
            change.value = self._send(request, asks, key=change)
        except Failure as failure:
            change.has_failed = not failure.in_doubt and (is_new or request.tool != "put")
            raise
        return change.value

    def _send(self, request, asks, key=None):
        if asks:
            self.ask(request.at)
        record = self.world.receive(request, key)
        self.world.carry_out(record)
        answer = ANSWERS[record.answer]
        self.spend(min(answer.retry_after or 0, 1))
        if record.answer == "ok":
            return record.value
        if record.answer == "hang":
            if self.plan.call_timeout is None:
                # How often a stopped run makes such a call depends on where it was stopped.
                self.survives_stops &= request.tool not in ("put", "poll")
                raise Hung
            self.spend(self.plan.call_timeout)
        retry = answer.retry and (answer.retry_after or 0) <= LONGEST_WAIT
        raise Failure(record.answer, retry=retry, in_doubt=answer.in_doubt)

    def own_failure(self):
        return Failure("fail", rejects=self._last_change)

    def start(self, request):
        """The call is made here and now. That will not do if an earlier one of its statement may still be running."""
        earlier = [future for future in self._unjoined if future.request[:3] == request[:3]]
        calls = len(self.world.ledger)
        try:
            outcome = self.call(request)
        except Failure as failure:
            outcome = failure
        future = Future(request, outcome, self._last_change)
        if future.change:
            future.change.is_future = True
        if any(len(self.world.ledger) > calls or type(each.outcome) is Failure for each in earlier):
            raise Race
        self._unjoined = [each for each in self._unjoined if each not in earlier or each.request != request] + [future]
        return future

    def join(self, future):
        self.spend(0)
        self._unjoined = [each for each in self._unjoined if each is not future]
        if future.change:
            future.change.is_future = False
        if type(future.outcome) is Failure:
            raise future.outcome
        return future.outcome

    # Steps

    def try_step(self, step, entry):
        first, mark = len(self._taken), len(self.completions)
        try:
            for retry in range(step.retries + 1):
                start = len(self._taken)
                try:
                    self._try_once(step, None if retry else entry)
                    if step.undo:
                        self.completions[mark:] = [(step.undo, dict(self.variables), self._taken[first:])]
                    return
                except Failure as failure:
                    changes = self._taken[start:]
                    if retry == step.retries or not failure.retry or any(change.is_in_doubt for change in changes):
                        raise
                    self.undo_since(mark, failure)
                    if not failure.retry:
                        raise
                    for change in changes:
                        change.is_taken = False
                        change.is_wanted_again |= step.repeat or change is failure.rejects
                self.spend(step.backoff * 2**retry)
        finally:
            for change in self._taken[first:]:
                change.is_taken = True
                change.is_wanted_again |= step.repeat and not step.retries

    def undo_since(self, mark, failure):
        while len(self.completions) > mark:
            undo, variables, changes = self.completions.pop()
            if any(change.is_future for change in changes):
                raise Race  # The `undo` waits for it, and so learns what the plan has not.
            outer = (self.variables, self._taken, self._changes, self._last_change)
            self.variables, self._taken, self._changes = variables, [], defaultdict(list)
            try:
                self.run(undo)
            except Failure:
                failure.retry = False
                for change in changes if any(not own.has_failed for own in self._taken) else ():
                    change.value = None
            else:
                for change in changes:
                    change.has_failed = not change.is_in_doubt
            self.variables, self._taken, self._changes, self._last_change = outer

    def _try_once(self, step, entry):
        if step.timeout is None:
            return self.run(step.body, entry)
        started = self._elapsed
        self._timeouts += 1
        try:
            try:
                self.run(step.body, entry)
            finally:
                self._timeouts -= 1
                if self._elapsed - started >= step.timeout:
                    raise Race
        except Hung:
            self._elapsed = started + step.timeout
            raise Failure("timeout") from None

    # Branches

    def fan_out(self, statement, branches, keeps_variables):
        """Run the branches, each with some variables of its own. Gives the variables of those that succeeded."""
        outer, last_change, calls = self.variables, self._last_change, self._calls
        written, succeeded, failures, seconds, has_hung = {}, [], [], [], False
        for index, (branch, own) in enumerate(branches):
            self.variables, self._last_change, started = outer | own, None, self._elapsed
            mark = len(self.completions)
            try:
                with self.in_turn(index):
                    branch.run(self)
                succeeded.append(self.variables)
            except Failure as failure:
                failures.append((branch, failure))
                if statement.ignores_errors:
                    self.undo_since(mark, failure)
            except Hung:
                has_hung = True
                self.variables = outer
            written |= {name: value for name, value in self.variables.items() if outer.get(name, ...) != value}
            seconds.append(self._elapsed - started)
        self.variables = outer | written if keeps_variables else outer
        self._last_change = last_change if self._calls == calls else None
        fails = bool(failures) and not statement.ignores_errors
        if not has_hung and not fails:
            return succeeded
        self.survives_stops = False  # A branch that waits for a person is not done when the others are cut short.
        if statement.concurrency:
            raise Race
        if not fails:
            raise Hung
        # An error cancels the other branches wherever they are, unless it comes when they have ended or hung.
        branch, failure = failures[0]
        if branch is not branches[-1][0] or sum(seconds[:-1]) >= branch.delay:
            raise Race
        raise failure
