"""Tools that note their calls, and a reviewer who notes each question."""

import asyncio
import io
from collections import Counter

from qplan import ExecutionContext, ModuleError, ModuleRegistry, Permissions, Url, action, run_qplan


def spelled(module, arguments):
    return " ".join([module, *map(str, arguments.values())])


class Desk:
    """`pay` fails once for each time that its `n` is in `busy`. The reviewer gives `answers`, and then True."""

    def __init__(self, *answers, busy=()):
        self.answers = [*answers]
        self.busy = [*busy]
        self.questions = []
        self.made = []
        self.reads = Counter()
        self.output = io.StringIO()

        @action
        async def pay(n: float) -> dict:
            n = int(n) if n == int(n) else n
            self.made.append(f"pay {n}")
            if n in self.busy:
                self.busy.remove(n)
                raise ModuleError("busy")
            return {"id": n + 100, "ok": True}

        @action(idempotent=True)
        async def put(n: int) -> int:
            self.made.append(f"put {n}")
            return n

        @action(independent=True)
        async def rate(n: int) -> int:
            """Gives another value each time that it is asked the same."""
            self.reads[f"rate {n}"] += 1
            await asyncio.sleep(0)
            if n < 0:
                raise ModuleError("no such rate")
            return n * 10 + self.reads[f"rate {n}"]

        @action(pure=True)
        def twice(n: int) -> int:
            self.reads[f"twice {n}"] += 1
            return n * 2

        @action(read_only=True)
        async def look(n: int) -> int:
            self.reads[f"look {n}"] += 1
            await asyncio.sleep(60 if n == 60 else 0)
            return n

        @action(independent=True)
        async def nosy(ctx: ExecutionContext) -> int:
            return ctx.get("paid.id")

        @action(independent=True)
        async def fetch(url: Url) -> str:
            self.reads[url] += 1
            return "page"

        self.registry = ModuleRegistry([pay, put, rate, twice, look, nosy, fetch])

    def review(self, changes):
        self.questions.append([spelled(change.module, change.arguments) for change in changes])
        return self.answers.pop(0) if self.answers else True

    def run(self, source, **options):
        usual = {"review": self.review, "output": self.output, "permissions": Permissions(net=["*.example.com"])}
        return run_qplan(source, registry=self.registry, **usual | options)
