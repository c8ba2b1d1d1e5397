"""Reading HTML as a browser parses it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from qplan import ModuleError, action
from qplan.values import checkpoint, reserve, spend

from ._limits import BoundExceeded, Tally

_UNSEEN = {"script", "style", "template", "iframe", "noembed", "noframes"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr"),
    *("legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "title", "tr", "ul"),
}
#: Elements that have no end tag, or that the next one closes.
_UNNESTED = {
    *("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"),
    *("a", "dd", "dt", "li", "option", "p", "td", "th", "tr", "path", "circle", "rect", "line", "use"),
}
_FORMATTING = {"b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
_TABLE_PART = re.compile(r"\s*+(?:<!--.*?-->\s*+)*+<(?:td|th|tr|tbody|thead|tfoot|caption|colgroup)\b", re.I | re.S)
_SPACES = re.compile(r"[ \t\r\n\f]+")
#: Open elements, summed over the tags, that the parser gets through in about a second.
_NESTING_WORK = 400_000_000
_COPY_WORK = 100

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
        return _text(_parse(html).root)

    @action
    def select(self, html: str, selector: str, attr: str | None = None) -> list[str | None]:
        """For each element that a CSS selector matches, its text, or its attribute (null if it has none)."""
        nodes = _select(_parse(html), selector)
        return _counted(_text(node) if attr is None else _attribute(node, attr) for node in nodes)

    @action(output_schema=_LINKS)
    def links(self, html: str, base: str = "") -> Any:
        """Relative URLs are resolved against `base`."""
        page = _parse(html)
        tally = Tally()
        if (declared := page.css_first("base[href]")) is not None:
            base = _joined(base, declared)
        links = []
        for node in page.css("a[href]"):
            links.append({"text": _text(node), "url": _joined(base, node)})
            tally.add(sum(map(len, links[-1].values())))
        return links


def _parse(html: str) -> Any:
    from selectolax.lexbor import LexborHTMLParser

    tags = html.count("<")
    checkpoint(30 * tags + len(html) // 8)
    reserve(tags, 500)
    spend(len(html) + 16 * tags)
    if tags * tags * _COPY_WORK > _NESTING_WORK:
        _refuse_deep_nesting(html)
    html = html.removeprefix("\ufeff")
    # What `tag` gives for a table or a row must parse again, but cells outside a table are dropped.
    return LexborHTMLParser("<table>" + html if _TABLE_PART.match(html) else html)


def _refuse_deep_nesting(html: str) -> None:
    """The parser takes time in the square of the depth, and nothing can interrupt it.

    Formatting such as <b> costs more while it is left open, since each distinct one is copied into every later block.
    """
    opened: defaultdict[str, list[str]] = defaultdict(list)
    formatting: set[str] = set()
    depth = work = 0
    for tag in re.finditer(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][^\s/>]*)[^<>]*", html, re.S):
        closes, name = tag.groups("br")
        if (name := name.lower()) in _UNNESTED:
            pass
        elif closes and opened[name]:
            formatting.discard(opened[name].pop())
            depth -= 1
        elif not closes:
            opened[name].append(tag[0])
            depth += 1
            if name in _FORMATTING:
                formatting.add(tag[0])
        work += depth + _COPY_WORK * len(formatting)
        if work > _NESTING_WORK:
            raise BoundExceeded("depth", f"the HTML has {depth:,} elements open at once, which is past the depth limit")


def _elements(html: str, tag: str) -> list[Any]:
    if not re.fullmatch(r"[a-zA-Z][\w:-]{0,99}", tag):
        raise ModuleError(
            f'{tag[:60]!r} is not a tag\'s name, such as "h2"; `html select` takes a selector', retry=False
        )
    return _select(_parse(html), tag.lower().replace(":", "\\:"))


def _select(page: Any, selector: str) -> list[Any]:
    from selectolax.lexbor import SelectolaxError

    try:
        if len(selector) > 2000:
            raise SelectolaxError
        return list({node.mem_id: node for node in page.css(selector)}.values())
    except SelectolaxError:
        raise ModuleError(f'{selector[:60]!r} is not a CSS selector, such as "ul.menu > li a"', retry=False) from None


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


def _attribute(node: Any, name: str) -> str | None:
    return next((value or "" for key, value in node.attributes.items() if key.lower() == name.lower()), None)


def _joined(base: str, node: Any) -> str:
    from urllib.parse import urljoin

    href = (_attribute(node, "href") or "").strip()
    try:
        return urljoin(base, href)
    except ValueError:
        return href


def _text(root: Any) -> str:
    """As a browser lays it out: white space collapsed outside <pre>, a line for a block, a tab between cells."""
    if (tag := root.tag) in _UNSEEN or tag in ("pre", "textarea"):
        return str(root.text()).strip()
    if (only := root.first_child) is not None and only.is_text_node and only.next is None:
        spend(16)
        return _collapsed(only).strip()
    pieces: list[str] = []
    gap = ""  # the strongest separator since the last piece
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        if type(node) is str:
            gap = "\n" if gap == "\n" else node
        elif node.is_text_node:
            text = _collapsed(node)
            gap = gap or (" " if text[:1] == " " else "")
            if words := text.strip(" "):
                pieces += [gap, words]
                gap = " " if text[-1] == " " else ""
        elif (tag := node.tag) == "pre":
            gap = "\n"
            if words := node.text().strip("\n"):
                pieces += [gap, words]
        elif node.is_element_node and tag not in _UNSEEN:
            children = list(node.iter(include_text=True))
            spend(16 + 16 * len(children))
            children.reverse()
            around = "\n" if tag in _BLOCKS else "\t" if tag in ("td", "th") else ""
            pending += [around, *children, around] if around else children
    return "".join(pieces).strip()


def _collapsed(node: Any) -> str:
    text: str = node.text_content or ""
    return text if text.isprintable() and "  " not in text else _SPACES.sub(" ", text)


MODULE = Html()
