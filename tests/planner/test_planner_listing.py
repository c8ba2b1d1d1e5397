"""A listing says each thing once, and never says of one module what holds only for another."""

import random
import re

from qplan import ModuleRegistry, action_module, module_listing
from qplan.planner.listing import module_entry


def record(title=None, **fields):
    fields = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    return {"type": "object", "properties": fields} | ({"title": title} if title else {})


def tool(name, takes=None, gives=None, description=""):
    options = {"input_schema": takes or record(), "output_schema": gives, "description": description}
    return action_module(lambda inputs: None, id=name, **options)


def lines(*tools):
    return module_listing(ModuleRegistry(tools, stdlib=False)).splitlines()


def order(amount=""):
    total = {"type": "integer", "description": amount}
    return record("order", reference="string", customer_name="string", delivered="boolean", total=total)


def test_a_type_that_recurs_is_named_and_written_once_with_its_notes():
    found = lines(
        tool("one", gives=order("In cents.")), tool("many", gives={"type": "array", "items": order("In cents.")})
    )
    assert found[:3] == [
        "## Named types",
        "type Order = {reference: text, customer_name: text, delivered: bool, total: int}",
        "  .total: In cents.",
    ]
    assert [line for line in found if "->" in line] == ["one -> Order", "many -> [Order]"]
    assert sum("In cents" in line for line in found) == 1


def test_types_that_look_alike_keep_their_own_notes():
    found = lines(tool("one", gives=order("In cents.")), tool("two", gives=order("In euros.")))
    assert found[2:] == [
        "",
        "## one",
        "one -> Order",
        "  .total: In cents.",
        "",
        "## two",
        "two -> Order",
        "  .total: In euros.",
    ]


def test_a_note_on_an_argument_is_shared_only_if_no_module_lacks_one():
    def takes(note):
        return record(amount={"type": "integer", "description": note})

    tools = [tool(f"t{n}", takes("In cents.")) for n in range(3)]
    found = lines(*tools, tool("other", takes("In euros.")))
    assert [line for line in found if "amount:" in line] == ["amount: In cents.", "  amount: In euros."]
    assert lines(*tools, tool("other", takes(""))).count("  amount: In cents.") == 3


def test_what_says_nothing_is_left_out():
    takes = record(
        order_id={"type": "string", "description": "The ID of the order."},
        price={"type": "number", "description": "The price ($)."},
        unit={"enum": ["min", "MIN", "m", "M"]},
    )
    assert lines(tool("t", takes, description="See [the guide](https://example.com/guide).")) == [
        "## t",
        "See the guide.",
        't order_id?=text price?=number unit?="min"|"m"|"M" -> any',
        "  price: The price ($).",
    ]


def test_a_results_examples_are_shown():
    gives = record(due={"type": "string", "examples": ["31/01/2026"]}) | {"examples": [{"due": "01/02/2026"}]}
    assert lines(tool("t", gives=gives))[2:] == ['  -> e.g. {"due": "01/02/2026"}', '  .due: e.g. "31/01/2026"']


def test_names_stand_for_exactly_what_each_module_has_alone():
    draw = random.Random(3)
    types = [{"type": "string"}, {"enum": ["{", '"}']}]
    for _ in range(12):
        fields = {f"field_{draw.randrange(9)}": draw.choice(types) for _ in range(3)}
        types += [record(draw.choice(["a", "b", None]), **fields), {"type": "array", "items": draw.choice(types)}]
    tools = [tool(f"t{n}", record(x=draw.choice(types)), draw.choice(types)) for n in range(40)]

    def expanded(found):
        text = "\n".join(line for line in found if " -> " in line)
        names = dict(line.removeprefix("type ").split(" = ") for line in found if line.startswith("type "))
        while re.search(r"\b[A-Z]\w*", text):
            text = re.sub(r"\b[A-Z]\w*", lambda name: names[name[0]], text)
        return text

    together = lines(*tools)
    alone = [expanded(module_entry(each).splitlines()) for each in ModuleRegistry(tools, stdlib=False).descriptions()]
    assert sum(line.startswith("type ") for line in together) > 3
    assert expanded(together).splitlines() == alone
