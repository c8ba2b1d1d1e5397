"""Ids for modules that were named elsewhere."""

import re
import unicodedata


def spellable(name: str) -> str:
    """A name that a plan can spell: words joined by `.` or `-`, none of which starts with a digit."""
    letters = unicodedata.normalize("NFC", name)
    name = "".join(each if each in ".-" or f"a{each}".isidentifier() else "_" for each in letters)
    name = re.sub(r"(?<!\w)[.-]|[.-](?!\w)", "_", name)
    return re.sub(r"(?<!\w)(?=\d)", "_", name) or "_"
