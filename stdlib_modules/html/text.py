"""The text of an element, as a browser lays it out."""

import re
from collections.abc import Callable
from typing import Any

from qplan.values import spend

_UNSEEN = {"script", "style", "template", "iframe", "noembed", "noframes"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr"),
    *("legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "title", "ul"),
}
CELLS = ("td", "th")
#: What stands between a number and its superscript or subscript.
_SCRIPT_MARKS = {"sup": "^", "sub": "_"}
_NUMBER_END = re.compile(r"\d[.,%]?$")
#: A superscript that cannot be taken for more of the number: an ordinal's ending, or a note in brackets.
_NO_PART_OF_A_NUMBER = re.compile(r"(st|nd|rd|th|er|re|[ºª])\b|[\[(]", re.I)
_SPACES = re.compile(r"[ \t\r\n\f]+")


def text_of(root: Any) -> str:
    """White space is collapsed outside <pre>. A block gets a line, and cells have a tab between them."""
    if (tag := root.tag) in _UNSEEN or tag in ("pre", "textarea"):
        return str(root.text()).strip()
    if (only := root.first_child) is not None and only.is_text_node and only.next is None:
        spend(16)
        return _collapsed(only).strip()
    return _Layout().text_of(root)


class _Layout:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        #: The strongest separator since the last piece: "", " " or "\n".
        self._gap = ""
        #: Whether that is the edge of a table's row, which a tab does not replace.
        self._is_row_edge = False
        #: Whether the last piece is a cell's tab, after which no other separator is needed.
        self._is_cell_start = False
        #: What goes before the next piece, if it would otherwise run into a number.
        self._mark = ""

    def text_of(self, root: Any) -> str:
        # A stack of nodes and of what to do between them, since a page may be nested deeper than Python's calls.
        pending: list[Any] = [root]
        while pending:
            node = pending.pop()
            if callable(node):
                node()
            elif node.is_text_node:
                self._add_text(_collapsed(node))
            elif (tag := node.tag) == "pre":
                self._end_line()
                self._add(node.text().strip("\n"))
                self._end_line()
            elif node.is_element_node and tag not in _UNSEEN:
                children = list(node.iter(include_text=True))
                spend(16 + 16 * len(children))
                pending += reversed(self._parts(tag, children))
        return "".join(self._pieces).strip(" \n\xa0")

    def _parts(self, tag: str, children: list[Any]) -> list[Any | Callable[[], None]]:
        if tag in _BLOCKS:
            return [self._end_line, *children, self._end_line]
        if tag == "tr":
            parts = [part for child in children if child.tag in CELLS for part in (self._next_cell, child)]
            return [self._end_row, *parts[1:], self._end_row]
        if tag in _SCRIPT_MARKS:
            self._mark = _SCRIPT_MARKS[tag]
            return [*children, self._end_script]
        return children

    def _add_text(self, text: str) -> None:
        is_blank = text.isspace()  # An empty cell often holds a no-break space.
        if is_blank or text.startswith(" "):
            self._gap = self._gap or " "
        if not is_blank:
            self._add(text.strip(" "))
            if text.endswith(" "):
                self._gap = " "

    def _add(self, words: str) -> None:
        if not words:
            return
        if self._gap and not self._is_cell_start:
            self._pieces.append(self._gap)
        elif self._mark and self._runs_into_a_number(words):
            self._pieces.append(self._mark)
        self._pieces.append(words)
        self._gap = self._mark = ""
        self._is_row_edge = self._is_cell_start = False

    def _runs_into_a_number(self, words: str) -> bool:
        if not self._pieces or not _NUMBER_END.search(self._pieces[-1][-2:]):
            return False
        return words[0].isdigit() if self._mark == " " else not _NO_PART_OF_A_NUMBER.match(words)

    def _end_script(self) -> None:
        self._mark = " "

    def _end_line(self) -> None:
        self._gap = "\n"

    def _end_row(self) -> None:
        self._gap = "\n"
        self._is_row_edge = True
        self._is_cell_start = False

    def _next_cell(self) -> None:
        self._pieces.append("\n\t" if self._is_row_edge else "\t")
        self._is_row_edge = False
        self._is_cell_start = True


def _collapsed(node: Any) -> str:
    text: str = node.text_content or ""
    return text if text.isprintable() and "  " not in text else _SPACES.sub(" ", text)
