"""Keeping standard output free for a command's own use."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_STDOUT = 1
_STDERR = 2


@contextmanager
def output_to_stderr() -> Iterator[int]:
    """What modules and their child processes print goes to standard error. Gives the real output's descriptor."""
    real_output = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield real_output
    finally:
        sys.stdout.flush()
        os.dup2(real_output, _STDOUT)
        os.close(real_output)
