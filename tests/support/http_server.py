"""An HTTP server on loopback that answers as a test tells it to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    """Answers from the server's `routes`; any other path gets a JSON description of the request.

    A route is a status, headers and a body, or a function that is handed this handler and answers as it likes.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        seen = {
            "method": self.command,
            "path": self.path,
            "headers": {name.lower(): text for name, text in self.headers.items()},
            "body": self.rfile.read(int(self.headers.get("content-length", 0))).decode(),
            "peer": self.client_address[1],
        }
        self.server.requests.append(seen)
        described = (200, {"Content-Type": "application/json"}, json.dumps(seen).encode())
        route = self.server.routes.get(self.path, described)
        if callable(route):
            self.close_connection = True
            return route(self)
        status, headers, body = route
        self.send_response(status)
        framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        for name, text in (headers | framing).items():
            self.send_header(name, text)
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server. It has a `host` (with the port), a `url`, its `routes` and the `requests` that it got."""
    servers = []

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.routes, server.requests = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
