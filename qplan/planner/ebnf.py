"""A grammar as data, and its two spellings: Lark for llguidance, GBNF for llama.cpp."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Syntax = Literal["lark", "gbnf"]


@dataclass(frozen=True)
class Ref:
    """Another rule. One with an upper-case name is a token: it is not recursive, and never empty."""

    name: str


@dataclass(frozen=True)
class Chars:
    """One character of a class such as `[a-z]`."""

    pattern: str


@dataclass(frozen=True)
class Choice:
    options: tuple[Part, ...]


@dataclass(frozen=True)
class Repeat:
    part: Part
    least: int
    most: int | None


#: Text stands for itself, and a tuple for its parts in order.
Part = str | Ref | Chars | Choice | Repeat | tuple["Part", ...]


def either(*options: Part) -> Part:
    return options[0] if len(options) == 1 else Choice(options)


def maybe(*parts: Part) -> Repeat:
    return Repeat(parts, 0, 1)


def many(*parts: Part, least: int = 0, most: int | None = None) -> Repeat:
    return Repeat(parts, least, most)


def renamed(part: Part, names: Mapping[str, str]) -> Part:
    """A copy that refers to other rules."""
    match part:
        case Ref(name):
            return Ref(names.get(name, name))
        case Choice(options):
            return Choice(tuple(renamed(each, names) for each in options))
        case Repeat(inner, least, most):
            return Repeat(renamed(inner, names), least, most)
        case tuple():
            return tuple(renamed(each, names) for each in part)
        case _:
            return part


def write(rules: Mapping[str, Part], syntax: Syntax) -> str:
    """The text of a grammar whose first rule is "start".

    >>> write({"start": ("a", maybe(Ref("DIGIT")))}, "lark"), write({"start": many("a", least=1)}, "gbnf")
    ('start: "a" DIGIT?\\n', 'root ::= "a"+\\n')
    """
    defines = ":" if syntax == "lark" else " ::="
    return "".join(f"{_name(name, syntax)}{defines} {_spell(part, syntax, 0)}\n" for name, part in rules.items())


def _name(name: str, syntax: Syntax) -> str:
    # llama.cpp drops a whole grammar, without a word, for one underscore in a name.
    return name if syntax == "lark" else "root" if name == "start" else name.lower().replace("_", "-")


def _spell(part: Part, syntax: Syntax, binding: int) -> str:
    """`binding` is 0 for a whole rule, 1 inside a sequence, and 2 under a repeat."""
    match part:
        case str():
            escapes = {code: f"\\u{code:04x}" for code in range(32)} | {10: "\\n", 34: '\\"', 92: "\\\\"}
            return f'"{part.translate(escapes)}"'
        case Ref(name):
            return _name(name, syntax)
        case Chars(pattern):
            return f"/{pattern}/" if syntax == "lark" else pattern
        case Choice(options):
            text = " | ".join(_spell(option, syntax, 1) for option in options)
            loosest = 0
        case Repeat(inner, least, most):
            bounds = f"~{least}..{most}" if syntax == "lark" else f"{{{least},{most}}}"
            sign = {(0, 1): "?", (0, None): "*", (1, None): "+"}.get((least, most), bounds)
            text = _spell(inner, syntax, 2) + sign
            loosest = 1
        case _ if len(part) == 1:
            return _spell(part[0], syntax, binding)
        case _:
            text = " ".join(_spell(each, syntax, 1) for each in part if each != ())
            loosest = 1
    return f"({text})" if binding > loosest else text
