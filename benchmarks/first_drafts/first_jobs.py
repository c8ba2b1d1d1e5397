"""The 30 jobs that the prompt may be tuned on: input files, tasks, and right answers in plain Python."""

import datetime as dt
import json
import random
import statistics
from collections import Counter, defaultdict
from itertools import accumulate, combinations

from first_tools import CUSTOMERS, FORECASTS, INVOICES, ITEMS, MEETINGS, ORDERS, PARCELS, RATES, TICKETS, Order
from job import Job, rounded, table

draw = random.Random(2)
TODAY = dt.date(2026, 4, 1)

SALES = [
    {
        "date": str(dt.date(2026, 1, 1) + dt.timedelta(draw.randrange(120))),
        "region": draw.choice(["north", "south", "east", "west"]),
        "units": draw.randint(1, 20),
        "Unit price": draw.randrange(200, 5000) / 100,
    }
    for _ in range(60)
]
EXPENSES = [
    (dt.date(2026, 2, 10) + dt.timedelta(draw.randrange(60)), draw.choice(["travel", "meals", "office"]), cents)
    for cents in draw.sample(range(300, 30000), 30)
]
CONTACTS = [
    {"name": f"Contact {n}", "email": draw.choice(["{}", " {} ", "{}"]).format(draw.choice([email, email.upper()]))}
    for n, email in enumerate(draw.choices([f"{letter}x@example.org" for letter in "abcdefghijk"] + ["", "none"], k=24))
]
LOG = [
    (f"2026-03-30T{8 + n // 12:02}:{n % 12 * 5:02}:00", draw.choice(["INFO", "INFO", "WARN", "ERROR"]), service, ms)
    for n in range(70)
    for service, ms in [(draw.choice(["api", "db", "auth"]), draw.randrange(5, 900))]
]
HOURS = [
    {"worker": worker, "day": f"2026-03-{day}", "hours": draw.choice([6, 7.5, 8, 9, 10.5, 11])}
    for day in range(23, 28)
    for worker in ["W3", "W1", "W4", "W2"]
]
SCORES = [
    {"team": draw.choice(["web", "shop", "depot"]), "score": draw.choice([None, *range(4, 11), 9, 10])}
    for _ in range(45)
]
NOTES = {
    "notes/monday.md": "# Monday\n- [ ] Call the bank\n- [x] Order tape\nSee - [ ] in the template\n",
    "notes/ideas.md": "# Ideas\nNothing to do here yet.\n",
    "notes/depot.md": "# Depot\n- [ ] Count the rope\n- [ ] Fix the door\n",
    "notes/old.txt": "- [ ] Ignore this\n",
}
SETTINGS = {"name": "shop", "server": {"port": 8080, "debug": True}, "features": ["search", "legacy-cart", "reviews"]}
RIVAL = {item.sku: round(item.price + draw.choice([-1.25, -0.4, 0.8, 2]), 2) for item in ITEMS[1:8]}
OLD_PRICES = {item.sku: item.price + draw.choice([0, 0, 1]) for item in ITEMS[2:]} | {"S-090": 4.5, "S-077": 12}
REVIEW = "Good lamp, good price. The lamp came fast; the box was GOOD too! Price is fair, and the light is warm."

FILES = {
    "sales.csv": table(SALES),
    "expenses.csv": table(
        [
            {"Date": f"{day:%d.%m.%Y}", "Category": kind, "Amount": f"{cents // 100},{cents % 100:02}"}
            for day, kind, cents in EXPENSES
        ],
        ";",
    ),
    "contacts.csv": table(CONTACTS),
    "app.log": "".join(f"{at} {level} [{service}] request took {ms}ms\n" for at, level, service, ms in LOG),
    "hours.csv": table(HOURS),
    "survey.csv": table(SCORES),
    "settings.json": json.dumps(SETTINGS),
    "rival.html": "<table>"
    + "".join(f'<tr><td class="sku">{sku}</td><td class="price">€{price:.2f}</td></tr>' for sku, price in RIVAL.items())
    + "</table>",
    "old_prices.csv": table({"sku": sku, "price": price} for sku, price in OLD_PRICES.items()),
    "review.txt": REVIEW,
    **NOTES,
}


def totals(pairs):
    sums = defaultdict(float)
    for key, amount in pairs:
        sums[key] += amount
    return dict(sums)


def value(order: Order) -> float:
    return sum(line.quantity * line.unit_price for line in order.lines)


def minutes(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:])


customer = {each.id: each for each in CUSTOMERS}
price = {item.sku: item.price for item in ITEMS}
unpaid = [each for each in INVOICES if each.paid_on is None]
shipped = [order for order in ORDERS if order.status == "shipped"]
spent = totals((order.customer_id, value(order)) for order in ORDERS if order.status != "cancelled")
revenue = [(row, row["units"] * row["Unit price"]) for row in SALES]
monthly = sorted(totals((row["date"][:7], amount) for row, amount in revenue).items())
emails = list(dict.fromkeys(row["email"].strip().lower() for row in CONTACTS if "@" in row["email"]))
low = [item for item in ITEMS if item.on_hand < item.reorder_at]
waiting = [ticket for ticket in TICKETS if ticket.assignee is None]
blue = sorted(MEETINGS["blue"], key=lambda meeting: meeting.start)
answered = [row["score"] for row in SCORES if row["score"] is not None]
words = Counter("".join(each if each.isalpha() else " " for each in REVIEW.lower()).split())
demand = totals((line.sku, line.quantity) for order in ORDERS if order.status == "open" for line in order.lines)
lateness = [(each, (TODAY - each.due).days) for each in unpaid]
by_due = sorted(unpaid, key=lambda each: (each.due, each.number))
payable = [each for each in by_due if each.currency == "EUR"]
affordable = [each for each, so_far in zip(payable, accumulate(each.amount for each in payable)) if so_far <= 1500]

SALES_COLUMNS = 'sales.csv has the columns date (ISO), region, units and "Unit price".'
LOG_LINES = "Lines of app.log look like `2026-03-30T08:05:00 WARN [api] request took 120ms`."

JOBS = [
    Job(
        "revenue-by-region",
        f"{SALES_COLUMNS} Return an object with each region's revenue, rounded to 2 decimals.",
        {region: rounded(total) for region, total in totals((row["region"], each) for row, each in revenue).items()},
    ),
    Job(
        "monthly-growth",
        f"{SALES_COLUMNS} Write out/months.csv with the columns month (YYYY-MM), revenue and change (the revenue minus "
        "that of the month before; 0 for the first), oldest first, amounts rounded to 2 decimals.",
        files={
            "out/months.csv": [
                {"month": month, "revenue": rounded(total), "change": rounded(total - monthly[max(at - 1, 0)][1])}
                for at, (month, total) in enumerate(monthly)
            ]
        },
    ),
    Job(
        "weekend-share",
        f"{SALES_COLUMNS} What percentage of all units was sold on Saturdays and Sundays? Return it to one decimal.",
        rounded(
            100
            * sum(row["units"] for row in SALES if dt.date.fromisoformat(row["date"]).weekday() > 4)
            / sum(row["units"] for row in SALES),
            1,
        ),
    ),
    Job(
        "march-expenses",
        "expenses.csv comes from a German spreadsheet, with the columns Date (like 24.03.2026), Category and Amount "
        "(like 12,50). Return an object with the total of each category for March 2026, rounded to 2 decimals.",
        {kind: cents / 100 for kind, cents in totals((k, c) for day, k, c in EXPENSES if day.month == 3).items()},
    ),
    Job(
        "clean-contacts",
        "contacts.csv has the columns name and email. Trim and lower-case the addresses, drop those without an @, "
        "and write each distinct one once to out/emails.txt, one a line, in alphabetical order.",
        files={"out/emails.txt": sorted(emails)},
    ),
    Job(
        "subscribe",
        "Subscribe every distinct address in the email column of contacts.csv to the newsletter (trimmed, in lower "
        "case, and only if it has an @). Return how many were added.",
        len(emails),
        [("newsletter_add", {"email": email}) for email in emails],
    ),
    Job(
        "errors-by-service",
        f"{LOG_LINES} Return an object with the number of ERROR lines for each service that has any.",
        dict(Counter(service for _, level, service, _ in LOG if level == "ERROR")),
    ),
    Job(
        "slow-requests",
        f"{LOG_LINES} Return {{median, slowest}}: the median time in ms of the db service, and the timestamps of the "
        "three slowest requests of any service, slowest first.",
        {
            "median": statistics.median(ms for _, _, service, ms in LOG if service == "db"),
            "slowest": [at for at, *_ in sorted(LOG, key=lambda line: -line[3])[:3]],
        },
    ),
    Job(
        "overtime",
        "hours.csv has the columns worker, day and hours. Pay is 20 an hour, and 30 for each hour past 8 on a day. "
        "Return a list of {worker, pay}, ordered by worker.",
        [
            {"worker": worker, "pay": pay}
            for worker, pay in sorted(
                totals((row["worker"], 20 * row["hours"] + 10 * max(row["hours"] - 8, 0)) for row in HOURS).items()
            )
        ],
    ),
    Job(
        "promoter-score",
        "survey.csv has the columns team and score (0 to 10, empty if not answered). Return {answered, nps}, where "
        "nps is the percentage of answers that are 9 or 10 minus the percentage that are 6 or less, to one decimal.",
        {
            "answered": len(answered),
            "nps": rounded(100 * sum((score >= 9) - (score <= 6) for score in answered) / len(answered), 1),
        },
    ),
    Job(
        "open-todos",
        "In the Markdown files in notes/, a line that starts with `- [ ] ` is an open to-do. Return a list of "
        "{file, todo} with the file's name (no folder) and the text after the box, by file name and then by line.",
        [
            {"file": path.removeprefix("notes/"), "todo": line[6:]}
            for path, text in sorted(NOTES.items())
            for line in text.splitlines()
            if path.endswith(".md") and line.startswith("- [ ] ")
        ],
    ),
    Job(
        "edit-settings",
        "Write a copy of settings.json to out/settings.json in which server.debug is false, server.port is one "
        'higher, and the list `features` has lost "legacy-cart" and gained "wishlist" at its end.',
        files={
            "out/settings.json": SETTINGS
            | {"server": {"port": 8081, "debug": False}, "features": ["search", "reviews", "wishlist"]}
        },
    ),
    Job(
        "undercut",
        "rival.html lists a rival's prices in table rows, with cells of class sku and price (like €12.50). Return the "
        "names of our stock items that the rival sells for less than we do, in alphabetical order.",
        sorted(item.name for item in ITEMS if RIVAL.get(item.sku, item.price) < item.price),
    ),
    Job(
        "price-list-diff",
        "Compare old_prices.csv (columns sku, price) with our stock today. Return {added, removed, changed}: sorted "
        "lists of the skus that are new, that are gone, and whose price differs.",
        {
            "added": sorted(price.keys() - OLD_PRICES.keys()),
            "removed": sorted(OLD_PRICES.keys() - price.keys()),
            "changed": sorted(sku for sku in price.keys() & OLD_PRICES.keys() if price[sku] != OLD_PRICES[sku]),
        },
    ),
    Job(
        "common-words",
        "Return the four most common words in review.txt as a list of {word, count}, in lower case and without "
        "punctuation. Break ties alphabetically.",
        [{"word": word, "count": n} for word, n in sorted(words.items(), key=lambda pair: (-pair[1], pair[0]))[:4]],
    ),
    Job(
        "remind-late",
        "Today is 2026-04-01. For each unpaid invoice that is more than 14 days past due, mail its customer with the "
        'subject "Invoice <number> is <days> days late" and the body "Please pay <amount with 2 decimals> <currency>." '
        "Skip customers without an address. Return how many mails were sent.",
        sum(days > 14 and bool(customer[each.customer_id].email) for each, days in lateness),
        [
            (
                "send_mail",
                {
                    "to": customer[each.customer_id].email,
                    "subject": f"Invoice {each.number} is {days} days late",
                    "body": f"Please pay {each.amount:.2f} {each.currency}.",
                },
            )
            for each, days in lateness
            if days > 14 and customer[each.customer_id].email
        ],
    ),
    Job(
        "owed-in-euros",
        "How much is still unpaid over all invoices, in EUR? Round only the total, to 2 decimals.",
        rounded(sum(each.amount * RATES[each.currency] for each in unpaid)),
    ),
    Job(
        "ageing",
        'Today is 2026-04-01. Count the unpaid invoices by days past due, as an object with the keys "not due" (0 or '
        'fewer), "1-30", "31-60" and "over 60". Include a key even if its count is 0.',
        {
            label: sum(least <= days <= most for _, days in lateness)
            for label, least, most in [("not due", -999, 0), ("1-30", 1, 30), ("31-60", 31, 60), ("over 60", 61, 999)]
        },
    ),
    Job(
        "within-budget",
        "Go through the unpaid EUR invoices by due date (ties by number), and stop before the first that would take "
        "the total past 1500. Return {numbers, left}: the invoices taken and what is left of the 1500, to 2 decimals.",
        {
            "numbers": [each.number for each in affordable],
            "left": rounded(1500 - sum(each.amount for each in affordable)),
        },
    ),
    Job(
        "best-customers",
        "Return the three customers who have spent most, cancelled orders aside, as a list of {name, spent}, highest "
        "first, rounded to 2 decimals.",
        [{"name": customer[id].name, "spent": rounded(spent[id])} for id in sorted(spent, key=spent.get)[:-4:-1]],
    ),
    Job(
        "promote",
        "Move every basic customer whose orders (not counting cancelled ones) come to more than 700 to the gold tier.",
        changes=[
            ("crm set_tier", {"id": each.id, "tier": "gold"})
            for each in CUSTOMERS
            if each.tier == "basic" and spent.get(each.id, 0) > 700
        ],
    ),
    Job(
        "gone-quiet",
        "Return the names of the customers who have placed no order of any status since 1 March 2026 (that day "
        "included), in alphabetical order.",
        sorted(
            each.name
            for each in CUSTOMERS
            if not any(order.customer_id == each.id and order.placed >= dt.date(2026, 3, 1) for order in ORDERS)
        ),
    ),
    Job(
        "track-parcels",
        "Track every shipped order. Return {delivered, on_the_way, unknown}: how many have arrived, the ids of those "
        "that have not, and the ids that the carrier does not know, both lists in rising order.",
        {
            "delivered": sum(order.id in PARCELS and PARCELS[order.id].delivered for order in shipped),
            "on_the_way": [order.id for order in shipped if order.id in PARCELS and not PARCELS[order.id].delivered],
            "unknown": [order.id for order in shipped if order.id not in PARCELS],
        },
    ),
    Job(
        "restock",
        "Buy every item whose stock is below its reorder level back up to 50, with one purchase for each supplier.",
        changes=[
            (
                "stock purchase",
                {
                    "supplier": name,
                    "quantities": {item.sku: 50 - item.on_hand for item in low if item.supplier == name},
                },
            )
            for name in sorted({item.supplier for item in low})
        ],
    ),
    Job(
        "shortfall",
        "For which skus do the open orders together ask for more than is on hand? Return an object of sku to the "
        "number missing.",
        {item.sku: demand[item.sku] - item.on_hand for item in ITEMS if demand.get(item.sku, 0) > item.on_hand},
    ),
    Job(
        "share-tickets",
        "Hand the unassigned tickets, in order of id, to desk-1, desk-2 and desk-3 in turn. But one with the word "
        '"refund" in its subject, in any letter case, goes to finance and does not use up a turn.',
        changes=[
            *[
                ("helpdesk assign", {"id": each.id, "to": "finance"})
                for each in waiting
                if "refund" in each.subject.lower()
            ],
            *[
                ("helpdesk assign", {"id": each.id, "to": f"desk-{turn % 3 + 1}"})
                for turn, each in enumerate(each for each in waiting if "refund" not in each.subject.lower())
            ],
        ],
    ),
    Job(
        "tag-report",
        "Write out/tags.md with a line `- <tag>: <tickets with it> (<urgent ones among them> urgent)` for each tag "
        "on the open tickets, in alphabetical order.",
        files={
            "out/tags.md": [
                f"- {tag}: {len(tagged)} ({sum(each.priority == 'urgent' for each in tagged)} urgent)"
                for tag in sorted({tag for ticket in TICKETS for tag in ticket.tags})
                for tagged in [[ticket for ticket in TICKETS if tag in ticket.tags]]
            ]
        },
    ),
    Job(
        "free-slots",
        "When is the blue room free for at least 45 minutes between 08:00 and 17:00 today? Return a list of "
        "{start, end} as HH:MM, in order.",
        [
            {"start": start, "end": end}
            for start, end in zip(["08:00", *(each.end for each in blue)], [*(each.start for each in blue), "17:00"])
            if minutes(end) - minutes(start) >= 45
        ],
    ),
    Job(
        "double-bookings",
        "Which meetings in the green room overlap? One that starts as another ends does not. Return a list of pairs "
        "of titles, the earlier meeting first in each, ordered by the start of that earlier meeting.",
        [
            [first.title, second.title]
            for first, second in combinations(sorted(MEETINGS["green"], key=lambda meeting: meeting.start), 2)
            if second.start < first.end
        ],
    ),
    Job(
        "day-out",
        "Of Lyon, Porto, Graz and Turku, where and when is the warmest day with no rain in the forecast? Return "
        "{city, day, high_f}, with the high in Fahrenheit to one decimal.",
        max(
            (
                {"city": city, "day": str(each.day), "high_f": rounded(each.high_c * 1.8 + 32, 1)}
                for city, days in FORECASTS.items()
                for each in days
                if not each.rain_mm
            ),
            key=lambda each: each["high_f"],
        ),
    ),
]
