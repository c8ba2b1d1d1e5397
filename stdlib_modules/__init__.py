"""The standard modules, one a file. Each file's `MODULE` is imported when a plan first names it."""

NAMES = (
    *("echo", "print", "sleep", "timeout", "future", "join"),
    *("math", "json", "string", "list", "date", "time", "file", "csv", "http", "html"),
    *("ai", "approve"),
)
#: Those that touch no file, host or model.
PURE = tuple(name for name in NAMES if name not in ("file", "csv", "http", "ai"))
