"""Modules for `qplan -m`. Files in the working folder say how they behave, and what they did."""

import asyncio
import os
from pathlib import Path

from qplan import ModuleError, action


async def _work(n):
    with open("ledger.txt", "a") as ledger:
        print(n, os.getpid(), file=ledger)
    if Path(f"broken-{n}").exists():
        raise ModuleError(f"cannot do {n}")
    while Path(f"stuck-{n}").exists():
        await asyncio.sleep(0.01)
    return n * 10


@action
async def pay(n: int) -> int:
    return await _work(n)


@action(idempotent=True)
async def put(n: int) -> int:
    return await _work(n)
