"""Each example, run as the README says: from a folder that holds `examples`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

PRINTED = {
    "sales-report": (
        "North: 1248.60 from 4 orders\nSouth: 908.00 from 3 orders\nWest: 680.30 from 3 orders\nTotal: 2836.90\n"
    ),
    "late-invoices": "3 late invoices are in out/late-invoices.csv\n",
    "log-errors": "3 x query N timed out\n1 x job N has no input file\n",
    "price-watch": "Kettle: 36.00 against our 39.90\n",
    "settings": "Run 1, with the light theme\n",
}


@pytest.fixture
def run(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")

    def example(name):
        command = [sys.executable, "-m", "qplan", "run", f"examples/{name}.qp"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return example


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.qp")))
def test_what_it_prints(run, name):
    done = run(name)
    assert (done.returncode, done.stdout, done.stderr) == (0, PRINTED[name], "")


def test_the_late_invoices(run, tmp_path):
    run("late-invoices")
    assert (tmp_path / "out/late-invoices.csv").read_text().splitlines() == [
        "invoice,email,amount,days_late",
        "R-101,ap@alder.example.com,1200.50,57",
        "R-104,ap@cedar.example.com,430.00,22",
        "R-102,ap@birch.example.com,80.00,12",
    ]


def test_settings_last_and_a_broken_file_is_kept(run, tmp_path):
    run("settings")
    assert run("settings").stdout.startswith("Run 2")
    (tmp_path / "out/settings.json").write_text("{")
    assert run("settings").returncode == 1
    assert (tmp_path / "out/settings.json").read_text() == "{"


@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents", "langchain"])
def test_an_agent(framework):
    done = subprocess.run([sys.executable, EXAMPLES / f"agents/with_{framework}.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "mail to office@example.com: Refunding 2 orders",
        "may I call refund with {'id': 'A1', 'amount': 19.9}? yes",
        "refunded 19.9 for A1",
        "may I call refund with {'id': 'A3', 'amount': 5.2}? yes",
        "refunded 5.2 for A3",
        "I have refunded 25.1 in all.",
    ]
