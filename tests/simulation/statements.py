"""The statements of generated plans. `lines()` writes one as text, and `run(model)` says what it means.

A value is a number or the name of a variable, which counts as 0 while it is unset. Durations are in seconds.
"""

from dataclasses import dataclass

from .model import Break, Continue, Failure, Hung, Jumped, Skip, Stop, error_name
from .world import Request

#: Longer than any timeout.
FOREVER = 1_000_000


def text_of(body):
    return "\n".join(line for statement in body for line in statement.lines())


def source_of(body):
    """The text of a block, and after it the functions that it calls."""
    definitions = [line for each in walk(body) if type(each) is Function for line in each.definition()]
    return "\n".join([text_of(body), *definitions])


def walk(body):
    for statement in body:
        yield statement
        yield from walk((*getattr(statement, "body", ()), *getattr(statement, "undo", ())))


def _value(value):
    return f"({value} ?? 0)" if type(value) is str else str(value)


def _list(values):
    return f"[{', '.join(map(str, values))}]"


def _ordered(items, order):
    if type(order) is str:
        return f"({_list(items[::-1])} if {_value(order)} % 2 else {_list(items)})"
    items = _in_order(items, order)
    return f"range({items.start}, {items.stop}, {items.step})" if type(items) is range else _list(items)


def _in_order(items, order):
    return items[::-1] if order % 2 else items


def _block(header, body, *last):
    return [f"{header} {{".lstrip(), *(f"  {line}" for line in [*text_of(body).splitlines(), *last]), "}"]


def _ways_out(body):
    """The keywords with which a block can be left, and the steps outside it that it can jump to."""
    ways = set()
    for statement in body:
        inner = _ways_out(getattr(statement, "body", ()))
        match statement:
            case Leave(keyword=way) | Jump(target=way):
                ways.add(way)
            case Loop():
                ways |= inner - {"break", "continue"}
            case Step():
                ways |= (inner - {"skip"}) | set(statement.ending.split("jump=")[1:])
            case _:
                ways |= inner
    return {way for way in ways if not any(statement.leads_to(way) for statement in body)}


class Statement:
    def leads_to(self, step_id):
        """Whether a jump to that step goes to this statement, or into it."""
        return False


@dataclass(frozen=True)
class Call(Statement):
    tool: str
    at: int
    account: tuple
    turn: tuple
    n: int | str
    does: str
    #: Whether the tool asks for approval before it acts.
    asks: bool = False

    @property
    def name(self):
        return f"v{self.at}"

    def action(self):
        turn = f" turn={_list(self.turn)}" if self.turn else ""
        does = f' does="{self.does}"' if self.does != "ok" else ""
        asks = " asks=true" if self.asks else ""
        return f"{self.tool} at={self.at} account={_list(self.account)}{turn} n={_value(self.n)}{does}{asks}"

    def request(self, model):
        account, turn = (tuple(map(model.value, values)) for values in (self.account, self.turn))
        return Request(self.tool, self.at, account, turn, model.value(self.n), self.does)

    def lines(self):
        return [f"{self.action()} -> {self.name}"]

    def run(self, model):
        model.variables[self.name] = model.call(self.request(model), self.asks)


@dataclass(frozen=True)
class Start(Statement):
    call: Call

    def lines(self):
        keyword = "" if self.call.tool == "later" else "async "
        return [f"{keyword}{self.call.action()} -> f{self.call.at}"]

    def run(self, model):
        model.variables[f"f{self.call.at}"] = model.start(self.call.request(model))


@dataclass(frozen=True)
class Join(Statement):
    at: int

    def lines(self):
        return [f"join futures=[f{self.at}] -> joined{self.at}", f"set v{self.at} = joined{self.at}[0]"]

    def run(self, model):
        model.variables[f"v{self.at}"] = model.join(model.variables[f"f{self.at}"])


@dataclass(frozen=True)
class Approve(Statement):
    at: int
    #: The person does as the question says.
    answer: str

    def lines(self):
        return [f'approve message="{self.answer}" data={self.at}']

    def run(self, model):
        model.ask(self.at)
        if self.answer == "no":
            raise Failure("rejected", retry=False)


@dataclass(frozen=True)
class Sleep(Statement):
    seconds: float

    def lines(self):
        return [f"sleep ms={round(self.seconds * 1000)}"]

    def run(self, model):
        if self.seconds == FOREVER:
            raise Hung
        model.spend(self.seconds)


@dataclass(frozen=True)
class Print(Statement):
    at: int
    value: int | str

    def lines(self):
        return [f"print {self.at}, {_value(self.value)}"]

    def run(self, model):
        model.printed.append(f"{self.at} {model.value(self.value)}")


@dataclass(frozen=True)
class Set(Statement):
    name: str
    value: int | str
    plus: int = 0

    def lines(self):
        return [f"set {self.name} = {_value(self.value)} + {self.plus}"]

    def run(self, model):
        model.variables[self.name] = model.value(self.value) + self.plus


@dataclass(frozen=True)
class Fail(Statement):
    def lines(self):
        return ['fail "not good enough"']

    def run(self, model):
        raise model.own_failure()


@dataclass(frozen=True)
class Leave(Statement):
    keyword: str

    def lines(self):
        return [self.keyword]

    def run(self, model):
        raise {"break": Break, "continue": Continue, "skip": Skip, "stop": Stop}[self.keyword]


@dataclass(frozen=True)
class Jump(Statement):
    target: str

    def lines(self):
        return [f'jump to="{self.target}"']

    def run(self, model):
        raise Jumped(self.target)


@dataclass(frozen=True)
class If(Statement):
    """Runs its body if the value is even."""

    value: int | str
    body: tuple

    def lines(self):
        return _block(f"if {_value(self.value)} % 2 == 0", self.body)

    def run(self, model):
        if model.value(self.value) % 2 == 0:
            model.run(self.body)


@dataclass(frozen=True)
class Turn(Statement):
    """The body of a loop that is made of jumps. Something before it counts the turns in the variable `name`."""

    name: str
    times: int
    body: tuple

    def lines(self):
        return _block(f"if {self.name} <= {self.times}", self.body)

    def run(self, model):
        if model.value(self.name) <= self.times:
            model.run(self.body)


@dataclass(frozen=True)
class Loop(Statement):
    keyword: str
    name: str
    times: int
    body: tuple
    #: An `each` goes backward while this is odd, as it does over a list that a later try reads in another order.
    order: int | str = 0

    def lines(self):
        if self.keyword == "each":
            return _block(f"each {self.name} in {_ordered(range(1, self.times + 1), self.order)}", self.body)
        counting = Set(self.name, self.name, 1)
        return [f"set {self.name} = 0", *_block(f"while {self.name} < {self.times}", (counting, *self.body))]

    def run(self, model):
        # In any other loop, equal calls are matched in their order.
        has_places = self.keyword == "each" and not _ways_out(self.body) - {"continue", "stop"}
        for turn in _in_order(range(1, self.times + 1), model.value(self.order)):
            model.variables[self.name] = turn
            try:
                with model.in_turn(turn if has_places else None):
                    model.run(self.body)
            except Continue:
                pass
            except Break:
                break


@dataclass(frozen=True)
class Step(Statement):
    id: str
    body: tuple
    retries: int = 0
    #: "fail", "continue", or "jump=" and a step.
    ending: str = "fail"
    repeat: bool = False
    backoff: float = 0
    timeout: float | None = None
    undo: tuple = ()

    def leads_to(self, step_id):
        return self.id == step_id or any(statement.leads_to(step_id) for statement in self.body)

    def lines(self):
        policy = [f"retry={self.retries}"] * bool(self.retries) + [self.ending] * (self.ending != "fail")
        options = {
            "onError": policy and f'"{",".join(policy)}"',
            "backoff": self.retries and str(round(self.backoff * 1000)),
            "repeat": self.repeat and "true",
            "timeout": self.timeout and round(self.timeout * 1000),
        }
        written = "".join(f" {name}={value}" for name, value in options.items() if value)
        lines = _block(f'step id="{self.id}"{written}', self.body)
        return lines[:-1] + _block("} undo", self.undo) if self.undo else lines

    def run(self, model, entry=None):
        """`entry` is the step inside this one at which a jump enters it."""
        model.variables[f"{self.id}.error"] = None
        mark = len(model.completions)
        try:
            model.try_step(self, entry)
        except Skip:
            pass
        except Failure as failure:
            if self.ending == "fail":
                raise
            model.undo_since(mark, failure)
            model.variables[f"{self.id}.error"] = error_name(failure.code)
            if self.ending != "continue":
                raise Jumped(self.ending.removeprefix("jump=")) from None


@dataclass(frozen=True)
class Branch(Statement):
    body: tuple

    def lines(self):
        return _block("", self.body)

    def run(self, model):
        model.run(self.body)

    @property
    def delay(self):
        """How long it waits before it does anything."""
        return self.body[0].seconds if self.body and type(self.body[0]) is Sleep else 0


@dataclass(frozen=True)
class Function(Statement):
    """One or two calls of a function of its own. Sets `v<at>` to what that has in the variable `returns`."""

    at: int
    #: The variables that it is given, under their own names.
    parameters: tuple[str, ...]
    body: tuple
    returns: int | str
    #: With this, an earlier call is made if it is even.
    also_if: int | str | None = None

    def definition(self):
        return _block(f"def fn{self.at}({', '.join(self.parameters)})", self.body, f"return {_value(self.returns)}")

    def lines(self):
        arguments = "".join(f" {name}={_value(name)}" for name in self.parameters)
        call = f"fn{self.at}{arguments} -> v{self.at}"
        return [call] if self.also_if is None else [f"if {_value(self.also_if)} % 2 == 0 {{ {call} }}", call]

    def run(self, model):
        outer = model.variables
        is_twice = self.also_if is not None and model.value(self.also_if) % 2 == 0
        for call in ("earlier", "last") if is_twice else ("last",):
            model.variables = {name: model.value(name) for name in self.parameters}
            try:
                with model.in_turn(call):
                    model.run(self.body)
                outer[f"v{self.at}"] = model.value(self.returns)
            finally:
                model.variables = outer


def _parallel_options(statement):
    concurrency = f" concurrency={statement.concurrency}" if statement.concurrency else ""
    return concurrency + " ignoreErrors=true" * statement.ignores_errors


@dataclass(frozen=True)
class Parallel(Statement):
    body: tuple[Branch, ...]
    ignores_errors: bool = False
    concurrency: int | None = None

    def lines(self):
        return _block(f"parallel{_parallel_options(self)}", self.body)

    def run(self, model):
        model.fan_out(self, [(branch, {}) for branch in self.body], keeps_variables=True)


@dataclass(frozen=True)
class ParallelEach(Statement):
    """Sets `v<at>` to the sum of what its branches have in the variable `yields`."""

    at: int
    items: tuple[int, ...]
    body: tuple
    yields: int | str
    ignores_errors: bool = False
    concurrency: int | None = None
    order: int | str = 0

    def lines(self):
        items = _ordered(self.items, self.order)
        header = f"parallel each item{self.at} in {items}{_parallel_options(self)} -> all{self.at}"
        return [*_block(header, self.body, f"yield {_value(self.yields)}"), f"set v{self.at} = sum(all{self.at})"]

    def run(self, model):
        branches = [(Branch(self.body), {f"item{self.at}": item}) for item in self.items]
        succeeded = model.fan_out(self, branches, keeps_variables=False)
        model.variables[f"v{self.at}"] = sum(model.value(self.yields, variables) for variables in succeeded)
