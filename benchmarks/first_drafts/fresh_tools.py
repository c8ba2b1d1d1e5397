"""Fake tools for the second set of jobs. None is like one in the first set."""

import datetime as dt
import random
from dataclasses import dataclass
from typing import Literal

from job import record

from qplan import ExecutionContext, ModuleError, action

draw = random.Random(3)


@dataclass
class Loan:
    id: int
    member: str
    title: str
    due: dt.date
    renewals: int


@dataclass
class Review:
    by: str
    verdict: Literal["approved", "changes"]


@dataclass
class PullRequest:
    number: int
    author: str
    draft: bool
    labels: list[str]
    reviews: list[Review]


@dataclass
class Check:
    name: str
    passed: bool


@dataclass
class Reading:
    hour: int
    celsius: float | None


@dataclass
class Post:
    id: str
    manager_id: str | None
    department: str
    salary: int


@dataclass
class Flight:
    number: str
    departs: str
    arrives: str
    price: int


@dataclass
class Export:
    state: Literal["running", "done"]
    rows: int | None


TITLES = ["Tides", "Old Maps", "Bread", "Knots", "The Moon", "Bridges", "Bees"]
LOANS = [
    Loan(n, f"M{draw.randint(1, 6)}", draw.choice(TITLES), dt.date(2026, 5, draw.randint(1, 31)), draw.randrange(4))
    for n in range(1, 25)
]
RESERVED = {"Knots", "Bees"}
PULLS = [
    PullRequest(
        n,
        f"dev-{draw.randint(1, 4)}",
        draw.random() < 0.15,
        draw.sample(["docs", "bug", "hold", "ui", "deps"], draw.randrange(3)),
        [Review(f"rev-{k}", draw.choice(["approved"] * 5 + ["changes"])) for k in range(draw.randrange(5))],
    )
    for n in range(301, 324)
]
CHECKS = {pull.number: [Check(name, draw.random() < 0.85) for name in ("lint", "unit", "build")] for pull in PULLS}
READINGS = {
    name: [Reading(hour, None if draw.random() < 0.1 else draw.randrange(30, 110) / 10) for hour in range(24)]
    for name in ("fridge-1", "fridge-2", "fridge-4")
}
POSTS = [Post("P1", None, "board", 9000)] + [
    Post(f"P{n}", f"P{draw.randint(max(1, n // 3), max(1, n // 2))}", draw.choice(["ops", "lab", "sales"]), salary)
    for n, salary in enumerate(draw.sample(range(3000, 7000, 10), 21), 2)
]
FLIGHTS = {
    route: [
        Flight(f"{route[0][0]}{route[1][0]}{n}", f"2026-06-05T{hour:02}:10", f"2026-06-05T{hour + 2:02}:25", price)
        for n, (hour, price) in enumerate(zip(draw.sample(range(6, 20), 4), draw.sample(range(50, 240), 4)), 1)
    ]
    for route in [("OSL", "AMS"), ("AMS", "LIS"), ("OSL", "FRA"), ("FRA", "LIS")]
}


class Library:
    """Books on loan."""

    @action(read_only=True)
    def loans(self) -> list[Loan]:
        return LOANS

    @action
    def renew(self, ctx: ExecutionContext, loan_id: int, until: dt.date) -> None:
        """Fails with the code "reserved" if another member waits for the book."""
        if LOANS[loan_id - 1].title in RESERVED:
            raise ModuleError("another member has reserved this book", code="reserved", retry=False)
        record(ctx, "library renew", loan_id=loan_id, until=str(until))


class Repo:
    """A code repository."""

    @action(read_only=True)
    def pulls(self, page: int = 1) -> list[PullRequest]:
        """Open pull requests, 8 a page. A page past the end is empty."""
        return PULLS[(page - 1) * 8 : page * 8]

    @action(read_only=True)
    def checks(self, number: int) -> list[Check]:
        return CHECKS[number]

    @action
    def merge(self, ctx: ExecutionContext, number: int, method: Literal["merge", "squash", "rebase"] = "merge") -> None:
        record(ctx, "repo merge", number=number, method=method)


class Sensors:
    """Fridge thermometers."""

    @action(read_only=True)
    def names(self) -> list[str]:
        return ["fridge-1", "fridge-2", "fridge-3", "fridge-4"]

    @action(read_only=True)
    def readings(self, name: str) -> list[Reading]:
        """Yesterday by the hour, in order; null where a reading was lost. Fails if the sensor is offline."""
        if name not in READINGS:
            raise ModuleError(f"{name} is offline", code="offline")
        return READINGS[name]


class Exports:
    """Exports that take a while."""

    @action
    def start(self, ctx: ExecutionContext, table: str) -> str:
        """Gives the export's id."""
        return f"export-{record(ctx, 'exports start', table=table)}"

    @action
    def status(self, ctx: ExecutionContext, id: str) -> Export:
        ctx.env[id] = ctx.env.get(id, 0) + 1
        return Export("done", 1312) if ctx.env[id] > 3 else Export("running", None)


@action(read_only=True)
def posts() -> list[Post]:
    """Every post in the company, with its monthly salary."""
    return POSTS


@action(read_only=True)
def flights(origin: str, destination: str) -> list[Flight]:
    """Direct flights on the day of travel, between airport codes. Times are ISO, all in one zone."""
    return FLIGHTS.get((origin, destination), [])


@action
def notify(ctx: ExecutionContext, to: str, text: str) -> None:
    """Send a short message to a member or a channel."""
    record(ctx, "notify", to=to, text=text)
