"""`python -m qplan`"""

from .cli import main

main(prog_name="qplan")
