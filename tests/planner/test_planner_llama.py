"""End to end against a real llama.cpp server. So small a model tests the plumbing, not the quality of plans."""

import asyncio
import json
import os
import socket
import subprocess
import time

import httpx
import pytest
from qplan.stdlib_modules.ai import Ai

from qplan import ModuleRegistry, OpenAIChat, Planner, action, run_qplan_sync, validate
from qplan.planner.chat import ChatRequest, Message, ProviderError, ask, json_format
from qplan.planner.decoding import decoding_grammar
from qplan.planner.instructions import as_message
from qplan.syntax.parser import parse

KEY = "a-key-for-this-test-only"
WRONG = {"syntax", "unclosed", "unknown-module", "operation", "unknown-argument", "missing-argument"}


@action(read_only=True)
def weather(city: str) -> str:
    """Today's weather."""
    return f"rain in {city}"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    program, model = os.environ.get("QPLAN_TEST_LLAMA_SERVER"), os.environ.get("QPLAN_TEST_LLAMA_MODEL")
    if not (program and model):
        pytest.skip("llama.cpp is not installed: source .ci/planner.sh")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} -c 4096 -np 1 -t 2 --cache-ram 0 --no-ui --offline"
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with (
        log.open("w") as out,
        subprocess.Popen([program, "-m", model, *options.split()], stdout=out, stderr=out) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_up(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx.TransportError:
        return False


def model(url, seed=1, **options):
    return OpenAIChat(
        "smol", **{"base_url": url, "api_key": KEY, "max_tokens": 60, "extra_body": {"seed": seed}} | options
    )


def test_with_the_grammar_every_complete_reply_parses_and_calls_what_there_is(url):
    """The example is wrong on purpose: a server that ignored the grammar would copy it."""
    registry = ModuleRegistry([weather])
    example = as_message('forecast.get town="Oslo" -> sky\nreturn sky\n')

    def reply(seed, city, **options):
        messages = [Message("user", "Weather in Oslo"), example, Message("user", f"Weather in {city}")]
        return asyncio.run(ask(model(url, seed, temperature=0.5), ChatRequest(messages), **options))

    def faults(text):
        return [each for each in validate(text, registry=registry).diagnostics if each.code in WRONG]

    assert faults(reply(0, "Rome").text)
    grammar = ("gbnf", decoding_grammar(registry, "gbnf"))
    replies = [reply(seed, city, grammar=grammar) for seed, city in enumerate(["Rome", "Lima", "Cairo", "Pune"] * 2)]
    whole = [each.text for each in replies if each.finish_reason == "stop"]
    assert len(whole) >= 4, replies
    for text in whole:
        assert (parse(text).errors, faults(text)) == ([], []), text


def test_a_task_is_planned_and_run(url):
    registry = ModuleRegistry([weather], stdlib=False)
    turns = [(f"# Task\nWeather in {city}", f'weather city="{city}" -> sky\nreturn sky\n') for city in ("Oslo", "Lima")]
    history = [message for task, plan in turns for message in (Message("user", task), as_message(plan))]
    planner = Planner(model(url, temperature=0), registry, grammar="gbnf")
    assert asyncio.run(planner.run("Weather in Rome", history=history)).result.startswith("rain in ")
    assert planner.usage.input_tokens > 500 and planner.usage.output_tokens > 5


def test_a_reply_at_the_token_limit_is_cut_off(url):
    with pytest.raises(ProviderError, match="cut off"):
        asyncio.run(
            Planner(model(url, max_tokens=2), ModuleRegistry([weather], stdlib=False), grammar="gbnf").plan("Hi")
        )


def test_a_wrong_key_is_named_and_not_shown(url):
    with pytest.raises(ProviderError, match=r"HTTP 401.*refused the API key") as caught:
        asyncio.run(Planner(model(url, api_key="not-the-right-key")).plan("Hi"))
    assert "not-the-right-key" not in str(caught.value)


def test_ai_gets_an_answer(url):
    registry = ModuleRegistry().register(Ai(model(url, temperature=0, max_tokens=200)), replace=True)
    assert "Paris" in run_qplan_sync('ai "What is the capital of France?" -> x', registry=registry).get("x")


def test_structured_output_fits_its_schema(url):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    request = ChatRequest([Message("user", "What is the capital of France?")], response_format=json_format(schema))
    reply = asyncio.run(ask(model(url, temperature=0), request))
    assert json.loads(reply.finished_text()) in ({"city": "Paris"}, {"city": "Rome"})
