import asyncio
import os
import threading

import pytest

from qplan import Limits, PermissionDenied, Permissions, run_qplan, run_qplan_sync


def test_write_append_read(value, folder):
    assert value('file write path="a/b/c.txt" data="é"') == "ok"
    value('file append path="a/b/c.txt" data=2.0')
    assert value('file read path="a/b/c.txt"') == "é2"
    value('file write path="a/b/c.txt" data={k: [1]}')
    assert (folder / "a/b/c.txt").read_text() == '{\n  "k": [\n    1\n  ]\n}'
    assert (value('file exists path="a/b"'), value('file exists path="z"')) == (True, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("start", ["", '{"n":0}', '{"n":0}\n'])
def test_appended_lists_and_objects_make_json_lines(value, folder, start, encoding):
    (folder / "log").write_text(start, encoding)
    for data in ({"n": "a\nb"}, [2]):
        value('file append path="log" data=data encoding=encoding', data=data, encoding=encoding)
    assert (folder / "log").read_text(encoding).split("\n") == [*start.split(), '{"n":"a\\nb"}', "[2]", ""]


def test_line_ends_and_the_byte_order_mark(value, folder):
    (folder / "a.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\rc")
    assert value('file read path="a.txt"') == "a\nb\nc"
    assert value('file read path="a.txt" raw=true') == "a\r\nb\rc"


def test_another_encoding_is_named_not_guessed(value, refusal, folder):
    (folder / "a.txt").write_bytes("a\ncafé".encode("cp1252"))
    assert "line 2" in refusal('file read path="a.txt"')
    assert value('file read path="a.txt" encoding="cp1252"') == "a\ncafé"
    assert "not an encoding" in refusal('file read path="a.txt" encoding="zlib"')
    for _ in range(2):
        value('file append path="b.txt" data="é" encoding="utf-16"')
    assert (folder / "b.txt").read_text("utf-16") == "éé"


def test_list_leaves_out_what_may_not_be_read(value, folder):
    for name in ("docs/b.md", "docs/a.md", "docs/deep/c.md", "docs/.d.md", "docs/.git/e.md", "docs/f.txt", "../g.md"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    (folder / "docs/out.md").symlink_to(folder / "../g.md")
    assert value('file list path="docs" pattern="**/*.md"') == ["docs/a.md", "docs/b.md", "docs/deep/c.md"]
    assert value("file list") == ["docs"]


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('read path="absent.txt"', "cannot read 'absent.txt'"),
        ('read path="."', "is a folder"),
        ('read path="pipe"', "not a regular file"),
        ('append path="pipe" data=1', "not a regular file"),
        ('write path="pipe/a" data=1', "a part of its path is a file"),
        ('write path="out/" data=1', "names a folder"),
        ('write path="a.txt"', "data"),
        ('list path="absent"', "cannot list"),
        ('list pattern="../*"', "not a pattern"),
    ],
)
def test_errors(refusal, action, words):
    os.mkfifo("pipe")
    assert words in refusal(f"file {action}")


def test_a_large_file_is_not_read(refusal, folder):
    (folder / "a.txt").write_text("x" * 2000)
    assert "value_size" in refusal('file read path="a.txt"', {"limits": Limits(value_size=1000)})


def test_no_policy_handles_a_denial(folder):
    plan = 'step id="s" onError="continue" { file write path=target data=1 }'
    with pytest.raises(PermissionDenied, match="--allow-write"):
        run_qplan_sync(plan, params={"target": "../a.txt"})
    assert not (folder / "../a.txt").exists()
    run_qplan_sync(plan, params={"target": "../a.txt"}, permissions=Permissions(write=[".."]))
    assert (folder / "../a.txt").read_text() == "1"


def test_a_write_keeps_the_mode_and_the_link(value, folder):
    (folder / "a.txt").touch(0o600)
    (folder / "link.txt").symlink_to("a.txt")
    value('file write path="link.txt" data="new"')
    assert ((folder / "a.txt").read_text(), (folder / "a.txt").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_failed_write_leaves_the_old_file(refusal, folder, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (folder / "a.txt").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in refusal('file write path="a.txt" data="new"')
    assert (os.listdir(), (folder / "a.txt").read_text()) == (["a.txt"], "old")


def test_a_cancelled_write_leaves_the_old_file(folder, monkeypatch):
    writing, release = threading.Event(), threading.Event()
    (folder / "a.txt").write_text("old")
    monkeypatch.setattr(os, "fsync", lambda _: (writing.set(), release.wait(10)))

    async def cancel():
        run = asyncio.ensure_future(run_qplan('file write path="a.txt" data="new"'))
        await asyncio.to_thread(writing.wait, 10)
        run.cancel()
        for _ in range(50):
            await asyncio.sleep(0)
        release.set()
        with pytest.raises(asyncio.CancelledError):
            await run

    asyncio.run(cancel())
    assert (os.listdir(), (folder / "a.txt").read_text()) == (["a.txt"], "old")
