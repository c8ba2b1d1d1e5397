"""The decoding grammar: one layout of the language, narrowed to a registry's modules, arguments and enums.

llguidance's lexer takes the longest token and never backs up. So a space belongs to the word after it (" and ",
" path="), and no token is the start of another that could stand in the same place and go on differently.
"""

from __future__ import annotations

import string
from collections.abc import Collection, Iterable
from itertools import groupby

from ..errors import QPlanError
from ..keywords import CONSTANTS, RESERVED, STARTERS
from ..modules.description import Module, Parameter
from ..modules.registry import ModuleRegistry
from ..values import FUNCTIONS
from .ebnf import Chars, Part, Ref, Syntax, either, many, maybe, renamed, write
from .signatures import spell_name, spell_value, spell_word

_WORD_CHARACTERS = string.digits + string.ascii_uppercase + "_" + string.ascii_lowercase
_LETTER = Chars("[0-9A-Z_a-z]")
#: Words that start a statement only before certain others.
_OTHER_STARTERS = ("def", "function", "for", "let", "const", "elif")
_DIGIT = Chars("[0-9]")

# The tokens and the rules that several others refer to.
NAME, NL, INTEGER, STRING, FIELD = map(Ref, ("NAME", "NL", "INTEGER", "STRING", "FIELD"))
statement, block, expr, logic, path = map(Ref, ("statement", "block", "expr", "logic", "path"))


def decoding_grammar(registry: ModuleRegistry | None = None, syntax: Syntax = "lark") -> str:
    """A grammar for constrained decoding. Every text that it allows parses, and calls only what the registry has,
    unless it starts with a `def`.

    >>> decoding_grammar(syntax="gbnf").startswith("root ::=")
    True
    """
    if syntax not in ("lark", "gbnf"):
        raise QPlanError(f"there is no grammar syntax {syntax!r}: use 'lark' or 'gbnf'")
    return write(grammar_rules(ModuleRegistry() if registry is None else registry), syntax)


def grammar_rules(registry: ModuleRegistry) -> dict[str, Part]:
    modules = [
        module
        for module in registry.descriptions()
        if not module.exclude_in_prompt and module.id.lower() not in (*STARTERS, *RESERVED)
    ]
    calls = {f"module{number}": _call(module) for number, module in enumerate(modules, 1)}
    action: dict[str, Part] = {"action": (maybe("async "), either(*map(Ref, calls)), maybe(" -> ", NAME))}
    rules = _statements(bool(calls)) | (action if calls else {}) | calls | _expressions()
    return rules | _with_functions(rules, [module.id for module in modules]) | _tokens()


def _with_functions(rules: dict[str, Part], module_ids: list[str]) -> dict[str, Part]:
    """The rules for a plan that starts with a `def`.

    No grammar can know the names that a plan defines, so such a plan may call any. Other plans stay narrow.
    """
    copied = {name: f"own_{name}" for name in rules if name not in ("start", "plan")}
    own = {copy: renamed(rules[name], copied) for name, copy in copied.items()}
    own_statement = Ref("own_statement")
    own_expr = Ref("own_expr")
    named = (NAME, "=", own_expr)
    in_parentheses = either((own_expr, many(", ", own_expr), many(", ", *named)), (*named, many(", ", *named)))
    parameter = (NAME, maybe("=", either(Ref("NUMBER"), STRING, "true", "false", "null", ("[", "]"), ("{", "}"))))
    definition = ("def ", Ref("OWN_FUNCTION"), maybe(*parameter, many(", ", *parameter)), ")", Ref("own_block"))
    call = (Ref("OWN_NAME"), many(Ref("ARGUMENT"), own_expr), maybe(" -> ", NAME))
    call_in_expression = (Ref("OWN_FUNCTION"), maybe(in_parentheses), ")", many(FIELD))
    taken = {*STARTERS, *RESERVED, *CONSTANTS, *_OTHER_STARTERS, *FUNCTIONS, *filter(str.isidentifier, module_ids)}
    return own | {
        "own_statement": either(own["own_statement"], call),
        "own_operand": either(own["own_operand"], call_in_expression),
        "functions": (many(*definition, NL, least=1), own_statement, many(NL, own_statement)),
        "OWN_NAME": _other_than({word.lower() for word in taken if word.isascii()}, string.ascii_lowercase + "_"),
        "OWN_FUNCTION": (Ref("OWN_NAME"), "("),
    }


def _call(module: Module) -> Part:
    """Arguments come in the order of the listing, so none is repeated and none that is required is left out."""
    forms: list[Part] = []
    for word, operation in module.operations.items():
        parts: list[Part] = [] if word is None else [f" {spell_word(word)}"]
        if not module.words and module.op_key:
            parts.append(maybe(Ref("OPERATION")))
        parts += map(_argument, operation.parameters.values())
        parts += [many(Ref("ARGUMENT"), expr)] if operation.extra else []
        forms.append(tuple(parts))
    written = [form for form in forms if form]
    if not written:
        return module.id
    return module.id, either(*written) if len(written) == len(forms) else maybe(either(*written))


def _argument(parameter: Parameter) -> Part:
    listed = parameter.choices and not any(isinstance(choice, list | dict) for choice in parameter.choices)
    value = either(*map(spell_value, parameter.choices), path) if listed else expr
    named = (f" {spell_name(parameter.name)}=", value)
    return named if parameter.required else maybe(*named)


def _statements(has_actions: bool) -> dict[str, Part]:
    collects = maybe(" -> ", NAME)
    options = (maybe(" concurrency=", INTEGER), maybe(" ignoreErrors=true"))
    each_options = (*options, maybe(" errors=", NAME))
    code = either(INTEGER, STRING)
    named = (NAME, "=", expr, many(either((", ", NAME, "="), Ref("ARGUMENT")), expr))
    step_id = ('"', NAME, '"')
    ending = either("continue", ("jump=", NAME))
    policy = either("fail", ending, ("retry=", INTEGER, maybe(",", ending)))
    step_options = (
        maybe(" onError=", '"', policy, '"'),
        maybe(" retryOn=[", code, many(", ", code), "]"),
        maybe(" backoff=", INTEGER),
        maybe(" timeout=", INTEGER),
        maybe(" repeat=true"),
    )
    return {
        "start": either(("```qplan\n", Ref("plan"), NL, "```"), (Ref("plan"), maybe(NL))),
        "plan": either(
            (
                maybe("@look", NL),
                maybe("@title ", STRING, NL),
                either((statement, many(NL, statement)), Ref("functions")),
            ),
            (either("@ask ", "@cannot "), STRING),
        ),
        "block": either((" {", NL, many(statement, NL, least=1), "}"), (" { ", statement, " }")),
        "statement": either(
            *[Ref("action")] * has_actions,
            ("set ", path, either(" = ", " += ", " -= "), expr),
            ("var ", expr, " -> ", NAME),
            ("print ", expr, many(", ", expr)),
            ("if ", expr, block, many(" else", " if ", expr, block), maybe(" else", block)),
            ("while ", expr, block),
            ("each ", Ref("names"), " in ", expr, collects, block),
            ("parallel", either((" each ", Ref("names"), " in ", expr, *each_options, collects), options), block),
            ("step id=", *step_id, maybe(" desc=", STRING), *step_options, block, maybe(" undo", block)),
            ("jump to=", *step_id),
            ("return ", either(expr, named)),
            ("yield ", expr),
            ("fail ", expr, maybe(" code=", code)),
            *("break", "continue", "skip", "stop"),
        ),
        "names": either((NAME, maybe(", ", NAME)), ("(", NAME, ", ", NAME, ")"), ("[", NAME, many(", ", NAME), "]")),
    }


def _expressions() -> dict[str, Part]:
    """Precedence is the parser's business, so a chain of operators is flat here."""
    comparison, total, operand, entry = map(Ref, ("comparison", "total", "operand", "entry"))
    clauses = many(" for ", Ref("names"), " in ", logic, maybe(" if ", logic), least=1)
    comma = (",", either(" ", NL))
    to_end = (":", maybe(expr))
    suffixes = many(either(FIELD, ("[", either((expr, maybe(*to_end)), to_end), "]")))

    def listed(item: Part) -> Part:
        return maybe(maybe(NL), item, maybe(either(clauses, many(*comma, item, least=1))), maybe(NL))

    return {
        "expr": (logic, maybe(" if ", logic, " else ", expr)),
        "logic": (comparison, many(either(" and ", " or "), comparison)),
        "comparison": (maybe("not "), total, maybe(Ref("COMPARES"), total)),
        "total": (maybe("-"), operand, many(Ref("OPERATOR"), maybe("-"), operand)),
        "operand": either(
            (either(NAME, (Ref("FUNCTION"), expr, many(", ", expr), ")"), ("(", expr, ")")), suffixes),
            *(Ref("NUMBER"), "true", "false", "null", STRING),
            (Ref("TEXT_HEAD"), expr, many(Ref("TEXT_MIDDLE"), expr), Ref("TEXT_TAIL")),
            ("[", listed(expr), "]"),
            ("{", listed(entry), "}"),
        ),
        "entry": (expr, ": ", expr),
        "path": (NAME, many(either(FIELD, ("[", expr, "]")))),
    }


def _tokens() -> dict[str, Part]:
    word = (Chars("[A-Z_a-z]"), many(_LETTER))
    # `\u` is left out, since half of a surrogate pair is an error.
    escape = ("\\", Chars(r"[^u\x00-\x1f]"))
    after_dollar = (many("$", least=1), either(Chars(r'[^"$\\{\x00-\x1f]'), escape))
    text = (many(Ref("CHARACTER")), many("$"))
    return {
        "NAME": _other_than({*RESERVED, *CONSTANTS}, string.ascii_lowercase + "_"),
        "FIELD": (".", *word),
        "OPERATION": (" ", *word),
        "ARGUMENT": (" ", *word, "="),
        "FUNCTION": (either(*FUNCTIONS), "("),
        "COMPARES": either(" == ", " != ", " < ", " <= ", " > ", " >= ", " in ", " not in "),
        "OPERATOR": either(" + ", " - ", " * ", " / ", " % ", " ?? "),
        "INTEGER": many(_DIGIT, least=1, most=9),
        "NUMBER": (many(_DIGIT, least=1, most=20), maybe(".", many(_DIGIT, least=1, most=20))),
        "CHARACTER": either(Chars(r'[^"$\\\x00-\x1f]'), escape, after_dollar),
        "STRING": ('"', *text, '"'),
        "TEXT_HEAD": ('"', *text, "${"),
        "TEXT_MIDDLE": ("}", *text, "${"),
        "TEXT_TAIL": ("}", *text, '"'),
        "NL": (many("\n", least=1, most=2), many(" ", most=32)),
    }


def _other_than(words: Collection[str], first: str = _WORD_CHARACTERS) -> Part:
    """A word that is none of these, in any letter case. Neither syntax can say "not", so this spells out the rest."""
    heads = sorted({word[0] for word in words if word})
    options: list[Part] = [(_class(each for each in first if each.lower() not in heads), many(_LETTER))]
    for head in heads:
        tails = {word[1:] for word in words if word.startswith(head)}
        rest = _other_than(tails)
        options.append((_class(each for each in first if each.lower() == head), rest if "" in tails else maybe(rest)))
    return either(*options)


def _class(characters: Iterable[str]) -> Chars:
    runs = [[code for _, code in run] for _, run in groupby(enumerate(sorted(map(ord, characters))), _offset)]
    return Chars("[" + "".join(chr(run[0]) + (f"-{chr(run[-1])}" if run[1:] else "") for run in runs) + "]")


def _offset(numbered: tuple[int, int]) -> int:
    return numbered[1] - numbered[0]
