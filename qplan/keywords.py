"""The words of the language. The lexer, the registry, the formatter and the planner all read them here."""

from __future__ import annotations

from typing import NamedTuple


class Starter(NamedTuple):
    """A word that starts a statement."""

    #: Its terminal in `grammar/qplan.lark`.
    terminal: str
    #: How the statement is written, for hints. None if it is the word alone.
    form: str | None = None
    has_block: bool = False
    #: Whether it reads `name=value` as an argument or option.
    takes_arguments: bool = False
    #: Whether a module may have this id. A plan then calls the module by naming an argument: `stop server="a"`.
    may_name_module: bool = False


STARTERS = {
    "if": Starter("IF", "if condition { … } else { … }", has_block=True),
    "while": Starter("WHILE", "while condition { … }", has_block=True),
    "each": Starter("EACH", "each item in list { … }", has_block=True, takes_arguments=True),
    "parallel": Starter("PARALLEL", "parallel concurrency=4 { … }", has_block=True, takes_arguments=True),
    "step": Starter("STEP", 'step id="name" { … }', has_block=True, takes_arguments=True),
    "var": Starter("VAR", "var value -> name"),
    "set": Starter("SET", "set name = value"),
    "print": Starter("PRINT", 'print "text", value', takes_arguments=True, may_name_module=True),
    "return": Starter("RETURN", "return name=value", takes_arguments=True),
    "jump": Starter("JUMP", 'jump to="id"', takes_arguments=True),
    "fail": Starter("FAIL", 'fail "message" code="name"', takes_arguments=True, may_name_module=True),
    "yield": Starter("YIELD", "yield value", may_name_module=True),
    "async": Starter("ASYNC", "async module name=value … -> future", may_name_module=True),
    "break": Starter("EXIT"),
    "continue": Starter("EXIT"),
    "skip": Starter("EXIT", may_name_module=True),
    "stop": Starter("EXIT", may_name_module=True),
}

#: The words that cannot name a variable, with their terminals.
RESERVED = {
    "if": "IF",
    "else": "ELSE",
    "while": "WHILE",
    "each": "EACH",
    "in": "IN",
    "and": "AND",
    "or": "OR",
    "not": "NOT",
    "exists": "EXISTS",
    "not_exists": "EXISTS",
    "break": "EXIT",
    "continue": "EXIT",
}

CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}


def hides_module(module_id: str, needs_argument: bool) -> bool:
    """Whether a call of a module with this id could be read as a statement of the language.

    `needs_argument` says that every call of the module names an argument.

    >>> hides_module("Set", True), hides_module("stop", False), hides_module("stop", True)
    (True, True, False)
    """
    word = module_id.lower()
    starter = STARTERS.get(word)
    if starter is None:
        return word in RESERVED
    is_whole_statement = starter.form is None
    return not starter.may_name_module or (is_whole_statement and not needs_argument)
