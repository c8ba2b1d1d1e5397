"""`qplan reject`"""

from .approve import answering

command = answering("reject", "rejected", "Say no to an approval, so that the call which asked for it fails.")
