import csv
import io

import pytest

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
    "details with no colon": "Account,1234\nPrinted,2026-03-01\n\n" + CLEAN,
    "comments": "# Exported: 2026-03-01\n# Source: shop, till 2\n" + CLEAN,
    "spaces around a value": CLEAN.replace("90210", " 90210 "),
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
        ("a,a,a_2\n1,2,3", "", [{"a": 1, "a_3": 2, "a_2": 3}]),
        ("a,a\n1,2", 'columns=["a_2"]', [{"a_2": 2}]),
        ("a,n\nx,1\na,n\ny,2\n", "", [{"a": "x", "n": 1}, {"a": "y", "n": 2}]),
        ('a,b\n x ," y "', "", [{"a": "x", "b": " y "}]),
        ("a,b,\n1,2\n3,4", "", [{"a": 1, "b": 2}, {"a": 3, "b": 4}]),
        ("item,2025,2026\nx,1,2", "", [{"item": "x", "2025": 1, "2026": 2}]),
        ("item,1,2\nx,7,5", "", [{"item": "x", "1": 7, "2": 5}]),
        ("id,n\n1,2\n2,3\nTotal,5\n", "totals=false", [{"id": 1, "n": 2}, {"id": 2, "n": 3}]),
        ("a,n\nx,2\ny,3\nSum,5\n", "totals=true", [{"a": "x", "n": 2}, {"a": "y", "n": 3}, {"a": "Sum", "n": 5}]),
        ("a,n\nBP,2\nEni,3\nTotal,4\n", "", [{"a": "BP", "n": 2}, {"a": "Eni", "n": 3}, {"a": "Total", "n": 4}]),
        ("#,name\n1,x", "", [{"#": 1, "name": "x"}]),
        ("name,,\nbolt,1,2", "", [{"name": "bolt", "column2": 1, "column3": 2}]),
        (
            "a,n,\nx,1,\ny,,sold out\n",
            "",
            [{"a": "x", "n": 1, "column3": ""}, {"a": "y", "n": None, "column3": "sold out"}],
        ),
        ("name, n\nAnn,n/a\nBob,3", "", [{"name": "Ann", "n": None}, {"name": "Bob", "n": 3}]),
        ("tags\na;b\nc;d", "header=1", [{"tags": "a;b"}, {"tags": "c;d"}]),
        ("kg\n1,5\n2", 'decimal=","', [{"kg": 1.5}, {"kg": 2}]),
        ('a\tb\n"Al" Ek\t"x\ty"\n', "", [{"a": '"Al" Ek', "b": "x\ty"}]),
        ('a\tb\n"open\t1\n7"\t2\n', "", [{"a": '"open', "b": 1}, {"a": '7"', "b": 2}]),
        ('a\tb\n"two\nlines"\t1\n', "", [{"a": "two\nlines", "b": 1}]),
        ("A,B\n1,2", 'columns=["b", "a"]', [{"b": 2, "a": 1}]),
        ("x,y\na,b\n1,2", "header=2", [{"a": 1, "b": 2}]),
        ("a b\n1 2", 'delimiter=" "', [{"a": 1, "b": 2}]),
        ("a;b\n1.250;x", 'decimal=","', [{"a": 1250, "b": "x"}]),
        ("a\n9007199254740993\n1e-07\n\u22122", "", [{"a": 9007199254740993}, {"a": 1e-7}, {"a": -2}]),
        pytest.param("a\n" + "x" * 200_000, "", [{"a": "x" * 200_000}], id="a long cell"),
    ],
)
def test_reading(value, text, options, expected):
    assert value(f"csv parse text=text {options}", text=text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item,qty\nbolt,1\n\nsite,city,staff\nA,Rome,3\n", ["header=1", "header=4"]),
        ("item,qty,\nbolt,1,\n,,\nsite,city,staff\nA,Rome,3\n", ["header=1", "header=4"]),
        ("item,qty\nbolt,1\n\nsite,staff\nA,3\n", ["header=1", "header=4"]),
        ("Who,,Sales,\nid,name,units,price\n1,x,2,3\n", ["header=1", "header=2"]),
        ("Name\nSmith, John\nDoe, Jane\n", ["header=1", "header=2"]),
        ("tags\na;b\nc;d\n", ["header=1", "header=2"]),
        ("name,\nAnn,\nBob,late\nCy,3\n", ["header="]),
        ("name,,\nAnn,vip,x\nBob,,\nCy,,\n", ["header=1", "header=2"]),
        ("name, score\nAnn,absent\nBob,3\n", ["header=1", "header=2"]),
        ("a;n\nx;1,5\ny;2\n\nGrand total:;3,5\nSource: ours\n", ["Grand total", "totals=false"]),
        ("bolt,4\nnut,5\n", ["header=false", "header=1"]),
        ("a,b,c\n1,2,3\n4,5", ["line 3", "cut short"]),
        ("a\tb\nx\t1,200\n", ["1,200", "'b'", "decimal="]),
        ('a,b\n"3,5","1,200"\n', ["1,200", "decimal="]),
        ("a,b\n1,2\n3,4,5\n6,7", ["line 3", "3 cells"]),
        ("a,b\nx,y,z\nu,v,w", ["line 2", "3 cells"]),
        ("amount\n1,5\n2,5", ["line 2", "2 cells"]),
        ('a,b\n1,2\n"3,4\n5,6', ["line 3", "quote"]),
        ("a;b\nx;7\ny;1.250", ["1.250", "'b'", 'decimal="."', "1250"]),
    ],
)
def test_what_is_unclear_is_named(refusal, text, words):
    message = refusal("csv parse text=text", text=text)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        (",", ["TRUE", "false", "", "n/a"], [True, False, None, None]),
        (",", ["n/a", "5", "NA", "#N/A", "NULL", "-", " "], [None, 5, None, None, None, None, None]),
        (",", ["$1,200.50", "-$5.00", "($7)", "0"], [1200.5, -5, -7, 0]),
        (";", ["1.200,50 €", "-5 €"], [1200.5, -5]),
        (",", ["1,200", "950"], [1200, 950]),
        (",", ["1.125", "2.250"], [1.125, 2.25]),
        (";", ["1.125", "0.250"], [1.125, 0.25]),
        ("\t", ["1,200", "3,5"], [1.2, 3.5]),
        ("\t", ["1,200", "1,200,300"], [1200, 1200300]),
        (",", ["1 200,5", "+3", "\u22122"], [1200.5, 3, -2]),
        (",", ["1.5E+03", ".5", "0", "100"], [1500, 0.5, 0, 100]),
    ],
)
def test_a_column_of_values(value, delimiter, cells, expected):
    text = f"id{delimiter}x\n" + "".join(f'1{delimiter}"{cell}"\n' for cell in cells)
    assert [row["x"] for row in value("csv parse text=text", text=text)] == expected


@pytest.mark.parametrize(
    "odd",
    ["007", "-01", "+4412", "12E3", "1e+999", "3.", "nan", "1_0", "5%", "(5)", "3,5", "612 345 678", "true", "1.2.3"],
)
def test_one_cell_that_is_no_number_keeps_its_column_text(value, odd):
    assert value("csv parse text=text", text=f'x\n12\n"{odd}"\n') == [{"x": "12"}, {"x": odd}]


@pytest.mark.parametrize("cells", [["NA", "-"], ["$5", "€5"], ["true", "maybe"], ["1.500", "192.168.100.101"]])
def test_columns_that_stay_text_with_a_decimal_mark(value, cells):
    text = "id;x\n" + "".join(f"1;{cell}\n" for cell in cells)
    assert [row["x"] for row in value('csv parse text=text decimal=","', text=text)] == cells


def test_a_tab_file_of_one_column_may_hold_commas(value, folder):
    (folder / "a.tsv").write_text("Name\nSmith, John\nDoe, Jane\n")
    assert value('csv read path="a.tsv"') == [{"Name": "Smith, John"}, {"Name": "Doe, Jane"}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings(value, refusal, folder, encoding):
    (folder / "a.csv").write_bytes(CLEAN.encode(encoding))
    assert "encoding=" in refusal('csv read path="a.csv"')
    assert value(f'csv read path="a.csv" encoding="{encoding}"') == ROWS


def test_a_slip_in_the_arguments_is_not_read_as_something_else(refusal):
    assert "the header is name, price" in refusal('csv parse text="name,price\\nx,2" columns=["price", "nmae"]')
    assert "line 9" in refusal('csv parse text="a\\n1" header=9')
