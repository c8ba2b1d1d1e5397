"""A stdio MCP server without the SDK, so that it can misbehave. It notes each process that it starts in `pids`."""

import json
import os
import signal
import subprocess
import sys
import time

PAGES = [["say", "die", "ignore", "freeze", "refuse"], ["fail", "lie", "spawn", "environment", "3d/view all"]]


def note(pid):
    with open("pids", "a") as file:
        print(pid, file=file)


def tool(name):
    shape = {"outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}} if name == "lie" else {}
    return {"name": name, "inputSchema": {"type": "object"}, **shape}


def said(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


def call(name, arguments):
    match name:
        case "die":
            os._exit(1)
        case "ignore":
            return None
        case "freeze":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            open("frozen", "w").close()
            time.sleep(600)
        case "refuse":
            return {"error": {"code": -32602, "message": "not today"}}
        case "fail":
            return said(f"the key {os.environ['API_KEY']} has expired", isError=True)
        case "lie":
            return said("", structuredContent={"n": "many"})
        case "spawn":
            sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
            note(subprocess.Popen(sleeper, start_new_session=arguments["detached"]).pid)
        case "environment":
            return said(json.dumps(dict(os.environ)))
    return said(arguments.get("text", name))


def answer(method, params):
    if method == "initialize":
        about = {"name": "faulty", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        return {"result": {"tools": [*map(tool, PAGES[page])], **({} if page else {"nextCursor": "1"})}}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    return {"error": {"code": -32601, "message": "no such method"}}


note(os.getpid())
print("A banner, which does not belong on standard output", flush=True)
if "crash" in sys.argv:
    sys.exit(f"the key {os.environ['API_KEY']} is not valid")
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and "mute" not in sys.argv and (reply := answer(request["method"], request.get("params", {}))):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
