"""Leaving several Python loops and functions at once, which `break` alone cannot.

An exit that passes through a loop or function leaves its number in the local `go`, and is taken up again after it.
"""

from __future__ import annotations

from .writer import Code, Writer


class Frame:
    """A Python loop, or a function that holds part of a block."""

    def __init__(self, is_function: bool = False) -> None:
        self.is_function = is_function
        #: Whether any exit leaves it, or goes round it.
        self.is_left = False
        #: The exits that pass through it, by number.
        self.passing: dict[int, tuple[Frame, str]] = {}


class Exits:
    def __init__(self, w: Writer) -> None:
        self.w = w
        self._frames: list[Frame] = []
        self._numbers: dict[tuple[Frame, str], int] = {}

    def open(self, is_function: bool = False) -> Frame:
        self._frames.append(Frame(is_function))
        return self._frames[-1]

    def leave(self, target: Frame, word: str) -> Code:
        """`break` or `continue` the loop of `target`."""
        frame = self._frames[-1]
        frame.is_left = True
        if frame is target:
            return self.w.code("break" if word == "break" else "continue")
        number = self._numbers.setdefault((target, word), len(self._numbers) + 1)
        frame.passing[number] = (target, word)
        return self.w.code("return N" if frame.is_function else "go = N; break", N=number)

    def close(self) -> Code:
        """Close the innermost frame, and give the code that takes up the exits that pass through it."""
        code = []
        for number, (target, word) in self._frames.pop().passing.items():
            code += self.w.code("if go == N:\n go = 0\n LEAVE", N=number, LEAVE=self.leave(target, word))
        return code

    def close_region(self, body: Code) -> Code:
        """The body of the innermost frame, in a loop of one turn if anything leaves it early."""
        if self._frames[-1].is_left:
            body = self.w.code("while True:\n BODY\n break", BODY=body)
        return body + self.close()
