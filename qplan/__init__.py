"""One small, checked plan from a language model instead of tool calls turn by turn.

>>> from qplan import run_qplan_sync
>>> run_qplan_sync("math add a=2 b=3 -> sum").get("sum")
5
"""

import os

import lazy_loader

# A wheel holds `grammar` and `stdlib_modules` inside this package; a checkout holds them beside it.
if not os.path.isdir(os.path.join(__path__[0], "grammar")):
    __path__.append(os.path.dirname(__path__[0]))

# `__init__.pyi` lists the public names. Each is imported on first use, because start-up is most of a command's time.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
