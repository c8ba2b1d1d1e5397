"""A call that no layer sees takes a shorter way to its module. The module must not be able to tell."""

import pytest

from qplan import ExecutionContext, ModuleError, ModuleRegistry, PlanFailed, action, run_qplan_sync


async def pass_on(call, proceed):
    return await proceed(call)


CHECKED = 'step id="s" onError="retry=1" { pick -> value; send value=value; check }'
#: In the first three, the step cannot fail once `send` has succeeded.
PLANS = [
    'step id="s" onError="retry=1" { pick -> value; send value=value }',
    'step id="s" onError="retry=1" { pick -> value; send value=value -> sent; return sent=sent ok=true }',
    'step id="outer" onError="retry=1" { step id="s" onError="retry=1" { pick -> value; send value=value }; check }',
    'step id="s" onError="retry=1" { pick -> value; send value=value -> sent; return id=sent.id + 1 }',
    'step id="s" onError="retry=1" { pick -> value; if false { set x = 1 }; send value=value; return x=x }',
    CHECKED,
]


def calls_made(values, layers, idempotent, error, plan=CHECKED):
    """What `send` gets when a step sends the first value, fails, and sends the second on its next try."""
    made = []
    left = list(values)

    @action(read_only=True)
    async def pick():
        return left.pop(0)

    @action(idempotent=idempotent)
    async def send(value: object, ctx: ExecutionContext):
        made.append((value, ctx.call_id))
        if error and left:
            raise error

    @action(read_only=True)
    async def check():
        if left:
            raise ModuleError("not yet")

    try:
        run_qplan_sync(plan, registry=ModuleRegistry([pick, send, check]), run_id="run", layers=layers)
    except PlanFailed as failure:
        made.append((failure.message, failure.in_doubt))
    return made


@pytest.mark.parametrize("error", [None, ModuleError("no"), ModuleError("perhaps", in_doubt=True), KeyError("k")])
@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("plan", PLANS)
def test_a_retry_makes_the_same_calls_with_and_without_a_layer(plan, idempotent, error):
    made = calls_made([1, 1], None, idempotent, error, plan)
    assert made[0][0] == 1
    assert made[0][1].startswith("run:")
    assert made == calls_made([1, 1], [pass_on], idempotent, error, plan)


@pytest.mark.parametrize(
    ("values", "count"),
    [
        *(([same, same], 1) for same in (1, 1.5, None, "a", "a" * 999, [1])),
        *(([1, other], 2) for other in (True, "1", 2, 1.5, None)),
    ],
)
def test_a_change_is_the_same_only_with_the_same_arguments(values, count):
    assert [value for value, _ in calls_made(values, None, False, None)] == values[:count]
