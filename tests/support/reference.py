"""A slow, plain evaluator of the language, as an oracle for the compiler.

It walks the tree, knows no types, and never changes a value in place. Operators and functions come from
`qplan.values`, so that it also holds the compiler's fast paths equal to them. It has no limits and no concurrency.
"""

import copy

from qplan import PlanFailed
from qplan.syntax import nodes as n
from qplan.syntax.parser import parse
from qplan.values import FUNCTIONS, functions, operators as ops, paths, plain_copy, to_integer, to_text
from qplan.values.ordering import compare
from qplan.values.paths import GUARDED, LENIENT, NOT_NULL, PRESENT
from qplan.values.plain import python_copy

ARITHMETIC = {"-": ops.subtract, "*": ops.multiply, "/": ops.divide, "%": ops.modulo}
ORDER = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}


class Leave(Exception):
    def __init__(self, word, value=None):
        self.word, self.value = word, value


class Reference:
    """`modules` are functions of their arguments. Step ids must differ from the names of variables."""

    def __init__(self, source, params, modules):
        self.tree, self.modules = parse(source), modules
        self.variables, self.results, self.errors, self.printed = dict(params), {}, {}, []
        self.step_ids = {option(node, "id") for node in n.walk(self.tree.body) if type(node) is n.Step}
        self.functions = {node.name.text: node for node in self.tree.functions}
        #: The names that `->` has bound in the nearest step, with its last action's value under None.
        self.bound, self.yielded, self.result = None, None, None
        #: What a parallel branch has set.
        self.changed = set()
        #: The variables that hold text which the plan itself made.
        self.own_texts = frozenset()
        #: Each `undo` that is due after an error, with a copy of this evaluator as its step left it.
        self.undos = []

    def run(self):
        """The status, and the line of the error if there is one."""
        try:
            self.block(self.tree.body)
        except PlanFailed as error:
            self.undo_since(0)
            return "failed", error.line
        except Leave as leave:
            self.result = leave.value
            return "stopped" if leave.word == "stop" else "completed", None
        return "completed", None

    # Expressions

    def value(self, node, mode=LENIENT):
        inner = PRESENT if mode == PRESENT else LENIENT
        match node:
            case n.Const():
                return node.value
            case n.Group():
                return self.value(node.inner, mode)
            case n.Name():
                held = self.results if node.name in self.step_ids else self.variables
                if node.name not in held and mode != GUARDED:
                    raise PlanFailed("unset")
                return held.get(node.name)
            case n.Path(root=n.Name(name=name), keys=(n.Const(value="error"), *_)) if name in self.step_ids:
                return self.read({"error": self.errors.get(name)}, node, mode)
            case n.Path():
                return self.read(self.value(node.root, min(mode, LENIENT)), node, mode)
            case n.Slice():
                bounds = [bound and self.value(bound, PRESENT) for bound in (node.lower, node.upper)]
                return paths.slice_of(self.value(node.value, mode), *bounds)
            case n.Template():
                parts = [self.value(part, NOT_NULL) for part in node.parts]
                if any(part is None for part in parts):
                    raise PlanFailed("null")
                return "".join(map(to_text, parts))
            case n.ListOf():
                return [self.value(item, inner) for item in node.items]
            case n.ObjectOf():
                return {ops.to_key(self.value(k)): self.value(v, inner) for k, v in zip(node.keys, node.values)}
            case n.Comprehension():
                outer, self.variables = self.variables, dict(self.variables)
                own_texts = self.own_texts
                try:
                    turns = self.turns(node.clauses)
                    if node.key is None:
                        return [self.value(node.value, inner) for _ in turns]
                    return {ops.to_key(self.value(node.key)): self.value(node.value, inner) for _ in turns}
                finally:
                    self.variables, self.own_texts = outer, own_texts
            case n.FunctionCall() if node.function in self.functions:
                named = {each.name: self.value(each.value) for each in node.named}
                return self.call(self.functions[node.function], [*map(self.value, node.arguments)], named)
            case n.FunctionCall():
                return FUNCTIONS[node.function].run(*map(self.value, node.arguments))
            case n.Unary(operator="not"):
                return not self.value(node.operand)
            case n.Unary(operator="-"):
                return ops.subtract(0, self.value(node.operand))
            case n.Unary():
                return ops.exists(self.value(node.operand, GUARDED)) == (node.operator == "exists")
            case n.Compare():
                a, b = self.value(node.left), self.value(node.right)
                if node.operator in ORDER:
                    return compare(a, b) in ORDER[node.operator]
                written = {type(getattr(n.ungrouped(side), "value", 0)) for side in (node.left, node.right)}
                if written == {str, bool} and node.operator in ("==", "!="):
                    return node.operator == "!="
                holds = ops.contains(a, b) if node.operator.endswith("in") else ops.equal(a, b)
                return holds == (node.operator in ("==", "in"))
            case n.Arithmetic():
                total, joins = self.value(node.operands[0]), self.is_own_text(node.operands[0])
                for operator, operand in zip(node.operators, node.operands[1:]):
                    value = self.value(operand)
                    joins = operator == "+" and (joins or self.is_own_text(operand))
                    total = ops.add(total, value, joins) if operator == "+" else ARITHMETIC[operator](total, value)
                return total
            case n.Logic() | n.Choice():
                return self.chosen(node, mode)[1]

    def call(self, function, by_position, named):
        inner = copy.copy(self)
        names = [each.name.text for each in function.parameters]
        defaults = {each.name.text: self.value(each.default) for each in function.parameters if each.default}
        inner.variables = defaults | dict(zip(names, by_position)) | named
        inner.step_ids = {option(node, "id") for node in n.walk(function.body) if type(node) is n.Step}
        inner.results, inner.errors, inner.changed, inner.own_texts = {}, {}, set(), frozenset()
        inner.bound, inner.yielded = None, None
        try:
            inner.block(function.body)
        except Leave as leave:
            if leave.word != "return":
                raise
            return leave.value
        return None

    def read(self, root, node, mode):
        computed = sum(1 << depth for depth, key in enumerate(node.keys) if type(n.ungrouped(key)) is not n.Const)
        mode = GUARDED if node.is_optional and mode != NOT_NULL else mode
        return paths.read(root, [*map(self.value, node.keys)], mode, "", computed)

    def chosen(self, node, mode):
        """The operand that gives a choice its value, and that value."""
        if type(node) is n.Choice:
            last = next((v for c, v in zip(node.conditions, node.values) if self.value(c)), node.values[-1])
            return last, self.value(last, mode)
        *leading, last = node.operands
        for operand in leading:
            found = self.value(operand, GUARDED if node.operator == "??" else min(mode, LENIENT))
            if {"??": found is not None, "or": found, "and": not found}[node.operator]:
                return operand, found
        return last, self.value(last, mode)

    def is_own_text(self, node):
        """Whether an expression, which has just been worked out, gave text that the plan itself made."""
        match node := n.ungrouped(node):
            case n.Name():
                return node.name in self.own_texts
            case n.Logic() | n.Choice():
                return self.is_own_text(self.chosen(node, GUARDED)[0])
            case n.Arithmetic():
                is_own = self.is_own_text(node.operands[0])
                for operator, operand in zip(node.operators, node.operands[1:]):
                    is_own = operator == "+" and (is_own or self.is_own_text(operand))
                return is_own
            case n.Const():
                return type(node.value) is str
        return type(node) is n.Template or getattr(node, "function", "") in ("str", "fixed")

    def items(self, loop):
        """What each turn of a loop sets."""
        names, source = [target.name for target in loop.names], loop.source
        if loop.unpacks:
            rows = self.value(source)
            if type(rows) is not list or any(type(row) is not list or len(row) != len(names) for row in rows):
                raise PlanFailed("cannot unpack")
        elif len(names) == 1:
            rows = [[item] for item in paths.items_of(self.value(source))]
        elif type(source) is n.FunctionCall and source.function == "entries":
            rows = functions.entries_of(self.value(source.arguments[0]))
        else:
            items = self.value(source)
            are_pairs = type(items) is list and items and all(type(item) is list and len(item) == 2 for item in items)
            if are_pairs and names[1] not in ("i", "j", "k", "n", "idx", "index"):
                raise PlanFailed("pairs")
            rows = paths.pairs_of(items)
        return [dict(zip(names, row)) for row in rows]

    def turns(self, clauses):
        if not clauses:
            yield
            return
        for names in self.items(clauses[0]):
            self.variables.update(names)
            self.own_texts = self.own_texts.difference(names)
            if all(map(self.value, clauses[0].conditions)):
                yield from self.turns(clauses[1:])

    # Statements

    def block(self, body, target=None):
        """Run the statements, from the one that holds the step `target` if there is one."""
        while True:
            try:
                for node in body:
                    if target is None or holds(node, target):
                        self.placed(node.start, self.statement, node, target)
                        target = None
                return
            except Leave as leave:
                if leave.word != "jump" or not any(holds(node, leave.value) for node in body):
                    raise
                target = leave.value

    def placed(self, at, function, *arguments):
        try:
            return function(*arguments)
        except PlanFailed as error:
            error.line = error.line or self.tree.source.line(at)
            raise

    def assign(self, names):
        self.variables.update(names)
        self.changed.update(names)
        self.own_texts = self.own_texts.difference(names)

    def bind(self, target, value):
        if target:
            self.assign({target.name: value})
        if self.bound is not None:
            self.bound[target and target.name] = value

    def statement(self, node, target):
        match node:
            case n.Action():
                arguments = {each.name: self.value(each.value, PRESENT) for each in node.arguments}
                if node.module.text in self.functions:
                    return self.bind(node.target, self.call(self.functions[node.module.text], [], arguments))
                self.bind(node.target, plain_copy(self.modules[node.module.text](python_copy(arguments))))
            case n.Print():
                items = [*map(self.value, node.items)]
                self.printed.append(" ".join(map(to_text, items)))
                self.bind(node.target, items[-1])
            case n.Assign():
                whole, keys = self.value(node.target) if node.keys else None, [*map(self.value, node.keys)]
                value = updated(whole, keys, self.value(node.value))
                is_own = not keys and self.is_own_text(node.value)
                self.bind(node.target, value) if node.binds else self.assign({node.target.name: value})
                self.own_texts |= {node.target.name} if is_own else set()
            case n.Block():
                self.block(node.body, target)
            case n.If():
                for arm in node.arms:
                    if arm.condition is None or self.placed(arm.start, self.value, arm.condition):
                        self.block(arm.body)
                        break
            case n.While():
                while self.value(node.condition) and self.turn(node):
                    pass
            case n.Each():
                self.each(node)
            case n.Parallel():
                for fork in [self.forked(lambda fork, b=branch: fork.block(b.body))[0] for branch in node.branches]:
                    self.merge(fork)
            case n.Step():
                self.step(node, target)
            case n.Return():
                named = [item for item in node.items if isinstance(item, n.Argument)]
                value = {each.name: self.value(each.value) for each in named} if named else self.value(node.items[0])
                raise Leave("return", value)
            case n.Jump():
                raise Leave("jump", node.to.value.value)
            case n.Exit():
                raise Leave(node.word)
            case n.Fail():
                error = PlanFailed(to_text(self.value(node.message)))
                error.code = node.code and self.value(node.code)
                raise error
            case n.Yield():
                self.yielded.append(self.value(node.value))

    def turn(self, node):
        """Whether the loop goes on."""
        try:
            self.block(node.body)
        except Leave as leave:
            if leave.word not in ("break", "continue"):
                raise
            return leave.word == "continue"
        return True

    def each(self, node):
        turns, outer, yielded = self.items(node), self.yielded, []
        failed = []
        self.yielded = yielded
        try:
            for index, names in enumerate(turns):
                if node.is_parallel:
                    fork, error = self.forked(lambda fork, names=names: (fork.assign(names), fork.turn(node)))
                    yielded += [] if error else fork.yielded
                    item = [*names.values()] if node.unpacks else next(iter(names.values()))
                    failed += [{"item": item, "index": index, "error": {"line": error.line}}] if error else []
                    continue
                self.assign(names)
                if not self.turn(node):
                    break
        finally:
            self.yielded = outer
        if node.errors:
            self.bind(node.errors, failed)
        if node.target:
            self.bind(node.target, yielded)

    def undo_since(self, mark):
        """Whether all went well."""
        errors = []
        while len(self.undos) > mark:
            body, then = self.undos.pop()
            then.undos, then.bound = [], None
            errors.append(then.forked(lambda fork, body=body: fork.block(body))[1])
        return not any(errors)

    def forked(self, work):
        """A branch or an iteration under `ignoreErrors=true`, and its error if it failed."""
        fork = copy.copy(self)
        fork.variables, fork.results, fork.errors = dict(self.variables), dict(self.results), dict(self.errors)
        fork.bound, fork.yielded, fork.changed = None if self.bound is None else {}, [], set()
        mark = len(self.undos)
        try:
            work(fork)
        except PlanFailed as error:
            error.retry &= self.undo_since(mark)
            return fork, error
        return fork, None

    def merge(self, fork):
        for name in fork.changed:
            for mine, theirs in (
                (self.variables, fork.variables),
                (self.results, fork.results),
                (self.errors, fork.errors),
            ):
                mine.pop(name, None)
                mine.update({name: theirs[name]} if name in theirs else {})
        self.changed |= fork.changed
        self.own_texts = (self.own_texts - fork.changed) | (fork.own_texts & fork.changed)
        if self.bound is not None:
            self.bound.update(fork.bound)
        if self.yielded is not None:
            self.yielded += fork.yielded

    def step(self, node, target):
        name, outer = option(node, "id"), self.bound
        policy = dict(part.partition("=")[::2] for part in (option(node, "onError") or "fail").split(","))
        codes = next((self.value(each.value) for each in node.options if each.name == "retryOn"), None)
        self.changed.add(name)
        mark = len(self.undos)
        try:
            for tries_left in range(int(policy.get("retry", 0)), -1, -1):
                try:
                    if self.one_try(node, name, None if target == name else target) and node.undo:
                        self.undos[mark:] = [(node.undo.body, self.forked(lambda fork: None)[0])]
                    return
                except PlanFailed as error:
                    target = None
                    if tries_left and error.retry and (codes is None or error.code in codes):
                        error.retry = self.undo_since(mark)
                        if error.retry:
                            continue
                    if not policy.keys() & {"continue", "jump"}:
                        raise
                    self.undo_since(mark)
                    self.errors[name] = {"line": error.line}
                    break
            if "jump" in policy:
                raise Leave("jump", policy["jump"])
        finally:
            self.bound = outer

    def one_try(self, node, name, target):
        """Whether the step has completed."""
        self.results.pop(name, None)
        self.errors[name], self.bound = None, {}
        try:
            self.block(node.body, target)
        except Leave as leave:
            if leave.word not in ("skip", "return"):
                raise
            self.results.update({name: leave.value} if leave.word == "return" else {})
            return leave.word == "return"
        if fields := {field: self.variables[field] for field in self.bound if field}:
            self.results[name] = fields
        elif self.bound:
            self.results[name] = self.bound[None]
        return True


def option(step, name):
    return next((each.value.value for each in step.options if each.name == name), None)


def holds(node, target):
    if type(node) is n.Step and option(node, "id") == target:
        return True
    return type(node) in (n.Step, n.Block) and any(holds(inner, target) for inner in node.body)


def updated(whole, keys, value):
    if not keys:
        return value
    if type(whole) is dict and (not keys[1:] or ops.to_key(keys[0]) in whole):
        key = ops.to_key(keys[0])
        return whole | {key: updated(whole.get(key), keys[1:], value)}
    if type(whole) is list and -len(whole) <= (index := to_integer(keys[0], "an index")) < len(whole):
        changed = list(whole)
        changed[index] = updated(whole[index], keys[1:], value)
        return changed
    raise PlanFailed("no such part")
