"""A checked tree to Python code objects, by way of Python's `ast`.

Throughout, `w` is the `Writer`. Code is written as snippets of Python in which a name in capitals is a hole; the other
names are those of `runtime/namespace.py`.
"""
