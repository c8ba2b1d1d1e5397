"""Regular expressions from a plan: bounded in size when compiled, and in time when run."""

import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from qplan import ModuleError
from qplan.values import checkpoint, spend
from qplan.values.budget import ALLOWANCE

from .._limits import BoundExceeded

#: `regex.REVERSE`, which a pattern sets with (?r).
_BACKWARDS = 0x400
_LONGEST = 10_000
_LARGEST = 20_000
_CHARACTERS_A_SECOND = 1_000_000
#: How long the engine may keep the GIL, and with it the event loop.
_SLICE_SECONDS = 0.02
#: In a longer text, looking for a place at which a match can begin may take longer, and no timeout ends that.
_LONG_TEXT = 2_000_000

_TOKEN = re.compile(
    r"""\\. | \[\^?+\]?+(?:\\.|\[:\^?[a-z]+:\]|\[(?!:)|[^\]\[\\])*+\]
    | \{(?P<least>[0-9]+)(?:,[0-9]*)?\} | (?P<comment>\(\?(?:\#|[\w-]*(?:x|V1)[\w-]*[:)]))
    | (?P<flags>\(\?[a-zA-Z01-]*\)) | .""",
    re.VERBOSE | re.DOTALL,
)
_REFERENCE = re.compile(r"\$\$(?=\$?[0-9<&])|\$&|\$([1-9][0-9]?)|\$<(\w+)>|\\([0-9]{1,2})|\\g<(\w+)>")


def matches(pattern: str, text: str) -> Iterator[Any]:
    """Each match in turn. The whole scan has a second, and another for each million characters."""
    seconds = 1 + len(text) / _CHARACTERS_A_SECOND
    checkpoint(len(text))
    last = time.monotonic()
    try:
        for count, found in enumerate(_scan(compiled(pattern), text, seconds)):
            if count % 256 == 0:
                last = _charge(last)
            yield found
    except (TimeoutError, MemoryError) as error:
        bound = f"time limit of {seconds:.1f} s" if isinstance(error, TimeoutError) else "memory limit"
        raise BoundExceeded(
            "pattern",
            f"the pattern {pattern[:60]!r} ran past the {bound} for a pattern; "
            "rewrite it so that no text can match a repeat in two ways, as it can in (a|aa)+",
        ) from None
    _charge(last)


def _scan(expression: Any, text: str, seconds: float) -> Iterator[Any]:
    """`finditer` within this much of the thread's own CPU time, in slices between which other threads can run.

    The engine can let go of the GIL, but then takes it again every few hundred steps, and crawls beside a busy thread.
    So it keeps the GIL for as long as each slice finds a match to go on from. Its timeout counts the CPU time of the
    whole process, so a slice that other threads have used up is tried again with more.
    """
    position = given = 0  # where the scan goes on, and how many of the matches from there on have been given
    timeout = _SLICE_SECONDS
    shares_gil = len(text) > _LONG_TEXT
    started = None
    while True:
        found = None
        try:
            scan = expression.finditer(text, position, concurrent=shares_gil, timeout=timeout)
            for found in islice(scan, given, None):
                given += 1
                yield found
            return
        except TimeoutError:
            checkpoint(ALLOWANCE)
            started = started or time.thread_time()
            # An empty match does not show where the scan is, and neither does one of a pattern that scans backwards.
            can_go_on = found is not None and found.end() > found.start() and not expression.flags & _BACKWARDS
            has_had_its_time = timeout >= seconds and not can_go_on
            if time.thread_time() - started > (seconds / 2 if has_had_its_time else seconds):
                raise
        shares_gil = not can_go_on
        if found and can_go_on:
            position = found.end()
            given = 0
            timeout = _SLICE_SECONDS
        else:
            timeout = max(seconds, 2 * timeout)


def _charge(since: float) -> float:
    """Time counts as items scanned, so that a loop of slow matches keeps to the run's timeout."""
    now = time.monotonic()
    spend(int((now - since) * 1e7))
    return now


@lru_cache(maxsize=64)
def compiled(pattern: str) -> Any:
    import regex

    checkpoint(len(pattern) * 100)
    if len(pattern) > _LONGEST or _unrolled_size(pattern) > _LARGEST:
        message = f"the pattern {pattern[:60]!r} is past the size limit for a pattern; shorten it or its repeat counts"
        raise BoundExceeded("pattern", message)
    try:
        return regex.compile(pattern, regex.VERSION0, cache_pattern=False)
    except (regex.error, RecursionError, ValueError, OverflowError) as error:
        raise _invalid(pattern, "it nests too deeply" if isinstance(error, RecursionError) else str(error)) from None


def _unrolled_size(pattern: str) -> int:
    """The engine copies what is repeated once for each time that it must match, so nested repeats multiply."""
    groups = [0]
    last = 0
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["comment"]:
            raise _invalid(pattern, "comments and the flags x and V1 are not supported")
        if text == "[":
            raise _invalid(pattern, f"the [ at position {token.start()} starts no complete set; \\[ is the character")
        if text == "(":
            groups.append(0)
            last = 0
        elif text == ")" and len(groups) > 1:
            last = groups.pop() + 1
            groups[-1] += last
        elif text == "+" or token["least"]:
            groups[-1] += last * int((token["least"] or "1")[:12])
            last = 0
        elif not token["flags"]:  # a repeat reaches back past (?i), and past the engine's fuzzy {e<=1}
            last = groups[-1] + 1 if text == "}" else 1
            groups[-1] += 1
    return sum(groups)


def _invalid(pattern: str, reason: str) -> ModuleError:
    return ModuleError(f"{pattern[:60]!r} is not a valid pattern: {reason}", retry=False)


def replacement(template: str, pattern: str) -> Callable[[Any], Iterator[str]]:
    """A function from a match to the pieces that replace it. All but a reference to a group stays as it is."""
    expression = compiled(pattern)
    parts: list[str | int] = []
    position = 0
    spend(len(template))
    checkpoint(len(template) * 4)
    for found in _REFERENCE.finditer(template):
        name = found[found.lastindex] if found.lastindex else "0"
        group = int(name) if name.isdecimal() and len(name) < 6 else expression.groupindex.get(name)
        if group is None or group > expression.groups:
            if found[1]:
                continue  # a price, such as $5
            raise ModuleError(f"'replace' holds {found[0][:40]}, but the pattern has no such group", retry=False)
        parts += [template[position : found.start()], "$" if found[0] == "$$" else group]
        position = found.end()
    parts.append(template[position:])
    return lambda match: (part if type(part) is str else match[part] or "" for part in parts)
