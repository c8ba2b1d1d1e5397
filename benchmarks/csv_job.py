"""Read, filter, group and write a CSV file: workloads/orders. The plan and Python must write the same bytes."""

import csv
import random
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from measuring import Case, Sizes
from parts import WORKLOADS, in_python, plan

from qplan import ModuleRegistry

PLAN = WORKLOADS / "orders.qp"
PROGRAM = WORKLOADS / "orders.py"


def write_orders(count: int) -> None:
    chance = random.Random(7)
    with open("orders.csv", "w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "customer", "region", "status", "units", "amount"])
        for number in range(1, count + 1):
            customer = f"Shop {chance.randrange(5000)}, Ltd"
            region = f"region-{chance.randrange(40)}"
            amount = f"{chance.randrange(900)}.{chance.randint(1, 99):02}"
            writer.writerow([number, customer, region, chance.choice(["paid", "open"]), chance.randint(1, 20), amount])


def taken(name: str) -> bytes:
    """The file is removed, so that no job can pass with what another wrote."""
    content = Path(name).read_bytes()
    Path(name).unlink()
    return content


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    job = plan(PLAN.read_text() + "return total", ModuleRegistry(), fresh=True)
    program = PROGRAM.read_text()

    def python() -> Any:
        return in_python(program)["main"](), taken("paid.csv"), taken("totals.csv")

    async def ours() -> Any:
        return await job(), taken("paid.csv"), taken("totals.csv")

    for size in sizes(200_000):
        write_orders(size)
        yield Case("read, filter, group, write", size, python, ours)
