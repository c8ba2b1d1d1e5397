"""openpyxl writes the workbooks that qplan reads here, and reads those that qplan writes."""

import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

TABLE = [["item", "zip", "qty"], ["bolt", "01067", 12], ["nut", "80331", 0.5]]
ROWS = [{"item": "bolt", "zip": "01067", "qty": 12}, {"item": "nut", "zip": "80331", "qty": 0.5}]


def save(change=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(workbook.worksheets[0])
    workbook.save("a.xlsx")


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TABLE, ""),
        ([["Stock"], [], *TABLE], ""),
        ([["Stock"], ["Printed:", date(2026, 3, 1)], *TABLE], ""),
        ([[], *([None, *row] for row in TABLE)], ""),
        ([*TABLE[:2], [], [" "], TABLE[2]], ""),
        ([["what", None, "how many"], *TABLE], "header=2"),
        (TABLE[1:], 'header=false columns=["item", "zip", "qty"]'),
        ([[*row[::-1], "x"] for row in TABLE], 'columns=["item", "zip", "qty"]'),
    ],
)
def test_as_people_lay_it_out(value, rows, options):
    save(Stock=rows, Notes=[["Counted in March"]])
    assert value(f'xlsx read path="a.xlsx" {options}') == ROWS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, None, "n/a", "#N/A", 3.3000000000000007], [1, None, None, None, 3.3]),
        ([1, "#DIV/0!", "12", None], [1, "#DIV/0!", "12", None]),
        ([True, None, False], [True, None, False]),
        (["NA", None, "true", "7"], ["NA", "", "true", "7"]),
        ([date(2026, 3, 1), None], ["2026-03-01", ""]),
        ([datetime(2026, 3, 1), datetime(2026, 3, 1, 9, 30)], ["2026-03-01T00:00:00", "2026-03-01T09:30:00"]),
        ([time(9, 30), timedelta(hours=30)], ["09:30:00", "30:00:00"]),
    ],
)
def test_cells(value, cells, expected):
    save(Data=[["id", "x"], *enumerate(cells)])
    assert [row["x"] for row in value('xlsx read path="a.xlsx"')] == expected


def test_a_merged_label_holds_for_each_row_and_an_amount_for_one(value):
    def merge(sheet):
        sheet.merge_cells("A2:A3")
        sheet.merge_cells("C2:C3")

    save(merge, Data=[["order", "item", "postage"], ["A1", "bolt", 5], [None, "nut", None]])
    assert value('xlsx read path="a.xlsx"')[1] == {"order": "A1", "item": "nut", "postage": None}


def test_sheets(value, refusal):
    save(Notes=[["Counted in March"], ["by the night shift"]], Stock=TABLE)
    assert 'sheet="Stock"' in refusal('xlsx read path="a.xlsx"')
    assert value('xlsx read path="a.xlsx" sheet="stock"') == value('xlsx read path="a.xlsx" sheet=2') == ROWS
    assert "Notes, Stock" in refusal('xlsx read path="a.xlsx" sheet="Stok"')


def test_what_is_unclear_is_named(refusal, folder):
    save(Data=[["item", "qty"], ["bolt", 1], [], ["site", "city", "staff"], ["A", "Rome", 3]])
    assert "header=1 or header=4" in refusal('xlsx read path="a.xlsx"')
    save(Data=[["qty", "twice"], [1, "=A2*2"]])
    assert "Data!B2 was never calculated" in refusal('xlsx read path="a.xlsx"')
    for data in (b"", b"a,b\n1,2\n", (folder / "a.xlsx").read_bytes()[:-100]):
        (folder / "a.xlsx").write_bytes(data)
        assert "not a whole .xlsx" in refusal('xlsx read path="a.xlsx"')


def test_a_formula_gives_its_stored_value_but_never_a_placeholder(value, refusal):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        for stored in (6, 0):
            sheet = workbook.add_worksheet()
            sheet.write("A1", "n")
            sheet.write_formula("A2", "=2*3", None, stored)
    assert value('xlsx read path="a.xlsx"') == [{"n": 6}]
    assert "never calculated" in refusal('xlsx read path="a.xlsx" sheet=2')


def test_a_workbook_past_the_limits_is_refused(value, refusal):
    save(lambda sheet: sheet.cell(1_000_000, 16_000, "x"), Data=TABLE)
    assert "5,000,000 cells" in refusal('xlsx read path="a.xlsx"')
    save(lambda sheet: setattr(sheet.cell(1_000_000, 16_000), "number_format", "0.0"), Data=TABLE)
    assert value('xlsx read path="a.xlsx"') == ROWS
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", bytes(100_000_000))
    assert "100,000,000 bytes when unpacked" in refusal('xlsx read path="a.xlsx"')
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        workbook.add_worksheet().write_column("A1", ["x" * 30_000] * 4000)
    assert "100,000,000 bytes of text" in refusal('xlsx read path="a.xlsx"')


def test_cells_with_no_address_count_towards_the_limit(refusal):
    save(Data=TABLE)
    with zipfile.ZipFile("a.xlsx") as plain, zipfile.ZipFile("b.xlsx", "w") as wide:
        far_row = b'<row r="1000000">' + b"<c><v>1</v></c>" * 100 + b"</row></sheetData>"
        for name in plain.namelist():
            wide.writestr(name, plain.read(name).replace(b"</sheetData>", far_row))
    assert "5,000,000 cells" in refusal('xlsx read path="b.xlsx"')


def test_text_is_never_a_formula(value):
    texts = ["=1+1", "{=A1}", "+1", "-A1", "@x", "\t=1", "007", "12", "#N/A", "https://example.com", "<r><f>1</f></r>"]
    value('xlsx write path="a.xlsx" rows=rows', rows=[{"=h": text, "n": 1} for text in texts])
    cells = openpyxl.load_workbook("a.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(t, "s", None) for t in ["=h", *texts]]


def test_what_is_written_reads_back(value):
    chance = random.Random(5)
    pieces = [*" ,\t\n\r\"'=+-@<>&é\x01", "_x000D_", "<r>", "</r>", "007"]
    rows = [
        {
            "id": n,
            "text": "".join(chance.choices(pieces, k=chance.randrange(5))),
            "amount": chance.choice([None, round(chance.uniform(-1e6, 1e6), 2), chance.randrange(10**15)]),
            "flag": chance.choice([None, True, False]),
        }
        for n in range(500)
    ]
    value('xlsx write path="a.xlsx" rows=rows', rows=rows)
    assert value('xlsx read path="a.xlsx"') == rows


def test_totals_are_asked_about_unless_the_run_wrote_them(value, refusal):
    rows = [*ROWS, {"item": "Total", "zip": "", "qty": 12.5}]
    plan = 'xlsx write path="a.xlsx" rows=rows\nxlsx read path="a.xlsx"'
    assert value(plan, rows=rows) == rows
    assert "totals=false" in refusal('xlsx read path="a.xlsx"')
    assert value('xlsx read path="a.xlsx" totals=false') == ROWS


def test_nothing_is_lost_in_writing(value, refusal):
    assert "32,767" in refusal('xlsx write path="a.xlsx" rows=[{a: text}]', text="x" * 40_000)
    assert "cannot name a sheet" in refusal('xlsx write path="a.xlsx" rows=[] sheet="a/b"')
    value('xlsx write path="a.xlsx" rows={Cards: [{n: 12345678901234567}], Stock: rows}', rows=ROWS)
    assert "lose its sheet 'Stock'" in refusal('xlsx write path="a.xlsx" rows=[]')
    assert value('xlsx read path="a.xlsx"') == [{"n": "12345678901234567"}]
    assert value('xlsx read path="a.xlsx" sheet="Stock"') == ROWS


def test_no_rows_keep_the_sheet_and_its_header(value):
    save(Stock=TABLE)
    value('xlsx write path="a.xlsx" rows=[]')
    assert list(openpyxl.load_workbook("a.xlsx")["Stock"].values) == [tuple(TABLE[0])]
