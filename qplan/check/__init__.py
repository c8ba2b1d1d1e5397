"""Names, flow, shapes, arguments and effects: diagnostics, and the facts that the compiler needs."""
