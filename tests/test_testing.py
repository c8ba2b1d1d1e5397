import pytest

import qplan
from qplan.testing import Canned, InTurn


def test_canned_replies_and_the_calls_made():
    canned = Canned(
        {"crm find": InTurn(ConnectionError("down"), {"id": 7}), "file write": "ok", "mail": lambda a: a["to"]}
    )
    ctx = canned.run("""
        step id="a" onError="retry=1" { crm find email="a@example.com" -> found }
        math add a=found.id b=1 -> n
        file write path="n.txt" data=n
        mail to=n -> sent
    """)
    assert ctx.get("sent") == 8
    assert [made.name for made in canned.calls] == ["crm find", "crm find", "file write", "mail"]
    assert canned.arguments_of("file") == [{"path": "n.txt", "data": 8}]


def test_a_call_with_no_reply_fails_the_run_and_has_no_effect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(qplan.PlanFailed, match="no canned reply for 'file write'"):
        Canned().run('step id="a" onError="continue" { file write path="x.txt" data=1 }')
    assert not list(tmp_path.iterdir())


def test_the_plan_is_checked_against_the_real_modules():
    with pytest.raises(qplan.PlanInvalid, match="did you mean 'path'"):
        Canned({"file read": "text"}).run('file read pth="x"')


def test_record_and_replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("real")
    recorder = Canned(passthrough=True)
    recorder.run('file read path="a.txt" -> x')
    (tmp_path / "a.txt").unlink()
    assert Canned(recorder.recorded).run('file read path="a.txt" -> x').get("x") == "real"
