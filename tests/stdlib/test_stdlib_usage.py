"""The usage that each module shows to a model is a plan that runs."""

import subprocess
import sys

import pytest

from qplan import ModuleRegistry, Permissions, run_qplan_sync, validate

OFFLINE = ["math", "json", "string", "list", "date", "time", "file", "csv", "jsonl", "xlsx", "html"]


@pytest.mark.parametrize("name", OFFLINE)
def test_usage_runs_without_a_warning(name):
    usage = ModuleRegistry().get(name).usage
    assert not validate(usage).diagnostics
    assert run_qplan_sync(usage).has(usage.split()[-1])


def test_http_usage_runs(serve):
    server = serve()
    usage = ModuleRegistry().get("http").usage.replace("https://api.example.com", server.url)
    run_qplan_sync(usage, permissions=Permissions(net=[server.host]))
    assert [request["path"] for request in server.requests] == ["/orders?status=open", "/notes"]


def test_describing_the_modules_imports_no_heavy_library():
    script = "import qplan, sys; qplan.ModuleRegistry().list(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "httpx", "aiofiles", "regex", "selectolax", "dateutil"} & set(loaded)
