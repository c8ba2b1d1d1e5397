"""Read, filter, group and write a CSV file, as a plan and in plain Python.

    python benchmarks/csv_job.py [ROWS]

Both jobs hold the table as a list of objects with numbers converted, and must write the same files. Time is the best
of five runs in this process, taken in turns, after a warm-up; the plan's includes checking and compiling it. Memory is
the peak that tracemalloc sees in one more run.
"""

import contextlib
import csv
import gc
import random
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qplan import ModuleRegistry, run_qplan_sync

PLAN = """
csv read path="orders.csv" -> rows
set paid = [row for row in rows if row.status == "paid" and row.amount > 100]
list group items=paid by="region" -> regions
set totals = [
  {region: name, orders: len(orders), units: sum([order.units for order in orders])} for name, orders in regions
]
csv write path="plan-paid.csv" rows=paid
csv write path="plan-totals.csv" rows=totals
"""


def as_plan() -> None:
    run_qplan_sync(PLAN, registry=ModuleRegistry())


def in_python() -> None:
    rows: list[dict[str, Any]] = []
    with open("orders.csv", newline="") as stream:
        for row in csv.DictReader(stream):
            row["id"], row["units"], row["amount"] = int(row["id"]), int(row["units"]), float(row["amount"])
            rows.append(row)
    paid = [row for row in rows if row["status"] == "paid" and row["amount"] > 100]
    regions: dict[str, list[dict[str, Any]]] = {}
    for row in paid:
        regions.setdefault(row["region"], []).append(row)
    totals = [
        {"region": name, "orders": len(orders), "units": sum(order["units"] for order in orders)}
        for name, orders in regions.items()
    ]
    for name, table in (("paid", paid), ("totals", totals)):
        with open(f"python-{name}.csv", "w", newline="") as stream:
            writer = csv.DictWriter(stream, list(table[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(table)


def write_orders(count: int) -> None:
    chance = random.Random(7)
    with open("orders.csv", "w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "customer", "region", "status", "units", "amount"])
        for number in range(1, count + 1):
            customer, region = f"Shop {chance.randrange(5000)}, Ltd", f"region-{chance.randrange(40)}"
            amount = f"{chance.randrange(900)}.{chance.randint(1, 99):02}"
            writer.writerow([number, customer, region, chance.choice(["paid", "open"]), chance.randint(1, 20), amount])


def seconds(job: Callable[[], None]) -> float:
    gc.collect()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def megabytes(job: Callable[[], None]) -> float:
    gc.collect()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(count: int) -> float:
    """Prints one line of the table, and gives the plan's time."""
    write_orders(count)
    as_plan()
    in_python()
    for name in ("paid", "totals"):
        if Path(f"plan-{name}.csv").read_bytes() != Path(f"python-{name}.csv").read_bytes():
            sys.exit(f"the two jobs wrote different {name} files")
    plan, python = map(min, zip(*((seconds(as_plan), seconds(in_python)) for _ in range(5))))
    plan_peak, python_peak = megabytes(as_plan), megabytes(in_python)
    times = f"{plan:8.3f} {python:8.3f} {plan / python:6.2f}"
    print(f"{count:8} {times} {plan_peak:8.1f} {python_peak:9.1f} {plan_peak / python_peak:6.2f}")
    return float(plan)


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 200_000
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print("    rows   plan s python s  ratio  plan MB python MB  ratio")
        small, large = measure(most // 10), measure(most)
        print(f"10 times the rows take the plan {large / small:.1f} times as long")
