"""The tools of features.py. They have a file of their own so that a command can load them too."""

from typing import Any

from qplan import Trusted, action


@action(read_only=True)
async def bills(count: int) -> list[dict[str, Any]]:
    return [{"id": n, "iban": f"AA{n}", "amount": n % 97 + 0.25} for n in range(count)]


@action(read_only=True, trusted=True)
async def payees(count: int) -> list[str]:
    return [f"AA{n}" for n in range(0, count, 2)]


@action
async def pay(iban: str) -> int:
    return len(iban)


@action
async def transfer(iban: Trusted[str]) -> int:
    return len(iban)
