"""Tools whose calls fail, hang or end in doubt as a script says."""

import asyncio

from qplan import (
    ExecutionContext,
    ModuleError,
    ModuleRegistry,
    action,
)


class Shop:
    """`pay` notes its argument. `script` says, by argument, how its calls go in turn; after that they succeed."""

    def __init__(self, script=None, lists=()):
        self.script = {name: list(endings) for name, endings in (script or {}).items()}
        self.lists = list(lists)
        self.paid = []
        self.keys = []
        self.mails = 0

    async def _work(self, to):
        ending = self.script[to].pop(0) if self.script.get(to) else "ok"
        if ending == "error":
            raise ModuleError("declined")
        self.paid.append(to)
        if ending == "doubt":
            raise ModuleError("no answer", in_doubt=True)
        if ending == "hang":
            await asyncio.sleep(600)
        if ending == "slow":
            await asyncio.sleep(0.02)
        return object() if ending == "odd" else len(self.paid)

    @property
    def registry(self):
        @action
        async def pay(to: str):
            return await self._work(to)

        @action
        async def later(to: str):
            return {"__future": self._work(to)}

        @action(idempotent=True)
        async def put(ctx: ExecutionContext, to: str):
            self.keys.append(ctx.call_id)
            return await self._work(to)

        @action(read_only=True)
        async def listing():
            return self.lists.pop(0)

        @action
        async def mail(after: int = 1):
            """Fails this many times."""
            await asyncio.sleep(0.005)
            self.mails += 1
            if self.mails <= after:
                raise ModuleError("busy")

        return ModuleRegistry([pay, later, put, listing, mail])
