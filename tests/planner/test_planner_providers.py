"""Both providers against a server on loopback."""

import asyncio
import logging
import socket
import traceback

import pytest
from amplifier_core import message_models

from qplan import AnthropicChat, OpenAIChat, QPlanError
from qplan.planner.chat import ChatRequest, Message, ProviderError, Usage, ask

HELLO = ChatRequest([Message("system", "Be brief."), Message("user", "Hello")], temperature=0)
BOTH = pytest.mark.parametrize("kind", [OpenAIChat, AnthropicChat])


def say(provider, request=HELLO, **options):
    return asyncio.run(ask(provider, request, **options))


def failure(chat, kind, *answers, **options):
    chat.will_say(*answers)
    with pytest.raises(ProviderError) as caught:
        say(kind("m", base_url=chat.url, api_key=chat.key, backoff=0.001, **options)).finished_text()
    return caught.value


def test_openai_request_and_reply(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", chat.key + "\n")
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url + "/?api-version=1")
    chat.will_say("Hi")
    assert say(OpenAIChat("m", max_tokens=9, extra_body={"seed": 1})) == ("Hi", "stop", Usage(11, 5))
    [request] = chat.requests
    assert request.path == "/v1/chat/completions?api-version=1"
    assert request.headers["authorization"] == f"Bearer {chat.key}"
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    assert request.body == {"model": "m", "messages": messages, "max_tokens": 9, "temperature": 0, "seed": 1}


def test_anthropic_request_and_reply(chat, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", chat.key)
    chat.will_say("Hi")
    assert say(AnthropicChat("m", base_url=chat.url)) == ("Hi", "end_turn", Usage(11, 5))
    [request] = chat.requests
    assert request.path == "/v1/messages"
    assert request.headers["authorization"] == f"Bearer {chat.key}"
    assert request.headers["anthropic-version"] == "2026-10-21"
    messages = [{"role": "user", "content": "Hello"}]
    assert request.body == {"model": "m", "max_tokens": 16000, "system": "Be brief.", "messages": messages}


@BOTH
def test_a_request_from_amplifier_is_understood(chat, kind):
    chat.will_say("Hi")
    request = message_models.ChatRequest(messages=[{"role": "user", "content": [{"type": "text", "text": "Hello"}]}])
    assert asyncio.run(kind("m", base_url=chat.url).complete(request)).content[0].text == "Hi"
    assert chat.heard() == "Hello"
    assert "authorization" not in chat.requests[0].headers


def test_an_amplifier_provider_gets_its_own_types():
    class Foreign:
        async def complete(self, request, **_):
            said = request.messages[-1].model_dump()["content"]
            content = [message_models.ThinkingBlock(thinking="Hm."), message_models.TextBlock(text=said.upper())]
            usage = message_models.Usage(input_tokens=2, output_tokens=1, total_tokens=3)
            return message_models.ChatResponse(content=content, usage=usage)

    assert say(Foreign()) == ("HELLO", "", Usage(2, 1))


def test_a_foreign_providers_exception_is_named_without_its_key():
    class Broken:
        async def complete(self, request):
            raise ConnectionError("no route with sk-0123456789abcdefghijklmn")

    with pytest.raises(ProviderError, match="'Broken' failed with ConnectionError: no route") as caught:
        say(Broken())
    assert "0123456789abcdefghijklmn" not in str(caught.value)


def test_rate_limits_and_server_errors_are_tried_again(chat):
    provider = chat.will_say((429, "", ("retry-after", "0.01")), (529, "overloaded"), (502, "<html>"), "Hi")
    assert say(provider).text == "Hi"


@BOTH
@pytest.mark.parametrize(
    ("answer", "tries", "words"),
    [
        ((401, {"error": {"message": "bad key"}}), 1, "HTTP 401.*refused the API key; check .*_API_KEY.*bad key"),
        ((404, {"error": "model 'm' not found"}), 1, "no such model or path.*model 'm' not found"),
        ((400, {"error": {"message": "too long\x1b[2J"}}), 1, r"refused the request.*too long\\x1b"),
        ((429, ""), 4, r"HTTP 429.*rate limit.*\(4 tries\)"),
        ((429, "", ("retry-after", "3600")), 1, "pause of 3600 s"),
        ((503, "down"), 4, "HTTP 503.*server error.*down"),
        ((307, "", ("location", "/elsewhere")), 1, "redirects"),
        ((200, "<html>Welcome</html>"), 1, "did not send a chat reply.*Welcome"),
        ((200, {"choices": [7], "content": 7}), 1, "did not send a chat reply"),
        ((200, {"error": {"message": "no credit"}}), 1, "no credit"),
    ],
)
def test_a_failure_names_its_cause(chat, kind, answer, tries, words):
    with pytest.raises(ProviderError, match=words):
        raise failure(chat, kind, *[answer] * 4)
    assert len(chat.requests) == tries


@pytest.mark.parametrize(
    ("kind", "body", "code", "words"),
    [
        (OpenAIChat, {"choices": [{"message": {"content": "ret"}, "finish_reason": "length"}]}, "cut-off", "cut off"),
        (OpenAIChat, {"choices": [{"message": {"content": None, "refusal": "No."}}]}, "refusal", "No."),
        (OpenAIChat, {"choices": [{"message": {}, "finish_reason": "content_filter"}]}, "refusal", "content_filter"),
        (AnthropicChat, {"content": [], "stop_reason": "max_tokens"}, "cut-off", "cut off"),
        (AnthropicChat, {"content": [], "stop_reason": "model_context_window_exceeded"}, "cut-off", "context"),
        (
            AnthropicChat,
            {"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "No."}},
            "refusal",
            "No.",
        ),
    ],
)
def test_a_reply_that_is_not_whole_is_not_used(chat, kind, body, code, words):
    error = failure(chat, kind, (200, body))
    assert error.code == code
    assert words in str(error)


@BOTH
def test_silence_is_a_timeout(chat, kind):
    error = failure(chat, kind, None, timeout=0.2)
    assert error.code == "timeout"
    assert "timed out" in str(error)


def test_a_server_that_is_not_listening():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ProviderError, match=f"cannot reach {address}"):
            say(OpenAIChat("m", base_url=f"http://{address}/v1", retries=0))


@BOTH
def test_the_key_reaches_no_error_or_log(chat, kind, caplog):
    caplog.set_level(logging.DEBUG)
    echoes = f"wrong key {chat.key}, or {chat.key[:8]}****{chat.key[-4:]}"
    for answer in [(401, {"error": {"message": echoes}}), (200, echoes), (500, "x" * 290 + chat.key)]:
        shown = "".join(traceback.format_exception(failure(chat, kind, answer, retries=0))) + caplog.text
        assert "[key]" in shown
        assert chat.key[:8] not in shown
        assert chat.key[-4:] not in shown
    assert say(chat.will_say(f"You sent {chat.key}")).text == "You sent [key]"


@BOTH
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "no API key: set"),
        ({"api_key": "hunter2\nhunter2"}, "a character that no key has"),
        ({"base_url": "localhost:11434"}, "base URL must be like"),
        ({"base_url": "http://me:hunter2@localhost/v1"}, "no user name or password"),
    ],
)
def test_bad_settings_are_refused_at_once(kind, options, words):
    with pytest.raises(QPlanError, match=words) as caught:
        kind("m", **options)
    assert "hunter2" not in str(caught.value)
