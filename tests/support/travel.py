"""A travel agency's tools, for the tests of `undo`."""

import asyncio
from collections import Counter

from qplan import ExecutionContext, ModuleError, ModuleRegistry, action

TRIP = """\
step id="flight" { book what="flight" -> ticket } undo { cancel ref=ticket }
step id="hotel" { book what="hotel" -> room } undo { cancel ref=room }
pay refs=[ticket, room]
"""


class Agency:
    """`script` says how calls go, by their line in `log`: "busy" fails, "doubt" acts and fails, and "slow" waits."""

    def __init__(self, script=None):
        self.script = {line: endings.split() for line, endings in (script or {}).items()}
        #: The calls that had their effect, and the bookings that stand.
        self.log = []
        self.booked = set()
        self._counts = Counter()
        self._by_key = {}
        self._begun = set()

        @action
        async def book(what: str) -> str:
            return await self._call(f"book {what}", lambda: self._add(what))

        @action(idempotent=True)
        async def hold(ctx: ExecutionContext, what: str) -> str:
            if ctx.call_id not in self._by_key:
                self._by_key[ctx.call_id] = await self._call(f"hold {what}", lambda: self._add(what))
            return self._by_key[ctx.call_id]

        @action
        async def cancel(ref: str) -> None:
            await self._call(f"cancel {ref}", lambda: self.booked.remove(ref))

        @action
        async def pay(refs: list[str]) -> None:
            assert self.booked >= set(refs), "what is paid for has been cancelled"
            await self._call("pay")

        @action
        async def mail(text: str) -> None:
            await self._call(f"mail {text}")

        @action(read_only=True)
        async def until(begun: str) -> None:
            self._begun.add(f"until {begun}")
            while begun not in self._begun:
                await asyncio.sleep(0.002)

        self.registry = ModuleRegistry([book, hold, cancel, pay, mail, until])

    def _add(self, what):
        self._counts[what] += 1
        self.booked.add(ref := f"{what}{self._counts[what]}")
        return ref

    async def _call(self, line, effect=lambda: None):
        self._begun.add(line)
        ending = self.script[line].pop(0) if self.script.get(line) else "ok"
        if ending == "slow":
            await asyncio.sleep(0.15)
        if ending == "busy":
            raise ModuleError(f"cannot {line}")
        value = effect()
        self.log.append(line)
        if ending == "doubt":
            raise ModuleError(f"no reply to {line}", in_doubt=True)
        return value

    @property
    def story(self):
        return ", ".join(self.log)
