"""A reply's bytes as text, and its link to the next page."""

import re
from typing import NamedTuple

import httpx
import webencodings

from qplan.files import decode

_BINARY_TYPE = re.compile(
    r"(image|audio|video|font)/(?!.*(\+xml|mpegurl)$).*"
    r"|application/(pdf|zip|gzip|wasm|x-(gzip|tar|7z-compressed)|vnd\.(openxmlformats|oasis\.opendocument).*)"
)
#: The control characters that no text has, by the MIME Sniffing standard.
_BINARY_CHARACTER = re.compile("[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
#: The label that a page gives itself. Browsers look for it in the first 1,024 bytes.
_OWN_LABEL = re.compile(
    rb"""<!--.*?(?:-->|\Z)|(?:<meta\s[^>]*?charset|\A<\?xml\s[^>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.I | re.S
)
#: One link in a `Link` header: its URL, and its parameters.
_LINK = re.compile(r'<([^<>]*+)>((?:[^,"]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+("(?:[^"\\]|\\.)*+"|[^;]*+)')


class NotText(Exception):
    """The reply cannot be read as text. The message completes "the reply is …"."""


class Reply(NamedTuple):
    response: httpx.Response
    #: The body, decompressed.
    data: bytes

    @property
    def media_type(self) -> str:
        content_type: str = self.response.headers.get("content-type", "")
        return content_type.partition(";")[0].strip().lower()

    @property
    def is_json(self) -> bool:
        return self.media_type.endswith(("/json", "+json"))

    def text(self, encoding: str | None) -> str:
        """The body in `encoding`, or else as a browser decodes it. No byte is replaced or dropped."""
        if not self.data:
            return ""
        if _BINARY_TYPE.fullmatch(self.media_type):
            raise NotText(f"{self.media_type[:60]}, not text")
        stated = self._stated_encoding()
        try:
            text: str = decode(self.data, encoding) if encoding else webencodings.decode(self.data, stated, "strict")[0]
        except UnicodeError:
            example = 'encoding="cp1252"'
            raise NotText(f"not {encoding or stated.name} text (for another encoding, pass {example}, say)") from None
        # Some encodings take any bytes at all, and servers put such a label on files of every kind.
        is_declared_text = self.media_type.startswith("text/") or self.is_json
        if "\0" in text or (not is_declared_text and _BINARY_CHARACTER.search(text)):
            raise NotText("not text")
        return text

    def _stated_encoding(self) -> webencodings.Encoding:
        """An unknown label counts as none."""
        encoding = webencodings.lookup(self.response.charset_encoding or "") or self._own_encoding()
        if encoding is None:
            return webencodings.UTF8
        if encoding.name == "gbk":  # The standard decodes it as its superset.
            return webencodings.lookup("gb18030") or encoding
        return encoding

    def _own_encoding(self) -> webencodings.Encoding | None:
        if self.media_type.endswith(("html", "xml")):
            for label in filter(None, _OWN_LABEL.findall(self.data[:1024])):
                encoding = webencodings.lookup(label.decode())
                if encoding and not encoding.name.startswith("utf-16"):  # It was just read as ASCII.
                    return encoding
        return None

    def next_page(self) -> httpx.URL | None:
        """httpx's own `links` cuts a URL at a semicolon, and misses `rel="next last"`."""
        for url, parameters in _LINK.findall(self.response.headers.get("link", "")):
            relations = [value for name, value in _LINK_PARAMETER.findall(parameters) if name.lower() == "rel"]
            if relations and "next" in relations[0].strip("\"' ").lower().split():
                return self.response.url.join(url.strip())
        return None
