"""A chat server on loopback that answers from a script, in OpenAI's or Anthropic's format."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from qplan import OpenAIChat

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        answer = server.script.pop(0) if server.script else (418, "the script has run out")
        if answer is None:
            server.closing.wait()
            return
        if isinstance(answer, list):
            answer = 200, self.tool_calls(answer)
        status, payload, *headers = (200, self.chat_reply(answer)) if isinstance(answer, str) else answer
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self.send_response(status)
        for name, value in [("content-length", len(data)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def chat_reply(self, text):
        if self.path.endswith("/messages"):
            content = [THINKING, {"type": "text", "text": text}]
            usage = {"input_tokens": 7, "cache_read_input_tokens": 4, "output_tokens": 5}
            return {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
        choice = {"message": {"role": "assistant", "content": text, "refusal": None}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 5}}

    def tool_calls(self, calls):
        calls = [(f"call_{len(self.server.requests)}_{at}", *call) for at, call in enumerate(calls)]
        if self.path.endswith("/messages"):
            uses = [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in calls]
            return self.chat_reply("") | {"content": [THINKING, *uses], "stop_reason": "tool_use"}
        listed = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(input)}}
            for id, name, input in calls
        ]
        message = {"role": "assistant", "content": None, "tool_calls": listed}
        return self.chat_reply("") | {"choices": [{"message": message, "finish_reason": "tool_calls"}]}

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    key = "sk-test-0123456789abcdef"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.closing = [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def will_say(self, *answers):
        """Gives a provider. Each answer is the model's text, a list of (tool, arguments) for it to call,
        (status, body, *headers), or None for silence."""
        self.script += answers
        return OpenAIChat("scripted", base_url=self.url, api_key=self.key, backoff=0.001)

    def heard(self, number=-1):
        """The text of every message in one request."""
        return "\n".join(message["content"] for message in self.requests[number].body["messages"])


@pytest.fixture
def chat():
    with ChatServer() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.closing.set()
        server.shutdown()
        thread.join()
