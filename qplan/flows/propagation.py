"""Sends the sources through the graph, as far as some values need it."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable

from ..values.budget import checkpoint
from .graph import Value, Vetted
from .records import Source, Sources, in_order

#: A node keeps no more sources than this, since a set for each link of a long chain would take quadratic time.
#: Those of a node that has more are gathered when they are asked for.
_MOST_KEPT = 32


class Propagation:
    """The sources of the `wanted` values, and of all that they are made from."""

    def __init__(self, wanted: Iterable[Value]) -> None:
        #: Only the nodes that have a source are in these two.
        self._found: dict[Value, frozenset[Source]] = {}
        #: The input from which a node got its first source. These lead back to a source by a short way.
        self._via: dict[Value, Value] = {}
        self._users: dict[Value, list[Value]] = defaultdict(list)
        self._gathered: dict[Value, Sources] = {}
        self._link(wanted)
        self._spread()

    def _link(self, wanted: Iterable[Value]) -> None:
        pending = [*dict.fromkeys(wanted)]
        seen = set(pending)
        while pending:
            value = pending.pop()
            if value.own:
                self._found[value] = frozenset(value.own)
            for each in [*value.inputs, value.allowed] if type(value) is Vetted else value.inputs:
                self._users[each].append(value)
                if each not in seen:
                    seen.add(each)
                    pending.append(each)

    def _spread(self) -> None:
        found = self._found
        pending = deque(found)
        while pending:
            checkpoint()
            value = pending.popleft()
            for user in self._users.get(value, ()):
                if type(user) is not Vetted:
                    has_grown = self._pass_on(value, user)
                else:
                    arriving = [each for each in user.inputs if each in found] if user.allowed in found else []
                    has_grown = bool([each for each in arriving if self._pass_on(each, user)])
                if has_grown:
                    pending.append(user)

    def _pass_on(self, value: Value, user: Value) -> bool:
        """Gives whether the user has gained anything."""
        arriving = self._found[value]
        before = self._found.get(user)
        if before is None:
            self._via[user] = value
        elif len(before) > _MOST_KEPT or arriving <= before:
            return False
        self._found[user] = arriving if before is None else before | arriving
        return True

    def has_source(self, value: Value) -> bool:
        return value in self._found

    def sources(self, value: Value) -> Sources:
        if value not in self._found:
            return ()
        # The answer is kept with the node that the sources come together in, which later searches may pass.
        while len(value.inputs) == 1 and value in self._via and not value.own and type(value) is not Vetted:
            value = self._via[value]
        if value not in self._gathered:
            self._gathered[value] = in_order(self._gather(value))
        return self._gathered[value]

    def _gather(self, value: Value) -> set[Source]:
        checkpoint()
        sources = set[Source]()
        pending = [value]
        seen = {value}
        while pending:
            value = pending.pop()
            if value in self._gathered or len(self._found[value]) <= _MOST_KEPT:
                sources.update(self._gathered.get(value) or self._found[value])
                continue
            sources.update(value.own)
            for each in value.inputs:
                if each in self._found and each not in seen:
                    seen.add(each)
                    pending.append(each)
        return sources

    def way_to(self, value: Value) -> list[Value]:
        """The nodes from one that has a source of its own to this one."""
        way = [value]
        while way[-1] in self._via:
            way.append(self._via[way[-1]])
        return way[::-1]
