"""A wrong option is a `TypeError` that names it, before any work, and a type checker sees it too."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import qplan
from qplan import Environment, Limits, ModuleRegistry, Permissions, Plan, RunStore
from qplan.durable.temporal import TemporalStore
from qplan.options import AllOptions
from qplan.testing import Canned

#: This plan is invalid, the store has no run, and no server is named, so any work would end in another error.
BROKEN = "print unset"
ENTRIES = {
    "run_qplan": lambda **options: qplan.run_qplan(BROKEN, **options),
    "run_qplan_sync": lambda **options: qplan.run_qplan_sync(BROKEN, **options),
    "validate": lambda **options: qplan.validate(BROKEN, **options),
    "Plan": lambda **options: Plan(BROKEN, **options),
    "Plan.run": lambda **options: Plan("fail 1").run(**options),
    "Plan.start": lambda **options: Plan("fail 1").start(**options),
    "Canned.run": lambda **options: Canned().run(BROKEN, **options),
    "Canned.run_async": lambda **options: Canned().run_async(BROKEN, **options),
    "RunStore.resume": lambda **options: RunStore("runs.db").resume("r", **options),
    "RunStore.serve": lambda **options: RunStore("runs.db").serve(**options),
    "TemporalStore.run": lambda **options: TemporalStore(None).run(BROKEN, **options),
    "TemporalStore.resume": lambda **options: TemporalStore(None).resume("r", **options),
}
WRONG = {
    "origins": {},
    "approver": True,
    "env": ["KEY"],
    "environment": {},
    "inject_quoted": "yes",
    "layers": print,
    "limits": {"timeout": 1},
    "metadata": "text",
    "on_event": [print],
    "output": "out.txt",
    "overlap": "all",
    "params": {1: 2},
    "permissions": ["*"],
    "registry": [],
    "review": "yes",
    "run_id": 7,
    "store": "runs.db",
    "parms": {},
}


@pytest.mark.parametrize("entry", ENTRIES)
async def test_a_wrong_option_is_named_before_any_work(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert WRONG.keys() > AllOptions.__annotations__.keys()
    for name, value in WRONG.items():
        with pytest.raises(TypeError, match=name):
            if inspect.isawaitable(running := ENTRIES[entry](**{name: value})):
                await running
    assert not [*tmp_path.iterdir()]


def test_a_misspelled_option_gets_a_hint():
    with pytest.raises(TypeError, match=r"no option 'parms' .*did you mean 'params'"):
        qplan.run_qplan_sync("", parms={})


def test_none_stands_for_the_default():
    assert qplan.run_qplan_sync("return 1", **dict.fromkeys(AllOptions.__annotations__)).result == 1


async def test_an_environment_and_the_parts_beside_it():
    one = qplan.action_module(lambda inputs: 1, id="one")
    environment = Environment(ModuleRegistry([one]), Limits(calls=1), Permissions(net=["example.com"]))
    ctx = await qplan.run_qplan("one", environment=environment)
    assert (ctx.limits.calls, ctx.permissions.net) == (1, ("example.com",))
    with pytest.raises(qplan.LimitExceeded):
        await Plan("one; one", environment=environment).run()
    assert (await qplan.run_qplan("one; one", environment=environment, limits=Limits())).status == "completed"
    with pytest.raises(qplan.PlanInvalid, match=r"may not connect to example\.org"):
        Plan('http get url="https://example.org"', environment=environment)
    with pytest.raises(TypeError, match="limits must be a Limits"):
        Environment(limits={"calls": 1})


def test_every_error_that_users_catch_is_a_qplan_error():
    exported = [getattr(qplan, name) for name in qplan.__all__]
    errors = [each for each in exported if isinstance(each, type) and issubclass(each, BaseException)]
    assert {qplan.PlanFailed, qplan.StoreError, qplan.ProviderError} < {*errors}
    assert all(issubclass(each, qplan.QPlanError) for each in errors)


SNIPPET = """\
import sys
import qplan

async def layer(call: qplan.Call, proceed: qplan.Proceed) -> object:
    return await proceed(call)

async def main(plan: qplan.Plan, store: qplan.RunStore, options: qplan.RunOptions) -> None:
    await qplan.run_qplan("", store=store, layers=[layer], output=sys.stderr, on_event=print, params={"a": 1})
    await plan.run(**options)
    await qplan.run_qplan("", store="runs.db")  # wrong
    qplan.run_qplan_sync("", parms={})  # wrong
    plan.start(registry=qplan.ModuleRegistry())  # wrong
    await plan.run(layers=[len])  # wrong
    await store.resume("r", limits={"calls": 1})  # wrong
    await store.serve(params={})  # wrong
    qplan.validate("", permissions="*")  # wrong
"""


def test_a_type_checker_sees_wrong_options(tmp_path):
    (tmp_path / "snippet.py").write_text(SNIPPET)
    # Without the libraries' own types, this takes seconds and not minutes.
    command = [sys.executable, "-m", "mypy", "--config-file=", "--no-site-packages", "--follow-imports=silent"]
    command += ["--cache-dir", tmp_path / "cache", tmp_path / "snippet.py"]
    report = subprocess.run(command, cwd=Path(qplan.__file__).parents[1], capture_output=True, text=True).stdout
    found = {int(line) for line in re.findall(r"snippet\.py:(\d+): error:", report)}
    assert found == {number for number, line in enumerate(SNIPPET.splitlines(), 1) if "# wrong" in line}, report
