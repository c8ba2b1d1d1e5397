"""A plan that runs for an MCP client, which is told of its progress and asked its questions."""

from __future__ import annotations

import asyncio
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ..agent.answer import Answer
from ..changes import Change
from ..events import CallStart, Event, StepStart
from ..runtime.context import Approval
from ..values import to_json, visible

Request = ServerRequestContext[Any, Any]

#: A form with no fields: accepting it is the yes.
_YES_OR_NO: dict[str, Any] = {"type": "object", "properties": {}}
_ANSWER_SECONDS = 30 * 60
_PROGRESS_SECONDS = 0.1


class _Question(NamedTuple):
    text: str
    answer: asyncio.Future[bool]

    def settle(self, reply: object) -> None:
        is_yes = isinstance(reply, types.ElicitResult) and reply.action == "accept"
        if not self.answer.done():
            # A client may add a tick box of its own.
            self.answer.set_result(is_yes and False not in (getattr(reply, "content", None) or {}).values())


def can_ask(request: Request) -> bool:
    """Whether the client can show its user a form. One that names no mode of elicitation has that one."""
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def is_stateless(request: Request) -> bool:
    """In these versions of the protocol a server sends no requests, and HTTP has no sessions."""
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS


class RunningPlan:
    """The run has a task of its own, since it may outlast the request that started it.

    A stateless client gets a question as the reply to its request, and brings the answer with a new one. Between the
    two, the plan stands in `paused`, under a key that only that client knows.
    """

    def __init__(self, paused: dict[str, RunningPlan], listener: Callable[[Event], object] | None) -> None:
        self._paused = paused
        self._listener = listener
        self._questions: deque[_Question] = deque()
        self._news = asyncio.Event()
        self._key = ""
        #: The steps and calls that have started, the last of them in words, and how many the client has heard of.
        self._started = 0
        self._doing = ""
        self._reported = 0
        self._reported_at = 0.0

    def start(self, work: Coroutine[Any, Any, Answer], finish: Callable[[Answer], types.CallToolResult]) -> None:
        self._finish = finish
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(lambda _: self._news.set())

    def on_event(self, event: Event) -> object:
        if isinstance(event, CallStart):
            self._note(f"{event.module} {event.operation or ''}".strip() + f" (line {event.line})")
        elif isinstance(event, StepStart):
            self._note(event.desc or f"step {event.step}")
        return self._listener(event) if self._listener else None

    def approve(self, approval: Approval) -> Awaitable[bool]:
        details = "" if approval.data is None else f"\n{to_json(approval.data, 2)}"
        return self.ask(approval.message + details)

    def review(self, changes: list[Change]) -> Awaitable[bool]:
        from ..tooling.review_table import review_table

        return self.ask(review_table(changes).as_question())

    async def ask(self, text: str) -> bool:
        """Ask the client's user. No answer is a no."""
        question = _Question(sendable(visible(text)), asyncio.get_running_loop().create_future())
        self._questions.append(question)
        self._news.set()
        try:
            return await asyncio.wait_for(question.answer, _ANSWER_SECONDS)
        except TimeoutError:
            return False

    async def follow(
        self, request: Request, replies: types.InputResponses | None = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Serve one request: until the plan ends, or has a question that a stateless client must come back for."""
        if self._paused.pop(self._key, None):
            self._questions.popleft().settle((replies or {}).get("approval"))
        try:
            while not self._task.done():
                if not self._questions:
                    await self._wait_for_news(request)
                elif self._questions[0].answer.done():  # Its branch of the plan was cancelled.
                    self._questions.popleft()
                elif is_stateless(request):
                    return self._pause()
                else:
                    await _elicit(request, self._questions.popleft())
            await self._report(request)
        except BaseException:
            self._task.cancel()
            raise
        return self._finish(self._task.result())

    async def cancel(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def _note(self, doing: str) -> None:
        self._started += 1
        self._doing = doing
        self._news.set()

    async def _wait_for_news(self, request: Request) -> None:
        await self._news.wait()
        if self._started > self._reported:
            await asyncio.wait([self._task], timeout=max(0, self._reported_at + _PROGRESS_SECONDS - monotonic()))
        self._news.clear()
        await self._report(request)

    async def _report(self, request: Request) -> None:
        if self._started > self._reported:
            self._reported = self._started
            self._reported_at = monotonic()
            await request.session.report_progress(self._reported, None, sendable(visible(self._doing[:200])))

    def _pause(self) -> types.InputRequiredResult:
        key = self._key = secrets.token_urlsafe()
        self._paused[key] = self
        # If the client never comes back, the question times out and the plan ends. Then it may be forgotten.
        asyncio.get_running_loop().call_later(2 * _ANSWER_SECONDS, self._paused.pop, key, None)
        form = types.ElicitRequestFormParams(message=self._questions[0].text, requested_schema=_YES_OR_NO)
        requests: types.InputRequests = {"approval": types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=requests, request_state=key)


async def _elicit(request: Request, question: _Question) -> None:
    """Ask, for as long as the plan waits for the answer."""
    asking = asyncio.create_task(request.session.elicit_form(question.text, _YES_OR_NO, request.request_id))
    reply = None
    try:
        either: list[asyncio.Future[Any]] = [asking, question.answer]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        with suppress(MCPError, ValueError):  # An error or a malformed reply is a no.
            reply = asking.result() if asking.done() else None
    finally:
        asking.cancel()
    question.settle(reply)


def sendable(text: str) -> str:
    """Half of a surrogate pair cannot be written, and the SDK would end the connection over it."""
    return text.encode(errors="replace").decode()
