"""Which statements of a stored run have made calls under another schema than their module has today."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...modules.description import Operation
from ...modules.registry import ModuleRegistry
from ...values.numbers import NUMBER_TYPES, parse_number
from ...values.text import to_text
from ..records import digest
from ..sqlite.database import Entry


def fingerprint(operation: Operation) -> list[str]:
    """A digest of what the operation takes, and one of what it gives. A call's entry has them as `schema`."""
    parameters = [*operation.parameters.values(), *filter(None, [operation.extra])]
    root = parameters[0].root if parameters else None
    takes = [root, [(each.name, each.schema, each.required, sorted(each.access)) for each in parameters]]
    gives = [operation.output_schema, operation.traits.result_like]
    return [digest(json.dumps(each, default=str), 8) for each in (takes, gives)]


def module_and_word(entry: Entry) -> tuple[str, str | None]:
    module, _, word = entry.facts["call"].partition(" ")
    return module, word or None


def changed_statements(entries: Iterable[Entry], registry: ModuleRegistry) -> dict[int, list[Entry]]:
    """The calls of each such statement, by its offset in the plan."""
    today: dict[str, list[str] | None] = {}
    calls: dict[int, list[Entry]] = defaultdict(list)
    changed = set()
    for entry in entries:
        if entry.kind != "call":
            continue
        name, word = module_and_word(entry)
        label = entry.facts["call"]
        if label not in today:
            module = registry.describe(name)
            operation = module.operations.get(word) if module else None
            today[label] = fingerprint(operation) if operation else None
        offset = offset_of(entry.id)
        calls[offset].append(entry)
        # Format 1 has no fingerprints. The standard modules take all that they took then, and any other may differ.
        schema = entry.facts.get("schema", today[label] if registry.is_standard(name) else None)
        if schema is None or schema != today[label]:
            changed.add(offset)
    return {offset: calls[offset] for offset in changed}


def offset_of(call_id: str) -> int:
    """A call's id ends in `line.offset#count`."""
    return int(call_id.rpartition("#")[0].rpartition(".")[2])


def may_be_fitted_from(stored: Any, given: Any) -> bool:
    """Whether some schema makes the stored value of the given one: it may drop a null, and turn a number into text or
    text into a number.
    """
    if type(stored) is dict and type(given) is dict:
        return stored.keys() <= given.keys() and all(
            may_be_fitted_from(stored.get(key), value) for key, value in given.items()
        )
    if type(stored) is list and type(given) is list:
        return len(stored) == len(given) and all(map(may_be_fitted_from, stored, given))
    if type(stored) in NUMBER_TYPES and type(given) is str:
        return bool(stored == parse_number(given))
    if type(stored) is str and type(given) in NUMBER_TYPES:
        return stored == to_text(given)
    return bool(stored == given) and (type(stored) is bool) == (type(given) is bool)
