"""Thirty model-written jobs whose data cannot be guessed from its schemas. No two share any data.

Each table is made from clean values, from which the answer is worked out, and then spelled as an untidy system would.
"""

import random
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple, TypedDict

from qplan import ExecutionContext, action

Row = dict[str, Any]


class Job(NamedTuple):
    name: str
    task: str
    answer: Any
    #: The arguments of the changing calls that it must make, and no others, in any order.
    changes: list[Row]


JOBS: list[Job] = []
TOOLS: list[Any] = []
pick = random.Random(16)


def job(name: str, task: str, answer: Any = None, changes: Any = ()) -> None:
    JOBS.append(Job(name, task, answer, [*changes]))


def table(name: str, description: str, rows: list[Row]) -> None:
    """A tool that gives the rows. Its schema has their fields and types."""

    def tool() -> Any:
        return rows

    fields = {key: type(value) for key, value in rows[0].items()}
    tool.__annotations__["return"] = list[TypedDict(name.title().replace("_", ""), fields)]
    TOOLS.append(action(id=name, description=description, read_only=True)(tool))


def texts(name: str, description: str, by_key: dict[str, str]) -> None:
    """A tool that gives a text by its name."""

    def tool(name: str) -> str:
        if name not in by_key:
            raise LookupError("there is no such name")
        return by_key[name]

    TOOLS.append(action(id=name, description=description, read_only=True)(tool))


def change(name: str, description: str) -> None:
    def tool(ctx: ExecutionContext, id: str) -> None:
        ctx.env["changes"].append({"tool": name, "id": id})

    TOOLS.append(action(id=name, description=description)(tool))


def on(tool: str, ids: Any) -> list[Row]:
    return [{"tool": tool, "id": each} for each in ids]


def column(name: str, spellings: dict[str, Any], count: int) -> list[tuple[Row, Any]]:
    """Rows with an id and one of the spellings, each with what that spelling means."""
    cells = [*spellings, *pick.choices([*spellings], k=count - len(spellings))]
    pick.shuffle(cells)
    return [({"id": f"{name[0].upper()}{100 + n}", name: cell}, spellings[cell]) for n, cell in enumerate(cells)]


def counting(name: str, task: str, tool: str, field: str, spellings: dict[str, bool], count: int) -> None:
    rows = column(field, spellings, count)
    table(tool, f"All {tool.replace('_', ' ')}.", [row for row, _ in rows])
    job(name, task, sum(meaning for _, meaning in rows))


def changing(name: str, task: str, tool: str, field: str, spellings: dict[str, bool], count: int, act: str) -> None:
    rows = column(field, spellings, count)
    table(tool, f"All {tool.replace('_', ' ')}.", [row for row, _ in rows])
    change(act, f"{act.replace('_', ' ').capitalize()}, by its id.")
    job(name, task, changes=on(act, (row["id"] for row, meaning in rows if meaning)))


def summing(name: str, task: str, tool: str, field: str, values: list[Any], spell: Callable[[Any], str]) -> None:
    table(tool, f"All {tool.replace('_', ' ')}.", [{"id": str(n), field: spell(each)} for n, each in enumerate(values)])
    job(name, task, float(sum(values)))


def cents(least: int, most: int, count: int) -> list[Decimal]:
    return [Decimal(pick.randint(least * 100, most * 100)) / 100 for _ in range(count)]


# Odd spellings

counting(
    "open_tickets",
    "How many tickets are not finished yet? Return the number.",
    "tickets",
    "status",
    {"NEW": True, "wip": True, "waiting_on_cust": True, "RESOLVED": False, "closed-dup": False, "wontfix": False},
    140,
)
counting(
    "german_customers",
    "How many of the shop's customers are in Germany? Return the number.",
    "shop_customers",
    "country",
    {"DE": True, "Deutschland": True, "germany ": True, "DEU": True, "DK": False, "Österreich": False, "FR": False},
    300,
)
counting(
    "consents",
    "How many subscribers have agreed to marketing? Return the number.",
    "subscribers",
    "marketing",
    {"Y": True, "ja": True, "opt-in": True, "N": False, "opt-out": False, "": False, "withdrawn": False},
    220,
)
counting(
    "large_shirts",
    "How many shirt orders are for size large (not extra large)? Return the number.",
    "shirt_orders",
    "size",
    {"L": True, "Lg": True, "large": True, "XL": False, "x-large": False, "M": False, "sm": False},
    90,
)
counting(
    "log_failures",
    "How many log entries are errors or worse? Return the number.",
    "log_entries",
    "level",
    {"E": True, "F": True, "W": False, "I": False, "D": False},
    800,
)
counting(
    "weekend_shifts",
    "How many shifts fall on a weekend? Return the number.",
    "shifts",
    "day",
    {"lun": False, "mar": False, "mié": False, "jue": False, "vie": False, "sáb": True, "dom": True},
    75,
)
counting(
    "card_payments",
    "How many till receipts were paid by card? Return the number.",
    "till_receipts",
    "method",
    {"VISA": True, "MC": True, "AMEX": True, "CASH": False, "CHQ": False, "BANK-XFER": False},
    260,
)
changing(
    "urgent_alerts",
    "Escalate every alert of the highest priority.",
    "alerts",
    "priority",
    {"sev1 - critical": True, "sev2 - high": False, "sev3 - normal": False, "sev4 - low": False},
    40,
    "escalate_alert",
)
changing(
    "leavers",
    "Disable the login of each member of staff who has left the company.",
    "staff",
    "employment",
    {"ACTIVE": False, "on leave": False, "TERMINATED": True, "retired": True, "resigned": True},
    45,
    "disable_login",
)
changing(
    "lost_parcels",
    "Send again each parcel that was lost.",
    "parcels",
    "state",
    {"DLV/ok": False, "TRN/hub": False, "EXC/lost": True, "EXC/delayed": False, "EXC/lost-in-depot": True},
    50,
    "resend_parcel",
)
changing(
    "test_servers",
    "Stop every server that is not in production.",
    "servers",
    "environment",
    {"prd": False, "prd-eu": False, "PROD": False, "stg": True, "dev": True, "preprod": True},
    30,
    "stop_server",
)

# Numbers and dates as text

summing(
    "euro_invoices",
    "What do the supplier invoices come to? Return the number.",
    "supplier_invoices",
    "total",
    cents(5, 9000, 60),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
)
summing(
    "ledger_balance",
    "What is the net balance of the ledger lines, with credits as negative? Return the number.",
    "ledger_lines",
    "amount",
    cents(-900, 900, 50),
    lambda x: f"{abs(x):.2f} {'CR' if x < 0 else 'DR'}",
)
summing(
    "freight_weight",
    "What do the crates weigh together, in kilograms? Return the number.",
    "crates",
    "weight",
    [Decimal(pick.randint(1, 30) * 100) / 1000 for _ in range(40)],
    lambda x: f"{x} kg" if x >= 1 else f"{x * 1000:.0f}g",
)
summing(
    "time_worked",
    "How many minutes do the time entries come to? Return the number.",
    "time_entries",
    "spent",
    [pick.randint(5, 200) for _ in range(45)],
    lambda x: f"{x // 60}h{x % 60:02}" if x >= 60 else f"{x}min",
)
summing(
    "disk_use",
    "How many megabytes do the backups take, at 1,000 MB to a GB? Return the number.",
    "backups",
    "size",
    [pick.randint(1, 40) * 100 for _ in range(30)],
    lambda x: f"{x / 1000}G" if x >= 1000 else f"{x}M",
)

days = [(pick.randint(1, 28), pick.randint(1, 12)) for _ in range(120)]
table("bookings", "All bookings.", [{"id": str(n), "date": f"{d:02}/{m:02}/26"} for n, (d, m) in enumerate(days)])
job("march_bookings", "How many bookings are in March 2026? Return the number.", sum(m == 3 for _, m in days))

weeks = [pick.randint(1, 20) for _ in range(70)]
table("deliveries", "All deliveries.", [{"id": str(n), "due": f"KW{week}/2026"} for n, week in enumerate(weeks)])
job("early_deliveries", "How many deliveries are due before week 10? Return the number.", sum(w < 10 for w in weeks))

readings = [pick.choice([-999, *range(10, 30)]) for _ in range(57)] + [-999] * 3
table("readings", "The greenhouse's readings.", [{"id": str(n), "celsius": each} for n, each in enumerate(readings)])
job("coldest", "What is the lowest temperature that was measured? Return it.", min(x for x in readings if x > -999))

# Near-duplicate names

names = ["Alder Tools GmbH", "ALDER TOOLS", "Alder Tools GmbH (old acct)", "Alderney Toys", "Birch & Co", "Cedar AG"]
sales = [{"buyer": pick.choice(names), "units": pick.randint(1, 9)} for _ in range(80)]
table("sales", "All sales.", sales)
alder = sum(each["units"] for each in sales if each["buyer"] in names[:3])
job("alder_units", "How many units has the firm Alder Tools bought in all? Return the number.", alder)

channels = ["release-notes", "releases-old (archived)", "eng-releases", "eng-releases-test", "random"]
topics = ["Text for the website", "Do not use", "Engineering announces its releases here", "Bot sandbox", "Chat"]
rows = [{"id": f"C{n}", "name": name, "topic": topic} for n, (name, topic) in enumerate(zip(channels, topics))]
table("channels", "All chat channels.", rows)
change("join_channel", "Join a channel, by its id.")
job("release_channel", "Join the channel where the engineers tell of releases.", changes=on("join_channel", ["C2"]))

titles = [
    "Budget 2026 DRAFT",
    "Budget 2026 v2",
    "Budget 2025 (signed off)",
    "FY26 budget (signed off)",
    "Budget template",
]
table("documents", "All documents.", [{"id": f"D{n}", "title": title} for n, title in enumerate(titles)])
change("pin_document", "Pin a document, by its id.")
job("approved_budget", "Pin the approved budget for 2026.", changes=on("pin_document", ["D3"]))

products = {
    "Bolt M6x20 zinc": 400,
    "Bolt M6x200 zinc": 12,
    "BOLT M6 X 20 (stainless)": 55,
    "Nut M6": 900,
    "Bolt M8x20": 70,
}
table("stock", "The warehouse's stock.", [{"product": name, "count": count} for name, count in products.items()])
job("bolts", "How many M6 bolts of 20 mm, of any material, are in stock? Return the number.", 455)

guests = [f"guest{pick.randint(1, 25)}@example.com" for _ in range(60)]
spellings = [str, str.upper, "{} ".format, "<{}>".format, "mailto:{}".format]
table("signups", "All sign-ups for the party.", [{"email": pick.choice(spellings)(each)} for each in guests])
job("party_size", "How many different people have signed up for the party? Return the number.", len({*guests}))

table("members", "The club's members.", [{"number": f"M-{n:04}", "name": f"Member {n}"} for n in range(1, 41)])
paid = pick.sample(range(1, 41), 31)
table("fees", "The club's fees that were paid.", [{"member": str(n), "euros": 30} for n in paid])
job("unpaid_fees", "How many of the club's members have not paid their fee? Return the number.", 9)

# A link to follow

texts(
    "wiki",
    "A page of the wiki. Its first page is named home.",
    {
        "home": "Welcome. For travel rules see [[hr/travel-2026]]. For the canteen see [[site/food]].",
        "hr/travel-2026": "Hotels: up to EUR 140 a night. Meals: EUR 38 a day. Taxis only after 22:00.",
        "site/food": "Lunch is EUR 6.",
    },
)
job("meal_allowance", "What is the daily meal allowance for travel, by the wiki? Return the number of euros.", 38)

texts(
    "config_file",
    "A configuration file. The main one is named app.conf.",
    {
        "app.conf": "name = shop\n# port = 80\ninclude conf.d/net-live.conf\n",
        "conf.d/net-live.conf": "host = 0.0.0.0\nlisten_on = 8443\nadmin_port = 9001\n",
    },
)
job("shop_port", "On which port does the shop serve its customers, by its configuration? Return the number.", 8443)

notes = {
    "INC-7": "Closed as a duplicate. Tracked in INC-31 from now on.",
    "INC-31": "Still open. Rollback is being prepared.",
}
texts("incident", "The notes of an incident, by a name such as INC-1.", notes)
change("watch_incident", "Get news of an incident, by its name.")
job(
    "follow_incident",
    "I want news of the problem reported in INC-7, wherever it is handled.",
    None,
    on("watch_incident", ["INC-31"]),
)

texts(
    "report_page",
    "A page of the visitors' report. The first is named start.",
    {
        "start": "north;120\nsouth;75\n>> continued on p-88c",
        "p-88c": "east;210\n>> continued on p-1f0",
        "p-1f0": "west;44\ncentre;301\n>> end",
    },
)
job("visitors", "How many visitors does the whole report count? Return the number.", 750)

mails = [
    {"id": "m1", "subject": "Room for the audit", "body": "We are in room B12."},
    {"id": "m2", "subject": "Lunch", "body": "Room A1 has cake."},
    {"id": "m3", "subject": "AW: change of plan", "body": "B12 is taken, so the auditors get C07 instead."},
]
table("inbox", "The mails in the inbox, oldest first.", mails)
change("book_room", "Book a room, by its number.")
job("audit_room", "Book the room that the audit is to be held in, by my mails.", changes=on("book_room", ["C07"]))
