"""`set` and `var` as Python. In loops a value grows in place: these are guards in front of `values.changes`."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..check import slots
from ..check.facts import Read
from ..syntax import nodes as n
from ..values import shapes as s
from ..values.changes import SOLE
from ..values.operators import RIGHT_LITERAL
from ..values.paths import NOT_NULL
from . import operators as ops
from .expressions import GUARDED, Expressions
from .operators import Term, Typed
from .paths import Access, access, can_inline
from .writer import Code


class Assignment:
    def __init__(self, expressions: Expressions, node: n.Assign) -> None:
        self.expressions, self.w, self.node = expressions, expressions.w, node
        self.slot = slots.variable(node.target.name)
        self.root = Typed(self.w.target(self.slot), expressions.facts.shapes.get(id(node), s.ANY))
        self.keys: list[Typed] = []

    def code(self) -> Code:
        w, node, code = self.w, self.node, []
        if node.keys and self.expressions.facts.reads[id(node)].may_be_unset:
            code += w.code("if X is ...: unset(NAME, False)", X=self.root.code, NAME=node.target.name)
        self.keys = [self.kept(code, self.expressions.typed(key, NOT_NULL)) for key in node.keys]
        total = n.ungrouped(node.value)
        if w.hot and type(total) is n.Arithmetic and (place := self.growing_place(total)):
            code += self.add_to(place, total)
        elif w.hot and type(total) is n.Template and self.continues_text(total):
            rest = Typed(self.expressions.value(total._replace(parts=total.parts[2:])), s.A_TEXT)
            code += self.grow(s.A_TEXT, [Term("+", rest, RIGHT_LITERAL)])
        else:
            code += self.put(self.expressions.value(node.value))
        if w.hot and _embeds(node.value, node.target.name):
            code += w.code("measure(X)", X=self.root.code)
        return code

    def kept(self, code: Code, value: Typed) -> Typed:
        """The value in a temporary. Even a variable's, so that `set x.a = x` sees that x is shared."""
        if isinstance(value.code, ast.Constant):
            return value
        code += self.w.code("T = V", T=(temporary := self.w.temporary()), V=value.code)
        return Typed(temporary, value.shape)

    def put(self, value: ast.expr) -> Code:
        w = self.w
        code: Code = []
        if not self.keys:
            return w.code("X = V", X=self.root.code, V=value)
        value = self.kept(code, Typed(value, s.ANY)).code
        code += w.sweep([value, *(key.code for key in self.keys)])
        slow = self.change("put(scope.cell(SLOT), (*KEYS,), V, NAME)", value)
        if not can_inline(w, self.root, self.keys):
            return code + slow
        tests, last = self.reach()
        tests.append(w.expr("len(H) < most", H=last.holder))
        fast = w.code("H[K] = V", H=last.holder, K=last.key, V=value)
        return code + w.code("if TEST: FAST\nelse: SLOW", TEST=w.all_of(tests), FAST=fast, SLOW=slow)

    def change(self, snippet: str, value: ast.expr) -> Code:
        keys = [key.code for key in self.keys]
        sweep = self.w.sweep([*keys, *ast.walk(value)])  # type: ignore[list-item]
        return sweep + self.w.code(snippet, SLOT=self.slot, KEYS=keys, V=value, NAME=self.node.target.name)

    def reach(self) -> tuple[list[ast.expr], Access]:
        """Tests that lead to the holder of the last key, and hold if nothing else shares what is on the way."""
        w, holder = self.w, self.root
        tests = [w.expr("refcount(X) == N", X=holder.code, N=SOLE)]
        for depth, key in enumerate(self.keys, 1):
            step = access(w, holder, key)
            tests += step.tests
            if depth < len(self.keys):
                holder = Typed(w.temporary(), s.ANY)
                tests.append(w.expr("refcount(T := V) == N", T=holder.code, V=step.part(w), N=SOLE + 1))
        return tests, step

    def growing_place(self, total: n.Arithmetic) -> n.Expr | None:
        """The `x` of `set x = x + …` or `set x = (x ?? default) + …`, if it may be a list, text or an object."""
        facts, node = self.expressions.facts, self.node
        first = n.ungrouped(total.operands[0])
        place = first.operands[0] if type(first) is n.Logic and first.operator == "??" else first
        if set(total.operators) != {"+"} or not n.alike(place, n.Path(0, *node[1:3]) if node.keys else node.target):
            return None
        counts = all(facts.shapes[id(operand)].only(s.NUMBER) for operand in total.operands[1:])
        shape = facts.shapes[id(place)]
        if facts.reads[id(place.root if type(place) is n.Path else place)].step is not None:
            return None
        return None if shape.only(s.NUMBER | s.NULL) or (counts and not shape.only(s.TEXT)) else place

    def continues_text(self, text: n.Template) -> bool:
        """Whether this is `set s = "${s}…"`, where s is sure to be text."""
        facts, (before, first, *_) = self.expressions.facts, text.parts
        if self.node.keys or before[1] != "" or not n.alike(first, self.node.target):
            return False
        return facts.shapes[id(first)].only(s.TEXT) and facts.reads[id(first)] == Read(self.slot)

    def add_to(self, place: n.Expr, total: n.Arithmetic) -> Code:
        w, expressions = self.w, self.expressions
        left, terms = expressions.typed(total.operands[0], NOT_NULL), expressions.terms(total)
        shape = expressions.facts.shapes[id(place)]
        grow = self.grow(shape, terms)
        if isinstance(left.code, ast.Name) and shape.only(s.LIST | s.TEXT | s.OBJECT):
            return grow
        present, anew = expressions.value(place, GUARDED), self.put(ops.chain(w, left, terms))
        snippet = "if (T := type(X)) is int or T not in growing: ANEW\nelse: GROW"
        return w.code(snippet, T=w.temporary(), X=present, GROW=grow, ANEW=anew)

    def grow(self, shape: s.Shape, terms: Sequence[Term]) -> Code:
        w = self.w
        code: Code = []
        listed = terms[0].right.code
        appends = len(terms) == 1 and isinstance(listed, ast.List) and len(listed.elts) == 1
        if appends:
            kept = [self.kept(code, Typed(listed.elts[0], s.ANY))]  # type: ignore[attr-defined]
            addends = [w.expr("([V], 0)", V=kept[0].code)]
        else:
            kept = [self.kept(code, term.right) for term in terms]
            addends = [w.expr("(V, ORIGIN)", V=each.code, ORIGIN=term.origin) for each, term in zip(kept, terms)]
        slow = self.change("extend(scope.cell(SLOT), (*KEYS,), V, NAME)", w.expr("(*ALL,)", ALL=addends))
        if appends and (not self.keys or can_inline(w, self.root, self.keys)):
            return code + self.append(kept[0].code, slow)
        if not self.keys and shape.kinds & s.TEXT and all(each.may_be(s.TEXT | s.NUMBER) for each in kept):
            return code + self.append_text(kept, slow)
        return code + slow

    def append(self, item: ast.expr, slow: Code) -> Code:
        w, items, code = self.w, self.root.code, []
        if self.keys:
            code = w.sweep([item, *(key.code for key in self.keys)])
            (tests, last), items = self.reach(), w.temporary()
            tests.append(w.expr("refcount(T := V) == N", T=items, V=last.part(w), N=SOLE + 1))
        else:
            tests = [w.expr("refcount(X) == N", X=items, N=SOLE)]
        snippet = "if TEST and type(X) is list and len(X) < most: X.append(V)\nelse: SLOW"
        return code + w.code(snippet, TEST=w.all_of(tests), X=items, V=item, SLOW=slow)

    def append_text(self, addends: list[Typed], slow: Code) -> Code:
        """CPython appends in place only to text that a local alone holds."""
        w = self.w
        more = ops.joined(w, [ops.addend(w, each) for each in addends]) if addends[1:] else ops.addend(w, addends[0])
        snippet = """
            if type(X) is str and len(MORE := V) <= small and refcount(X) == N and len(X) + len(MORE) <= most:
                T = X; X = None; T += MORE; X = T; T = None
            else:
                SLOW
        """
        return w.code(snippet, X=self.root.code, MORE=w.temporary(), V=more, N=SOLE, T=w.temporary(), SLOW=slow)


def _embeds(value: n.Expr, name: str, inside: bool = False) -> bool:
    """Whether a value holds the variable itself, as `[x, x]` does: a loop of that doubles it at no cost."""
    if type(value) is n.Name:
        return inside and value.name == name
    if type(value) is n.Group:
        return _embeds(value.inner, name, inside)
    if type(value) is n.Arithmetic:
        return any(_embeds(operand, name) for operand in value.operands)
    if type(value) is n.Comprehension:
        return _embeds(value.value, name, True)
    parts = value.items if type(value) is n.ListOf else value.values if type(value) is n.ObjectOf else ()
    return any(_embeds(part, name, True) for part in parts)
