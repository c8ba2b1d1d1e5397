"""Hiding the credentials in what a store tells of a run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress

from ..durable.records import RunInfo
from ..policy.credentials import Credentials, credentials_in, is_credential_name
from ..syntax import nodes as n
from ..syntax.parser import parse
from ..syntax.written import constant


def without_credentials(run: RunInfo) -> RunInfo:
    """`run` is as `show` gives it, with its plan, params and calls."""
    credentials = Credentials(_credentials_of(run))
    hidden = credentials.in_value
    calls = [
        call._replace(arguments=hidden(call.arguments), result=hidden(call.result), error=hidden(call.error))
        for call in run.calls
    ]
    waits = [wait._replace(message=hidden(wait.message), data=hidden(wait.data)) for wait in run.waits]
    return run._replace(
        source=hidden(run.source), params=hidden(run.params), error=hidden(run.error), calls=calls, waits=waits
    )


def _credentials_of(run: RunInfo) -> Iterator[str]:
    """A store has no variables, so the plan tells which literals and results became one with a credential's name."""
    yield from credentials_in(run.params)
    tree = parse(run.source)
    lines = set()
    for node in tree.walk():
        if isinstance(node, n.Assign):
            yield from credentials_in({node.target.name: constant(node.value)})
        elif isinstance(node, n.Action) and node.target and is_credential_name(node.target.name):
            lines.add(tree.source.line(node.start))
    for call in run.calls:
        yield from credentials_in(call.result, is_credential=call.line in lines)
        with suppress(ValueError):  # Only the start of long arguments is stored.
            yield from credentials_in(json.loads(call.arguments))
