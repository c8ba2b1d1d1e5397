"""Reading, replacing and importing a user's files."""

import os
import sys

import pytest

from qplan import QPlanError
from qplan.files import read_text, replace_file
from qplan.importing import import_path


def test_text_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\nb\rc\n".encode())
    assert read_text(tmp_path / "a") == "é\nb\nc\n"


def test_another_encoding_is_an_error_that_names_the_line(tmp_path):
    (tmp_path / "a").write_bytes("one\r\ntwo\r\né".encode("cp1252"))
    with pytest.raises(QPlanError, match="notes, line 3: this is not UTF-8"):
        read_text(tmp_path / "a", "notes")


@pytest.mark.parametrize("piece", ["\r\n", "é", "€"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_file_that_is_cut_short_never_seems_to_fit(tmp_path, start, piece):
    (tmp_path / "a").write_bytes((start + piece * 1000).encode())
    assert 100 < len(read_text(tmp_path / "a", most_bytes=100).removeprefix("\ufeff").encode()) < 110


def test_a_replaced_file_keeps_its_mode_and_an_unwanted_write_leaves_no_trace(tmp_path):
    file = tmp_path / "a"
    file.write_text("old")
    file.chmod(0o640)
    replace_file(file, b"unwanted", is_wanted=lambda: False)
    assert file.read_text() == "old"
    replace_file(file, b"new")
    assert (file.read_text(), file.stat().st_mode & 0o777, os.listdir(tmp_path)) == ("new", 0o640, ["a"])


def test_a_users_file_is_imported_once_and_hides_no_library(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "json.py").write_text("import json\nTEXT = json.dumps([1])")
    imported = import_path(tmp_path / "json.py")
    assert imported.TEXT == "[1]"
    assert import_path(tmp_path / "json.py") is imported
