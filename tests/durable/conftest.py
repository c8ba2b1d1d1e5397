"""A store in a fresh working folder, and a Temporal development server on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest

from qplan import RunStore

#: Without these the server fires a timer up to a second late, and hands out 20 tasks a second.
QUICKER = ('history.timerProcessorMaxTimeShift="10ms"', "history.transferProcessorMaxPollRPS=1000")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunStore("runs.db")


@pytest.fixture(scope="session")
def temporal():
    """The server's address."""
    program = os.environ.get("QPLAN_TEST_TEMPORAL") or shutil.which("temporal")
    if not program:
        pytest.skip("needs the Temporal CLI: run `. .ci/durable.sh`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += [f"--dynamic-config-value={each}" for each in QUICKER]
    env, address = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}, f"127.0.0.1:{port}"
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            ready, deadline = [program, "workflow", "count", "--address", address], time.monotonic() + 60
            while subprocess.run(ready, env=env, capture_output=True).returncode:
                assert server.poll() is None and time.monotonic() < deadline, "the Temporal server did not start"
                time.sleep(0.1)
            yield address
        finally:
            server.kill()
