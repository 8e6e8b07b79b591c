"""Sends one request to a model, once: it obtains the grant, reads the reply, and works out the bill."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Protocol, cast

import anyio
from pydantic_ai import messages as ai
from pydantic_ai.exceptions import ModelAuthenticationError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from tasks.fs.folders import Files
from worker.llm import prices
from worker.llm.caching import Caching
from worker.llm.connection_pool import ConnectionPool
from worker.llm.credentials import Credentials
from worker.llm.failures import may_be_billed
from worker.llm.providers.http import Exchange, current_exchange
from worker.llm.providers.registry import provider_of
from worker.llm.quirks import Quirks
from worker.llm.streaming import Reading, read_reply
from worker.llm.tokens import CHARACTERS_PER_TOKEN

FRAMING_TOKENS = 1000
OPTIONAL = ("reducer", "advisor", "lead", "reading", "review", "breaker")
"""A request for one of these purposes gives up when the budget is too small for it, and does not hold the run up."""
_SILENCE = 600.0
"""Some models send nothing while they think, for minutes."""
_LONGEST_REQUEST = 3600.0
_WIDEST_GAP = 0.025
"""Seconds between two requests. A host needs a little less than this for an agent's whole turn."""


class Payer(Protocol):
    """Obtains and settles the grants for model requests. An `AgentContext` is one."""

    async def obtain_grant(self, usd: float | None, optional: bool, seconds: float) -> str: ...

    def has_time_for(self, seconds: float) -> bool: ...

    async def settle(self, bill: ev.GrantSettled, transcript: Files) -> None: ...


@dataclass(frozen=True)
class Answer:
    """Holds a model's response to one request, and what that cost."""

    response: ai.ModelResponse
    bill: ev.GrantSettled
    """The caller must settle this bill, together with the transcript."""
    size: int
    """The request's bytes, from which the next request's worst case is bounded."""
    room: int
    """The reply could have had this many tokens."""
    began: float
    cut_by: ev.StreamRule | None
    """The stream rule that stopped the reply, if any did."""


@dataclass(frozen=True)
class Request:
    payer: Payer
    purpose: str
    messages: Sequence[ai.ModelMessage]
    tools: Sequence[ToolDefinition] = ()
    extends: Answer | None = None
    """The answer to an earlier request that this one begins with. It makes the grant smaller."""
    rules: Sequence[ev.StreamRule] = ()
    patient: bool = True
    """Only a patient request waits for a rate limit, or is tried again after a temporary failure."""
    tokens: int = 0
    """The prompt has about this many tokens, if the caller knows."""
    most_room: int | None = None


@dataclass
class Attempt:
    """Holds what differs between the attempts at one request."""

    room: int
    quirks: Quirks
    on_grant: Callable[["Attempt"], Awaitable[None]]
    on_first_piece: Callable[["Attempt"], None]
    began: float = field(default_factory=time.monotonic)
    exchange: Exchange = field(default_factory=Exchange)


class Sender:
    def __init__(self, model: ev.Model, credentials: Credentials, run: str) -> None:
        self._model, self._credentials, self._provider = model, credentials, provider_of(model)
        self.connections = ConnectionPool(model, credentials)
        self._caching = Caching(run)
        self._can_cache_for_an_hour = self._provider.takes_cache_points and "1h" in self.connections.profile.get(
            "supported_cache_retentions", ()
        )
        self._durations: deque[float] = deque(maxlen=20)
        self._under_way, self._next_start = 0, 0.0

    def describe(self, problem: Exception | str) -> str:
        """Return an error's text, shortened and without the secrets."""
        return self._credentials.mask(str(problem).encode(errors="replace")).decode()[:1000]

    async def send(self, request: Request, attempt: Attempt) -> Answer:
        """Return the answer. If the request fails, settle its grant and raise pydantic-ai's error."""
        self._under_way += 1
        try:
            return await self._send(request, attempt)
        finally:
            self._under_way -= 1

    async def _take_a_turn(self) -> None:
        """Spread the requests over the time that a reply takes, or the replies would come in waves, and wait."""
        now, gap = time.monotonic(), min(median(self._durations or [0.0]) / self._under_way, _WIDEST_GAP)
        start = max(self._next_start, now)
        self._next_start = start + gap
        await anyio.sleep(start - now)

    async def _send(self, request: Request, attempt: Attempt) -> Answer:
        model, payer, extends = self._model, request.payer, request.extends
        room, quirks, exchange = attempt.room, attempt.quirks, attempt.exchange
        for_an_hour = self._can_cache_for_an_hour and self._caching.lasts_an_hour
        messages = quirks.adapt(_cached_for_an_hour(request.messages) if for_an_hour else request.messages)
        size = len(ai.ModelMessagesTypeAdapter.dump_json(messages))
        size += sum(len(f"{tool.name}{tool.description}{tool.parameters_json_schema}") for tool in request.tools)
        # No token is shorter than a byte, and what was counted once will be counted the same again.
        most = size
        if extends and not extends.bill.estimated and size >= extends.size:
            most = extends.bill.tokens.total + size - extends.size
        worst = prices.worst_case(model, most + FRAMING_TOKENS, room, for_an_hour)
        grant = await self._obtain_grant(request, attempt, worst)

        bill = partial(ev.GrantSettled, request=grant, model=model.name, purpose=request.purpose)
        settings = self._settings(payer, room, quirks, for_an_hour)
        parameters = ModelRequestParameters(function_tools=list(request.tools))
        reading = Reading(
            quirks.streams, model.timeout or _SILENCE, room, request.rules, partial(attempt.on_first_piece, attempt)
        )
        began = time.monotonic()
        current_exchange.set(exchange)
        try:
            with self.connections.one() as backend:
                try:
                    response = await read_reply(backend, messages, settings, parameters, reading)
                except self._provider.login_errors() as problem:
                    raise ModelAuthenticationError(model.name, str(problem)) from None
        except Exception as problem:
            billed = reading.has_begun or may_be_billed(problem, exchange.was_accepted)
            error = self.describe(problem) or repr(problem)
            await payer.settle(
                bill(tokens=ev.Tokens(), usd=worst if billed else 0.0, estimated=billed, error=error), {}
            )
            raise
        self._durations.append(time.monotonic() - began)

        usage, cut_by = response.usage, reading.cut_by
        sent = usage.input_tokens or min(round(size / CHARACTERS_PER_TOKEN), most)
        was_stopped = quirks.streams and (cut_by or reading.has_overrun)
        counted = 0 if was_stopped else usage.output_tokens  # The count comes at a stream's end.
        answered = counted or _estimated_output(response, reading)
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        tokens = ev.Tokens(max(sent - sum(cached), 0), *cached, answered)
        if extends:
            repeated = extends.bill.tokens.sent
            self._caching.note(began - extends.began, repeated, max(sent - repeated, 0))
        settled = bill(
            tokens=tokens,
            usd=prices.cost(model, tokens, for_an_hour),
            estimated=not (usage.input_tokens and counted),
            cut_by=cut_by.pattern[:100] if cut_by else "",
        )
        return Answer(response, settled, size, room, began, cut_by)

    async def _obtain_grant(self, request: Request, attempt: Attempt, usd: float | None) -> str:
        """Return a grant while there is time to use it. One that comes too late is given back."""
        payer, seconds = request.payer, median(self._durations or [0.0])
        while True:
            grant = await payer.obtain_grant(usd, request.purpose in OPTIONAL, seconds)
            await attempt.on_grant(attempt)
            await self._take_a_turn()
            if payer.has_time_for(seconds):
                return grant
            unused = ev.GrantSettled(
                request=grant, model=self._model.name, purpose=request.purpose, tokens=ev.Tokens(), usd=0.0, requests=0
            )
            await payer.settle(unused, {})

    def _settings(self, payer: Payer, room: int, quirks: Quirks, for_an_hour: bool) -> ModelSettings:
        model, provider = self._model, self._provider
        settings = {
            "timeout": max(model.timeout or 0, _LONGEST_REQUEST),
            **provider.settings(model, self._caching.key_for(payer)),
            **provider.fields(model, room, quirks.refused_fields),
        }
        if model.effort and "openai_reasoning_effort" not in settings:
            settings["thinking"] = False if model.effort == "none" else model.effort
        if self._credentials.headers:
            settings["extra_headers"] = dict(self._credentials.headers)
        if for_an_hour:
            settings["cache"] = "1h"
        return cast(ModelSettings, settings)


def _estimated_output(response: ai.ModelResponse, reading: Reading) -> int:
    tokens = round(len(str(response.parts)) / CHARACTERS_PER_TOKEN)
    return tokens if reading.has_overrun else min(tokens, reading.room)


def _cached_for_an_hour(messages: Sequence[ai.ModelMessage]) -> list[ai.ModelMessage]:
    """Lengthen the cache points too, since Anthropic refuses a short-lived one before a long-lived one."""

    def lengthened(part: ai.ModelRequestPart) -> ai.ModelRequestPart:
        is_a_point = isinstance(part, ai.UserPromptPart) and part.content == [ai.CachePoint()]
        return ai.UserPromptPart([ai.CachePoint(ttl="1h")]) if is_a_point else part

    return [
        replace(each, parts=list(map(lengthened, each.parts))) if isinstance(each, ai.ModelRequest) else each
        for each in messages
    ]
