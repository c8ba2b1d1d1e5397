"""An MCP server on streamable HTTP with sessions, which runs in a thread and fails as a test tells it to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


class Scripted(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tools = [tool("pay")]
        self.instructions = None
        self.sessions = set()
        #: The status for a session that it does not know.
        self.unknown_session = 404
        #: The names of the tools that have run.
        self.calls = []
        #: Takes the handler, once a tool has run.
        self.answer = lambda handler: handler.result(handler.text(handler.params["name"]))
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def config(self, **more):
        return {"bank": {"url": self.url, **more}}

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.id, self.params, method = request.get("id"), request.get("params", {}), request["method"]
        if method == "initialize":
            server.sessions.add(session := uuid4().hex)
            hello = {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "instructions": server.instructions,
            }
            self.result(hello | {"serverInfo": {"name": "bank", "version": "1"}}, **{"Mcp-Session-Id": session})
        elif self.headers["Mcp-Session-Id"] not in server.sessions:
            self.reply(server.unknown_session, "text/plain", "No valid session")
        elif self.id is None:
            self.reply(202)
        elif method == "tools/call":
            server.calls.append(self.params["name"])
            server.answer(self)
        else:
            self.result({"tools": server.tools} if method == "tools/list" else {})

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET

    def reply(self, status, kind="text/plain", body="", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def message(self, **fields):
        return json.dumps({"jsonrpc": "2.0", "id": self.id, **fields})

    def text(self, text):
        return {"content": [{"type": "text", "text": text}]}

    def result(self, result, **headers):
        self.reply(200, "application/json", self.message(result=result), **headers)

    def error(self, code, message, status=200, **headers):
        self.reply(status, "application/json", self.message(error={"code": code, "message": message}), **headers)

    def stream(self, *events):
        self.reply(200, "text/event-stream", "".join(f"{event}\n\n" for event in events))

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
