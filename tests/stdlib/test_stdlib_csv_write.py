import random

import pytest

import qplan
from qplan import Limits


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("rows=[]", ""),
        ('rows=[] columns=["a"]', "a\n"),
        ("rows=[{a: 1.0}, {b: true, a: [1]}]", "a,b\n1,\n[1],true\n"),
        ('rows=[{a: 1, b: 2}] columns=["b"] header=false', "2\n"),
        ('rows=[[1, "x;y"], [2]] columns=["a", "b"] delimiter=";"', 'a;b\n1;"x;y"\n2;\n'),
        ('rows=[{a: "x;y"}]', 'a\n"x;y"\n'),
        ('rows=[{a: "x\\ry"}]', 'a\n"x\ry"\n'),
        ('rows=[{"=h": "=1+1", b: " @x", c: "-5", d: -5, e: "-"}]', "'=h,b,c,d,e\n'=1+1,' @x,-5,-5,-\n"),
        ('rows=[{a: "-5%", b: "-$5.00", c: "\'=1", d: "-5+A1"}]', "a,b,c,d\n-5%,-$5.00,'=1,'-5+A1\n"),
        ('rows=[{a: 1.5, b: "1.5", c: [1.5]}] delimiter=";" decimal=","', "a;b;c\n1,5;1.5;[1.5]\n"),
        ("rows=[{a: null, b: null}]", 'a,b\n"",\n'),
        ('rows=[{item: "x", "2026": 1}]', "item,2026\nx,1\n"),
        ('rows=[{item: "x", "10": 1}]', '"item",10\nx,1\n'),
    ],
)
def test_writing(value, arguments, expected):
    assert value(f"csv stringify {arguments}") == expected


def test_errors_in_writing(refusal):
    assert "rows[1]" in refusal("csv stringify rows=[{a: 1}, 2]")
    assert "no row has" in refusal('csv stringify rows=[{a: 1}] columns=["b"]')
    sparse = [{f"k{n}": 1} for n in range(1000)]
    assert "value_size" in refusal("csv stringify rows=rows", {"limits": Limits(value_size=100_000)}, rows=sparse)


NAMES = ["id", "name", "Total:", "#", "10", "1.5", "2026", "true", "a, b", "a;b", "x|y", "=h", 'say "a"', "é", "n/a"]


def random_table(chance):
    def text():
        found = "".join(chance.choices(" ,;\t|\n\"'=+-@aé", k=chance.randrange(6)))
        return found.lstrip("'")  # An apostrophe before a formula is taken for the guard.

    makers = [
        lambda: chance.randrange(-(10**20), 10**20) // 10 ** chance.randrange(21),
        lambda: round(chance.uniform(-2000, 2000), chance.randrange(5)),
        lambda: chance.randrange(1001, 9999, 2) / 1000,
        lambda: chance.random() * 10.0 ** chance.randrange(-30, 15),
        lambda: chance.random() < 0.5,
    ]
    count = chance.randint(1, 6)
    columns = {}
    for name in chance.sample(NAMES, chance.randint(1, 4)):
        make = chance.choice([*makers, text, text])
        cells = [make() if make is text or not n or chance.random() < 0.7 else None for n in range(count)]
        columns[name] = chance.sample(cells, count)
    return [dict(zip(columns, cells)) for cells in zip(*columns.values())]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_what_is_written_reads_back(delimiter, decimal):
    chance = random.Random(f"{delimiter}{decimal}")
    plan = """
        set back = []
        each rows in tables {
          csv write path="a.csv" rows=rows delimiter=mark decimal=decimal
          csv read path="a.csv" decimal=decimal -> again
          set back += [again]
        }"""
    tables = [random_table(chance) for _ in range(40)]
    context = qplan.run_qplan_sync(plan, params={"tables": tables, "mark": delimiter, "decimal": decimal})
    for rows, again in zip(tables, context.get("back"), strict=True):
        assert again == rows
        assert [[type(cell) is bool for cell in row.values()] for row in again] == [
            [type(cell) is bool for cell in row.values()] for row in rows
        ]


def test_numbers_keep_their_digits(folder):
    cells = ["4000.10", "4000.1", "10.00", "7", "-0.50", "0.0000001", "1.5E+03", "12345678901234567.89", '""']
    for column in ([cells[0], cell] for cell in cells):
        text = "\n".join(["x", *column, ""])
        plan = 'csv parse text=text -> rows\ncsv write path="a.csv" rows=rows'
        qplan.run_qplan_sync(plan, params={"text": text})
        assert (folder / "a.csv").read_text() == text


def test_a_run_is_not_asked_about_a_table_that_it_wrote():
    rows = [{"item": "a", "kg": 1.125}, {"item": "b", "kg": 2.125}, {"item": "Total", "kg": 3.25}]
    for table in (rows, rows[:2]):
        plan = 'csv write path="a.tsv" rows=rows\ncsv read path="a.tsv" -> back'
        assert qplan.run_qplan_sync(plan, params={"rows": table}).get("back") == table


def test_a_tsv_file_gets_tabs(value, folder):
    value('csv write path="a.TSV" rows=[{a: "x,y", b: 2}]')
    assert (folder / "a.TSV").read_text() == "a\tb\nx,y\t2\n"


def test_the_guard_is_not_doubled(folder):
    (folder / "a.csv").write_text("a,b\nx,=A1\n")
    qplan.run_qplan_sync('each n in [1, 2] { csv read path="a.csv" raw=true -> r\ncsv write path="a.csv" rows=r }')
    assert (folder / "a.csv").read_text() == "a,b\nx,'=A1\n"


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [
        (b"a,b\n1,2\n", "", b"a,b\n"),
        (b"Stock\r\n\r\na;b\r\n1;2\r\n", "", b"Stock\r\n\r\na;b\r\n"),
        (b"a,b\n1,2\n", 'columns=["c"]', b"c\n"),
        (b"1,2\n3,4\n", "header=false", b""),
    ],
)
def test_no_rows_keep_the_header(value, folder, before, options, after):
    (folder / "a.csv").write_bytes(before)
    value(f'csv write path="a.csv" rows=[] {options}')
    assert (folder / "a.csv").read_bytes() == after


@pytest.mark.parametrize(
    ("before", "options", "added"),
    [
        (b"", "", b"kg,item\n1.5,nut\n"),
        (b"item,kg\nbolt,2\n", "", b"nut,1.5\n"),
        (b"item,kg\nbolt,2", "", b"\nnut,1.5\n"),
        (b"item,note,kg\n", "", b"nut,,1.5\n"),
        (b"\xef\xbb\xbfStock\r\n\r\nItem;KG\r\nbolt;2,5\r\n", "", b"nut;1,5\r\n"),
        (b"item;kg\nbolt;2,500\n", 'decimal=","', b"nut;1,5\n"),
        (b"2,bolt\n", "header=false", b"1.5,nut\n"),
        ("item\tkg\n".encode("utf-16"), 'encoding="utf-16"', "nut\t1.5\n".encode("utf-16")[2:]),
        pytest.param(b"item,kg\n" + b'"a\nb",1\n' * 30_000, "", b"nut,1.5\n", id="a long file"),
    ],
)
def test_append_follows_the_file(value, folder, before, options, added):
    (folder / "a.csv").write_bytes(before)
    value(f'csv append path="a.csv" rows=[{{kg: 1.5, item: "nut"}}] {options}')
    assert (folder / "a.csv").read_bytes() == before + added


@pytest.mark.parametrize(
    ("before", "words"),
    [("item,weight\n", "no column 'kg'; the header is item, weight"), ("item;kg\na;2,500\n", "decimal=")],
)
def test_an_append_that_does_not_fit_changes_nothing(refusal, folder, before, words):
    (folder / "a.csv").write_text(before)
    assert words in refusal('csv append path="a.csv" rows=[{kg: 1.5, item: "nut"}]')
    assert (folder / "a.csv").read_text() == before


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_appends_follow_a_long_file_also_after_it_was_replaced(value, folder, end):
    for header, row, added in [("item;kg", '"a\nb";2,5', "nut;1,5"), ("kg,item", "2.5,a", "1.5,nut")]:
        before = end.join(["Stock", "", header, *[row] * 400, ""]).encode()
        (folder / "a.csv").write_bytes(before)
        for _ in range(2):
            value('csv append path="a.csv" rows=[{kg: 1.5, item: "nut"}]')
        assert (folder / "a.csv").read_bytes() == before + 2 * (added + end).encode()


def test_parallel_appends_to_a_new_file_write_one_header(value):
    qplan.run_qplan_sync('parallel each n in range(30) { csv append path="out/a.csv" rows=[{n: n, odd: n % 2 == 1}] }')
    assert sorted(row["n"] for row in value('csv read path="out/a.csv"')) == list(range(30))
