"""Parsing a page within the limits, and finding its elements."""

import re
from collections import defaultdict
from typing import Any

from qplan import ModuleError
from qplan.values import checkpoint, reserve, spend

from .._limits import BoundExceeded

#: Elements that have no end tag, or that the next one closes.
_UNNESTED = {
    *("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"),
    *("a", "dd", "dt", "li", "option", "p", "td", "th", "tr", "path", "circle", "rect", "line", "use"),
}
_FORMATTING = {"b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
_TABLE_PART = re.compile(r"\s*+(?:<!--.*?-->\s*+)*+<(?:td|th|tr|tbody|thead|tfoot|caption|colgroup)\b", re.I | re.S)
_DISPLAY = re.compile(r"(?:^|;)\s*+display\s*+:\s*+([\w-]+)", re.I)
#: Open elements, summed over the tags, that the parser gets through in about a second.
_NESTING_WORK = 400_000_000
_COPY_WORK = 100


def parse(html: str) -> Any:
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


def select(page: Any, selector: str) -> list[Any]:
    from selectolax.lexbor import SelectolaxError

    try:
        if len(selector) > 2000:
            raise SelectolaxError
        return list({node.mem_id: node for node in page.css(selector)}.values())
    except SelectolaxError:
        raise ModuleError(f'{selector[:60]!r} is not a CSS selector, such as "ul.menu > li a"', retry=False) from None


def attribute(node: Any, name: str) -> str | None:
    return next((value or "" for key, value in node.attributes.items() if key.lower() == name.lower()), None)


def remove_hidden(page: Any, inside: str = "body") -> set[int]:
    """Take the hidden elements below `inside` out of the page. Gives their `mem_id`s, and those of all that they hold.

    The body itself always counts as shown: a page hides it only until a script has run.
    """
    removed: set[int] = set()
    for node in page.css(f'{inside} :is([hidden], [style*="none" i])'):
        if _is_hidden(node):
            if node.mem_id not in removed:
                removed.update(inner.mem_id for inner in node.traverse())
            node.decompose(recursive=False)
    return removed


def _is_hidden(node: Any) -> bool:
    displays = _DISPLAY.findall(attribute(node, "style") or "")
    return displays[-1].lower() == "none" if displays else attribute(node, "hidden") is not None
