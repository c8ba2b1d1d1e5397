"""A plan's flow as a Mermaid flowchart."""

from __future__ import annotations

import re
from itertools import groupby
from typing import NamedTuple

from ..check.outline import Outline, Step
from ..check.report import Report
from ..errors import PlanInvalid
from ..syntax import nodes as n
from ..syntax.parser import parse
from .pieces import pieces

_WIDTH = 60
_PLAIN = (n.Action, n.Assign, n.Print, n.Yield)
_SHAPES = {"box": "[{}]", "round": "([{}])", "choice": "{{{}}}", "loop": "{{{{{}}}}}", "step": "[[{}]]"}
_SHAPES |= {"fork": "[/{}\\]", "join": "[\\{}/]"}
#: What Mermaid could take for its own syntax, for Markdown or for HTML, even inside quotes.
_SPECIAL = re.compile(r"[^\w .,=+\-/?!(){}']|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=www)\.")
#: Mermaid finds formulas, icons and `\n` even after decoding, so these places get a space of no width.
_MARKUP = re.compile(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=\\)(?=n)")


class _Way(NamedTuple):
    """An arrow that has left a node and has no head yet."""

    node: str
    label: str = ""
    arrow: str = "-->"


def flowchart(text: str) -> str:
    """Raises `PlanInvalid` for a syntax error or a faulty structure, such as a jump to no step.

    >>> print(flowchart("print 1"), end="")
    flowchart TD
      n0(["start"])
      n1["print 1"]
      n2(["end"])
      n0 --> n1
      n1 --> n2
    """
    tree = parse(text)
    outline = Outline(Report(tree.source))
    outline.read(tree)
    if errors := [found for found in outline.report.diagnostics(tree.errors) if found.severity == "error"]:
        raise PlanInvalid(errors)
    chart = _Chart(outline)
    title = next((meta.value for meta in tree.meta if meta.name == "title" and meta.value.strip()), None)
    start = chart.node("round", [], f"start: {title}" if title else "start")
    ways = chart.block(tree.body, [_Way(start)])
    chart.node("round", ways + chart.stops + chart.step_ends[0], "end")
    return "\n".join(["flowchart TD", *chart.nodes, *chart.edges, ""])


def _label(*lines: str) -> str:
    shown = []
    for line in lines:
        line = " ".join(line.split())
        line = line if len(line) <= _WIDTH else line[: _WIDTH - 1] + "…"
        line = _MARKUP.sub("\u200b", line)
        shown.append(_SPECIAL.sub(lambda found: f"#{ord(found[0])};", line))
    return '"' + "<br>".join(shown) + '"'


def _named(ways: list[_Way], word: str) -> list[_Way]:
    return [way._replace(label=f"{way.label}, {word}" if way.label else word) for way in ways]


class _Chart:
    """Each method takes the arrows that lead into a piece of the plan, and gives those that lead out of it."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.pieces = pieces(outline.report.source)
        self.index = {piece.at: index for index, piece in enumerate(self.pieces) if piece.kind != "END"}
        # Mermaid puts a node in the frame that first names it, so every edge comes after every node.
        self.nodes: list[str] = []
        self.edges: list[str] = []
        self.count = 0
        self.stops: list[_Way] = []
        #: The arrows that leave the plan, and each step around the present statement, early.
        self.step_ends: list[list[_Way]] = [[]]
        #: The `break` and the `continue` arrows of each loop around it.
        self.loops: list[dict[str, list[_Way]]] = []

    def text(self, at: int) -> str:
        """What stands from an offset to the end of its statement or header, without comments."""
        words, index = [], self.index[at]
        while (piece := self.pieces[index]).kind not in ("END", "OPEN"):
            if piece.kind != "COMMENT":
                words.append(f" {piece.text}" if piece.gap or piece.kind in ("AND", "OR") else piece.text)
            if piece.kind in ("AND", "OR", "NOT"):  # each may have been a symbol
                words.append(" ")
            index += 1
        return "".join(words)

    def declare(self, line: str) -> None:
        self.nodes.append("  " * len(self.step_ends) + line)

    def node(self, shape: str, ways: list[_Way], *lines: str, name: str = "") -> str:
        if not name:
            name, self.count = f"n{self.count}", self.count + 1
        self.declare(name + _SHAPES[shape].format(_label(*lines)))
        self.connect(ways, name)
        return name

    def connect(self, ways: list[_Way], head: str) -> None:
        for node, label, arrow in ways:
            self.edges.append(f"  {node} {arrow}|{_label(label)}| {head}" if label else f"  {node} {arrow} {head}")

    def block(self, body: tuple[n.Statement, ...], ways: list[_Way]) -> list[_Way]:
        for plain, statements in groupby(body, lambda statement: type(statement) in _PLAIN):
            if plain:
                ways = [_Way(self.node("box", ways, *(self.text(statement.at) for statement in statements)))]
            else:
                for statement in statements:
                    ways = self.statement(statement, ways)
        return ways

    def statement(self, node: n.Statement, ways: list[_Way]) -> list[_Way]:
        match node:
            case n.Block():
                return self.block(node.body, ways)
            case n.Step():
                return self.step(self.outline.steps[id(node)], ways)
            case n.If():
                return self.choice(node, ways)
            case n.While():
                return self.loop(node, ways)
            case n.Each() if not node.parallel:
                return self.loop(node, ways)
            case n.Each() | n.Parallel():
                return self.parallel(node, ways)
            case n.Jump():
                self.connect([way._replace(arrow="==>") for way in _named(ways, "jump")], self.target(node))
            case n.Return():
                self.step_ends[-1].append(_Way(self.node("box", ways, self.text(node.at))))
            case n.Fail():
                self.node("round", ways, self.text(node.at))
            case n.Exit(word="stop"):
                self.stops += _named(ways, "stop")
            case n.Exit(word="skip"):
                self.step_ends[-1] += _named(ways, "skip")
            case n.Exit():
                self.loops[-1][node.word] += _named(ways, node.word)
        return []

    def target(self, node: n.Jump | n.Step) -> str:
        return f"step{self.outline.routes[id(node)].target.number}"

    def step(self, step: Step, ways: list[_Way]) -> list[_Way]:
        name = f"step{step.number}"
        self.declare(f'subgraph frame{step.number} [" "]')
        self.step_ends.append([])
        self.node("step", ways, f"step {step.id}", *filter(str.strip, [step.desc]), name=name)
        ways = self.block(step.node.body, [_Way(name)]) + self.step_ends.pop()
        self.declare("end")
        if step.retries:
            self.connect([_Way(name, f"on error, retry={step.retries}", "-.->")], name)
        handled = _Way(name, f"{'then' if step.retries else 'on error,'} {step.then}", "-.->")
        if step.then == "jump":
            self.connect([handled], self.target(step.node))
        return [*ways, handled] if step.then == "continue" else ways

    def choice(self, node: n.If, ways: list[_Way]) -> list[_Way]:
        out: list[_Way] = []
        for arm in node.arms:
            if arm.condition is None:
                return out + self.block(arm.body, ways)
            test = self.node("choice", ways, self.text(arm.at))
            out += self.block(arm.body, [_Way(test, "yes")])
            ways = [_Way(test, "no")]
        return out + ways

    def loop(self, node: n.While | n.Each, ways: list[_Way]) -> list[_Way]:
        head = self.node("loop", ways, self.text(node.at))
        again, breaks = self.turn(node.body, _Way(head, "next"))
        self.connect(again, head)
        return [_Way(head, "done"), *breaks]

    def turn(self, body: tuple[n.Statement, ...], way: _Way) -> tuple[list[_Way], list[_Way]]:
        """The arrows that end one turn of a loop, and those that end the loop."""
        self.loops.append({"break": [], "continue": []})
        ways = self.block(body, [way])
        exits = self.loops.pop()
        return ways + exits["continue"], exits["break"]

    def parallel(self, node: n.Parallel | n.Each, ways: list[_Way]) -> list[_Way]:
        header = self.text(node.at)
        if isinstance(node, n.Each):
            fork = self.node("fork", ways, header)
            ends, _ = self.turn(node.body, _Way(fork, "each at once"))
        else:
            last = node.branches[-1].at if node.branches else len(self.outline.report.source.text)
            after_block = [self.text(option.at) for option in node.options if option.at > last][:1]
            fork = self.node("fork", ways, " ".join([header, *after_block]))
            ends = [
                way for branch in node.branches or [n.Block(0, ())] for way in self.block(branch.body, [_Way(fork)])
            ]
        return [_Way(self.node("join", ends, "all done"))]
