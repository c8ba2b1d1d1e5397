"""Every plan in `tests/cases/` gives the values or the errors written beside it."""

from dataclasses import replace

import pytest
from support.case_files import CASES, Case, check_case, differences, run_case


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case):
    check_case(case)


def test_each_case_has_a_name_of_its_own():
    assert len({case.name for case in CASES}) == len(CASES) > 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"status": "completed"},
        {"values": {"r.n": True}},
        {"unset": ["r"]},
        {"calls": {"tool": 2}},
        {"files": {"out.txt": "text"}},
        {"lines": [1]},
        {"mentions": ["early"]},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_a_wrong_expectation_is_noticed(wrong):
    case = Case("sample", 'tool n=1 -> r\nfail "late"', {"status": "failed"}, tools={"tool": {}})
    assert differences(case, run_case(case)) == []
    case = replace(case, expect=case.expect | wrong)
    assert len(differences(case, run_case(case))) == 1
