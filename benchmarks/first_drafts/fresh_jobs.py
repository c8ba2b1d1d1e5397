"""The 15 jobs that are kept back until the prompt is final."""

import datetime as dt
import json
import random
from collections import Counter
from itertools import accumulate, groupby

from fresh_tools import CHECKS, FLIGHTS, LOANS, POSTS, PULLS, READINGS, RESERVED
from job import Job, rounded, table

draw = random.Random(4)
TODAY = dt.date(2026, 5, 20)

BANK = [(dt.date(2026, 5, day), draw.randrange(-160000, 150000)) for day in draw.sample(range(1, 29), 18)]
RECIPES = {
    "pancakes": {"serves": 4, "grams": {"flour": 250, "milk": 500, "butter": 30}},
    "soup": {"serves": 2, "grams": {"leek": 300, "potato": 400, "butter": 20}},
    "scones": {"serves": 8, "grams": {"flour": 400, "butter": 100, "sugar": 60}},
}
PANTRY = {"flour": 200, "butter": 500, "potato": 150, "rice": 900}
HITS = [
    (f"192.0.2.{draw.randint(1, 7)}", draw.choice(["/", "/cart", "/help", "/login"]), query, status)
    for query, status in zip(draw.choices(["", "", "?ref=mail"], k=80), draw.choices([200, 200, 302, 404, 500], k=80))
]
MATCHES = [
    {"home": home, "away": away, "score": f"{draw.randrange(4)}-{draw.randrange(4)}"}
    for home in ["Owls", "Foxes", "Hares", "Crows"]
    for away in ["Owls", "Foxes", "Hares", "Crows"]
    if home != away
]
TRIP = [
    {"paid_by": draw.choice("ABCD"), "amount": draw.randrange(10, 200), "shared_by": "|".join(draw.sample("ABCD", k))}
    for k in draw.choices([2, 3, 4], k=9)
]
TAGS = ["v1.9.2", "v1.10.0", "v2.0.0-rc1", "v1.2.11", "v0.12.3", "v1.10.12", "v1.10.3", "v1.11.0-beta"]
PAGES = {
    "index.html": ["about.html", "shop.html", "https://example.com/", "team.html#top"],
    "about.html": ["index.html#intro", "history.html"],
    "team.html": ["about.html", "jobs.html", "shop.html"],
}


def dollars(cents: int) -> str:
    return f"{'-' * (cents < 0)}${abs(cents) / 100:,.2f}"


FILES = {
    "bank.csv": table({"Posted": f"{day:%m/%d/%Y}", "Amount": dollars(cents)} for day, cents in BANK),
    "recipes.json": json.dumps(RECIPES),
    "pantry.csv": table({"item": item, "grams": grams} for item, grams in PANTRY.items()),
    "access.log": "".join(f'{ip} "GET {path}{query} HTTP/1.1" {status}\n' for ip, path, query, status in HITS),
    "matches.csv": table(MATCHES),
    "trip.csv": table(TRIP),
    "tags.txt": "\n".join(TAGS) + "\n",
    **{f"site/{name}": "".join(f'<p><a href="{to}">link</a></p>' for to in links) for name, links in PAGES.items()},
}


def fines() -> dict[str, list[float]]:
    late = [loan for loan in LOANS if loan.due < TODAY]
    return {
        member: [min((TODAY - loan.due).days * 0.25, 3) for loan in late if loan.member == member]
        for member in sorted({loan.member for loan in late})
    }


def longest_warm_run(name: str) -> int:
    warm = (each.celsius is not None and each.celsius > 8 for each in READINGS[name])
    return max((len(list(run)) for is_warm, run in groupby(warm) if is_warm), default=0)


def below(id: str) -> list:
    return [each for post in POSTS if post.manager_id == id for each in [post, *below(post.id)]]


def cheapest_trip() -> dict:
    trips = [
        {"flights": [first.number, second.number], "price": first.price + second.price}
        for hub in ("AMS", "FRA")
        for first in FLIGHTS["OSL", hub]
        for second in FLIGHTS[hub, "LIS"]
        for wait in [dt.datetime.fromisoformat(second.departs) - dt.datetime.fromisoformat(first.arrives)]
        if dt.timedelta(hours=1) <= wait <= dt.timedelta(hours=5)
    ]
    return min(trips, key=lambda trip: trip["price"])


def shopping() -> list[dict]:
    needed = Counter()
    for name in ("pancakes", "soup"):
        needed.update({item: grams * 6 / RECIPES[name]["serves"] for item, grams in RECIPES[name]["grams"].items()})
    return [{"item": item, "grams": grams} for item, grams in sorted((needed - Counter(PANTRY)).items())]


def league() -> list[dict]:
    rows = {match["home"]: {"team": match["home"], "points": 0, "difference": 0} for match in MATCHES}
    for match in MATCHES:
        home, away = map(int, match["score"].split("-"))
        for team, lead in ((match["home"], home - away), (match["away"], away - home)):
            rows[team]["points"] += 3 if lead > 0 else int(lead == 0)
            rows[team]["difference"] += lead
    return sorted(rows.values(), key=lambda row: (-row["points"], -row["difference"], row["team"]))


def balance(person: str) -> float:
    paid = sum(row["amount"] for row in TRIP if row["paid_by"] == person)
    return paid - sum(row["amount"] / len(row["shared_by"].split("|")) for row in TRIP if person in row["shared_by"])


renewable = [loan for loan in LOANS if 0 <= (loan.due - TODAY).days <= 7 and loan.renewals < 3]
ready = [
    pull.number
    for pull in PULLS
    if not pull.draft
    and "hold" not in pull.labels
    and len(pull.reviews) >= 2
    and all(review.verdict == "approved" for review in pull.reviews)
    and all(check.passed for check in CHECKS[pull.number])
]
balances = list(zip(sorted(BANK), accumulate(cents for _, cents in sorted(BANK))))
lowest = min(balances, key=lambda pair: pair[1])
releases = [tag for tag in TAGS if "-" not in tag]

JOBS = [
    Job(
        "library-fines",
        "Today is 2026-05-20. An overdue book costs 0.25 a day, but at most 3.00. Send each member with overdue books "
        'one message: "Overdue books: <how many>. Fine: <total with 2 decimals>"',
        changes=[
            ("notify", {"to": member, "text": f"Overdue books: {len(each)}. Fine: {sum(each):.2f}"})
            for member, each in fines().items()
        ],
    ),
    Job(
        "renew-loans",
        "Today is 2026-05-20. Renew each loan that is due from today up to and including 7 days from now and has had "
        "fewer than 3 renewals, until 21 days after its due date. Return the ids of those refused, in rising order.",
        [loan.id for loan in renewable if loan.title in RESERVED],
        [
            ("library renew", {"loan_id": loan.id, "until": str(loan.due + dt.timedelta(21))})
            for loan in renewable
            if loan.title not in RESERVED
        ],
    ),
    Job(
        "merge-ready",
        'Squash-merge every open pull request that is no draft, has no "hold" label, has at least two approvals and '
        "no request for changes, and passes all its checks. Return their numbers in rising order.",
        ready,
        [("repo merge", {"number": number, "method": "squash"}) for number in ready],
    ),
    Job(
        "warm-fridges",
        "For each fridge, find its longest run of consecutive hours above 8 degrees yesterday; a lost reading ends a "
        'run. Return an object of fridge name to that number of hours, or to "offline".',
        {name: longest_warm_run(name) for name in READINGS} | {"fridge-3": "offline"},
    ),
    Job(
        "team-cost",
        "Return {count, yearly}: how many posts are under P3, directly or at any depth, and what their salaries come "
        "to in a year. P3 itself does not count.",
        {"count": len(below("P3")), "yearly": 12 * sum(post.salary for post in below("P3"))},
    ),
    Job(
        "connecting-flights",
        "Find the cheapest way from OSL to LIS with one change, at AMS or FRA, of between 1 and 5 hours. Return "
        "{flights, price} with the two flight numbers and the total.",
        cheapest_trip(),
    ),
    Job(
        "wait-for-export",
        'Start an export of the table "members" and check on it every 50 ms until it is done, at most 10 times. Then '
        'send "Exported <rows> rows" to the channel #data, or "Export timed out" if it never finished.',
        changes=[("exports start", {"table": "members"}), ("notify", {"to": "#data", "text": "Exported 1312 rows"})],
    ),
    Job(
        "lowest-balance",
        "bank.csv has the columns Posted (like 05/24/2026) and Amount (like -$1,204.50), at most one row a day, in no "
        "order. The account held 2000 before them. Return {date, balance}: the ISO date of the transaction after "
        "which the balance was lowest, and that balance to 2 decimals.",
        {"date": str(lowest[0][0]), "balance": rounded(2000 + lowest[1] / 100)},
    ),
    Job(
        "shopping-list",
        "recipes.json maps a dish to {serves, grams}, where grams maps an ingredient to its weight. pantry.csv (item, "
        "grams) is what I have. I am cooking pancakes and soup for 6. Write what I must buy to out/buy.csv, with the "
        "columns item and grams, in alphabetical order.",
        files={"out/buy.csv": shopping()},
    ),
    Job(
        "page-stats",
        'Lines of access.log look like `192.0.2.4 "GET /cart?ref=mail HTTP/1.1" 200`. Write out/pages.json: an object '
        "from each path, without its query, to {hits, visitors, errors}, where visitors counts distinct addresses and "
        "errors counts statuses of 400 and up.",
        files={
            "out/pages.json": {
                path: {
                    "hits": len(hits),
                    "visitors": len({hit[0] for hit in hits}),
                    "errors": sum(hit[3] >= 400 for hit in hits),
                }
                for path in {hit[1] for hit in HITS}
                for hits in [[hit for hit in HITS if hit[1] == path]]
            }
        },
    ),
    Job(
        "league-table",
        "matches.csv has the columns home, away and score (like 2-1, home goals first). A win gives 3 points and a "
        "draw 1. Return the table as a list of {team, points, difference}, by points, then goal difference, then name.",
        league(),
    ),
    Job(
        "split-costs",
        "trip.csv has the columns paid_by, amount and shared_by (people joined by |, who share it equally). Return an "
        "object of each person to what they paid minus their shares, rounded to 2 decimals at the end.",
        {person: rounded(balance(person)) for person in "ABCD"},
    ),
    Job(
        "latest-releases",
        "tags.txt has one version a line, like v1.4.2. Leave out pre-releases (those with a hyphen), and return the "
        "three newest, newest first, as they are written in the file.",
        sorted(releases, key=lambda tag: [int(part) for part in tag[1:].split(".")], reverse=True)[:3],
    ),
    Job(
        "broken-links",
        "Check the links of the HTML pages in site/, ignoring those that start with http and any #fragment. Return an "
        "object from each missing file's name to the sorted names (no folder) of the pages that link to it.",
        {
            missing: sorted(page for page, links in PAGES.items() if missing in links)
            for missing in {to.split("#")[0] for links in PAGES.values() for to in links if "://" not in to} - {*PAGES}
        },
    ),
    Job(
        "duty-rota",
        "Plan 8 working days (Monday to Friday) from 2026-05-21 on, skipping the holiday 2026-05-25. Teams red, green "
        "and blue take the days in turn. Write out/rota.txt with lines like `Thu 21 May: red` (two-digit days).",
        files={
            "out/rota.txt": [
                f"{day:%a %d %b}: {['red', 'green', 'blue'][turn % 3]}"
                for turn, day in enumerate(
                    day
                    for day in (dt.date(2026, 5, 21) + dt.timedelta(n) for n in range(20))
                    if day.weekday() < 5 and day != dt.date(2026, 5, 25)
                )
            ][:8]
        },
    ),
]
