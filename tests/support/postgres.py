"""A real PostgreSQL server for one test process. `QPLAN_TEST_POSTGRES` is the folder of its programs."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time

import psycopg
import pytest


@contextlib.contextmanager
def postgres_server():
    """Gives the URL of the database `postgres`. The server listens only on a socket in a folder of its own."""
    programs = os.environ.get("QPLAN_TEST_POSTGRES") or os.path.dirname(shutil.which("initdb") or "")
    if not programs:
        pytest.skip("needs PostgreSQL: set QPLAN_TEST_POSTGRES, or source .ci/sql.sh")
    with tempfile.TemporaryDirectory(prefix="qplan-pg-") as folder:
        as_user = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        data = f"{folder}/data"
        options = ["--no-sync", "--auth=trust", "--username=qplan", "--encoding=UTF8", "--no-locale"]
        subprocess.run([f"{programs}/initdb", *options, data], check=True, **as_user)
        command = [f"{programs}/postgres", "-D", data, "-k", folder, "-h", "", "-F"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **as_user) as server:
            try:
                url = f"postgresql://qplan@/postgres?host={folder}"
                _wait_for(url, server)
                yield url
            finally:
                server.send_signal(signal.SIGINT)


def _wait_for(url, server):
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
