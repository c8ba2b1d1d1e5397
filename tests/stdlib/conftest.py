"""Fixtures that run plans in an empty working folder, and a server on loopback for them to call."""

import pytest
from support.http_server import serve  # noqa: F401

import qplan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    return work


@pytest.fixture
def value():
    """The value of one action. Keywords are the plan's params, and `options` those of the run."""

    def run(action, options=None, **params):
        return qplan.run_qplan_sync(f"{action} -> out", params=params, **(options or {})).get("out")

    return run


@pytest.fixture
def refusal(value):
    """The message with which one action is refused or fails."""

    def run(action, options=None, **params):
        with pytest.raises((qplan.PlanInvalid, qplan.PlanFailed)) as caught:
            value(action, options, **params)
        return str(caught.value)

    return run
