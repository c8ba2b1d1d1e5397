"""Fixtures for tests that write bundles and modules, start sessions, and run servers."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from qplan import load_bundle


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own working folder and cache, and what it imports from them is forgotten."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QPLAN_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return file


@pytest.fixture
def start(write):
    """A session of a bundle with these settings."""

    async def session(settings, body="", **options):
        bundle = await load_bundle(write("bundle.md", f"---\n{textwrap.dedent(settings).strip()}\n---\n{body}"))
        return await (await bundle.prepare()).create_session(**options)

    return session


@pytest.fixture
def cli():
    def run(*arguments, plan=None):
        command = [sys.executable, "-m", "qplan", *map(str, arguments)]
        return subprocess.run(command, input=plan or "", capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def git():
    def commit_all(folder, tag=None):
        def run(*arguments):
            identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
            subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)

        run("init", "--initial-branch=main")
        run("add", ".")
        run("commit", "-m", f"Release {tag}")
        if tag:
            run("tag", tag)
        return f"git+{folder.as_uri()}"

    return commit_all


@pytest.fixture
def program():
    def find(name):
        folders = os.pathsep.join([os.environ["PATH"], sysconfig.get_path("scripts"), "/usr/sbin"])
        return shutil.which(name, path=folders) or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def serve(port):
    """Starts a server process, and waits until it listens on `port`."""
    started = []

    def process(*command):
        started.append(subprocess.Popen([*map(str, command)]))
        for _ in range(1200):
            assert started[-1].poll() is None, "the server ended"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return started[-1]
            time.sleep(0.05)
        pytest.fail("the server did not start")

    yield process
    for each in started:
        each.terminate()
        each.wait()


@pytest.fixture
def until():
    async def wait(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)

    return wait


@pytest.fixture
def faulty():
    """The settings for servers/faulty.py. Whatever it has started must have ended when the test does."""

    def settings(*args, **more):
        script = str(Path(__file__).parents[1] / "mcp" / "servers" / "faulty.py")
        return {"command": sys.executable, "args": [script, *args], "env": {"API_KEY": "open-sesame"}, **more}

    yield settings
    left = []
    for pid in Path("pids").read_text().split() if Path("pids").exists() else ():
        with suppress(psutil.NoSuchProcess):
            process, deadline = psutil.Process(int(pid)), time.monotonic() + 10
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
            if process.status() != psutil.STATUS_ZOMBIE:
                process.kill()
                left.append(pid)
    assert not left, "a process outlived its session"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Builds and installs a project with pip, for this test alone."""

    def project(folder):
        site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
        subprocess.run([*pip, "--no-build-isolation", "--target", site, folder], check=True)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site))

    return project
