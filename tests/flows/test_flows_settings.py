"""Trusted arguments in schemas, bundles and MCP configs, and flows on the command line."""

import json
import re

import pytest
from support.mcp_server import Scripted, tool
from support.mounting import *  # noqa: F403

from qplan import MountError, PlanInvalid, connect_mcp, run_qplan, validate

BANK = """
class Transfer:
    name, description = "transfer", "Pays."
    input_schema = {"properties": {"iban": {"type": "string"}, "memo": {"type": "string", "x-trusted": True}, "n": {}}}

    async def execute(self, input):
        return "sent"

async def mount(coordinator, config):
    await coordinator.mount("tools", Transfer())
"""
READ = 'file read path="bill.txt" -> bill\n'
ENTRY = "tools: [{module: bank, source: ./bank.py%s}]\n"


@pytest.mark.parametrize(
    "settings",
    [
        ENTRY % "" + "trustedArguments: {transfer: [iban]}",
        ENTRY % "" + "trustedArguments: [transfer.iban]",
        ENTRY % ", trustedArguments: [iban]",
        ENTRY % ", config: {trustedArguments: {transfer: iban}}",
    ],
)
async def test_a_bundle_marks_arguments(settings, write, start):
    write("bank.py", BANK)
    write("bill.txt", "ZZ99")
    async with await start(settings) as session:
        assert (await session.run(READ + 'transfer iban="A" n=bill -> r; return r')).result == "sent"
        for argument in ("iban", "memo"):
            with pytest.raises(PlanInvalid, match=f"'{argument}' of 'transfer' takes only trusted"):
                await session.run(READ + f"transfer {argument}=bill")


@pytest.mark.parametrize(("named", "hint"), [("transfr.iban", "'transfer'"), ("transfer.ibn", "'iban'")])
async def test_a_name_that_would_protect_nothing_is_an_error(named, hint, write, start):
    write("bank.py", BANK)
    with pytest.raises(MountError, match=re.escape(f"did you mean {hint}")):
        await start(ENTRY % "" + f"trustedArguments: [{named}]")


async def test_an_mcp_config_marks_arguments():
    bank = Scripted()
    bank.tools = [tool("bill"), tool("pay", inputSchema={"type": "object", "properties": {"iban": {}}})]
    try:
        async with connect_mcp(bank.config(trustedArguments={"pay": ["iban"]})) as registry:
            (found,) = validate("bank.bill -> b; bank.pay iban=b", registry=registry).diagnostics
            assert found.code == "untrusted-flow" and "bank.bill (line 1)" in found.message
            await run_qplan('bank.pay iban="A"', registry=registry)
    finally:
        bank.stop()


def test_a_dry_run_shows_the_flows(cli):
    plan = READ + 'if bill { file write path="out.txt" data=bill }'
    assert cli("run", "-", "--dry-run", plan=plan).stdout.splitlines()[-4:] == [
        "outside data reaches:",
        "  file write (line 2)",
        "    data from file (line 1)",
        "    whether and how often, from file (line 1)",
    ]
    (flow,) = json.loads(cli("run", "-", "--dry-run", "--json", plan=plan).stdout)["effects"]["flows"]
    assert flow["arguments"] == {"path": [], "data": [{"module": "file", "line": 1}]}
