"""Lets a test be `async def`, and lets CI treat a skipped test as a failure."""

import asyncio
import inspect

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail if any test is skipped, as one is without its server"
    )


def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}

    async def alone():
        async with asyncio.timeout(120):
            await pyfuncitem.obj(**arguments)
        assert asyncio.all_tasks() == {asyncio.current_task()}, "a task outlived the test"

    asyncio.run(alone())
    return True


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests count as failures under --no-skips.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
