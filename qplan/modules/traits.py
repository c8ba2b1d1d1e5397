"""What a module declares about its calls. The core goes by these, and knows no module by name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Traits:
    """Each field is an option of `@action` and `@action_module`, and may be an attribute of a module's object.

    To add a trait, add a field with a default here, and read it as `operation.traits.NAME` where it matters.
    """

    #: It changes nothing, so it may be repeated.
    read_only: bool = False
    #: A call is read-only if the plan spells out one of these values for each of these arguments, or it is the default.
    read_only_if: Mapping[str, Collection[Any]] | None = None
    #: It is quick and depends on its arguments alone, so it runs inline and is not stored. Implies `read_only`.
    pure: bool = False
    #: It may be made though the plan never reaches it, and neither guards nor depends on the calls beside it.
    #: Implies `read_only`.
    independent: bool = False
    #: A second call does no harm.
    idempotent: bool = False
    #: It changes nothing outside the run, though it keeps its turn and is never discarded: a wait, say, or a question.
    harmless: bool = False
    #: No outsider can write its results, so it is no source of outside data. It still passes on that in its arguments.
    trusted: bool = False
    #: It works only through the run's own context, so on Temporal it stays in the workflow. Implies `harmless`.
    inside_run: bool = False
    #: Its outcome is a person's answer: a test must supply it, and no new plan is made to get round it.
    asks_person: bool = False
    #: It waits because the plan asked it to, so it has no call timeout and does not count as a call in flight.
    waits: bool = False
    #: Its value depends on when it is made, as a clock's does, so it never starts early.
    in_turn: bool = False
    #: A review may make it ahead of its turn, as it does a model's call, to learn the arguments of later changes.
    #: Pure and `independent` calls need not say so. It has no effect on a change.
    runs_ahead_of_review: bool = False
    #: It changes and keeps none of its arguments and gives plain values that it does not keep, so nothing is copied.
    borrows: bool = False
    #: It opens only what `ctx.permissions` gives it, and so gets its paths as the plan wrote them.
    resolves_paths: bool = False
    #: A pure call of it is worth making for what listeners see, so its result need not be used.
    for_show: bool = False
    #: Its result is a table: a list of objects with the same keys. Reading a column that it lacks is an error.
    gives_rows: bool = False
    #: The argument whose shape the result has.
    result_like: str | None = None
    #: The argument that holds a JSON Schema of the result.
    result_schema_in: str | None = None
    #: The argument that takes futures, whose names may also be given as text: `futures="a,b"`.
    futures_in: str | None = None
    #: The most calls in flight, and the most starts in a second, across all the runs on its registry.
    max_concurrent: int | None = None
    per_second: float | None = None

    @property
    def may_run_ahead(self) -> bool:
        """Whether a review's look-ahead may make the call, and keep its result."""
        return self.pure or self.independent or (self.runs_ahead_of_review and (self.read_only or self.harmless))


def read_traits(declared: Callable[[str], Any], operation: str | None) -> Traits:
    """The traits of one operation. `declared` gives what the module says under a trait's name, or None."""
    values: dict[str, Any] = {}
    for trait in fields(Traits):
        value = declared(trait.name)
        if value is not None:
            values[trait.name] = _holds_for(operation, value) if type(trait.default) is bool else value
    if values.get("pure") or values.get("independent"):
        values["read_only"] = True
    if values.get("inside_run"):
        values["harmless"] = True
    return Traits(**values)


def _holds_for(operation: str | None, flag: Any) -> bool:
    """A flag is declared as true, or as the operations for which it holds."""
    if isinstance(flag, str):
        return operation == flag
    if isinstance(flag, list | set | frozenset | tuple):
        return operation in flag
    return flag is True
