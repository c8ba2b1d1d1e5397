"""Times a first plan on GitHub's OpenAPI document against a JSON round trip of it, each in a fresh process.

npm pack @octokit/openapi && tar xzf octokit-openapi-*.tgz
python benchmarks/openapi_document.py package/generated/api.github.com.json
"""

import asyncio
import json
import sys
import tempfile
import threading
from contextlib import nullcontext
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measuring import Command, fastest

PLAN = """
gh.issues_list_for_repo owner="o" repo="r" state="open" -> issues
gh.issues_create owner="o" repo="r" title="Re: ${issues[0].title}" labels=["bug"] -> made
print made.title
"""
ROUND_TRIP = "import json, sys; print(len(json.dumps(json.load(open(sys.argv[1], 'rb')))) > 0)"
EMBEDDED = """
import sys
from qplan import ModuleRegistry, openapi_modules, run_qplan_sync
registry = ModuleRegistry(openapi_modules(sys.argv[1], name="gh", base_url=sys.argv[2]))
run_qplan_sync(sys.argv[3], registry=registry)
"""


class Mock(BaseHTTPRequestHandler):
    """Lists one issue, and gives a new one back as it was sent."""

    def do_GET(self) -> None:
        self._answer(json.dumps([{"title": "Crash"}]).encode())

    def do_POST(self) -> None:
        self._answer(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, body: bytes) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)


def main(document: str) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        plan = Path(folder, "plan.qp")
        plan.write_text(PLAN)
        run = [sys.executable, "-m", "qplan", "run", str(plan), "--openapi", f"gh={document},{url}"]
        commands = {
            "JSON round trip": Command([sys.executable, "-c", ROUND_TRIP, document], "True"),
            "openapi_modules": Command([sys.executable, "-c", EMBEDDED, document, url, PLAN], "Re: Crash"),
            "qplan run --openapi": Command(run, "Re: Crash"),
        }
        jobs = {name: partial(nullcontext, command) for name, command in commands.items()}
        seconds = asyncio.run(fastest(jobs, expected=None, allowance=10))  # type: ignore[arg-type]
        server.shutdown()
    for name, took in seconds.items():
        print(f"{name:20} {took * 1000:6,.0f} ms {took / seconds['JSON round trip']:5.2f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
