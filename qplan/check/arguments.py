"""The value of each argument against its parameter, and what a bare word or a quoted name means there."""

from __future__ import annotations

import re

from ..errors import PlanFailed
from ..modules.arguments import fit
from ..modules.description import Operation, Parameter
from ..spelling import suggest
from ..syntax import nodes as n
from ..syntax.tokens import WORD, matched
from ..syntax.written import constant, literal
from ..values import shape_rules as rules, shapes as s
from ..values.paths import MISSING, spell, split_path
from ..values.shapes import ANY, Shape
from . import slots
from .expressions import ExpressionChecker
from .facts import Passed
from .report import Hint

#: A value of these kinds reaches a module unchanged. A double may become an integer, and a list is copied.
_NEEDS_NO_FITTING = s.NULL | s.BOOL | s.INT | s.TEXT
_PATH = re.compile(rf"{WORD}(?:\.[^\s.\[]++|\[-?[0-9]++\])*+")
_LONGEST_PATH = 200


class ArgumentChecker:
    def __init__(self, expressions: ExpressionChecker, inject_quoted: bool) -> None:
        self.expressions = expressions
        self.names = expressions.names
        self.report = expressions.report
        self.inject_quoted = inject_quoted

    def check(self, name: str, written: n.Expr, parameter: Parameter, operation: Operation | None) -> Passed | None:
        """What is passed. None after an error, and for a null that counts as leaving the argument out."""
        if not parameter.name:
            parameter = parameter._replace(name=name)
        value = self._meaning(written, parameter, operation)
        self.names.quote_hint = lambda: self._quote_hint(value, parameter)
        shape = self.expressions.shape(value)
        self.names.quote_hint = None
        known = constant(value)
        if known is not MISSING:
            return self._check_constant(name, value, known, parameter, operation)
        borrows = operation is not None and operation.traits.borrows
        if misfit := self._misfit(shape, parameter.shape, (name,), borrows):
            self.report.error(value, "argument-type", *misfit)
        asks_only_for_a_kind = not (parameter.choices or parameter.validate or parameter.access)
        if operation and asks_only_for_a_kind and shape.only(parameter.shape.kinds & _NEEDS_NO_FITTING):
            return Passed(name, value, None)
        return Passed(name, value, parameter)

    def _check_constant(
        self, name: str, value: n.Expr, known: object, parameter: Parameter, operation: Operation | None
    ) -> Passed | None:
        """A constant is fitted here, so that the run need not do it."""
        try:
            fitted = fit(known, parameter, operation is not None and operation.traits.borrows)
        except PlanFailed as error:
            message, _, hint = error.message.partition(": ") if parameter.choices else (error.message, "", "")
            self.report.error(value, "argument-type", message, hint or None)
            return None
        if operation is None:
            return Passed(name, value, parameter)
        if fitted is MISSING:
            return None
        if fitted is not known or type(known) is float:
            value = literal(fitted, value)
            self.expressions.shape(value)
        return Passed(name, value, parameter if parameter.access else None)

    def _misfit(
        self, given: Shape, wanted: Shape, path: tuple[str | int, ...], borrows: bool
    ) -> tuple[str, Hint] | None:
        """A message and a hint if no value of one shape can be passed for the other."""
        found = given.kinds & ~s.NULL
        if found == s.FUTURE and not (borrows and wanted is ANY):
            return f"'{_spell(path)}' is a future, which has no value yet", self.expressions.modules.join_hint
        accepted = wanted.kinds | s.NUMERIC if wanted.kinds & s.NUMERIC else wanted.kinds
        if found and not found & accepted:
            message = f"'{_spell(path)}' must be {s.name_kinds(wanted.kinds)}, but this is {s.name_kinds(found)}"
            if wanted.kinds & s.LIST:
                return message, "put it in a list: [x]"
            return message, "str(x) makes text of it" if wanted.kinds & s.TEXT else None
        if found == s.LIST and given.item and wanted.item:
            return self._misfit(given.item, wanted.item, (*path, 0), borrows)
        if found == s.OBJECT and wanted is not ANY:
            for key, inner in given.fields.items():
                if key in wanted.fields:
                    if misfit := self._misfit(inner, wanted.fields[key], (*path, key), borrows):
                        return misfit
                elif wanted.closed:
                    return f"'{_spell(path)}' has no field '{key}'", suggest(key, wanted.fields, "fields")
        return None

    def _quote_hint(self, value: n.Expr, parameter: Parameter) -> str | None:
        """For an unknown name in the value, which is often text that lacks its quotes."""
        if type(value) is n.Name and parameter.choices:
            return suggest(value.name, map(str, parameter.choices), "choices")
        if type(value) not in (n.Name, n.Path, n.Arithmetic, n.ListOf) or not parameter.shape.kinds & (s.TEXT | s.LIST):
            return None
        word = matched(re.compile(r"\[?([^\s,;{}\]]{0,60})"), self.report.source.text, value.start)[1]
        if not word or any(character in word for character in "\"'("):
            return None
        return f'for text, write it in quotes: "{word}"'

    # Bare words and quoted names. These are decided here, and never from data at run time.

    def _meaning(self, value: n.Expr, parameter: Parameter, operation: Operation | None) -> n.Expr:
        if type(value) is n.Name:
            is_choice = value.name in parameter.choices and not self.names.is_earlier_variable(value.name)
            return literal(value.name, value) if is_choice else value
        if type(value) is not n.Const or type(value.value) is not str:
            return value
        if operation and parameter.name == operation.traits.futures_in:
            return self._future_names(value, operation, parameter)
        return self._quoted(value, parameter)

    def _future_names(self, text: n.Const, operation: Operation, parameter: Parameter) -> n.Expr:
        """`"a,b"` is `[a, b]`."""
        names = [name.strip() for name in text.value.split(",") if name.strip()]
        if not names:
            message = f"{operation.label} names no futures"
            self.report.error(text, "argument-type", message, f"write {parameter.name}=[f1, f2]")
        return n.ListOf(text.start, text.end, tuple(self._path(name, text) for name in names))

    def _quoted(self, text: n.Const, parameter: Parameter) -> n.Expr:
        """Text that spells a variable means the variable if the parameter takes no text."""
        written = text.value
        wanted = parameter.shape
        takes_text = bool(wanted.kinds & s.TEXT)
        if not self._spells_a_value(written, takes_text):
            return text
        if self.inject_quoted or not takes_text:
            return self._path(written, text)
        if written in parameter.choices:
            return text
        other_kinds = wanted.kinds & ~(s.TEXT | s.NULL)
        if wanted.item is not None and not wanted.item.kinds & ~(s.TEXT | s.NULL):
            other_kinds &= ~s.LIST  # A list of texts counts as text.
        hint = f'write {written} for the variable, or ("{written}") for the text'
        if other_kinds:
            self.report.error(text, "quoted-name", f'"{written}" could mean the variable or the text', hint)
        else:
            message = f'"{written}" is passed as text, though a variable has that name'
            self.report.warn(text, "quoted-name", message, hint)
        return text

    def _spells_a_value(self, written: str, takes_text: bool) -> bool:
        """Whether the text is the path of a variable or a step's result, or of a part that one may have."""
        if len(written) > _LONGEST_PATH or not _PATH.fullmatch(written):
            return False
        root, *keys = split_path(written)
        symbol = self.names.symbol(root)
        shape = self.names.binding(symbol.slot).shape
        may_mean_step = bool(keys) or self.inject_quoted or not takes_text
        if symbol.step and may_mean_step and self.names.has_run(symbol.step):
            shape = s.union(shape, self.names.binding(slots.result(symbol.step.id)).shape)
        elif not self.names.is_variable(root):
            return False
        for key in keys:
            if takes_text and not rules.can_hold(shape, key):
                return False
            shape = rules.member(shape, key)
        return True

    def _path(self, written: str, span: n.Span) -> n.Expr:
        """The name or path that some text spells, resolved as if it had been written without the quotes."""
        root, *keys = split_path(written) or [written]
        path: n.Expr = n.Name(span.start, span.end, root)
        if keys:
            path = n.Path(span.start, span.end, path, tuple(literal(key, span) for key in keys))
        self.names.resolver.resolve([path])
        return path


def _spell(path: tuple[str | int, ...]) -> str:
    name, *keys = path
    return spell(str(name), keys)
