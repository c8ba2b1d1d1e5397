"""A thousand model-written tools of an imaginary company, and requests for them in other words."""

import random
from itertools import product
from typing import Any

THINGS = {
    "crm": "contact lead deal account campaign call_note quote territory segment meeting",
    "billing": "invoice payment refund subscription coupon credit_note tax_rate payout dispute price_plan",
    "shop": "order product cart review discount gift_card collection wishlist variant storefront",
    "logistics": "shipment parcel carrier warehouse pallet route pickup customs_form vehicle stock_level",
    "people": "employee candidate job_posting leave_request payslip timesheet benefit interview contract expense",
    "support": "ticket macro article survey agent_shift escalation chat_session feedback outage service_level",
    "projects": "task sprint milestone board epic comment label attachment roadmap time_entry",
    "cloud": "server bucket database snapshot firewall_rule certificate domain load_balancer secret cluster",
    "office": "calendar_event room desk visitor document folder announcement printer badge parking_spot",
    "legal": "agreement clause signature policy trademark case_file audit risk consent filing",
}
#: Each verb's description, and the ways in which a request may ask for it.
VERBS = {
    "create": ("Create a new {}.", ["add a {}", "make a new {}", "set up a {} for a customer"]),
    "get": ("Get one {} by its id.", ["fetch {} 42", "look up the details of this {}", "read a single {}"]),
    "list": ("List the {}s, newest first.", ["show all {}s", "which {}s are there", "latest {}s"]),
    "search": ("Search {}s by text.", ["find {}s that mention Oslo", "look for a {} by keyword"]),
    "update": ("Update the fields of a {}.", ["edit a {}", "change the name of the {}", "modify {} 7"]),
    "delete": ("Delete a {} permanently.", ["remove that {}", "get rid of the old {}", "erase a {}"]),
    "archive": ("Archive a {}, which hides it.", ["hide a {} without losing it", "move the {} to the archive"]),
    "export": ("Export {}s as a CSV file.", ["download the {}s as csv", "{}s to a spreadsheet file"]),
    "assign": ("Assign a {} to an owner.", ["make Kim the owner of the {}", "hand the {} to another owner"]),
    "history": ("The history of changes to a {}.", ["who changed this {} and when", "past versions of a {}"]),
}


def _object(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": [*fields][:1], "additionalProperties": False}


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _schemas(verb: str, thing: str) -> tuple[dict[str, Any], dict[str, Any]]:
    words = thing.replace("_", " ")
    key = {f"{thing}_id": _field("string", f"The ID of the {words}.")}
    fields = {
        "name": _field("string", "The name."),
        "status": _field("string", "Only active ones are shown to customers.", enum=["draft", "active", "closed"]),
        "owner": _field("string", "An email address."),
    }
    record = _object(**key, **fields, created={"type": "string", "format": "date-time"}) | {"title": thing}
    limit = _field("integer", "The most results to give.", default=20)
    rows = {"type": "array", "items": record}
    return {
        "create": (_object(**fields), record),
        "list": (_object(status=fields["status"], limit=limit), rows),
        "search": (_object(query=_field("string", f"Words that the {words} must have."), limit=limit), rows),
        "update": (_object(**key, **fields), record),
        "delete": (_object(**key), {"type": "boolean"}),
        "export": (_object(status=fields["status"]), {"type": "string"}),
        "assign": (_object(**key, owner=fields["owner"]), record),
        "history": (_object(**key, limit=limit), rows),
    }.get(verb, (_object(**key), record))


def _triples() -> list[tuple[str, str, str]]:
    return [(area, *pair) for area, things in THINGS.items() for pair in product(things.split(), VERBS)]


def tools() -> list[dict[str, Any]]:
    """Each with `name`, `description`, `input_schema` and `output_schema`."""
    found = []
    for area, thing, verb in _triples():
        takes, gives = _schemas(verb, thing)
        description = VERBS[verb][0].format(thing.replace("_", " "))
        name = f"{area}.{verb}_{thing}"
        found.append({"name": name, "description": description, "input_schema": takes, "output_schema": gives})
    return found


def requests() -> list[tuple[list[str], str]]:
    """For each tool, its name and a request for it."""
    draw = random.Random(1)
    return [
        ([f"{area}.{verb}_{thing}"], draw.choice(VERBS[verb][1]).format(thing.replace("_", " ")))
        for area, thing, verb in _triples()
    ]
