"""JSON text, and the parts of a value."""

from typing import Any

from qplan import ModuleError, action
from qplan.values import (
    MISSING,
    describe,
    from_json,
    functions,
    lookup,
    paced,
    parse_number,
    reserve,
    split_path,
    to_json,
)
from qplan.values.maybe_json import json_or_text, starts_like_structure
from qplan.values.plain import MAX_NESTING, TooDeep


class Json:
    """Read and write JSON. `data` is a value or JSON text; a `path` is like "legs.0.gate"."""

    id = "json"
    usage = """json parse data='{"theme": "dark"}' -> prefs\njson set data=prefs path="font.size" value=14 -> changed"""
    pure = borrows = True

    @action
    def parse(self, data: Any) -> Any:
        """The value in JSON text. A value that is not text is returned as it is."""
        return from_json(data) if type(data) is str else data

    @action
    def stringify(self, data: Any, space: int = 0) -> str:
        return to_json(_value(data), max(space, 0))

    @action
    def get(self, data: Any, path: str = "") -> Any:
        """The part at a path, or null."""
        found = lookup(_structure(data), _keys(path)) if path else None
        return None if found is MISSING else found

    @action
    def set(self, data: Any, path: str, value: Any) -> Any:
        """A changed copy. Missing parents become objects."""
        if not (keys := _keys(path)):
            raise ModuleError("'path' is empty: write one such as \"font.size\"", retry=False)
        return _changed(_structure(data), keys, value, "data")

    @action
    def keys(self, data: Any) -> list[str]:
        return functions.keys(_fields(data))

    @action
    def values(self, data: Any) -> list[Any]:
        return functions.values(_fields(data))

    @action
    def entries(self, data: Any) -> list[list[Any]]:
        return functions.entries(_fields(data))


def _value(data: Any) -> Any:
    """Text is read as JSON if it is JSON."""
    return json_or_text(data) if type(data) is str else data


def _structure(data: Any) -> Any:
    """Text that starts as a list or an object must be one."""
    return from_json(data) if type(data) is str and starts_like_structure(data) else _value(data)


def _keys(path: str) -> list[str]:
    if path.startswith(("$.", "$[")) or "[*]" in path:
        raise ModuleError('this is no JSONPath: write a path such as "legs.0.gate", or a comprehension', retry=False)
    if path.count(".") + path.count("[") > MAX_NESTING:
        raise TooDeep
    return split_path(path)


def _fields(data: Any) -> Any:
    value = _structure(data)
    if type(value) is not list:
        return value
    reserve(len(value), 120)
    return {str(index): item for index, item in enumerate(paced(value, 5))}


def _changed(holder: Any, keys: list[str], value: Any, place: str) -> Any:
    if not keys:
        return value
    key = keys[0]
    holder = {} if holder is None else holder
    if type(holder) is dict:
        reserve(len(holder) + 1)
        return holder | {key: _changed(holder.get(key), keys[1:], value, f"{place}.{key}")}
    if type(holder) is not list:
        raise ModuleError(f"cannot set {key[:60]!r} in {place}, which is {describe(holder)}", retry=False)
    index = parse_number(key)
    if type(index) is not int or not -len(holder) <= index <= len(holder):
        raise ModuleError(f"{place} is a list, so its index is 0 to {len(holder)}, not {key[:60]!r}", retry=False)
    reserve(len(holder) + 1)
    items = [*holder, None] if index == len(holder) else holder.copy()
    items[index] = _changed(items[index], keys[1:], value, f"{place}.{key}")
    return items


MODULE = Json()
