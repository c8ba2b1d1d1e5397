"""Both providers against a server on loopback."""

import asyncio
import json
import logging
import socket
import ssl
import sys
import traceback
from contextlib import nullcontext
from dataclasses import replace

import pytest
from amplifier_core import message_models

from qplan import AnthropicChat, OpenAIChat, Planner, QPlanError
from qplan.planner.chat import ChatRequest, Message, ProviderError, Usage, ask, json_format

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
        ((429, "", ("retry-after", "Fri, 01 Jan 2100 12:00:00 GMT")), 1, "asks for a pause"),
        ((429, "", ("retry-after", "3600"), ("retry-after-ms", "1")), 4, "4 tries"),
        ((409, "locked"), 4, "HTTP 409.*locked"),
        ((503, "down", ("x-should-retry", "false")), 1, "HTTP 503"),
        ((400, "busy", ("x-should-retry", "true")), 4, "HTTP 400"),
        ((403, "not in your region"), 1, "^(?!.*API key).*forbids the request.*your region"),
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
        assert "[hidden]" in shown
        assert chat.key[:8] not in shown
        assert chat.key[-4:] not in shown
    assert say(chat.will_say(f"You sent {chat.key}")).text == "You sent [hidden]"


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


def reply(text="return 1", reason="stop", **more):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": reason}], **more}


@pytest.mark.parametrize("reason", ["abort", "repetition", "error", "schema_enforcement_failed", "tool_use", "new"])
def test_only_a_reason_that_means_finished_is_accepted(chat, reason):
    assert reason in str(failure(chat, OpenAIChat, reply(reason=reason)))
    assert failure(chat, AnthropicChat, (200, {"content": [], "stop_reason": reason})).code == "cut-off"


@pytest.mark.parametrize(
    ("words", "counted", "more", "is_cut"),
    [
        (4400, 2050, {}, True),
        (9000, 4096, {}, True),
        (4000, 4096, {"system_fingerprint": "fp_ollama"}, True),
        (4000, 4096, {}, False),
        (4000, 4030, {"system_fingerprint": "fp_ollama"}, False),
        (4400, 0, {}, False),
    ],
)
def test_a_prompt_that_the_server_cut_is_an_error(chat, words, counted, more, is_cut):
    provider = chat.will_say(reply(usage={"prompt_tokens": counted}, **more))
    with pytest.raises(ProviderError, match="OLLAMA_CONTEXT_LENGTH=") if is_cut else nullcontext():
        say(provider, ChatRequest([Message("user", "word " * words)]))


def test_a_count_that_leaves_out_the_cache_is_no_cut(chat):
    usage = {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 3600}}
    assert say(chat.will_say(reply(usage=usage)), ChatRequest([Message("user", "word " * 4400)])).text == "return 1"


@pytest.mark.parametrize(
    ("base_url", "key", "header"),
    [
        ("http://eu.api.openai.com/v1", "a-key", ("authorization", "Bearer a-key")),
        ("http://shop.openai.azure.com/openai/v1", "a-key", ("api-key", "a-key")),
        ("http://gateway.example/openai/deployments/m?api-version=1", "a-key", ("api-key", "a-key")),
        ("http://shop.services.ai.azure.com/openai/v1", "eyJ.a.b", ("authorization", "Bearer eyJ.a.b")),
    ],
)
def test_openais_other_hosts(chat, monkeypatch, base_url, key, header):
    """The scripted server is the proxy, so nothing leaves this machine."""
    monkeypatch.setenv("http_proxy", chat.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    chat.will_say("Hi")
    say(OpenAIChat("m", base_url=base_url, api_key=key, max_tokens=9))
    [request] = chat.requests
    assert [(name, value) for name, value in request.headers.items() if key in value] == [header]
    assert (request.body["max_completion_tokens"], request.body.get("max_tokens")) == (9, None)


def test_a_gateway_that_refuses_max_tokens_gets_the_other_name(chat):
    chat.will_say(
        (400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}}), "a", "b"
    )
    provider = OpenAIChat("m", base_url=chat.url, max_tokens=9)
    assert [say(provider).text, say(provider).text] == ["a", "b"]
    assert [each.body.get("max_completion_tokens") for each in chat.requests] == [None, 9, 9]


def test_anthropics_auth_token(chat, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", chat.key)
    chat.will_say((401, ""))
    with pytest.raises(ProviderError, match="check ANTHROPIC_AUTH_TOKEN"):
        say(AnthropicChat("m", base_url=chat.url))
    assert chat.requests[0].headers["authorization"] == f"Bearer {chat.key}"


def test_a_placeholder_key_is_an_ordinary_word_in_a_reply(chat):
    chat.will_say("Try ollama")
    assert say(OpenAIChat("m", base_url=chat.url, api_key="ollama")).text == "Try ollama"


def test_the_systems_certificates_are_trusted(monkeypatch):
    loaded = []
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda context, *_: loaded.append(context))
    context = OpenAIChat("m", base_url="https://localhost/v1")._endpoint._tls
    assert sys.platform == "darwin" or loaded == [context]
    assert context.check_hostname


def test_the_planners_guide_and_listing_are_marked_for_caching(chat):
    chat.will_say("return 1")
    asyncio.run(Planner(AnthropicChat("m", base_url=chat.url)).plan("Count", history=[Message("system", "Be brief.")]))
    guide, instruction = chat.requests[0].body["system"]
    assert "# Modules" in guide["text"] and guide["cache_control"] == {"type": "ephemeral"}
    assert instruction == {"type": "text", "text": "Be brief."}


STARS = {"type": "object", "properties": {"stars": {"type": "integer"}}, "required": ["stars"]}


def test_structured_output(chat):
    chat.will_say("{}", "{}", "{}")
    request = ChatRequest(HELLO.messages, response_format=json_format(STARS))
    say(OpenAIChat("m", base_url=chat.url), request)
    say(AnthropicChat("m", base_url=chat.url), request)
    say(OpenAIChat("m", base_url=chat.url), replace(request, response_format=json_format(STARS | {"required": []})))
    openai, anthropic, optional = (each.body for each in chat.requests)
    closed = STARS | {"additionalProperties": False}
    assert openai["response_format"]["json_schema"] == {"name": "reply", "schema": closed, "strict": True}
    assert anthropic["output_config"] == {"format": {"type": "json_schema", "schema": closed}}
    assert optional["response_format"]["json_schema"]["strict"] is False


@BOTH
def test_a_schema_that_the_server_refuses_is_left_out(chat, kind):
    chat.will_say((400, {"error": {"message": "Invalid schema: 'minimum' is not supported"}}), "4")
    request = ChatRequest(HELLO.messages, response_format=json_format({"type": "integer", "minimum": 1}))
    assert say(kind("m", base_url=chat.url), request).text == "4"
    assert ["minimum" in str(each.body) for each in chat.requests] == [True, False]


def test_an_amplifier_provider_gets_the_schema():
    class Foreign:
        async def complete(self, request):
            return json.dumps(request.response_format.json_schema)

    assert json.loads(say(Foreign(), ChatRequest(HELLO.messages, response_format=json_format(STARS))).text) == STARS


def test_another_providers_calls_and_a_hooks_message_among_their_results(chat):
    calls = [{"id": "a", "tool": "clock", "arguments": {}}, {"id": "b", "tool": "add", "arguments": {"n": 1}}]
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "", "tool_calls": calls},
        {"role": "user", "content": "A reminder"},
        {"role": "tool", "tool_call_id": "a", "content": "noon"},
        {"role": "tool", "tool_call_id": "b", "content": "2"},
    ]
    chat.will_say("Hi", "Hi")
    for kind in (OpenAIChat, AnthropicChat):
        asyncio.run(kind("m", base_url=chat.url).complete(message_models.ChatRequest(messages=messages)))
    openai, anthropic = (each.body["messages"] for each in chat.requests)
    assert [each["role"] for each in openai] == ["user", "assistant", "tool", "tool", "user"]
    assert openai[1]["tool_calls"][1]["function"] == {"name": "add", "arguments": '{"n": 1}'}
    assert anthropic[1]["content"][1] == {"type": "tool_use", "id": "b", "name": "add", "input": {"n": 1}}
    assert [(each["tool_use_id"], each["content"]) for each in anthropic[2]["content"]] == [("a", "noon"), ("b", "2")]
    assert anthropic[3]["content"] == "A reminder"


def test_a_call_that_is_cut_off_or_malformed_is_not_handed_on(chat):
    use = {"type": "tool_use", "id": "a", "name": "delete", "input": {}}
    message = {"tool_calls": [{"id": "a", "function": {"name": "delete", "arguments": '{"path": "a'}}]}
    chat.will_say((200, {"content": [use], "stop_reason": "max_tokens"}), (200, {"choices": [{"message": message}]}))
    with pytest.raises(ProviderError, match="cut off"):
        asyncio.run(AnthropicChat("m", base_url=chat.url).complete(HELLO))
    with pytest.raises(ProviderError, match="malformed"):
        asyncio.run(OpenAIChat("m", base_url=chat.url).complete(HELLO))


@BOTH
def test_an_image_is_not_dropped_in_silence(chat, kind):
    request = {"messages": [{"role": "user", "content": [{"type": "image", "source": {}}]}]}
    with pytest.raises(ProviderError, match="not 'image' content"):
        asyncio.run(kind("m", base_url=chat.url).complete(request))


def test_openai_is_asked_for_a_list_as_the_field_of_an_object(chat, monkeypatch):
    """The scripted server is the proxy, so nothing leaves this machine."""
    monkeypatch.setenv("http_proxy", chat.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    chat.will_say('{"value": [1, 2]}')
    schema = {"type": "array", "items": {"type": "integer"}}
    request = ChatRequest([Message("user", "Count")], response_format=json_format(schema))
    reply = asyncio.run(ask(OpenAIChat("m", base_url="http://api.openai.com/v1", api_key="a-key"), request))
    assert reply.text == "[1, 2]"
    assert chat.requests[0].body["response_format"]["json_schema"]["schema"]["properties"] == {"value": schema}
