"""Random plans that are mostly sound, over variables whose names say what they usually hold."""

import random

PARAMS = {
    "data": {"n": 3, "f": 2.5, "t": "12", "w": "word", "xs": [1, "2", 3.5], "o": {"a": 1, "b": [1]}, "nil": None},
    "rows": [{"k": "a", "v": 1}, {"k": "b", "v": "2"}, {"k": "a", "v": None}, {"k": 7}],
}
NAMES = {"number": ["i", "j"], "text": ["s", "t"], "list": ["xs", "ys"], "object": ["o", "g"], "any": ["u", "v"]}
START = 'var 1 -> i; var 2.5 -> j; var "a" -> s; var "7" -> t; var [1, 2] -> xs; var [] -> ys; var {a: 1, b: [2]} -> o'

# A capital in braces is a further expression: Number, Text, List, Object, Boolean, Any, Key.
FORMS = {
    "number": "{N} + {N}|{N} - {N}|{N} * {N}|{N} / {N}|{N} % {N}|-{N}|len({L})|{L}.length|floor({N})|abs({N})|sum({L})"
    "|{N} + {N} - {N} + 1 + {N} + 2 - {N} + {N}|round({N})|max({N}, {N})|{N} * {N} + {N}|o.a ?? 0|len({T})",
    "text": '{T} + {T}|{T} + {N}|{T} + "-" + {A} + {T}|str({A})|upper({T})|{T}[1:]|"<${{i}}${{s}}${{u ?? j}}>"'
    '|{N} + "x"|data.t ?? "4"|data.none ?? t|{T} if {B} else {T}|{T} or {T}',
    "list": "{L} + {L}|[{A}]|[{A}, {A}]|{L}[:2]|[{A} for x in {L}]|[x for x in {L} if {B}]|keys({O})|range(3)"
    "|[[x, y] for x in {L}[:2] for y in range(2) if x != y]|[k for k, y in {O}]"
    "|[y for [x, y] in zip({L}, {L})]|[x for [x] in {L}]|g[{K}] ?? []",
    "object": "{O} + {O}|{{a: {A}}}|{{a: {N}, b: {L}}}|{{[{K}]: {A}}}|{{str(y): x for x, y in {L}}}",
    "boolean": "{N} < {N}|{N} >= {N}|{T} < {T}|{A} == {A}|{A} != {A}|{A} in {L}|{K} in {O}|{A} not in ['a', 'b']"
    "|not {A}|{B} and {B}|{B} or {B}|{A} EXISTS|u NOT_EXISTS|{N} == {N}",
    "any": "{N}|{T}|{L}|{O}|{B}|{L}[{N}]|{O}[{K}]|{O}.a|{O}.b.0|{L}[-1]|{A} ?? {A}|{A} or {A}|{A} if {B} else {A}"
    "|first({L})|one({L}[:1])|type({A})",
}
LEAVES = {
    "number": "i|j|i|0|1|2|-3|0.5|0.1|(1 / 3)|data.n|data.f|9007199254740993|1e308|xs[0]",
    "text": 's|t|"a"|"b"|""|"5"|data.t|data.w|t|data.t|"true"|"07"',
    "list": "xs|ys|xs|[]|[1, 2]|data.xs|rows",
    "object": "o|g|{}|data.o|rows[0]",
    "boolean": "true|false|i > 1|i % 2 == 0",
    "any": "null|true|u ?? 1|v ?? xs|data.nil|data.none|data?.Xs|data.t.a ?? 1|rows[i].v|i|s|xs|o",
    "key": '"a"|"b"|"c"|s|i|0|rows[0].k|"length"',
}
HOLES = {"N": "number", "T": "text", "L": "list", "O": "object", "B": "boolean", "A": "any", "K": "key"}
CHANGES = (
    "set i = i + {N}|set i += 1|set j = j * {N}|set s = s + {T}|set s = s + {N} + {T}|set t += {A}|set xs = xs + [{A}]"
    "|set ys += {L}[:3]|set o[{K}] = {A}|set xs[{N}] = {A}|set g[{K}] = (g[{K}] ?? []) + [{A}]|set o.a += {N}"
    "|set g.a = (g.a ?? []) + [{A}]|set o.b = o.b + [{A}]|set o.b[0] = {A}|set g = g + {O}|set u = (u ?? []) + [{A}]"
    "|set g.t = (g.t ?? '') + {T}|set ys = xs|set g = o|set v = o.b|set o.b = xs|set data.o.a = {A}|set u = u + {A}"
    "|set t = {T}|set t = (t ?? '') + {N}|set t = data.t|set t = t + {T} + {N}|set s = t + 1"
    "|set rows[0].v = {A}|set data.xs += [{A}]|set xs = xs + [{A}] if {B} else xs|set t = {T} if {B} else t + {T}"
)


class Generator:
    def __init__(self, seed):
        self.random, self.steps = random.Random(seed), 0
        #: Every other plan has simple expressions and many ways out, so that it gets far and jumps about.
        self.is_about_flow = seed % 2
        self.has_functions, self.defined = seed % 3 == 0, []

    def plan(self):
        """Every third plan has functions: one that only computes, and one that does anything."""
        functions = []
        if self.has_functions:
            result = self.expression("any", 2)
            changes = [self.filled(CHANGES, 1) for _ in range(self.random.randint(0, 2))]
            functions += ["def pure(u, data, rows, v=[1]) {", START, "var {} -> g", *changes, f"return ({result})", "}"]
            self.defined.append("pure")
            functions += ["def anything(data, rows, v=2) {", self.body(2, {"function"}), "return (u)", "}"]
            self.defined.append("anything")
        return "\n".join([*functions, self.body(0, set())]).replace("(STEP", "(o")

    def body(self, depth, within):
        first_step = self.steps + 1
        lines = self.block(depth, within, self.random.randint(3, 7))
        text = "\n".join([START, "var {} -> g; var 0 -> jumps; var [0] -> u", *lines])
        while "STEP" in text:
            step = f"s{self.random.randint(first_step, self.steps)}" if self.steps >= first_step else "o"
            text = text.replace("STEP", step, 1)
        return text

    def filled(self, forms, depth=2):
        form = self.random.choice(forms.split("|")).replace("{{", "\0").replace("}}", "\1")
        for letter, kind in HOLES.items():
            while f"{{{letter}}}" in form:
                form = form.replace(f"{{{letter}}}", self.expression(kind, depth), 1)
        return form.replace("\0", "{").replace("\1", "}")

    def expression(self, kind, depth):
        kind = "any" if self.random.random() < 0.02 else kind
        if kind == "any" and self.random.random() < 0.08:
            return self.random.choice(["(STEP ?? 0)", "(STEP.i ?? 1)", "(STEP.error.line ?? 0)"])
        if kind == "any" and self.defined and self.random.random() < 0.15:
            return f"pure({self.expression(kind, 0)}, data, rows=rows)"
        if depth == 0 or self.is_about_flow or kind == "key" or self.random.random() < 0.5:
            text = self.random.choice(LEAVES[kind].split("|"))
        else:
            text = self.filled(FORMS[kind].replace("{A}}}", "{A} }}").replace("{L}}}", "{L} }}"), depth - 1)
        return text if text.replace(".", "").isidentifier() else f"({text})"

    def block(self, depth, within, count=None):
        return [line for _ in range(count or self.random.randint(1, 4)) for line in self.statement(depth, within)]

    def statement(self, depth, within):
        """`within` holds what may be used here: loop, step, yield; and `fork` inside anything parallel."""
        roll = self.random.random()
        if depth < 4 and roll < (0.9, 0.45, 0.3, 0.25)[depth]:
            return self.compound(depth + 1, within)
        kind = self.random.choice([*NAMES])
        name, value = self.random.choice(NAMES[kind]), self.expression(kind, 2)
        forms = [f"var {value} -> {name}", f"echo x={value}", f"look x={value} -> {name}", f"look x={value} -> {name}"]
        forms += [f"yield {value}"] * 3 * ("yield" in within)
        if "turn" not in within:
            forms += [f"set {name} = {value}", *(self.filled(CHANGES, 1) for _ in range(5))]
        if "fork" not in within:
            forms += [f"print {value}", f"change x={value}", "count -> v", f"flaky x={value} -> {name}"]
            forms += [f"anything data=data rows=rows v={value} -> v"] * 4 * ("anything" in self.defined)
        exits = [
            "fail 'no'",
            "fail 'wait' code=429",
            *["break", "continue"] * ("loop" in within),
            *["continue"] * ("turn" in within),
        ]
        exits += ["skip", f"return i={value}", f"return ({value})"] * ("step" in within)
        exits += ["set jumps += 1; if jumps < 6 { jump to='STEP' }"] * 4 * ("fork" not in within)
        exits += [f"return ({value})"] * ("function" in within and "fork" not in within)
        exits += ["stop"] * ("fork" not in within and self.random.random() < 0.1)
        forms += [
            f"if {self.expression('boolean', 1)} {{ {self.random.choice(exits)} }}"
            for _ in range(2 + 6 * self.is_about_flow)
        ]
        return [self.random.choice(forms)]

    def compound(self, depth, within):
        pick, roll = self.random.choice, self.random.random()
        if roll < 0.45:
            self.steps += 1
            policy = pick(["continue"] * 6 + ["fail", "retry=1", "retry=2,continue", "retry=1,continue", "jump=END"])
            header = f'step id="s{self.steps}" onError="{policy}"' + pick(["", "", "", " timeout=60000"])
            if "retry" in policy:
                header += " repeat=true"  # The reference repeats every call. What a retry keeps is for the simulation.
                header += pick(["", "", " retryOn=[429]"])
            if "END" in policy:
                self.steps += 1
                last = f"s{self.steps}"
                body = self.block(depth, within | {"step"})
                return [header.replace("END", last) + " {", *body, "}", "var 0 -> v", f'step id="{last}" {{ }}']
            body = self.block(depth, within | {"step"})
            if "fork" not in within and self.random.random() < 0.3:
                shown = f"print {self.expression('any', 1)}, i, xs"
                body += [
                    "} undo {",
                    shown,
                    *self.block(depth + 1, {"fork"}, 1),
                    f"change x={self.expression('any', 0)}",
                ]
            return [header + " {", *body, "}"]
        if roll < 0.58:
            lines = [f"if {self.expression('boolean', 2)} {{", *self.block(depth, within)]
            for _ in range(pick([0, 0, 1, 1, 9])):
                lines += [f"}} else if {self.expression('boolean', 0)} {{", *self.block(4, within, 1)]
            return [*lines, *pick([[], ["} else {", *self.block(depth, within)]]), "}"]
        if roll < 0.66 and "turn" not in within:
            turn = f"w{depth}"
            body = self.block(depth, within | {"loop"})
            return [f"set {turn} = 0", f"while {turn} < 3 {{", f"set {turn} += 1", *body, "}"]
        loops = "u in {L}[:3]|i in range(3)|(v, i) in {L}[:3]|(s, v) in data.o|v in rows|[u, v] in zip(xs[:3], {L})"
        source = self.filled(loops, 1)
        if roll < 0.84:
            if self.random.random() < 0.6:
                return [f"each {source} {{", *self.block(depth, within - {"yield"} | {"loop"}), "}"]
            return [f"each {source} -> ys {{", *self.block(depth, within | {"loop", "yield"}), "yield i", "}"]
        if roll < 0.9:
            body = self.block(depth, {"fork", "turn", "yield"})
            if self.random.random() < 0.3:
                # The reference has only the line of an error.
                kept = "var [[x.item, x.index, x.error.line] for x in bad] -> bad"
                return [f"parallel each {source} errors=bad -> ys {{", *body, "yield v ?? 0", "}", kept]
            return [f"parallel each {source} concurrency=2 ignoreErrors=true -> ys {{", *body, "yield v ?? 0", "}"]
        if roll < 0.95:
            inner = within & {"turn", "yield"} | {"fork"}
            branches = [f"look x={self.expression('any', 1)} -> p{depth}", "{", *self.block(depth, inner), "}"]
            return ["parallel ignoreErrors=true {", *branches, "}"]
        return ["{", *self.block(depth, within), "}"]
