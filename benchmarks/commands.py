"""The command line, from the start of its process to the end."""

import sys
import sysconfig
from collections.abc import AsyncIterator
from pathlib import Path

from csv_job import PLAN, PROGRAM, write_orders
from measuring import Case, Command, Sizes
from parts import in_python
from scale import long_plan, long_program

QPLAN = str(Path(sysconfig.get_path("scripts"), "qplan"))
IMPORTS = Command([sys.executable, "-c", "import click"], "")
STEP = 'step id="s{i}" {{\n  math add a={i} b=1 -> next\n  print "item", next\n}}\n'
TOOLS = "from qplan import action\n\n@action\nasync def inc(n: int) -> int:\n    return n + 1\n"


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    for verb in ("validate", "run"):
        for steps in sizes(20):
            Path("small.qp").write_text("".join(STEP.format(i=i) for i in range(steps)))
            ours = Command([QPLAN, verb, "small.qp"], f"item {steps}\n" if verb == "run" else "small.qp: ok")
            yield Case(f"`qplan {verb}`, a small plan", steps, IMPORTS, ours)
    Path("tools.py").write_text(TOOLS)
    for steps in sizes(10_000):
        Path("long.qp").write_text(long_plan(steps) + "print total")
        Path("long.py").write_text(long_program(steps) + "print(total)")
        total = str(in_python(long_program(steps))["total"])
        python = [sys.executable, "long.py"]
        ours = Command([QPLAN, "run", "long.qp", "-m", "tools.py"], total)
        yield Case("`qplan run`, a long plan", steps, Command(python, total), ours)
    Path("orders.qp").write_text(PLAN.read_text() + "print total")
    for rows in sizes(200_000):
        write_orders(rows)
        units = in_python(PROGRAM.read_text())["main"]()
        python = [sys.executable, str(PROGRAM)]
        ours = Command([QPLAN, "run", "orders.qp"], units)
        yield Case("`qplan run`, the CSV job", rows, Command(python, units), ours)
