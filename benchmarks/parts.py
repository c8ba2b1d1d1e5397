"""What several groups use: records to work on, a tool to call, and plans as jobs."""

from itertools import count
from pathlib import Path
from typing import Any

from measuring import Job

from qplan import ModuleRegistry, action, run_qplan

WORKLOADS = Path(__file__).with_name("workloads")

_turns = count()


def records(size: int) -> list[dict[str, Any]]:
    return [
        {
            "id": i,
            "state": ("due", "paid", "due", "void", "paid")[i % 5],
            "price": i * 53 % 89 + 1,
            "buyer": {"name": f"buyer {i * 7 % 499}", "rank": i % 3 + 1},
        }
        for i in range(size)
    ]


def inc(n: int) -> int:
    return n + 1


@action(id="inc")
async def async_inc(n: int) -> int:
    return n + 1


def unseen(source: str) -> str:
    """The source with a comment that no cache has seen. The comment suits a plan and Python alike."""
    return f"{source}\n# turn {next(_turns)}\n"


def in_python(source: str) -> dict[str, Any]:
    """Compiles and runs Python source, and gives its variables."""
    scope: dict[str, Any] = {}
    exec(unseen(source), scope)
    return scope


def plan(source: str, registry: ModuleRegistry, *, fresh: bool = False, **options: Any) -> Job:
    """A job whose answer is the plan's result. A `fresh` one is parsed, checked and compiled at every turn."""

    async def job() -> Any:
        return (await run_qplan(unseen(source) if fresh else source, registry=registry, **options)).result

    return job
