"""A plan's text, checked and compiled once, and kept for the next run that has the same text."""

from __future__ import annotations

import gc
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from .check.checker import check
from .check.effects import denials, reaches_of
from .check.facts import Checked
from .check.lost_work import LOST_WORK_CODES
from .check.registered import RegisteredModules
from .check.report import capped
from .compile.program import Program
from .errors import Diagnostic, PlanInvalid
from .flows.records import Origins
from .flows.screening import may_reach_trusted
from .modules.registry import ModuleRegistry
from .policy.limits import Limits
from .policy.permissions import Permissions
from .syntax.parser import Tree, parse
from .values.budget import checkpoint

if TYPE_CHECKING:
    from .check.tables import KnownColumns, TableUse
    from .flows.analysis import PlanFlows

#: A registry keeps at most this many checked plans, of at most this many characters in all.
_MOST_KEPT = 128
_MOST_KEPT_LENGTH = 1_000_000
#: Large plans are checked in threads, which share the kept plans.
_keeping = threading.Lock()
#: The effort, as `checkpoint` counts it, to check or compile one character of a plan, and to judge one path or URL.
_CHARACTER_EFFORT = 70
_REACH_EFFORT = 1000


class Prepared:
    """A source that has been checked for one registry and one set of params, and its code once that is needed.

    A `tree` takes the place of the one that the source parses to.
    """

    def __init__(
        self,
        source: str,
        registry: ModuleRegistry,
        params: Collection[str],
        limits: Limits,
        quoted: bool,
        tree: Tree | None = None,
        origins: Origins | None = None,
    ) -> None:
        checkpoint(len(source) * _CHARACTER_EFFORT)
        with _collector_held(len(source)):
            self.checked = check(tree or parse(source, limits, RegisteredModules(registry)), registry, params, quoted)
            self.reaches = reaches_of(self.checked)
        self.step_ids = {name: step.id for name, step in self.checked.outline.by_name.items()}
        #: By whether it is traced, and whether it is for known columns: the latest such code, and those columns.
        self._programs: dict[tuple[bool, bool], tuple[KnownColumns | None, Program]] = {}
        self.origins = origins or None
        #: The `untrusted-flow` warnings. Most plans need no analysis to show that they have none.
        self.untrusted: list[Diagnostic] = []
        if may_reach_trusted(self.checked, origins):
            self.untrusted = self.flows.untrusted
            for body in (self.checked, *self.checked.functions.values()):
                body.facts.exact_tests = self.flows.exact_tests

    @cached_property
    def flows(self) -> PlanFlows:
        """A plan that cannot run has none."""
        from .flows.analysis import PlanFlows

        checked = self.checked
        if any(found.severity == "error" for found in without_lost_work(checked.diagnostics)):
            checked = check(parse(""), ModuleRegistry(stdlib=False), (), False)
        length = len(checked.tree.source.text)
        checkpoint(length * _CHARACTER_EFFORT // 4)
        with _collector_held(length):
            return PlanFlows(checked, self.origins or Origins())

    @cached_property
    def _table_uses(self) -> dict[str, TableUse]:
        from .check.tables import table_uses

        has_errors = any(found.severity == "error" for found in self.checked.diagnostics)
        return {} if has_errors else table_uses(self.checked)

    def known_columns(self, tables: Mapping[str, list[Any]]) -> KnownColumns:
        """Check these params where the plan reads them. One that is left out must be checked whole."""
        from .values.columns import column_kinds

        found = {}
        for name, rows in tables.items():
            use = self._table_uses.get(name)
            if use and (kinds := column_kinds(rows, use.columns)) is not None:
                found[name] = kinds
        return found

    def diagnostics(self, permissions: Permissions | None) -> list[Diagnostic]:
        denied: list[Diagnostic] = []
        if permissions and self.reaches:
            checkpoint(len(self.reaches) * _REACH_EFFORT)
            for reach in self.reaches:
                checkpoint()
                denied += denials(self.checked, [reach], permissions)
        found = self.checked.diagnostics + self.untrusted + denied
        return capped(found) if found else found

    def program(self, permissions: Permissions, traced: bool, known: KnownColumns | None = None) -> Program:
        """Raises `PlanInvalid` if the plan has errors that keep it from running."""
        refuse_errors(without_lost_work(self.diagnostics(permissions)))
        key = (traced, bool(known))
        kept = self._programs.get(key)
        if kept is None or kept[0] != (known or None):
            checked = self.checked
            if known:
                from .check.tables import with_known_columns

                checked = with_known_columns(checked, self._table_uses, known)
            kept = self._programs[key] = (known or None, _compiled(checked, traced))
        return kept[1]


def _compiled(checked: Checked, traced: bool) -> Program:
    from .compile.compiler import compile_plan

    length = len(checked.tree.source.text)
    checkpoint(length * _CHARACTER_EFFORT)
    try:
        with _collector_held(length):
            return compile_plan(checked, traced)
    except RecursionError:
        message = "the plan nests too deeply, which is past the depth limit"
        raise PlanInvalid([Diagnostic("error", "limit", message, 1, 1, "split it with variables")]) from None


def prepare(
    source: str,
    registry: ModuleRegistry,
    names: frozenset[str],
    limits: Limits,
    quoted: bool,
    origins: Origins | None = None,
) -> Prepared:
    if not isinstance(source, str):
        raise TypeError(f"a plan is given as its text, not as {type(source).__name__}")
    kept = registry.compiled
    key = (source, names, limits.source_bytes, limits.depth, quoted, origins or None)
    with _keeping:
        if key in kept:
            kept[key] = kept.pop(key)  # The one that was used longest ago stands first.
            return kept[key]  # type: ignore[no-any-return]
    prepared = Prepared(source, registry, names, limits, quoted, origins=origins)
    with _keeping:
        keys = [*kept]
        length = len(source) + sum(map(len, map(itemgetter(0), keys)))
        while keys and (len(keys) >= _MOST_KEPT or length > _MOST_KEPT_LENGTH):
            length -= len(keys[0][0])
            del kept[keys.pop(0)]
        kept[key] = prepared
    return prepared


def refuse_errors(diagnostics: list[Diagnostic]) -> None:
    if any(found.severity == "error" for found in diagnostics):
        raise PlanInvalid(diagnostics)


def without_lost_work(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Those that hold for a run which has begun. Refusing it for work that it merely wastes would strand it."""
    return [found for found in diagnostics if found.code not in LOST_WORK_CODES]


@contextmanager
def _collector_held(length: int) -> Iterator[None]:
    """A large plan makes millions of objects and no garbage. Searching them again and again would double its time."""
    holds = length > 20_000 and gc.isenabled()
    if holds:
        gc.disable()
    try:
        yield
    finally:
        if holds:
            gc.enable()
