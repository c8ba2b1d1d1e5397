"""What to write in place of the words that models bring from other languages."""

from __future__ import annotations

from ..keywords import STARTERS
from ..spelling import closest
from ..values.builtins import FUNCTIONS
from .known_modules import KnownModules

_COMPREHENSION = "write a comprehension: [x.name for x in xs if x.ok]"
_POLICY = 'put the statements in `step id="s" onError="continue" { … }`, then read s.error'
_LOOP = "write `each item in list { … }` or `each i in range(n) { … }`"
DEF_FORM = "def name(a, b=1) { … }"

#: By the name, in lower case, of a function or method of another language.
_FOREIGN_FUNCTIONS = {
    **dict.fromkeys(("touppercase", "toupper"), "write upper(s)"),
    **dict.fromkeys(("tolowercase", "tolower"), "write lower(s)"),
    **dict.fromkeys(("strip", "lstrip", "rstrip"), "write trim(s)"),
    **dict.fromkeys(("append", "push", "add"), "write `set xs += [item]`"),
    **dict.fromkeys(("extend", "concat", "update", "merge"), "write `a + b`"),
    **dict.fromkeys(("includes", "contains", "has", "indexof"), "write `item in xs`"),
    **dict.fromkeys(("map", "filter", "find", "foreach", "reduce", "list", "some", "every"), _COMPREHENSION),
    **dict.fromkeys(("length", "size", "count"), "write len(x)"),
    **dict.fromkeys(("int", "parseint", "trunc"), "write floor(number(x))"),
    **dict.fromkeys(("float", "parsefloat"), "write number(x)"),
    **dict.fromkeys(("tostring", "string", "stringify", "dumps", "text"), "write str(x)"),
    **dict.fromkeys(("slice", "substring", "substr", "pop"), "write x[start:end] or x[-1]"),
    **dict.fromkeys(("sort", "sortby"), "write sorted(xs)"),
    "mean": "write avg(xs)",
    "get": "write `o[key] ?? default`",
    "items": "write entries(o)",
    "tofixed": "write fixed(x, digits)",
    "format": 'write "${x}" or fixed(x, digits)',
    "enumerate": "write `each (item, index) in xs`, the item first",
    "set": "write unique(xs)",
    "replaceall": "write replace(s, old, new)",
}
#: Those that take a module here: the operation to look for, and the hint to give if some module has it.
_FOREIGN_OPERATIONS = {
    **dict.fromkeys(("sort", "sortby"), ("sort", "write sorted(xs), or `{call}`")),
    **dict.fromkeys(("reverse", "reversed"), ("reverse", "write `{call}`")),
    **dict.fromkeys(("now", "today"), ("now", "write `{call}`")),
    "pow": ("pow", "write `{call}`"),
    "sqrt": ("pow", "write `{call}`, with the power 0.5"),
}
#: By the word that starts a statement in another language.
FOREIGN_STATEMENTS = {
    **dict.fromkeys(("try", "catch", "except", "finally"), _POLICY),
    **dict.fromkeys(("throw", "raise"), 'write `fail "message"`'),
    **dict.fromkeys(("for", "foreach", "loop", "repeat", "do"), _LOOP),
    **dict.fromkeys(("import", "from"), "a plan imports nothing: call the modules directly"),
    **dict.fromkeys(("def", "function", "func", "fn", "lambda"), f"write `{DEF_FORM}`"),
    **dict.fromkeys(("switch", "match", "case", "elif", "elseif"), "write `if c { … } else if d { … }`"),
    **dict.fromkeys(("let", "const"), "write `set name = value`"),
    **dict.fromkeys(("undo", "rollback", "compensate"), 'write it after a step: `step id="s" { … } undo { … }`'),
    "await": "a call is awaited as it is: write `module name=value -> result`",
    "goto": 'write `jump to="id"`',
}


def statement_hint(word: str) -> str | None:
    """What to write for a keyword, for a word that starts a statement in another language, or for a typo of either."""
    lower = word.lower()
    if lower in STARTERS and STARTERS[lower].form:
        return f"the form is `{STARTERS[lower].form}`"
    if lower in FOREIGN_STATEMENTS:
        return FOREIGN_STATEMENTS[lower]
    # A typo keeps its first letter: `mail` is no attempt at `fail`, nor `get` at `set`.
    keyword = closest(word, [starter for starter in STARTERS if starter[0] == lower[0]])
    return f"did you mean '{keyword}'?" if keyword else None


def function_hint(name: str, modules: KnownModules) -> str | None:
    """What to write for a built-in function in any letter case, or for a function of another language."""
    for function in FUNCTIONS.values():
        if function.name.lower() == name.lower():
            return f"write {function.form}"
    return foreign_function_hint(name.lower(), modules)


def foreign_function_hint(name: str, modules: KnownModules) -> str | None:
    if name in _FOREIGN_OPERATIONS:
        operation, hint = _FOREIGN_OPERATIONS[name]
        if call := modules.call_of(operation):
            return hint.format(call=call)
    return _FOREIGN_FUNCTIONS.get(name)
