"""`set` and `var` as Python. In loops a value grows in place: these are guards in front of `values.changes`."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..check.facts import Read
from ..syntax import nodes as n
from ..values import shapes as s
from ..values.changes import SOLE, SOLE_WITH_TEMPORARY, append_to_field
from ..values.paths import GUARDED, NOT_NULL
from . import operators as ops
from .expressions import ExpressionCompiler, is_empty_text
from .joins import is_independent
from .operators import Term, Typed
from .origins import IsOwn
from .paths import Access, access, can_inline
from .writer import Code

#: A longer choice stays one expression, since CPython's compiler recurses on nested ones.
_MOST_CONDITIONS = 4


class Assignment:
    def __init__(self, expressions: ExpressionCompiler, node: n.Assign) -> None:
        self.expressions = expressions
        self.w = expressions.w
        self.facts = expressions.facts
        self.node = node
        self.slot = expressions.symbols[node.target].slot
        self.root = Typed(self.w.target(self.slot), self.facts.shapes[node.target] if node.keys else s.ANY)
        self.keys: list[Typed] = []

    def code(self) -> Code:
        node = self.node
        after = [] if node.keys else self.expressions.origins.after_setting(node.target, node.value)
        return self._setting() + after

    def _setting(self) -> Code:
        w = self.w
        node = self.node
        code: Code = []
        if node.keys and self.facts.reads[node.target].may_be_unset:
            code += w.code("if X is ...: unset(NAME, False)", X=self.root.code, NAME=node.target.name)
        self.keys = [self._kept(code, self.expressions.typed(key, NOT_NULL)) for key in node.keys]
        if not w.hot:
            return code + self._put(self.expressions.value(node.value))
        code += self._in_loop(node.value)
        if _embeds(node.value, node.target.name):
            code += w.code("measure(X)", X=self.root.code)
        return code

    def _in_loop(self, node: n.Expr) -> Code:
        value = n.ungrouped(node)
        if (
            type(value) is n.Choice
            and len(value.conditions) <= _MOST_CONDITIONS
            and any(map(self._grows, value.values))
        ):
            return self._chosen(value)
        if type(value) is n.Arithmetic and (place := self._growing_place(value)):
            return self._add_to(place, value)
        if type(value) is n.Template and self._continues_text(value):
            rest = Typed(self.expressions.text(value.parts[2:]), s.A_TEXT)
            return self._grow(s.A_TEXT, [Term("+", rest, joins=True)])
        return self._put(self.expressions.value(node))

    def _chosen(self, choice: n.Choice) -> Code:
        """`set x = a if c else b` as an `if` around two assignments, so that each can grow x in place."""
        tests = [self.expressions.value(condition) for condition in choice.conditions]
        *arms, code = map(self._arm, choice.values)
        for test, arm in zip(reversed(tests), reversed(arms)):
            code = self.w.code("if TEST: ARM\nelse: OTHERWISE", TEST=test, ARM=arm, OTHERWISE=code)
        return code

    def _arm(self, value: n.Expr) -> Code:
        """A condition may have left x in a temporary, where it would look shared."""
        return (
            self.w.sweep(key.code for key in self.keys) + self._in_loop(value) + self.expressions.origins.chosen(value)
        )

    def _kept(self, code: Code, value: Typed) -> Typed:
        """Add to `code` what puts the value in a temporary. Even a variable, so that `set x.a = x` sees x shared."""
        if isinstance(value.code, ast.Constant):
            return value
        temporary = self.w.temporary()
        code += self.w.code("T = V", T=temporary, V=value.code)
        return Typed(temporary, value.shape)

    def _put(self, value: ast.expr) -> Code:
        w = self.w
        if not self.keys:
            return w.code("X = V", X=self.root.code, V=value)
        code: Code = []
        value = self._kept(code, Typed(value, s.ANY)).code
        code += self._sweep(value)
        slow = self._by_helper("put(scope.cell(SLOT), (*KEYS,), V, NAME)", value)
        if not can_inline(w, self.root, self.keys):
            return code + slow
        tests, last = self._reach()
        tests.append(w.expr("len(H) < most", H=last.holder))
        fast = w.code("H[K] = V", H=last.holder, K=last.key, V=value)
        return code + w.code("if TEST: FAST\nelse: SLOW", TEST=w.all_of(tests), FAST=fast, SLOW=slow)

    def _sweep(self, value: ast.expr) -> Code:
        """Empty every temporary but those that the value and the keys are in."""
        return self.w.sweep([*ast.walk(value), *(key.code for key in self.keys)])

    def _by_helper(self, snippet: str, value: ast.expr) -> Code:
        keys = [key.code for key in self.keys]
        return self._sweep(value) + self.w.code(snippet, SLOT=self.slot, KEYS=keys, V=value, NAME=self.node.target.name)

    def _reach(self) -> tuple[list[ast.expr], Access]:
        """Tests that lead to the holder of the last key, and hold if nothing else shares what is on the way."""
        w = self.w
        *leading, last = self.keys
        holder = self.root
        tests = [w.expr("refcount(X) == N", X=holder.code, N=SOLE)]
        for key in leading:
            step = access(w, holder, key)
            holder = Typed(w.temporary(), s.ANY)
            tests += [*step.tests, self._is_unshared(step, holder.code)]
        step = access(w, holder, last)
        return tests + step.tests, step

    def _is_unshared(self, step: Access, temporary: ast.expr) -> ast.expr:
        """A test that also puts the part in a temporary."""
        return self.w.expr("refcount(T := V) == N", T=temporary, V=step.part(self.w), N=SOLE_WITH_TEMPORARY)

    # Growing a value in place

    def _grows(self, node: n.Expr) -> bool:
        value = n.ungrouped(node)
        if type(value) is n.Template:
            return self._continues_text(value)
        return type(value) is n.Arithmetic and self._growing_place(value) is not None

    def _growing_place(self, total: n.Arithmetic) -> n.Expr | None:
        """The `x` of `set x = x + …` or `set x = (x ?? default) + …`, if it may be a list, text or an object."""
        first = n.ungrouped(total.operands[0])
        place = first.operands[0] if type(first) is n.Logic and first.operator == "??" else first
        if set(total.operators) != {"+"} or not self.node.sets(place):
            return None
        root = place.root if type(place) is n.Path else place
        assert isinstance(root, n.Name)
        if self.facts.reads[root].step is not None:
            return None
        shape = self.facts.shapes[place]
        adds_numbers = all(self.facts.shapes[operand].only(s.NUMBER) for operand in total.operands[1:])
        is_counter = shape.only(s.NUMBER | s.NULL) or (adds_numbers and not shape.only(s.TEXT))
        return None if is_counter else place

    def _continues_text(self, text: n.Template) -> bool:
        """Whether this is `set s = "${s}…"`, where s is sure to be text."""
        before, first = text.parts[:2]
        if not (is_empty_text(before) and type(first) is n.Name and self.node.sets(first)):
            return False
        return self.facts.shapes[first].only(s.TEXT) and self.facts.reads[first] == Read(self.slot)

    def _add_to(self, place: n.Expr, total: n.Arithmetic) -> Code:
        w = self.w
        left, terms = self.expressions.terms(total)
        shape = self.facts.shapes[place]
        grow = self.expressions.origins.chosen(place) + self._grow(shape, terms)
        if isinstance(left.code, ast.Name) and shape.only(s.LIST | s.TEXT | s.OBJECT):
            return grow
        present = self.expressions.value(place, GUARDED)
        anew = self._put(ops.chain(w, left, terms))
        snippet = "if (T := type(X)) is int or T not in growing: ANEW\nelse: GROW"
        return w.code(snippet, T=w.temporary(), X=present, GROW=grow, ANEW=anew)

    def _grow(self, shape: s.Shape, terms: Sequence[Term]) -> Code:
        w = self.w
        code: Code = []
        item = _single_item(terms)
        if item:
            kept = [self._kept(code, Typed(item, s.ANY))]
            addends = [w.expr("([V], False)", V=kept[0].code)]
        else:
            kept = [self._kept(code, term.right) for term in terms]
            addends = [w.expr("(V, JOINS)", V=each.code, JOINS=term.joins) for each, term in zip(kept, terms)]
        slow = self._by_helper("extend(scope.cell(SLOT), (*KEYS,), V, NAME)", w.expr("(*ALL,)", ALL=addends))
        if item and (not self.keys or can_inline(w, self.root, self.keys)):
            return code + self._append(kept[0].code, slow)
        joins = terms[0].joins
        if joins and not self.keys and shape.kinds & s.TEXT and all(each.may_be(s.NUMERIC) for each in kept):
            return code + self._append_text(kept, joins, slow)
        return code + slow

    def _append(self, item: ast.expr, slow: Code) -> Code:
        w = self.w
        code: Code = []
        items = self.root.code
        if self.keys:
            code += self._sweep(item)
            tests, last = self._reach()
            items = w.temporary()
            tests.append(self._is_unshared(last, items))
        else:
            tests = [w.expr("refcount(X) == N", X=items, N=SOLE)]
            slow = self._append_to_field(item, slow)
        snippet = "if TEST and type(X) is list and len(X) < most: X.append(V)\nelse: SLOW"
        return code + w.code(snippet, TEST=w.all_of(tests), X=items, V=item, SLOW=slow)

    def _append_to_field(self, item: ast.expr, slow: Code) -> Code:
        """The second way to append: to a list that was taken out of an object, and is put back straight afterwards."""
        w = self.w
        target = self.node.target
        match self.expressions.following.get(self.node):
            case n.Assign(target=holder, keys=(key,), value=n.Name() as value) if value.name == target.name:
                if self.facts.reads[value].step is not None or not is_independent(
                    key, target, self.expressions.resolved
                ):
                    return slow
            case _:
                return slow
        snippet = """
            try:
                KEY = K
            except failures:
                KEY = None
            SWEEP
            if not APPEND(scope.cell(SLOT), scope.cell(HOLDER), KEY, V): SLOW
        """
        kept = w.temporary()
        slots = {"SLOT": self.slot, "HOLDER": self.expressions.symbols[holder].slot}
        holes = {"KEY": kept, "K": self.expressions.value(key), "SWEEP": w.sweep([kept, item]), "V": item, "SLOW": slow}
        return w.code(snippet, APPEND=w.constant(append_to_field), **slots, **holes)

    def _append_text(self, addends: list[Typed], joins: IsOwn, slow: Code) -> Code:
        """CPython appends in place only to text that a local alone holds, so the text moves to a temporary and back.

        From 3.13 on, it does not if a local is read straight after the `+=`, as the two are fused into one instruction.
        """
        w = self.w
        pieces = [ops.addend(w, each) for each in addends]
        more = pieces[0] if len(pieces) == 1 else ops.joined(w, pieces)
        snippet = """
            if IS_TEXT and len(MORE := V) <= small and refcount(X) == N and len(X) + len(MORE) <= most:
                T = X; X = None; T += MORE; MORE = None; X = T; T = None
            else:
                SLOW
        """
        is_text = w.expr("JOINS and type(X) is str", JOINS=joins, X=self.root.code)
        holes = {"X": self.root.code, "MORE": w.temporary(), "V": more, "N": SOLE, "T": w.temporary()}
        return w.code(snippet, IS_TEXT=is_text, SLOW=slow, **holes)


def _single_item(terms: Sequence[Term]) -> ast.expr | None:
    """The item, if all that is added is `[item]`."""
    added = terms[0].right.code
    return added.elts[0] if len(terms) == 1 and isinstance(added, ast.List) and len(added.elts) == 1 else None


def _embeds(value: n.Expr, name: str, is_part: bool = False) -> bool:
    """Whether a value holds the variable itself, as `[x, x]` does. A loop of that doubles its size at no cost."""
    match value:
        case n.Name():
            return is_part and value.name == name
        case n.Group():
            return _embeds(value.inner, name, is_part)
        case n.Arithmetic():
            return any(_embeds(operand, name) for operand in value.operands)
        case n.Comprehension():
            return _embeds(value.value, name, is_part=True)
        case n.ListOf(items=parts) | n.ObjectOf(values=parts):
            return any(_embeds(part, name, is_part=True) for part in parts)
        case _:
            return False
