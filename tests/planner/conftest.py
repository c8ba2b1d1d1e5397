import os

import pytest
from support.chat_server import chat  # noqa: F401


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")):
            monkeypatch.delenv(name)
