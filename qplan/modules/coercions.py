"""Changes to the arguments of a typed function that their schema calls for, wherever in them it does."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import chain, repeat
from typing import Any

from ..errors import ModuleError
from ..values import shapes
from ..values.numbers import Written, to_decimal
from ..values.plain import python_copy
from .description import Schema
from .schemas import Schemas, kinds_of, properties

Coercion = Callable[[Any], Any]
#: Given the alternatives that a schema allows in one place, what is to be done to a text or number there, if anything.
#: That must leave any other value as it is.
Rule = Callable[[list[Schema]], Coercion | None]

#: A year, a month or a day, perhaps with its time, written without separators. pydantic would take it for a timestamp.
_COMPACT = re.compile(r"\s*([0-9]{4}|[0-9]{6}|(?:19|2[01])[0-9]{6}(?:T?[0-9]{2,6}(?:\.[0-9]+)?|T.*)?|[0-9]{8})\s*")


def coercion(schema: Schema, rule: Rule) -> Coercion | None:
    """A function that applies the rule throughout a value, and visits only the parts for which it has something."""
    schemas = Schemas(schema)
    referred: dict[str, Coercion | None] = {}

    def of_any(alternatives: list[Any]) -> Coercion | None:
        alternatives = [each for each in alternatives if isinstance(each, dict)]
        if not alternatives:
            return None
        key = repr(alternatives)
        if key not in referred:
            # A schema that holds itself gets here again before its coercion is known.
            referred[key] = lambda value: (referred[key] or _same)(value)
            referred[key] = of_variants([variant for each in alternatives for variant in schemas.variants(each)])
        return referred[key]

    def of_variants(variants: list[Schema]) -> Coercion | None:
        scalar = rule(variants)
        item = of_any([each.get("items") for each in variants])
        first = [of_any([inner]) for each in variants for inner in each.get("prefixItems", ())]
        rest = of_any([each.get("additionalProperties") for each in variants])
        names = {name for each in variants for name in properties(each)}
        fields = {name: of_any([properties(each).get(name) for each in variants]) for name in names}
        changed = [(name, change) for name, change in fields.items() if change]
        if not (item or any(first) or rest or changed):
            return scalar

        def coerce(value: Any) -> Any:
            if type(value) is list:
                return [change(inner) if change else inner for change, inner in zip(chain(first, repeat(item)), value)]
            if type(value) is not dict:
                return scalar(value) if scalar else value
            result = value.copy()
            for name, change in changed:
                if name in value:
                    result[name] = change(value[name])
            if rest:
                result.update({name: rest(inner) for name, inner in value.items() if name not in fields})
            return result

        return coerce

    return of_any([schema])


def _same(value: Any) -> Any:
    return value


def floats(variants: list[Schema]) -> Coercion | None:
    """A `float` gets a float, also for 2."""
    types = [each.get("type") for each in variants]
    return _to_float if "number" in types and "integer" not in types and {} not in variants else None


def _to_float(value: Any) -> Any:
    return float(value) if type(value) is int else value


def decimals(variants: list[Schema]) -> Coercion:
    """A `Decimal` gets a number's whole value. Anything else gets Python's own numbers."""
    return _to_decimal if any(each.get("format") == "decimal" for each in variants) else python_copy


def _to_decimal(value: Any) -> Any:
    return to_decimal(value) if isinstance(value, Written) else value


def compact_dates(variants: list[Schema]) -> Coercion | None:
    """Where text can only be a date, `20260301` is that day."""
    texts = [each for each in variants if kinds_of(each) & shapes.TEXT]
    return _spelled_out if texts and all(each.get("format") in ("date", "date-time") for each in texts) else None


def _spelled_out(value: Any) -> Any:
    found = _COMPACT.fullmatch(value) if type(value) is str else None
    if found is None:
        return value
    day, time = found[1][:8], found[1][8:].removeprefix("T")
    if len(day) == 8:
        with suppress(ValueError):
            return datetime.fromisoformat(f"{day}T{time or '00'}").isoformat()
    if len(found[1]) in (10, 13) and found[1].isdigit():
        return value  # It is no date, and as long as a timestamp in seconds or milliseconds.
    raise ModuleError(f"{value!r} is not a date: write it as 2026-03-01, or 2026-03-01T09:30:00", retry=False)
