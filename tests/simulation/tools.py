"""The modules of generated plans. They reach the world through the `Process` in `ctx.env`."""

import asyncio
from contextlib import asynccontextmanager

from qplan import ExecutionContext, ModuleError, ModuleRegistry, PermissionDenied, action

from .statements import FOREVER
from .world import ANSWERS, CHANGES, Request

TRAITS = {
    "pay": {},
    "later": {},
    "put": {"idempotent": True},
    "look": {"read_only": True},
    "peek": {"read_only": True, "independent": True},
    "poll": {"read_only": True, "independent": True},
}
DELAYS = (None, None, 0, 0.001, 0.002, 0.004)


class Process:
    """The part of the host that tools, listeners and approvers run in. After a crash, none of them has any effect.

    `moment` is called wherever a stop may come.
    """

    def __init__(self, world, chance, moment=lambda: None, uses_resource=False):
        self.world = world
        self._chance = chance
        self._moment = moment
        self._uses_resource = uses_resource
        self.is_alive = True
        self.denies_next_call = False
        self.printed = []
        self.asked = set()
        #: The `call_end` events.
        self.reported = []
        #: The tasks in which a call has hung.
        self.hung = []
        self.open_resources = 0
        #: The exception that the resource was left with, or None, for each time that it was.
        self.resource_exits = []

    def moment(self):
        """Whether the process is still there afterwards."""
        if self.is_alive:
            self._moment()
        return self.is_alive

    async def wait(self):
        """Let a little time pass, or none. What a dead process was doing ends here."""
        delay = self._chance.choice(DELAYS)
        if self.moment() and delay is not None:
            await asyncio.sleep(delay)
        if not self.is_alive:
            await asyncio.sleep(FOREVER)

    async def receive(self, ctx, request, asks):
        if self.denies_next_call:
            self.denies_next_call = False
            raise PermissionDenied("not now")
        if asks:
            await ctx.approve("yes", request.at)
        if not self.moment():
            await self.wait()
        return self.world.receive(request, ctx.call_id)

    async def answer(self, ctx, record):
        if self._uses_resource:
            await ctx.resource("connection", self._connection)
        await self.wait()
        self.world.carry_out(record)
        await self.wait()
        if record.answer == "hang":
            self.hung.append(asyncio.current_task())
            await asyncio.sleep(FOREVER)
        try:
            return self._reply(record)
        finally:
            self.moment()

    def answer_in_a_thread(self, ctx, request):
        """Nothing can cancel this, so it may have its effect after the plan has given up on it."""
        if self.is_alive:
            record = self.world.receive(request, ctx.call_id)
            self.world.carry_out(record)
            return self._reply(record)

    def _reply(self, record):
        self.world.end(record)
        if record.answer == "ok":
            return record.value
        if record.answer == "junk":
            return object()
        answer = ANSWERS[record.answer]
        options = {"retry": answer.retry, "in_doubt": answer.in_doubt, "retry_after": answer.retry_after}
        raise ModuleError(record.answer, code=record.answer, **options)

    @asynccontextmanager
    async def _connection(self):
        await self.wait()
        self.open_resources += 1
        exception = None
        try:
            yield
        except BaseException as error:
            exception = error
            raise
        finally:
            self.open_resources -= 1
            self.resource_exits.append(exception)
            if self.moment():
                await asyncio.sleep(0.001)

    def write(self, text):
        """The run's `output`."""
        if self.is_alive:
            self.printed += text.splitlines()
            self.moment()

    def listen(self, event):
        if self.is_alive and event.type == "call_end":
            self.reported.append(event)
        self.moment()

    async def approve(self, approval):
        await self.wait()
        self.asked.add(approval.data)
        return approval.message == "yes"

    async def layer(self, call, proceed):
        await self.wait()
        value = await proceed(call)
        await self.wait()
        return value


async def ask_about_result(call, proceed):
    value = await proceed(call)
    if call.operation.module in CHANGES:
        await call.ctx.approve("yes")
    return value


def _tool(name):
    async def tool(
        ctx: ExecutionContext,
        at: int,
        account: list[int],
        n: int,
        turn: list[int] | None = None,
        does: str = "ok",
        asks: bool = False,
    ):
        process = ctx.env["process"]
        record = await process.receive(ctx, Request(name, at, tuple(account), tuple(turn or ()), n, does), asks)
        if name == "later":
            return {"__future": asyncio.ensure_future(process.answer(ctx, record))}
        return await process.answer(ctx, record)

    return action(id=name, **TRAITS[name])(tool)


@action
def book(ctx: ExecutionContext, at: int, account: list[int], n: int, turn: list[int] | None = None, does: str = "ok"):
    return ctx.env["process"].answer_in_a_thread(ctx, Request("book", at, tuple(account), tuple(turn or ()), n, does))


REGISTRY = ModuleRegistry([book, *map(_tool, TRAITS)])
