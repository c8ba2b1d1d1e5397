import pytest
from support.chat_server import chat  # noqa: F401


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
