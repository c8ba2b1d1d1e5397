"""examples/refunds: a workbook, a database and an API, under review."""

import contextlib
import sqlite3
import subprocess
import sys
from pathlib import Path

import openpyxl

APP = Path(__file__).parents[2] / "examples/refunds/app.py"


def run(folder, answer):
    return subprocess.run([sys.executable, APP], cwd=folder, input=answer, capture_output=True, text=True)


def refunded(folder):
    with contextlib.closing(sqlite3.connect(folder / "out/refunds/shop.db")) as database:
        return [number for (number,) in database.execute("select id from orders where refunded")]


def test_one_question_covers_the_job_and_nothing_is_refunded_twice(tmp_path):
    refused = run(tmp_path, "n\n")
    assert refused.returncode == 1
    assert '{"payment": "pay_c", "amount": 17.99}' in refused.stdout
    assert "payment service" not in refused.stdout
    assert (refunded(tmp_path), (tmp_path / "out/refunds/report.xlsx").exists()) == ([], False)

    approved = run(tmp_path, "y\n")
    assert (approved.returncode, approved.stderr) == (0, "")
    assert approved.stdout.partition("Make these 5 changes? [y/N] ")[2].splitlines() == [
        "payment service: /payments/pay_a/refunds 49.95",
        "payment service: /payments/pay_c/refunds 17.99",
        "Refunded 67.94 for 2 of 3 returns",
    ]
    assert refunded(tmp_path) == [1001, 1003]
    report = openpyxl.load_workbook(tmp_path / "out/refunds/report.xlsx")
    assert list(report["Refunded"].values)[1:] == [(1001, "damaged", 49.95), (1003, "too small", 17.99)]
    assert list(report["Not refunded"].values)[1:] == [(1007, "damaged")]

    again = run(tmp_path, "y\n")
    assert again.stdout.endswith("Refunded 0.00 for 0 of 3 returns\n")
    assert "payment service" not in again.stdout
