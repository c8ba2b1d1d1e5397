"""Test a plan against canned results, or a module against a coordinator.

>>> from qplan import Permissions
>>> canned = Canned({"http get": {"price": 3}})
>>> ctx = canned.run('http get url="https://shop.example/1" -> item', permissions=Permissions(net=["shop.example"]))
>>> ctx.get("item.price"), canned.calls
(3, [Made(name='http get', arguments={'url': 'https://shop.example/1'})])
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from .awaiting import settled
from .errors import PermissionDenied
from .modules.decorators import action_module
from .modules.registry import ModuleRegistry
from .options import AllOptions, check_options
from .plan import run_qplan, run_qplan_sync
from .runtime.call import Call, Proceed
from .runtime.context import ExecutionContext
from .values.plain import plain_copy

if TYPE_CHECKING:
    from .host.testing import TestCoordinator as TestCoordinator


class Made(NamedTuple):
    """A call that a plan made: the module's id with any operation, as in `file read`, and its checked arguments."""

    name: str
    arguments: dict[str, Any]


class InTurn:
    """One reply for each call, in order. The last one serves every further call."""

    def __init__(self, *replies: Any) -> None:
        self.replies = list(replies)


class Canned:
    """Answers a plan's calls from `replies`, keyed by a module's id with or without its operation.

    A reply is a value, an exception to raise, a function of the arguments, or `InTurn(…)` of those. The plan is
    checked against the real modules of `registry`; a name that is not among them stands for one that takes anything.
    Pure modules run as they are. Any other call with no reply fails the run, unless `passthrough` lets it happen.
    """

    def __init__(
        self,
        replies: Mapping[str, Any] | None = None,
        *,
        registry: ModuleRegistry | None = None,
        passthrough: bool = False,
    ) -> None:
        self.replies, self.passthrough = dict(replies or {}), passthrough
        self.registry = ModuleRegistry((registry or ModuleRegistry()).descriptions(), stdlib=False)
        for name in {key.split()[0] for key in self.replies}:
            if name not in self.registry:
                self.registry.register(action_module(lambda inputs: None, id=name))
        #: Every call but those of pure modules, in the order in which they started.
        self.calls: list[Made] = []
        #: What the modules really gave. `Canned(recorded)` replays it.
        self.recorded: dict[str, InTurn] = {}
        self._turns: dict[int, int] = {}

    def run(self, source: str, **options: Unpack[AllOptions]) -> ExecutionContext:
        """`run_qplan_sync`, with these replies."""
        return run_qplan_sync(source, **self._options(options))

    async def run_async(self, source: str, **options: Unpack[AllOptions]) -> ExecutionContext:
        """`run_qplan`, with these replies."""
        return await run_qplan(source, **self._options(options))

    def arguments_of(self, name: str) -> list[dict[str, Any]]:
        """The arguments of each call of a module, or of one operation of it."""
        return [made.arguments for made in self.calls if name in (made.name, made.name.split()[0])]

    def _options(self, given: AllOptions) -> AllOptions:
        check_options(given, AllOptions)
        options = given.copy()
        options.setdefault("registry", self.registry)
        options.setdefault("overlap", False)
        options["layers"] = [*(given.get("layers") or ()), self._layer]
        return options

    async def _layer(self, call: Call, proceed: Proceed) -> Any:
        operation, word = call.operation, call.arguments.get("op")
        name = f"{operation.label} {word}" if operation.name is None and type(word) is str else operation.label
        key = next((key for key in (name, operation.module) if key in self.replies), None)
        if key is None and (
            operation.traits.pure or (operation.traits.inside_run and not operation.traits.asks_person)
        ):
            return await proceed(call)
        self.calls.append(Made(name, plain_copy(call.arguments)))
        if key is not None:
            return await self._reply(self.replies[key], plain_copy(call.arguments))
        if not self.passthrough:
            raise PermissionDenied(f"there is no canned reply for '{name}': add one, or pass passthrough=True")
        replies = self.recorded.setdefault(name, InTurn()).replies
        replies.append(None)
        turn = len(replies) - 1
        try:
            replies[turn] = result = await proceed(call)
        except Exception as error:
            replies[turn] = error
            raise
        return result

    async def _reply(self, reply: Any, arguments: dict[str, Any]) -> Any:
        if isinstance(reply, InTurn):
            turn = self._turns[id(reply)] = self._turns.get(id(reply), -1) + 1
            reply = reply.replies[min(turn, len(reply.replies) - 1)]
        if isinstance(reply, BaseException):
            raise reply
        result = reply(arguments) if callable(reply) else reply
        return plain_copy(await settled(result), "the canned reply")


def __getattr__(name: str) -> Any:
    if name != "TestCoordinator":
        raise AttributeError(f"module 'qplan.testing' has no attribute {name!r}")
    from .host.testing import TestCoordinator

    return TestCoordinator
