"""What must hold. Only `check_outcome` needs the model; the others hold however the timing goes."""

import json
from collections import Counter, defaultdict

from .allowances import allowances_of
from .statements import Call
from .world import CHANGES, READS, UNREPEATABLE


class Violation(AssertionError):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def require(condition, kind, detail):
    if not condition:
        raise Violation(kind, detail)


def check_ledger(plan, world):
    """No change is made twice unless the plan or a person asked for that."""
    allowances = allowances_of(plan)
    by_request, by_key = defaultdict(list), {}
    for record in world.ledger:
        if record.request.tool in CHANGES:
            by_request[record.request].append(record)
            require(record.key, "call id", f"{record.request} got none")
            first = by_key.setdefault(record.key, record.request)
            require(first == record.request, "call id", f"{first} and {record.request} both got {record.key}")
    for request, records in by_request.items():
        allowed, effects = allowances[request.at], sum(record.has_effect for record in records)
        if request.tool == "put":
            require(effects <= allowed.turns, "new key", f"{request} was made under {effects} keys")
            continue
        doubts = [record.is_in_doubt for record in records if record.counts]
        require(sum(doubts[:-1]) < allowed.turns, "doubt repeated", f"{request} was made again while in doubt")
        require(effects <= allowed.turns * allowed.repeats, "made twice", f"{request} had its effect {effects} times")


def check_reviewed(world):
    """No change reaches its tool unapproved, and one approval gives at most one effect."""
    effects = Counter()
    for record in world.ledger:
        request = record.request
        if request.tool in CHANGES:
            require(record.approvals, "unapproved", f"{request} was never approved")
            effects[request] += record.has_effect
            is_covered = effects[request] <= record.approvals
            require(
                is_covered, "unapproved", f"{request} had {effects[request]} effects on {record.approvals} approvals"
            )


def check_reports(trial, outcome):
    """None that was reported done is missing: each receipt that the run has shown is in the ledger."""
    receipts = {(record.request.at, record.value) for record in trial.world.ledger if record.has_effect}
    shown = [
        (call.at, outcome.values[call.name])
        for call in trial.plan.statements(Call)
        if call.tool in CHANGES and call.name in outcome.values
    ]
    for at, value in shown:
        require((at, value) in receipts, "missing", f"v{at} holds {value}, which is no receipt of that call")


def check_store(trial, stored):
    """After a stop, the store knows of each change that was sent, and has each outcome that a listener was told."""
    calls = stored.calls if stored else []
    # Once a run has gone back, the earlier calls have their round before their ids, and the later keys have it after.
    known = {f"{trial.run_id}:{call.id.rpartition('~')[2]}" for call in calls if call.state != "open"}
    # A call in doubt then takes the place of its statement's first try, whichever try it was.
    has_gone_back = any("~" in call.id for call in calls)
    unsure = [call for call in calls if "~" not in call.id and call.state not in ("open", "done")]
    in_doubt = {f"{trial.run_id}:{call.id.rpartition('#')[0]}" for call in unsure}
    receipts = {(record.request.at, record.value) for record in trial.world.ledger if record.has_effect}
    for record in trial.world.ledger:
        if record.request.tool in UNREPEATABLE and record.has_effect:
            key = record.key.partition("~")[0]
            is_known = key in known or (has_gone_back and key.rpartition("#")[0] in in_doubt)
            require(is_known, "not stored", f"the store does not know that {record.request} was sent")
    done = {call.id for call in calls if call.state == "done"}
    for event in (event for process in trial.processes for event in process.reported):
        if event.module == "pay" and event.error is None and type(event.result) is int:
            is_stored = any(call.call == "pay" and call.result == event.result for call in calls)
            require(is_stored, "not stored", f"a listener saw {event.call_id} end, and the store has lost that")
    for call in calls:
        if call.id in done and call.call in CHANGES:
            receipt = json.loads(call.arguments)["at"], call.result
            require(receipt in receipts, "missing", f"the store has {call.id} as done, and the ledger does not")


def check_pass(process, ending, was_cancelled, tasks_left):
    """A run ends as it was told to, and leaves nothing behind."""
    require(not was_cancelled or ending == "cancelled", "cancellation", f"a cancelled run ended as {ending}")
    require(not tasks_left, "left running", f"{len(tasks_left)} tasks outlived a run that ended as {ending}")
    require(not process.open_resources, "resource", f"it is still open after a run that ended as {ending}")
    if process.resource_exits:
        has_committed = process.resource_exits[-1] is None
        if ending in ("completed", "stopped", "waiting"):
            require(has_committed, "resource", f"it was rolled back in a run that ended as {ending}")
        elif ending in ("failed", "halted"):
            require(not has_committed, "resource", "it was committed in a run that failed")


def check_outcome(trial, outcome, expected):
    """The run did what the model says, which is the same with early starts on and off, and durable or not."""
    for request in outcome.effects - expected.effects:
        raise Violation(
            "made twice" if expected.effects[request] else "wrong change", _counts(request, outcome, expected)
        )
    for request in expected.effects - outcome.effects:
        raise Violation("missing", _counts(request, outcome, expected))
    require(outcome.status == expected.status, "result", f"the run has {outcome.status}, not {expected.status}")
    for name in sorted(outcome.values | expected.values):
        found, wanted = outcome.values.get(name), expected.values.get(name)
        require(found == wanted, "result", f"{name} is {found}, not {wanted}")
    # A stop just after a `print` may repeat its line.
    compared = set if trial.stopped_by else Counter
    require(
        compared(outcome.printed) == compared(expected.printed), "output", f"{outcome.printed}, not {expected.printed}"
    )
    require(outcome.asked == expected.asked, "approval", f"{outcome.asked} asked, not {expected.asked}")
    may_start_early = {True: READS, None: ("peek", "poll"), False: ()}[trial.setup.overlap]
    for request in sorted(outcome.reads - expected.reads):
        require(request.tool in may_start_early, "early start", f"{request} was made, though never reached")


def check_start_of(trial, expected):
    """A run that was stopped for good has made only changes that it would have made anyway."""
    effects = trial.world.effects()
    for request in effects - expected.effects:
        raise Violation("made twice" if expected.effects[request] else "wrong change", f"{request} before a stop")
    if not trial.store and trial.processes[-1].resource_exits == [None]:
        is_whole = effects == expected.effects and expected.status != "failed"
        require(is_whole, "resource", "it was committed in a run that was stopped short of its end")


def _counts(request, outcome, expected):
    return f"{request} had its effect {outcome.effects[request]} times, not {expected.effects[request]}"
