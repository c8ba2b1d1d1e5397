"""The standard modules, one a file. Each file's `MODULE` is imported when a plan first names it."""

NAMES = (
    *("echo", "print", "sleep", "timeout", "future", "join"),
    *("math", "json", "string", "list", "date", "time", "file", "csv", "jsonl", "xlsx", "http", "html"),
    *("ai", "approve"),
)
#: Those that touch no file, host or model.
PURE = tuple(name for name in NAMES if name not in ("file", "csv", "jsonl", "xlsx", "http", "ai"))

#: What a prompt leaves out, since the language or another operation does it: operations by their word, the values of
#: an argument as `name=value`, a module's description as "description", and all of it as "*". The modules here are
#: also listed without their usage.
LEFT_OUT = {
    "echo": "*",
    "join": "*",
    "time": "*",
    "sleep": "",
    "approve": "",
    "math": "description add sub mul div mod sum avg min max round",
    "json": "description get set keys values entries",
    "string": "lower upper trim replace split join includes length substring startsWith endsWith",
    "list": "slice",
    "jsonl": "description",
    "xlsx": "",
    "date": "now iso " + " ".join(f"format={name}" for name in ("ms", "sec", "s", "epochs", "local", "object")),
    "html": "description body tag tags",
}
