"""Gives a run that has a reviewer what the checker and the compiler know of its plan."""

from __future__ import annotations

from dataclasses import replace

from .compile.look_ahead import compile_look_ahead
from .compile.program import Program
from .prepared import Prepared
from .runtime.preparation import Preparation
from .runtime.review import Review
from .runtime.state import RunState
from .values.budget import checkpoint

#: The effort, as `checkpoint` counts it, to compile one character of a plan for a look-ahead.
_CHARACTER_EFFORT = 200


def attach_review(run: RunState, prepared: Prepared) -> None:
    source = prepared.checked.tree.source.text
    flows = prepared.flows.by_site

    def compiled() -> Program:
        checkpoint(len(source) * _CHARACTER_EFFORT)
        return compile_look_ahead(prepared.checked, {key for key, flow in flows.items() if flow.carries_out})

    # An early start could be a read that needs a review, or take the id of a call that a look-ahead replays.
    run.settings = replace(run.settings, overlap=False)
    reviewer = run.settings.review if callable(run.settings.review) else None
    run.review = Review(run, run.clock.approvals(reviewer), flows, lambda: Preparation(source, None).do(compiled))
