"""The conformance cases give the same values in a durable run, and again when that is replayed."""

import pytest
from case_files import CASES, check_case, run_case

from qplan import RunStore


@pytest.mark.parametrize("case", [case for case in CASES if case.expect["status"] != "invalid"], ids=str)
def test_case(case, tmp_path):
    options = {"store": RunStore(tmp_path / "runs.db"), "run_id": "case"}
    first = check_case(case, **options)
    if first.status in ("completed", "stopped"):
        again = run_case(case, **options)
        assert (again.status, again.printed) == (first.status, "")
        assert (again.ctx.to_dict(), again.ctx.steps) == (first.ctx.to_dict(), first.ctx.steps)
        assert not any(again.calls.values())
