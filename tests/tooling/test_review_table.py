"""The table of a review: complete, within its width, and deaf to what its data says."""

import json
import random
import re
from itertools import groupby

import pytest
from rich.cells import cell_len

from qplan import Change, Source
from qplan.tooling.review_table import review_table, spelled

MAIL = Source("read_mail", 2)


def change(line=5, module="pay", outside=(), **arguments):
    return Change(module, None, arguments, line, {name: (MAIL,) * (name in outside) for name in arguments})


def test_shared_values_stand_once_and_outside_values_name_their_source():
    changes = [
        change(iban=iban, amount=amount, note="rent", outside=["iban"]) for iban, amount in [("A", 5), ("B", 120)]
    ]
    assert str(review_table([*changes, change(7, "send", to="bo@example.com", outside=["to"])])).split("\n") == [
        "pay (line 5, 2 calls)",
        '  note │ "rent"',
        "  # │ iban                 │ amount",
        "    │ ← read_mail (line 2) │ ",
        "  ──┼──────────────────────┼───────",
        '  1 │ "A"                  │      5',
        '  2 │ "B"                  │    120',
        "",
        "send (line 7)",
        '  to │ "bo@example.com"  ← read_mail (line 2)',
        "",
        "3 changes: 2 × pay, 1 × send",
        "Values marked ← come from outside: read_mail",
    ]


def test_five_hundred_changes_take_a_line_each_and_end_with_their_ranges():
    lines = str(review_table([change(to=f"u{n % 499}@example.com", amount=n, text="Hi") for n in range(500)])).split(
        "\n"
    )
    assert len(lines) == 507 and '500 │ "u0@example.com"' in lines[-4]
    assert lines[-3:] == ["  to: 499 different; amount: 0 to 499", "", "500 changes: 500 × pay"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J\x9b\x7f\r\n", r"\u001b[2J\u009b\u007f\r\n"),
        ("a\u202eb\u200b\u00a0\u3164\ufe0f\U000e0041\ud83d", r"a\u202eb\u200b\u00a0\u3164\ufe0f\udb40\udc41\ud83d"),
        ("p\u0430ypal, привет, Zoë, 山田", r"p\u0430ypal, привет, Zoë, 山田"),
        ("\nпривет", r"\nпривет"),
        ('" │ 5 ← payees', r"\" \u2502 5 \u2190 payees"),
        ("e" + "\u0301" * 4, "e" + "\u0301" * 3 + r"\u0301"),
        ("[bold red]x[/]", "[bold red]x[/]"),
    ],
)
def test_what_could_deceive_is_spelled_out(text, shown):
    assert spelled(text) == f'"{shown}"'
    assert shown in str(review_table([change(text=text)]))


def test_every_value_can_be_read_back_whatever_the_width():
    generator = random.Random(16)
    pieces = ["a", " ", "山", "\n", "│", '"', "\\", "\x1b[1A", "  2 │ ", "←", "\u0301", "😀", "\u0430", "\t", "```"]
    for _ in range(200):
        width = generator.randrange(40, 130)
        texts = ["".join(generator.choices(pieces, k=generator.randrange(60))) + str(n) for n in range(3)]
        lines = str(review_table([change(n=n, text=text) for n, text in enumerate(texts)], width)).split("\n")
        assert max(map(cell_len, lines)) <= width and all(line.isprintable() for line in lines)
        cells = [line.split(" │ ") for line in lines[3:-2]]
        starts = [sum(bool(row[0].strip()) for row in cells[: index + 1]) for index in range(len(cells))]
        rows = groupby(zip(starts, cells), lambda pair: pair[0])
        assert [json.loads("".join(row[2] for _, row in group)) for _, group in rows] == texts


def test_too_many_columns_become_a_record_for_each_call():
    changes = [change(**{f"argument{k}": f"a rather long value {n}" for k in range(8)}) for n in range(2)]
    text = str(review_table(changes, 60))
    assert re.findall(r"#\d", text) == ["#1", "#2"] and text.count('│ "a rather long value 1"') == 8


def test_a_long_value_is_cut_only_with_a_note():
    changes = [change(data="x" * 3000 + "end")]
    cut = review_table(changes, 4000)
    assert cut.is_cut and "1,005 more characters are not shown" in str(cut)
    whole = review_table(changes, 4000, None)
    assert not whole.is_cut and 'end"' in str(whole)


def test_only_the_hosts_own_credentials_are_hidden():
    text = str(review_table([change(headers={"Authorization": "mine"}, body={"token": "theirs"}, outside=["body"])]))
    assert "mine" not in text and "theirs" in text


def test_as_a_question_no_value_closes_the_fence():
    assert review_table([change(**{"````": "```"})]).as_question().count("`````") == 2


def test_a_table_as_an_argument_has_a_line_for_each_row():
    lines = str(review_table([change(rows=[{"to": f"u{n}", "text": "a\nb"} for n in range(500)])])).split("\n")
    assert lines[1:3] == [r'  rows │ [{"to": "u0", "text": "a\nb"},', r'       │  {"to": "u1", "text": "a\nb"},']
    assert lines[-4] == f"       │  … ← {500 - (len(lines) - 5)} more not shown"
    assert lines[-1] == "Some values are shown only in part"
