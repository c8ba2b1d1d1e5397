"""The far ends of the benchmarks' calls, each a process of its own: `python servers.py mcp` or `http`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve_mcp() -> None:
    from mcp.server import MCPServer

    server = MCPServer("numbers", log_level="ERROR")

    @server.tool()
    async def inc(n: int) -> int:
        return n + 1

    server.run()


class Handler(BaseHTTPRequestHandler):
    """Answers /7 with {"next": 8}."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # a reply in two packets would wait for the client's delayed acknowledgement

    def do_GET(self) -> None:
        body = json.dumps({"next": int(self.path[1:]) + 1}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve_http() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    {"mcp": serve_mcp, "http": serve_http}[sys.argv[1]]()
