"""Fake tools of a small shop, for the first set of jobs. The data is drawn from a fixed seed."""

import datetime as dt
import random
from dataclasses import dataclass
from typing import Literal

from job import record

from qplan import ExecutionContext, ModuleError, action

draw = random.Random(1)
Status = Literal["open", "shipped", "cancelled"]
Priority = Literal["low", "normal", "urgent"]


@dataclass
class Customer:
    id: str
    name: str
    email: str | None
    country: str
    tier: Literal["basic", "gold"]


@dataclass
class Item:
    sku: str
    name: str
    price: float
    on_hand: int
    reorder_at: int
    supplier: str


@dataclass
class Line:
    sku: str
    quantity: int
    unit_price: float


@dataclass
class Order:
    id: int
    customer_id: str
    placed: dt.date
    status: Status
    lines: list[Line]


@dataclass
class Invoice:
    number: str
    customer_id: str
    amount: float
    currency: Literal["EUR", "USD", "GBP"]
    due: dt.date
    paid_on: dt.date | None


@dataclass
class Ticket:
    id: int
    subject: str
    priority: Priority
    assignee: str | None
    tags: list[str]


@dataclass
class TicketPage:
    tickets: list[Ticket]
    next_cursor: str | None


@dataclass
class Meeting:
    title: str
    start: str
    end: str


@dataclass
class Forecast:
    day: dt.date
    high_c: float
    rain_mm: float


@dataclass
class Parcel:
    carrier: str
    delivered: bool


def day(month: int, spread: int) -> dt.date:
    return dt.date(2026, month, 1) + dt.timedelta(draw.randrange(spread))


CUSTOMERS = [
    Customer(
        f"C{n}",
        f"Shop {letter}",
        None if n % 5 == 0 else f"shop-{letter.lower()}@example.com",
        draw.choice(["DE", "FR", "NL"]),
        "gold" if n % 3 == 0 else "basic",
    )
    for n, letter in enumerate("KDAMBFHCLEGJ", 1)
]
ITEMS = [
    Item(
        f"S-{n}", name, draw.randrange(150, 6000) / 100, draw.randrange(40), 15, draw.choice(["North", "East", "West"])
    )
    for n, name in enumerate(["Bolt", "Hinge", "Lamp", "Rope", "Brush", "Glue", "Tape", "Saw", "Clamp", "Drill"], 101)
]
ORDERS = [
    Order(
        n,
        draw.choice(CUSTOMERS[:10]).id,
        day(1, 90),
        draw.choice(["open", "shipped", "shipped", "shipped", "cancelled"]),
        [Line(item.sku, draw.randint(1, 9), item.price) for item in draw.sample(ITEMS, draw.randint(1, 3))],
    )
    for n in range(5001, 5041)
]
INVOICES = [
    Invoice(
        f"INV-{n}",
        draw.choice(CUSTOMERS).id,
        draw.randrange(2000, 90000) / 100,
        draw.choice(["EUR", "EUR", "USD", "GBP"]),
        day(1, 120),
        day(2, 58) if draw.random() < 0.4 else None,
    )
    for n in range(201, 229)
]
TICKETS = [
    Ticket(
        n,
        draw.choice(["Refund for my order", "Cannot log in", "Where is my parcel?", "REFUND please", "Wrong size"]),
        draw.choice(["low", "normal", "urgent"]),
        draw.choice([None, "desk-1", "desk-2"]),
        draw.sample(["billing", "web", "delivery", "vip", "mobile"], draw.randrange(4)),
    )
    for n in range(1, 28)
]
MEETINGS = {
    "blue": [
        Meeting("Review", "13:00", "14:30"),
        Meeting("Stand-up", "09:00", "09:30"),
        Meeting("Sales", "10:00", "12:15"),
    ],
    "green": [
        Meeting("Hiring", "11:00", "12:00"),
        Meeting("Budget", "09:00", "10:30"),
        Meeting("Audit", "10:00", "11:00"),
        Meeting("Demo", "11:45", "13:00"),
    ],
}
RATES = {"EUR": 1.0, "USD": 0.9137, "GBP": 1.1713}
FORECASTS = {
    city: [
        Forecast(dt.date(2026, 4, n), draw.randrange(60, 240) / 10, draw.choice([0, 0, 0.4, 3.2])) for n in range(1, 6)
    ]
    for city in ["Lyon", "Porto", "Graz", "Turku"]
}
PARCELS = {order.id: Parcel(draw.choice(["Post", "Van"]), draw.random() < 0.7) for order in ORDERS if order.id % 6}


class Crm:
    """Customers."""

    @action(read_only=True)
    def list_(self, country: str | None = None) -> list[Customer]:
        return [each for each in CUSTOMERS if country in (None, each.country)]

    @action(read_only=True)
    def get(self, id: str) -> Customer:
        """Fails with code 404 for an unknown id."""
        for each in CUSTOMERS:
            if each.id == id:
                return each
        raise ModuleError(f"no customer {id}", code=404, retry=False)

    @action
    def set_tier(self, ctx: ExecutionContext, id: str, tier: Literal["basic", "gold"]) -> None:
        record(ctx, "crm set_tier", id=id, tier=tier)


class Orders:
    """Orders, with prices in EUR."""

    @action(read_only=True)
    def list_(self, status: Status | None = None, customer_id: str | None = None) -> list[Order]:
        return [each for each in ORDERS if status in (None, each.status) and customer_id in (None, each.customer_id)]

    @action(read_only=True)
    def track(self, order_id: int) -> Parcel:
        """Fails if the carrier does not know the order."""
        if order_id not in PARCELS:
            raise ModuleError(f"the carrier does not know order {order_id}", code=404)
        return PARCELS[order_id]


class Stock:
    """The warehouse."""

    @action(read_only=True)
    def list_(self) -> list[Item]:
        return ITEMS

    @action
    def purchase(self, ctx: ExecutionContext, supplier: str, quantities: dict[str, int]) -> int:
        """Order items from a supplier. `quantities` is by sku. Gives the purchase's number."""
        return record(ctx, "stock purchase", supplier=supplier, quantities=quantities)


class Helpdesk:
    """Open support tickets."""

    @action(read_only=True)
    def page(self, cursor: str | None = None) -> TicketPage:
        """Ten tickets at a time. `next_cursor` is null on the last page."""
        start = int(cursor.removeprefix("at-")) if cursor else 0
        return TicketPage(TICKETS[start : start + 10], f"at-{start + 10}" if TICKETS[start + 10 :] else None)

    @action
    def assign(self, ctx: ExecutionContext, id: int, to: str) -> None:
        record(ctx, "helpdesk assign", id=id, to=to)


@action(read_only=True)
def invoices() -> list[Invoice]:
    """Every invoice. `paid_on` is null until it is paid."""
    return INVOICES


@action(read_only=True)
def fx_rate(currency: str) -> float:
    """How many EUR one unit of a currency is worth."""
    return RATES[currency]


@action(read_only=True)
def meetings(room: Literal["blue", "green"]) -> list[Meeting]:
    """Today's meetings in a room, in no order. Times are HH:MM."""
    return MEETINGS[room]


@action(read_only=True)
def weather(ctx: ExecutionContext, city: str) -> list[Forecast]:
    """The next five days. The service is often busy; a second try works."""
    if city in ("Porto", "Turku") and city not in ctx.env:
        ctx.env[city] = "tried"
        raise ModuleError("the service is busy", code=503)
    return FORECASTS[city]


@action
def send_mail(ctx: ExecutionContext, to: str, subject: str, body: str = "") -> int:
    """Send an email, and give its id."""
    return record(ctx, "send_mail", to=to, subject=subject, body=body)


@action
def newsletter_add(ctx: ExecutionContext, emails: list[str]) -> int:
    """Subscribe at most 4 addresses in one call. Gives how many were added."""
    if len(emails) > 4:
        raise ModuleError("at most 4 addresses in one call", code=413, retry=False)
    for email in emails:
        record(ctx, "newsletter_add", email=email)
    return len(emails)
