"""A plan's flow as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, assert_never

from ..check.outline import Outline
from ..check.report import Report
from ..check.step_options import StepOutline
from ..errors import PlanInvalid
from ..syntax import nodes as n
from ..syntax.parser import parse
from .pieces import pieces

_WIDTH = 60
#: What Mermaid wants before and after the label of each kind of node.
_SHAPES = {
    "box": ("[", "]"),
    "round": ("([", "])"),
    "choice": ("{", "}"),
    "loop": ("{{", "}}"),
    "step": ("[[", "]]"),
    "fork": ("[/", "\\]"),
    "join": ("[\\", "/]"),
}
#: What Mermaid could take for its own syntax, for Markdown or for HTML, even inside quotes.
_SPECIAL = re.compile(r"[^\w .,=+\-/?!(){}']|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=www)\.")
#: Mermaid finds formulas, icons and `\n` even after decoding, so these places get a space of no width.
_MARKUP = re.compile(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=\\)(?=n)")


class _Arrow(NamedTuple):
    """An arrow that has left a node and has no head yet."""

    node: str
    label: str = ""
    style: str = "-->"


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
    outline.read(tree.body)
    functions = {node: Outline(outline.report, node.name.text) for node in tree.functions}
    for node, inner in functions.items():
        inner.read(node.body)
    if errors := [found for found in outline.report.diagnostics(tree.errors) if found.severity == "error"]:
        raise PlanInvalid(errors)
    chart = _Chart(outline)
    title = next((line.value for line in tree.header if line.name == "title" and line.value.strip()), None)
    start = chart.node("round", [], f"start: {title}" if title else "start")
    arrows = chart.block(tree.body, [_Arrow(start)])
    for node, inner in functions.items():
        chart.function(node, inner)
    chart.node("round", arrows + chart.stops + chart.step_ends[0], "end")
    chart.connect_calls()
    return "\n".join(["flowchart TD", *chart.nodes, *chart.edges, ""])


def _label(*lines: str) -> str:
    shown = []
    for line in lines:
        line = " ".join(line.split())
        line = line if len(line) <= _WIDTH else line[: _WIDTH - 1] + "…"
        line = _MARKUP.sub("\u200b", line)
        shown.append(_SPECIAL.sub(lambda found: f"#{ord(found[0])};", line))
    return '"' + "<br>".join(shown) + '"'


def _named(arrows: list[_Arrow], word: str) -> list[_Arrow]:
    return [arrow._replace(label=f"{arrow.label}, {word}" if arrow.label else word) for arrow in arrows]


class _Chart:
    """Each method takes the arrows that lead into a piece of the plan, and gives those that lead out of it."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.pieces = pieces(outline.report.source)
        self.index = {piece.start: index for index, piece in enumerate(self.pieces) if piece.kind != "END"}
        # Mermaid puts a node in the frame that first names it, so every edge comes after every node.
        self.nodes: list[str] = []
        self.edges: list[str] = []
        self.count = 0
        #: What keeps the names of a function's steps apart from the others.
        self.prefix = ""
        #: The first node of each function, and the nodes that may call one, each with the name that it calls.
        self.functions: dict[str, str] = {}
        self.calls: list[tuple[str, str]] = []
        self.stops: list[_Arrow] = []
        #: The arrows that leave the plan, and each step around the present statement, early.
        self.step_ends: list[list[_Arrow]] = [[]]
        #: The `break` and the `continue` arrows of each loop around it.
        self.loops: list[dict[str, list[_Arrow]]] = []

    def text(self, node: n.Node) -> str:
        """What stands from the start of a node to the end of its statement or header, without comments."""
        words = []
        index = self.index[node.start]
        while (piece := self.pieces[index]).kind not in ("END", "OPEN"):
            if piece.kind != "COMMENT":
                words.append(f" {piece.text}" if piece.gap or piece.kind in ("AND", "OR") else piece.text)
            if piece.kind in ("AND", "OR", "NOT"):  # each may have been a symbol
                words.append(" ")
            index += 1
        return "".join(words)

    def declare(self, line: str) -> None:
        self.nodes.append("  " * len(self.step_ends) + line)

    def node(self, shape: str, arrows: list[_Arrow], *lines: str, name: str = "") -> str:
        if not name:
            name = f"n{self.count}"
            self.count += 1
        before, after = _SHAPES[shape]
        self.declare(f"{name}{before}{_label(*lines)}{after}")
        self.connect(arrows, name)
        return name

    def connect(self, arrows: list[_Arrow], head: str) -> None:
        for arrow in arrows:
            label = f"|{_label(arrow.label)}|" if arrow.label else ""
            self.edges.append(f"  {arrow.node} {arrow.style}{label} {head}")

    def block(self, body: n.Body, arrows: list[_Arrow]) -> list[_Arrow]:
        """Simple statements in a row share one box."""
        for are_simple, statements in groupby(body, lambda statement: isinstance(statement, n.Simple)):
            if are_simple:
                arrows = self.box(statements, arrows)
            else:
                for statement in statements:
                    arrows = self.statement(statement, arrows)
        return arrows

    def box(self, statements: Iterable[n.Node], arrows: list[_Arrow]) -> list[_Arrow]:
        nodes = list(statements)
        return [_Arrow(self.calling(self.node("box", arrows, *map(self.text, nodes)), nodes))]

    def calling(self, name: str, parts: Iterable[n.Node]) -> str:
        """Note what the node of this name calls."""
        for part in n.walk(parts):
            if isinstance(part, n.Action | n.FunctionCall):
                self.calls.append((name, part.module.text if isinstance(part, n.Action) else part.function))
        return name

    def function(self, node: n.Def, outline: Outline) -> None:
        self.outline = outline
        self.prefix = f"f{node.start}"
        self.declare(f'subgraph {self.prefix} [" "]')
        self.step_ends.append([])
        start = self.node("round", [], self.text(node))
        self.functions[node.name.text] = start
        arrows = self.block(node.body, [_Arrow(start)])
        self.node("round", arrows + self.step_ends[-1], f"end of {node.name.text}")
        self.step_ends.pop()
        self.declare("end")

    def connect_calls(self) -> None:
        for caller, called in dict.fromkeys(self.calls):
            if called in self.functions:
                self.connect([_Arrow(caller, "calls", "-.->")], self.functions[called])

    def statement(self, node: n.Statement, arrows: list[_Arrow]) -> list[_Arrow]:
        match node:
            case n.Simple():
                return self.box([node], arrows)
            case n.Block():
                return self.block(node.body, arrows)
            case n.Step():
                return self.step(self.outline.steps[node], arrows)
            case n.If():
                return self.choice(node, arrows)
            case n.While():
                return self.loop(node, arrows)
            case n.Each() if not node.is_parallel:
                return self.loop(node, arrows)
            case n.Each() | n.Parallel():
                return self.parallel(node, arrows)
            case n.Jump():
                self.connect([arrow._replace(style="==>") for arrow in _named(arrows, "jump")], self.target(node))
            case n.Return():
                self.step_ends[-1] += self.box([node], arrows)
            case n.Fail():
                self.calling(self.node("round", arrows, self.text(node)), [node])
            case n.Exit():
                self.leaving(node.word).extend(_named(arrows, node.word))
            case n.Invalid():
                raise AssertionError("a plan with errors cannot be drawn")
            case _:
                assert_never(node)
        return []

    def leaving(self, word: str) -> list[_Arrow]:
        """The arrows that leave by this word, from the present statement."""
        if word == "stop":
            return self.stops
        return self.step_ends[-1] if word == "skip" else self.loops[-1][word]

    def target(self, node: n.Jump | n.Step) -> str:
        return f"{self.prefix}step{self.outline.routes[node].target.number}"

    def step(self, step: StepOutline, arrows: list[_Arrow]) -> list[_Arrow]:
        name = f"{self.prefix}step{step.number}"
        self.declare(f'subgraph {self.prefix}frame{step.number} [" "]')
        self.step_ends.append([])
        self.node("step", arrows, f"step {step.id}", *filter(str.strip, [step.desc]), name=name)
        arrows = self.block(step.node.body, [_Arrow(name)]) + self.step_ends.pop()
        self.declare("end")
        if undo := step.node.undo:
            start = self.node("round", [_Arrow(name, "on a later error", "-.->")], f"undo {step.id}")
            self.block(undo.body, [_Arrow(start)])
        if step.retries:
            self.connect([_Arrow(name, f"on error, retry={step.retries}", "-.->")], name)
        handled = _Arrow(name, f"{'then' if step.retries else 'on error,'} {step.then}", "-.->")
        if step.then == "jump":
            self.connect([handled], self.target(step.node))
        return [*arrows, handled] if step.then == "continue" else arrows

    def choice(self, node: n.If, arrows: list[_Arrow]) -> list[_Arrow]:
        out: list[_Arrow] = []
        for arm in node.arms:
            if arm.condition is None:
                return out + self.block(arm.body, arrows)
            test = self.calling(self.node("choice", arrows, self.text(arm)), [arm.condition])
            out += self.block(arm.body, [_Arrow(test, "yes")])
            arrows = [_Arrow(test, "no")]
        return out + arrows

    def loop(self, node: n.While | n.Each, arrows: list[_Arrow]) -> list[_Arrow]:
        header = node.condition if isinstance(node, n.While) else node.source
        head = self.calling(self.node("loop", arrows, self.text(node)), [header])
        again, breaks = self.turn(node.body, _Arrow(head, "next"))
        self.connect(again, head)
        return [_Arrow(head, "done"), *breaks]

    def turn(self, body: n.Body, arrow: _Arrow) -> tuple[list[_Arrow], list[_Arrow]]:
        """The arrows that end one turn of a loop, and those that end the loop."""
        self.loops.append({"break": [], "continue": []})
        arrows = self.block(body, [arrow])
        exits = self.loops.pop()
        return arrows + exits["continue"], exits["break"]

    def parallel(self, node: n.Parallel | n.Each, arrows: list[_Arrow]) -> list[_Arrow]:
        header = self.text(node)
        if isinstance(node, n.Each):
            fork = self.calling(self.node("fork", arrows, header), [node.source])
            ends, _ = self.turn(node.body, _Arrow(fork, "each at once"))
        else:
            after_block = [each for each in node.options if node.branches and each.start > node.branches[-1].start]
            if after_block:
                header += " " + self.text(after_block[0])
            fork = self.node("fork", arrows, header)
            bodies = [branch.body for branch in node.branches] or [()]
            ends = [arrow for body in bodies for arrow in self.block(body, [_Arrow(fork)])]
        return [_Arrow(self.node("join", ends, "all done"))]
