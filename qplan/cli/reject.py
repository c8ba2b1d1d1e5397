"""`qplan reject`"""

from .approve import answer_command

command = answer_command("reject", "rejected", "Say no to an approval, so that the call which asked for it fails.")
