"""What is looked up in a workbook's ZIP archive before calamine reads it.

Calamine cannot be interrupted, holds a sheet as a full rectangle with a copy of every text, and ends the process if
that does not fit in memory. It also gives a formula that was never calculated as an empty cell, or as 0.
"""

import posixpath
import re
import zlib
from collections import Counter
from io import BytesIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from qplan.values import paced

from .._limits import BoundExceeded

MOST_BYTES = 100_000_000
MOST_CELLS = 5_000_000

#: What a damaged, encrypted or foreign file raises.
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ElementTree.ParseError, NotImplementedError, RuntimeError)

_WORKBOOK = "xl/workbook.xml"
_TEXTS = "xl/sharedStrings.xml"
#: The rest of a tag that has content. A cell with only a format closes at once, and takes no room.
_FILLED = rb"""["'][^<>]*+(?<!/)>"""
_COLUMN = re.compile(rb"""r\s*+=\s*+["']([A-Za-z]++)[0-9]++""" + _FILLED)
_ROW = re.compile(rb"""r\s*+=\s*+["'][A-Za-z]*+([0-9]++)""" + _FILLED + rb"(?!</(?:\w++:)?row>)")
#: A cell may leave out its address, and then follows the one before it.
_CELL_WITHOUT_ADDRESS = re.compile(rb"<(?:\w++:)?c(?=[\s/>])(?![^<>]*?\sr=)")
_ROW_START = re.compile(rb"<(?:\w++:)?row[\s/>]")
_TEXT_END = re.compile(rb"</(?:\w++:)?si>|<(?:\w++:)?si\s*+/>")
_TEXT_INDEX = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w++:)?v>([0-9]{1,9})""")
_FORMULA = re.compile(rb"<c ([^<>]*+)><f\b[^<>]*+>(?:[^<]*+</f>)?(?:<v>([^<]*+))?")


def sheet_names(data: bytes) -> list[str]:
    """Empty if the data is no workbook."""
    try:
        return list(Archive(data, "the workbook to replace").sheet_parts)
    except DAMAGE:
        return []


class Archive:
    """Raises one of `DAMAGE`, or `BoundExceeded` for a workbook that is too large."""

    def __init__(self, data: bytes, source: str) -> None:
        self._source = source
        self._zip = ZipFile(BytesIO(data))
        self._check(sum(part.file_size for part in self._zip.infolist()), MOST_BYTES, "bytes when unpacked")
        self._workbook = self._zip.read(_WORKBOOK)
        links = ElementTree.fromstring(self._zip.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
        self.sheet_parts = {
            sheet.get("name", ""): targets[next((sheet.get(key) for key in sheet.keys() if key.endswith("}id")), "")]  # noqa: SIM118
            for sheet in ElementTree.fromstring(self._workbook).iterfind(".//{*}sheet")
        }
        self._texts = self._zip.read(_TEXTS) if _TEXTS in self._zip.namelist() else b""

    def checked_sheet(self, name: str) -> bytes:
        """The XML of a sheet that is within the limits."""
        xml = self._zip.read(self.sheet_parts[name])
        width = max(map(_column_number, set(_COLUMN.findall(xml))), default=0)
        height = max(map(float, _ROW.findall(xml)), default=0)
        if _CELL_WITHOUT_ADDRESS.search(xml):
            rows = _ROW_START.split(xml)
            width += max(len(_CELL_WITHOUT_ADDRESS.findall(row)) for row in paced(rows, 20))
            height += len(rows)
        self._check(width * height, MOST_CELLS, f"cells from A1 to the last of the sheet {name!r}")
        lengths = list(map(len, _TEXT_END.split(self._texts)))
        if max(lengths) * width * height > MOST_BYTES:
            uses = Counter(map(int, _TEXT_INDEX.findall(xml)))
            self._check(sum(size * uses[at] for at, size in enumerate(lengths)), MOST_BYTES, "bytes of text")
        return xml

    def uncalculated_cell(self, xml: bytes) -> str | None:
        """The address of a formula that has no value. Programs that write workbooks leave that to the spreadsheet."""
        if b"<f" not in xml:
            return None
        # XlsxWriter stores 0 for each formula, and asks for all to be calculated when the file is opened.
        no_values = (b"", b"0") if re.search(rb'fullCalcOnLoad="(?:1|true)"', self._workbook) else (b"",)
        for attributes, value in _FORMULA.findall(xml):
            if value in no_values and b't="str"' not in attributes:
                return str(attributes.partition(b'r="')[2].partition(b'"')[0], "ascii", "replace")
        return None

    def _check(self, size: float, most: int, what: str) -> None:
        if size > most:
            raise BoundExceeded("workbook", f"{self._source} is past the limit of {most:,} {what}; save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[:8][::-1]))
