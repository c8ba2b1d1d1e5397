"""A description that fits for any number of modules, and finding those that it has no room for."""

import asyncio
import importlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.manual import ROOT

from qplan import ModuleRegistry, PlanTool, action_module


@pytest.fixture(scope="module")
def bench():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks" / "catalogue")
        yield importlib.import_module("catalogues")


@pytest.fixture(scope="module")
def thousand(bench):
    return PlanTool(bench.registry_of(bench.company.tools(), "pure"))


def headings(text):
    return re.findall(r"^## (\S+)$", text, re.M)


@pytest.mark.parametrize("stdlib", [True, "pure", False])
@pytest.mark.parametrize("count", [0, 1, 8, 20, 90, 400])
def test_a_description_fits_and_leads_to_every_module(bench, count, stdlib):
    tools = bench.company.tools()[:count]
    tool = PlanTool(bench.registry_of(tools, stdlib))
    listed = [each["name"] for each in tools if each["name"] in headings(tool.description)]
    assert len(tool.description) < 8000
    assert len(listed) == (count if count <= 20 else 0)
    assert (
        ("find_modules" in tool.description)
        == tool.needs_find
        == (headings(tool.description) != headings(tool.listing()))
    )
    if count == 90:
        assert all(each["name"] in tool.description for each in tools)


@pytest.mark.parametrize("name", ["t{}", "x" * 9000 + "{}", "group{}.get", "a_very_long_name_for_a_tool_{}"], ids=len)
def test_a_description_fits_whatever_the_modules_are_called(name):
    modules = [action_module(lambda inputs: 1, id=name.format(n), description="Words. " * 500) for n in range(120)]
    assert len(PlanTool(ModuleRegistry(modules, stdlib="pure")).description) < 8000


def test_a_thousand_tools_are_named_by_group_the_same_way_each_turn(bench, thousand):
    before = thousand.description
    assert len(before) < 8000
    assert "1,000 in all: crm.* (100), billing.* (100)" in before
    asyncio.run(thousand.run('crm.get_lead lead_id="7" -> lead'))
    thousand.find("leads")
    assert thousand.description == before == PlanTool(bench.registry_of(bench.company.tools(), "pure")).description


def test_find_has_the_right_tool_for_nine_requests_in_ten(bench, thousand):
    requests = bench.company.requests()[::7]
    assert len(bench.misses(thousand, requests)) <= len(requests) / 10
    assert len(headings(thousand.find("orders"))) == 5


def test_a_listing_is_at_most_seven_tenths_of_the_definitions(bench):
    assert bench.size_ratio(bench.company.tools()[:30]) <= 0.7
    assert bench.size_ratio(bench.typed_tools("first")) <= 0.7


@pytest.mark.parametrize("query", ["", "zzzz", '" OR NEAR(* -', "\x00\ud800", "é" * 100_000], ids=len)
def test_any_words_may_be_searched_for(thousand, query):
    assert thousand.find(query).startswith("No module fits")


def test_find_takes_names_and_works_in_any_thread(thousand):
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(thousand.find, "legal.get_risk, crm.export_deal date").result()
    assert headings(found)[:3] == ["legal.get_risk", "crm.export_deal", "date"]


def test_a_module_that_is_added_later_is_found():
    tool = PlanTool(ModuleRegistry(stdlib="pure"))
    assert "refund" not in tool.description + tool.find("refunds").partition("'")[0]
    tool.registry.register(action_module(lambda inputs: 1, id="refund"))
    assert headings(tool.find("refunds")) == ["refund"]
    assert "refund" in headings(tool.description)


@pytest.mark.parametrize(
    "plan", ["crm.get_lead id=7", 'crm.get_laed lead_id="7"', 'crm.get_lead lead_id="7" -> lead\n\nreturn lead.nmae']
)
def test_a_diagnostic_brings_the_signature_of_a_module_that_was_not_listed(thousand, plan):
    assert "crm.get_lead lead_id=text -> " in asyncio.run(thousand.run(plan)).to_dict()["signatures"]


def test_a_listed_module_is_not_sent_again(thousand):
    assert "signatures" not in asyncio.run(thousand.run("list sort itmes=[]")).to_dict()
