"""Structure, names, flow, shapes, arguments and effects: diagnostics, and the facts that the compiler needs.

`checker.py` runs the passes, and says what each is for.
"""
