import csv
import io
import random

import pytest

from qplan import Limits

CLEAN = 'name,zip,amount\n"Café, ""A""",01234,1200.5\n"two\nlines",90210,\n,10115,-3\n'
ROWS = [
    {"name": 'Café, "A"', "zip": "01234", "amount": 1200.5},
    {"name": "two\nlines", "zip": "90210", "amount": None},
    {"name": "", "zip": "10115", "amount": -3},
]


def resaved(delimiter=",", amount="1200.5", extra=(), **options):
    rows = [[amount if cell == "1200.5" else cell for cell in row] + [*extra] for row in csv.reader(io.StringIO(CLEAN))]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "tabs": resaved("\t"),
    "semicolons": resaved(";"),
    "decimal commas": resaved(";", "1200,50"),
    "thousands commas": resaved(",", "1,200.50"),
    "thousands points": resaved(";", "1.200,50"),
    "all quoted": resaved(quoting=csv.QUOTE_ALL),
    "empty columns": resaved(extra=["", ""]),
    "a gap after each row": resaved(lineterminator="\r\r\n"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n,1", "\n\n , ,\n,1") + "\n\n",
    "short row": CLEAN.replace("90210,", "90210"),
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title with a comma": "Sales, March 2026\n" + CLEAN,
    "title with a comma over semicolons": "Sales, March\n" + resaved(";", "1200,5"),
    "lines of details": "Statement\nAccount:,1234\nPrinted:,2026-03-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + resaved(";"),
    "spaces around headers": CLEAN.replace("name,zip,amount", " name , zip,amount "),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_as_people_save_it(value, folder, way):
    (folder / "a.csv").write_bytes(SAVED[way].encode())
    assert value('csv read path="a.csv"') == ROWS


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("", "", []),
        ("a,b\n", "", []),
        ("a\n1\n2", "", [{"a": 1}, {"a": 2}]),
        ("a\nx;y\nz\nw", "", [{"a": "x;y"}, {"a": "z"}, {"a": "w"}]),
        ('a, b\nx, "y, z"', "", [{"a": "x", "b": "y, z"}]),
        ("Sales, March\nregion,total\nNorth,5", "", [{"region": "North", "total": 5}]),
        ("Staff, all\n\nname,city\nAl,Oslo", "", [{"name": "Al", "city": "Oslo"}]),
        ("name, city\nAl,Oslo\nBo,Riga", "", [{"name": "Al", "city": "Oslo"}, {"name": "Bo", "city": "Riga"}]),
        ("a;b\nx;1.200,5\ny;N/A", 'missing=["n/a"]', [{"a": "x", "b": 1200.5}, {"a": "y", "b": None}]),
        (",n\nx,1", "", [{"column1": "x", "n": 1}]),
        ("a,b\n1,", "", [{"a": 1, "b": ""}]),
        ("a,b\n1,2", "raw=true", [{"a": "1", "b": "2"}]),
        ("1,x", "header=false", [{"column1": 1, "column2": "x"}]),
        ("1,x", 'header=false columns=["n", "t"]', [{"n": 1, "t": "x"}]),
        ("a,a\n1,2", 'columns=["x", "y"]', [{"x": 1, "y": 2}]),
        ("A,B\n1,2", 'columns=["b", "a"]', [{"b": 2, "a": 1}]),
        ("x,y\na,b\n1,2", "header=2", [{"a": 1, "b": 2}]),
        ("a b\n1 2", 'delimiter=" "', [{"a": 1, "b": 2}]),
        ("a;b\n1.250;x", 'decimal=","', [{"a": 1250, "b": "x"}]),
        ("a;b\n1.250;0.5", "", [{"a": 1.25, "b": 0.5}]),
        ('a,b,c,d,e\n+4412,12E3,"1,234",nan,1_0', "", [dict(zip("abcde", ["+4412", "12E3", "1,234", "nan", "1_0"]))]),
        ("a\n9007199254740993\n1e-07\n\u22122", "", [{"a": 9007199254740993}, {"a": 1e-7}, {"a": -2}]),
        pytest.param("a\n" + "x" * 200_000, "", [{"a": "x" * 200_000}], id="a long cell"),
    ],
)
def test_reading(value, text, options, expected):
    assert value(f"csv parse text=text {options}", text=text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Title\na,b,a\n1,2,3", ["line 2", "columns="]),
        ("a,b\n1,2\n3,4,5\n6,7", ["line 3", "3 cells"]),
        ("a,b\nx,y,z\nu,v,w", ["line 2", "3 cells"]),
        ("amount\n1,5\n2,5", ["line 2", "2 cells"]),
        ('a,b\n1,2\n"3,4\n5,6', ["line 3", "quote"]),
        ("a;b\nx;7\ny;1.250", ["line 3", 'decimal="."', "1250"]),
    ],
)
def test_what_is_unclear_is_named(refusal, text, words):
    message = refusal("csv parse text=text", text=text)
    assert all(word in message for word in words), message


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings(value, refusal, folder, encoding):
    (folder / "a.csv").write_bytes(CLEAN.encode(encoding))
    assert "encoding=" in refusal('csv read path="a.csv"')
    assert value(f'csv read path="a.csv" encoding="{encoding}"') == ROWS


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
    ],
)
def test_writing(value, arguments, expected):
    assert value(f"csv stringify {arguments}") == expected


def test_errors_in_writing(refusal):
    assert "rows[1]" in refusal("csv stringify rows=[{a: 1}, 2]")
    assert "no row has" in refusal('csv stringify rows=[{a: 1}] columns=["b"]')
    sparse = [{f"k{n}": 1} for n in range(1000)]
    assert "value_size" in refusal("csv stringify rows=rows", {"limits": Limits(value_size=100_000)}, rows=sparse)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_what_is_written_reads_back(value, delimiter):
    chance = random.Random(4)

    def text():
        return "".join(chance.choices(" ,;\t|\n\"'=+-@aé", k=chance.randrange(6)))

    for _ in range(60):
        rows = [{"id": n, "a": text(), "b": text(), "x": chance.random()} for n in range(chance.randint(1, 6))]
        value('csv write path="a.csv" rows=rows delimiter=mark', rows=rows, mark=delimiter)
        assert value('csv read path="a.csv"') == rows


def test_a_slip_in_the_arguments_is_not_read_as_something_else(refusal):
    assert "the header is name, price" in refusal('csv parse text="name,price\\nx,2" columns=["price", "nmae"]')
    assert "line 9" in refusal('csv parse text="a\\n1" header=9')
