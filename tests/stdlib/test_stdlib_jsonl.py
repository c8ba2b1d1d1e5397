import random

import pytest

ROWS = [{"id": 1, "note": "a\u2028b\nc"}, [2], "three", None]
CLEAN = '{"id":1,"note":"a\u2028b\\nc"}\n[2]\n"three"\nnull\n'


def test_a_line_for_each_row(value, folder):
    value('jsonl write path="out/a.jsonl" rows=rows', rows=ROWS)
    assert (folder / "out/a.jsonl").read_text() == CLEAN


@pytest.mark.parametrize(
    "text", [CLEAN, "\ufeff" + CLEAN, CLEAN[:-1], CLEAN.replace("\n", "\r\n"), "\n" + CLEAN.replace("\n", "\n \n")]
)
def test_as_people_save_it(value, folder, text):
    (folder / "a.jsonl").write_bytes(text.encode())
    assert value('jsonl read path="a.jsonl"') == ROWS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a":1}\n\n{"a":', "line 3"),
        ("1\n2,3\n", "line 2"),
        ("[1\n2]\n3,4,5\n", "line 1"),
        ('{"a":1}{"a":2}\n', "line 1"),
        ('1\n{"a":NaN}\n', "line 2"),
        ('[\n{"a":1}\n]\n', "json parse"),
    ],
)
def test_a_broken_line_is_an_error(refusal, folder, text, words):
    (folder / "a.jsonl").write_text(text)
    assert words in refusal('jsonl read path="a.jsonl"')


def test_what_is_written_reads_back(value):
    chance = random.Random(3)

    def anything(depth):
        text = "".join(chance.choices('",\n\r\\[]é\u2028\x85', k=chance.randrange(4)))
        parts = [anything(depth - 1) for _ in range(chance.randrange(3) if depth else 0)]
        return chance.choice([None, True, chance.random(), chance.randrange(10**20), text, parts, {text: parts}])

    for count in (0, 1, 2, 3000):
        rows = [anything(3) for _ in range(count)]
        value('jsonl write path="a.jsonl" rows=rows', rows=rows)
        assert value('jsonl read path="a.jsonl"') == rows
