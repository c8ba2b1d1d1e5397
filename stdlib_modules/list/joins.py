"""Joining two lists of objects on their keys."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

from qplan import ModuleError
from qplan.values import checkpoint, paced, reserve, same
from qplan.values.operators import fingerprint
from qplan.values.rows import loosened

from .keys import columns_of, equal_as_dict_keys, is_blank, keys_of

Rows = list[dict[str, Any]]
#: For each left row, the positions of the right rows that it matches.
Matches = list[Sequence[int]]


def join_rows(left: Rows, right: Rows, on: list[str], right_on: list[str], how: str) -> Rows:
    if len(on) != len(right_on):
        raise ModuleError(f"'on' has {len(on)} paths, but 'rightOn' has {len(right_on)}", retry=False)
    matches = _matches(columns_of(left, on, "left"), columns_of(right, right_on, "right"))
    if how == "anti":
        return [row for row, found in zip(left, matches) if not found]
    left_nulls = dict.fromkeys(chain.from_iterable(paced(left, 5)))
    right_nulls = dict.fromkeys(chain.from_iterable(paced(right, 5)))
    is_even = _is_even(left, left_nulls) and _is_even(right, right_nulls)
    count = sum(map(len, matches)) + (0 if how == "inner" else sum(not found for found in matches))
    _reserve(count + (len(right) if how == "outer" else 0), len(left_nulls) + len(right_nulls))
    keeps_left = how != "inner"
    right_only = sorted(set(range(len(right))).difference(*matches)) if how == "outer" else []

    shared_keys = {path for path, right_path in zip(on, right_on) if path == right_path}
    shared = [name for name in right_nulls if name in left_nulls and name not in shared_keys]
    # An unmatched row has null on one side, so there every shared field differs.
    if not (right_only or (keeps_left and not all(matches))):
        shared = [name for name in shared if _differs(name, left, right, matches)]
    if new_names := _right_names(shared, left_nulls | right_nulls):
        right = [_renamed(row, new_names) for row in paced(right, 10)]
        right_nulls = _renamed(right_nulls, new_names)

    joined: Rows = []
    for row, found in zip(paced(left, 3), matches):
        for position in found:
            joined.append({**row, **right[position], **row})  # the left row's fields come first, and win
        if keeps_left and not found:
            joined.append({**row, **right_nulls, **row})
    joined += [left_nulls | right[position] for position in paced(right_only, 5)]
    has_all_columns = is_even and (not keeps_left or bool(left and right))
    return joined if has_all_columns else loosened(joined)


def _matches(left_columns: list[list[Any]], right_columns: list[list[Any]]) -> Matches:
    is_compound = len(left_columns) > 1
    is_exact = all(equal_as_dict_keys(left + right) for left, right in zip(left_columns, right_columns))
    left_keys = keys_of(left_columns, is_exact)
    right_keys = keys_of(right_columns, is_exact)
    index: dict[Hashable, list[int]] = {}
    for position, key in enumerate(paced(right_keys, 10)):
        if not is_blank(key, is_compound):
            index.setdefault(key if is_exact else fingerprint(key), []).append(position)
    candidates: Matches = [index.get(key if is_exact else fingerprint(key), ()) for key in paced(left_keys, 10)]
    if is_exact:
        return candidates
    _reserve(sum(map(len, candidates)), 1)
    return [
        [position for position in found if same(key, right_keys[position])]
        for key, found in zip(paced(left_keys, 10), candidates)
    ]


def _reserve(rows: int, fields_each: int) -> None:
    checkpoint(3 * rows * fields_each)
    reserve(rows * fields_each, 100)


def _is_even(rows: Rows, fields: dict[str, None]) -> bool:
    return set(map(len, rows)) <= {len(fields)}


def _differs(name: str, left: Rows, right: Rows, matches: Matches) -> bool:
    return any(
        name in row and name in right[position] and not same(row[name], right[position][name])
        for row, found in zip(paced(left, 5), matches)
        for position in found
    )


def _right_names(names: list[str], taken: dict[str, None]) -> dict[str, str]:
    """`name_right` for each. After an earlier join has made that one, it is `name_right_right`."""
    new_names = {}
    for name in names:
        new_name = name
        while new_name in taken:
            new_name += "_right"
        taken[new_name] = None
        new_names[name] = new_name
    return new_names


def _renamed(row: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in row.items()}
