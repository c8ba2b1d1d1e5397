"""Change one source's results: whatever then differs in a run must have named that source.

A value that has passed `x in xs` may differ and name none. For those, outside text carries the line that it came from.
"""

import random
import re
from collections import defaultdict

from qplan import Limits, ModuleError, ModuleRegistry, Plan, PlanFailed, PlanInvalid, action

VARIABLES = "abc"
#: What `look` gives. None is an error.
RESULTS = [0, 1, 2, None, 1, 0, 2]


class Writer:
    """Writes a plan with one statement to a line. Each `look` and `act` has the number of its line as `at`."""

    def __init__(self, rng):
        self.rng = rng
        self.lines = [f"set {name} = {number}" for number, name in enumerate(VARIABLES)]
        self.lines += ["set o = {p: 0, q: 1}", "set xs = [{p: 1, q: 2}]", "set fuel = 0"]
        # Half the conditions read `m`, and no value does, so its source gets there only by deciding the path.
        self.lines.append(f"look at={len(self.lines) + 1} -> m")
        self.steps = []
        self.count = 0
        #: The lines that may run more than once, and whether the next one is such a line.
        self.repeated = set()
        self.repeats = False

    def number(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.45:
            reads = [*VARIABLES, *VARIABLES, "o.p", "o.q", "(o.r ?? 0)", "len(xs)", "(xs[0].p ?? 0)", "(xs[-1].q ?? 0)"]
            for step in self.steps[-2:]:
                reads += [f'({step}["a" + ""] ?? 0)', f"({step}.error.line ?? 0)", f"(1 if {step} EXISTS else 0)"]
            return rng.choice([*reads, "0", "1", "2"])
        one, other = self.number(depth - 1), self.number(depth - 1)
        return rng.choice(
            [
                f"(({one} + {other}) % 3)",
                f"({one} if {self.condition(depth - 1)} else {other})",
                f"({one} or {other})",
                f"{{p: {one}, q: {other}}}.{rng.choice('pq')}",
                f"[{one}, 1, 2][{other} % 3]",
                f"len([i for i in range(3) if i != {one}])",
                f'o[["p", "q"][{one} % 2]]',
            ]
        )

    def condition(self, depth=1):
        if self.rng.random() < 0.5:
            return f"m == {self.rng.choice(['0', '1', '2', *VARIABLES])}"
        return f"{self.number(depth)} {self.rng.choice(['==', '!=', '>'])} {self.rng.choice('012')}"

    def record(self):
        return self.rng.choice([f"{{p: {self.number(1)}, q: {self.number(0)}}}", "{q: 1, p: 0}", "o"])

    def add(self, text):
        if self.repeats:
            self.repeated.add(len(self.lines) + 1)
        self.lines.append(text.replace("AT", f"at={len(self.lines) + 1}"))

    def block(self, header, depth, exits, last=None):
        repeats = self.repeats
        self.repeats |= header.startswith(("each", "while")) or "retry" in header
        self.add(header + " {")
        for _ in range(self.rng.randint(1, 3)):
            self.statement(depth - 1, exits)
        if last:
            self.add(last)
        self.add("}")
        self.repeats = repeats

    def statement(self, depth, exits):
        rng = self.rng
        name = rng.choice(VARIABLES)
        self.count += 1
        own = self.count
        kinds = ["look", "act", "act", "set", "set", "count", "part", "record", "exit", "exit", "exit", "other"]
        blocks = ["if", "each", "each", "while", "step", "step", "parallel"]
        match rng.choice(kinds + blocks * depth**2):
            case "look":
                self.add(f"look AT -> {name}")
            case "act":
                self.add(f"act AT x={self.number()} y={rng.choice([self.number(0), 'o', 'xs'])}")
            case "set":
                self.add(rng.choice([f"set {name} = {self.number()}", f"var {self.number(0)} -> {name}"]))
            case "count":
                self.add(f"set {name} = ({name} + 1) % 3")
            case "part":
                self.add(f"set o.{rng.choice('pqr')} = {self.number(1)}")
            case "record":
                made = [f"[{self.record()}]", f"[{self.record()} for i in range(3) if i > {self.number(0)}]"]
                self.add(rng.choice([f"set o = {self.record()}", f"set xs = {rng.choice(made)}"]))
            case "exit":
                self.add(f"if {self.condition()} {{ {rng.choice(exits).replace('N', self.number(0))} }}")
            case "other":
                divide = f"set {name} = floor(2 / {self.number(0)})"
                joined = f"async look AT -> f; join futures=[f] -> got; set {name} = got[0]"
                self.add(rng.choice([divide, joined, f"book x={self.number(0)} -> {name}"]))
            case "if":
                self.block(f"if {self.condition()}", depth, exits)
                if rng.random() < 0.5:
                    self.block(rng.choice(["else", f"else if {self.condition()}"]), depth, exits)
            case "each":
                inner = [*exits, "break", "continue", "continue"]
                header = rng.choice([f"each {name} in [0, 1, 2]", f"each i in range({self.number(0)})", "each o in xs"])
                if rng.random() < 0.3:
                    self.block(f"{header} -> xs", depth, inner, f"yield {self.record()}")
                elif rng.random() < 0.4:
                    self.block(header, depth, inner, f"act AT x=0 y=0; if {self.condition()} {{ break }}")
                else:
                    self.block(header, depth, inner)
            case "while":
                self.add(f"set w{own} = 0")
                header = f"while w{own} < {self.number(0)} {{ set w{own} += 1;"
                self.block(header, depth, [*exits, "break", "continue"])
                self.add("}")
            case "step":
                self.step(f"s{own}", depth, exits)
            case "parallel" if rng.random() < 0.5:
                self.add("parallel concurrency=1 ignoreErrors=true {")
                self.block("", depth, ['fail "no"'])
                self.add("act AT x=1 y=2")
                self.add("}")
            case "parallel":
                self.add(f"parallel each i in range({self.number(0)}) concurrency=1 ignoreErrors=true -> xs {{")
                self.add(f"yield {self.record()}")
                self.add("look AT -> own")
                self.add(f"if own == {self.number(0)} {{ {rng.choice(['continue', 'fail own'])} }}")
                self.repeated.add(len(self.lines) + 1)
                self.add("act AT x=own y=i")
                self.add("yield {p: 1, q: i}")
                self.add("}")

    def step(self, name, depth, exits, jumps=()):
        policy = self.rng.choice(["fail", "continue", "continue", "retry=1", "retry=1,continue", *jumps])
        retries = " backoff=0 repeat=true" if "retry" in policy else ""
        header = f'step id="{name}" onError="{policy}"{retries}'
        self.block(header, depth, [*exits, "skip", "return a=N", 'fail "no"'])
        if self.rng.random() < 0.2:
            self.lines[-1] += " undo {"
            self.add("look AT -> undone")
            self.add(f"act AT x={self.rng.choice(VARIABLES)} y=undone")
            self.add("}")
        self.steps.append(name)

    def plan(self):
        rng = self.rng
        has_jumps = self.repeats = rng.random() < 0.25
        length = rng.randint(1, 3)
        for number in range(length):
            later = [f"t{each}" for each in range(number + 1, length)] * has_jumps
            exits = ["stop", *(f'jump to="{each}"' for each in later)]
            if has_jumps:
                back = f'set fuel += 1; if fuel < 3 {{ jump to="t{rng.randint(0, number)}" }}'
                self.step(f"t{number}", 2, [*exits, back], [f"jump={each}" for each in later])
            self.statement(2, exits)
        self.repeats = False
        for name in [*VARIABLES, "o.p", "o.q", "xs[0].p ?? 0", *(f"{step} ?? 0" for step in self.steps[-1:])]:
            self.add(f"act AT x=({name}) y=0")
        return "\n".join(self.lines)


class GuardWriter(Writer):
    """Among the other statements it reads texts with `mail`, moves them, tests them with `in`, and sends them."""

    def __init__(self, rng):
        super().__init__(rng)
        self.lines.append('set known = ["good", "fine"]; set listed = known')
        self.add("mail AT -> u")
        self.add("mail AT -> v")
        self.add("set r = {k: u, j: v}; set ts = [v, u, v]")
        #: What was tested last. Most statements are about that, so that a test has a bearing on what follows it.
        self.tested = "u"

    def text(self):
        others = ["u", "v", "r.k", 'r["k"]', "r.j", "ts[0]", "ts[1]", "ts[a]", "ts[b]"]
        return self.tested if self.rng.random() < 0.6 else self.rng.choice(others)

    def guard(self, depth=1):
        rng = self.rng
        if depth and rng.random() < 0.4:
            parts = [self.guard(depth - 1), rng.choice([self.guard(depth - 1), self.condition()])]
            rng.shuffle(parts)
            return f"{rng.choice(['', 'not '])}({rng.choice([' and ', ' or ']).join(parts)})"
        among = rng.choice(["known", "known", '["good"]', "{good: 1}", "listed", f'[{self.text()}, "good"]'])
        self.tested = self.text()
        return f"{self.tested} {rng.choice(['in', 'in', 'not in'])} {among}"

    def send(self):
        text = self.text()
        return f"act AT x={self.rng.choice([text] * 5 + ['r', 'ts', f'({text} if {self.guard()} else 0)'])} y=0"

    def statement(self, depth, exits):
        rng = self.rng
        match rng.choice(["other"] * 5 + ["mail", "move", "move", "send", "send", "leave", "filter"] + ["if"] * depth):
            case "other":
                super().statement(depth, exits)
            case "mail":
                self.add(f"mail AT -> {rng.choice('uv')}")
            case "move":
                whole = [f"r = {{k: {self.text()}, j: v}}", f"ts = [u, {self.text()}, v]", f"listed = [{self.text()}]"]
                self.add(f"set {rng.choice([*whole, *[f'{self.text()} = {self.text()}'] * 6])}")
            case "send":
                self.add(self.send())
            case "leave":
                self.add(f"if not ({self.guard()}) {{ {rng.choice(exits).replace('N', '0')} }}")
                self.add(self.send())
            case "filter" if rng.random() < 0.3:
                self.add(f"set c = len([i for i in range(2) if {self.guard()}])")
                self.add(self.send())
            case "filter":
                test = re.sub(r"\br\b", "row", self.guard().replace(self.tested, "row.k"))
                self.add(f"each row in [row for row in [r, {{k: u, j: v}}] if {test}] {{")
                self.add(f"act AT x={rng.choice(['row.k', 'row.k', 'row.j', 'row'])} y=0 }}")
            case "if":
                self.block(f"if {self.guard()}", depth, exits, self.send())
                if rng.random() < 0.5:
                    self.block(rng.choice(["else", f"else if {self.guard()}"]), depth, exits, self.send())
                self.add(self.send())


class World:
    """`look` gives each line its own results. Those of the line `changed` are others."""

    def __init__(self):
        @action(read_only=True)
        async def look(at: int) -> int:
            result = RESULTS[(at * 5 + (self.seed if at == self.changed else 0)) % len(RESULTS)]
            if result is None:
                raise ModuleError("not found")
            return result

        @action(read_only=True, trusted=True)
        async def book(x: int) -> int:
            return (x + 1) % 3

        @action(trusted=True)
        async def act(at: int, x, y) -> int:
            self.made[at].append({"x": repr(x), "y": repr(y)})
            return 0

        @action(read_only=True)
        async def mail(at: int) -> str:
            return self.mails.choice(["good", "fine", f"from line {at}", f"from line {at}"])

        self.registry = ModuleRegistry([look, book, act, mail])

    async def run(self, plan, changed=None, seed=0):
        """The changes by their lines, or None if an error ends the run."""
        self.changed, self.seed, self.made = changed, seed, defaultdict(list)
        self.mails = random.Random(seed)
        try:
            await plan.run(limits=Limits(iterations=2000))
        except PlanFailed:
            return None
        return self.made


def in_functions(source):
    """The same plan on the same lines, as the body of a function whose arithmetic goes through another."""
    pick = "def pick(x, y) { if x == 0 { return y }; each i in range(3) { if i == x { return x } }; return x }"
    return "def main() { " + source.replace("len(xs)", "pick(len(xs) - 1, a)") + f"\n}}\nmain\n{pick}"


def checked(world, writer, seed):
    """The writer's plan, or None if it is not valid."""
    source = writer.plan()
    try:
        return Plan(source if seed % 3 else in_functions(source), registry=world.registry)
    except PlanInvalid:
        return None


async def differences(world, seed):
    """Gives how many differences it has found, all of which were named."""
    writer = Writer(random.Random(seed))
    plan = checked(world, writer, seed)
    if plan is None:
        return 0
    source = plan.source
    found = 0
    lines = [number for number, line in enumerate(source.splitlines(), 1) if "look at" in line]
    before = await world.run(plan)
    for line, other_seed in [(line, other_seed) for line in lines for other_seed in (1, 2, 3)] if before else ():
        after = await world.run(plan, line, other_seed)
        for flow in plan.effects.flows if after is not None else ():
            old, new = before[flow.line], after[flow.line]
            about = f"seed {seed}: look on line {line}, act on line {flow.line}\n{source}"
            decides = line in [each.line for each in flow.when]
            assert decides or len(old) == len(new), about
            # Where the source decides which turns of a loop make the call, the turns cannot be paired.
            pairs = [] if decides and flow.line in writer.repeated else [*zip(old, new)]
            for name in "xy":
                if line not in [each.line for each in flow.arguments[name]]:
                    assert all(one[name] == other[name] for one, other in pairs), about
            found += old != new
    return found


async def test_whatever_a_source_changes_has_named_it():
    world = World()
    found = [await differences(world, seed) for seed in range(100)]
    assert sum(map(bool, found)) > 30


async def test_so_it_is_where_the_analysis_gives_up_on_following_the_paths(monkeypatch):
    monkeypatch.setattr("qplan.flows.statements._MOST_WALKS", 0)
    world = World()
    assert sum([await differences(world, seed) for seed in range(100, 120)])


async def vetted_arrivals(world, seed):
    """Gives how many outside texts have arrived with no source, all of which were among the allowed ones."""
    plan = checked(world, GuardWriter(random.Random(seed)), seed)
    if plan is None:
        return 0
    source = plan.source
    vetted = 0
    for other_seed in range(8):
        await world.run(plan, seed=other_seed)
        for flow in plan.effects.flows:
            named = {each.line for each in flow.arguments["x"]}
            for call in world.made[flow.line]:
                arrived = set(map(int, re.findall(r"from line (\d+)", call["x"])))
                assert arrived <= named, f"seed {seed}: act on line {flow.line} got {call['x']}\n{source}"
                vetted += not named and "good" in call["x"]
    return vetted


async def test_only_allowed_values_lose_their_sources_at_an_in():
    world = World()
    found = [await vetted_arrivals(world, seed) for seed in range(200)]
    assert sum(map(bool, found)) > 20
