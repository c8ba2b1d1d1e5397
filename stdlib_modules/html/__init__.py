"""Reading HTML as a browser parses it."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from qplan import ModuleError, action
from qplan.values import checkpoint

from .._limits import Tally
from .._tables.columns import rows_of
from .page import attribute, parse, remove_hidden, select
from .text import text_of

_LINKS = {
    "type": "array",
    "items": {"type": "object", "properties": {"text": {"type": "string"}, "url": {"type": "string"}}},
}


class Html:
    """Read HTML. `body`, `tag` and `tags` give inner markup; the others give text with entities decoded."""

    id = "html"
    usage = (
        """var '<ul><li class="new"><a href="/a">Tea &amp; cake</a></ul>' -> page\n"""
        'html select html=page selector="li.new" -> names\n'
        'html links html=page base="https://example.com" -> links'
    )
    pure = borrows = True

    @action
    def body(self, html: str) -> str:
        """Empty if the text is not a whole page."""
        return self.tag(html, "body") if re.search(r"<body[\s>]|<!doctype", html, re.I) else ""

    @action
    def tag(self, html: str, tag: str) -> str:
        """The first such element; empty if there is none."""
        return "".join(_counted(_markup(node) for node in _elements(html, tag)[:1]))

    @action
    def tags(self, html: str, tag: str) -> list[str]:
        return _counted(map(_markup, _elements(html, tag)))

    @action
    def text(self, html: str) -> str:
        """Readable text, with a line for each block."""
        page = parse(html)
        remove_hidden(page)
        return text_of(page.root)

    @action
    def select(self, html: str, selector: str, attr: str | None = None, hidden: bool = False) -> list[str | None]:
        """For each element that a CSS selector matches, its text, or its attribute (null if it has none)."""
        page = parse(html)
        nodes = select(page, selector)
        if not hidden and (removed := remove_hidden(page)):
            shown = [node for node in nodes if node.mem_id not in removed]
            # Pages keep data in the attributes of hidden elements. A selector that finds nothing else is after those.
            nodes = shown if shown or attr is None else nodes
        return _counted(text_of(node) if attr is None else attribute(node, attr) for node in nodes)

    @action(gives_rows=True)
    def table(
        self,
        html: str,
        selector: str | None = None,
        index: int | None = None,
        header: bool | int = True,
        raw: bool = False,
        decimal: Literal[".", ","] | None = None,
    ) -> list[dict[str, Any]]:
        """Objects keyed by the header row, with numbers as in `csv`."""
        from .table import columns_of, find_table, with_types

        columns = columns_of(find_table(parse(html), selector, index), header)
        return rows_of(columns if raw else with_types(columns, decimal))

    @action(output_schema=_LINKS)
    def links(self, html: str, base: str = "") -> Any:
        """Relative URLs are resolved against `base`."""
        page = parse(html)
        remove_hidden(page, inside="a")
        tally = Tally()
        if (declared := page.css_first("base[href]")) is not None:
            base = _joined(base, declared)
        links = []
        for node in page.css("a[href]"):
            links.append({"text": text_of(node), "url": _joined(base, node)})
            tally.add(sum(map(len, links[-1].values())))
        return links


def _elements(html: str, tag: str) -> list[Any]:
    if not re.fullmatch(r"[a-zA-Z][\w:-]{0,99}", tag):
        raise ModuleError(
            f'{tag[:60]!r} is not a tag\'s name, such as "h2"; `html select` takes a selector', retry=False
        )
    return select(parse(html), tag.lower().replace(":", "\\:"))


def _counted(texts: Iterable[Any]) -> list[Any]:
    """Nested elements repeat each other's text, so a result can be far larger than its page."""
    tally = Tally()
    results = []
    for text in texts:
        checkpoint(10 + len(text or "") // 8)
        tally.add(len(text or "") + 1)
        results.append(text)
    return results


def _markup(node: Any) -> str:
    return str(node.inner_html or "").strip()


def _joined(base: str, node: Any) -> str:
    from urllib.parse import urljoin

    href = (attribute(node, "href") or "").strip()
    try:
        return urljoin(base, href)
    except ValueError:
        return href


MODULE = Html()
