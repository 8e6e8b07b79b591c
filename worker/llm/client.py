"""Sends requests to a model. Each needs a grant and has its cost logged, and the whole host shares one back-off."""

import logging
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import anyio
import msgspec
from anyio.lowlevel import checkpoint
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from evidence_board.transcripts import TURN_FILE, Turn
from tasks.fs.folders import Files
from worker.llm import connection_pool, prices
from worker.llm.providers.registry import key_for, provider_of
from worker.llm.streaming import watched_request
from worker.llm.tokens import CHARACTERS_PER_TOKEN
from worker.runtime.errors import Fatal, GiveUp

_FRAMING_TOKENS = 1000
_LONGEST_BACK_OFF = 60
_ATTEMPTS = 12
_ATTEMPTS_TO_REACH = 3
_SHORTEST_KEY = 8
_OPTIONAL = ("reducer", "advisor", "lead", "review")
"""A request for one of these purposes gives up when the budget is too small for it, and does not hold the run up."""
_ROUNDS_BETWEEN = 4
"""The event loop gets this many rounds between the building of one request and the next."""

# pydantic-ai knows the large providers' words for an overflow. These are those of local servers.
_OVERFLOW = re.compile(r"context (?:size|length|window)|too many tokens|(?:prompt|input) is too long", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(r"max_?(?:completion_|output_?)?tokens", re.IGNORECASE)

logger = logging.getLogger(__name__)


class ContextFull(Exception):
    """The request is too long for the model's context window."""


class BadReply(Exception):
    """The provider answered, with nothing that can be used."""


class Payer(Protocol):
    """Obtains and settles the grants for model requests. An `AgentContext` is one."""

    async def obtain_grant(self, usd: float | None, optional: bool) -> str: ...

    async def settle(self, bill: ev.GrantSettled, transcript: Files) -> None: ...


@dataclass(frozen=True)
class Answer:
    """Holds a model's response to one request, and what that cost."""

    response: ModelResponse
    bill: ev.GrantSettled
    """The caller must settle this bill, together with the transcript."""
    size: int
    """This is the size of the request, in bytes."""
    cut_by: ev.StreamRule | None
    """This stream rule stopped the reply, if any did."""


class ModelClient:
    """Sends the requests of many agents to one model, and retries those that fail for a temporary reason."""

    def __init__(self, model: ev.Model, run: str, budget: float | None) -> None:
        try:
            self._key = key_for(model)
        except LookupError as problem:
            raise Fatal(str(problem)) from None
        self.model, self.takes_cache_points = model, provider_of(model).takes_cache_points
        self._connections = connection_pool.ConnectionPool(model, self._key)
        self._settings = connection_pool.settings(model, run)
        self._output_limit = prices.output_limit(model, budget)
        self._quiet_until = 0.0
        self._reached = False
        self._gate = anyio.Lock()
        if self._connections.retirement:
            logger.warning("%s", self._connections.retirement)

    def ask_for_less(self, than: int | None = None) -> bool:
        """Halve the room for the reply, for a model with a small limit. Return False if it can go no lower."""
        than = than or self._output_limit
        self._output_limit = min(self._output_limit, max(than // 2, prices.FEWEST_OUTPUT_TOKENS))
        return self._output_limit < than

    def without_key(self, text: bytes) -> bytes:
        """Return the text with the API key masked."""
        return text.replace(self._key.encode(), b"[key]") if len(self._key) >= _SHORTEST_KEY else text

    async def ask(
        self,
        payer: Payer,
        purpose: str,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition] = (),
        extends: Answer | None = None,
        patient: bool = True,
        rules: Sequence[ev.StreamRule] = (),
    ) -> Answer:
        """Send a request, and return its answer, which the caller must pass on to `settle`.

        `extends` is the answer to an earlier request that this one begins with, and makes the grant smaller. Only a
        `patient` request is tried again.
        """
        for attempt in range(1, (_ATTEMPTS if patient else 1) + 1):
            while (wait := self._quiet_until - anyio.current_time()) > 0:
                if not patient:
                    raise GiveUp("the model has asked for a pause")
                await anyio.sleep(wait * random.uniform(1, 1.25))
            limit = self._output_limit
            try:
                return await self._ask_once(payer, purpose, messages, tools, extends, limit, rules)
            except errors.UnexpectedModelBehavior as problem:
                raise BadReply(self._safe(problem)) from None
            except errors.ModelAPIError as problem:
                last = self._safe(problem)
                if (
                    _status(problem) == 400
                    and _OUTPUT_LIMIT.search(last)
                    and not _OVERFLOW.search(last)
                    and self.ask_for_less(limit)
                ):
                    continue
                self._raise_unless_temporary(problem, attempt)
                delay = (
                    min(2 ** (attempt - 1), _LONGEST_BACK_OFF) if problem.retry_after is None else problem.retry_after
                )
                self._quiet_until = max(self._quiet_until, anyio.current_time() + delay)
        raise GiveUp(f"{attempt} requests in a row failed. The last: {last}")

    async def _ask_once(
        self,
        payer: Payer,
        purpose: str,
        messages: Sequence[ModelMessage],
        tools: Sequence[ToolDefinition],
        extends: Answer | None,
        limit: int,
        rules: Sequence[ev.StreamRule],
    ) -> Answer:
        model, cut_by = self.model, None
        size = len(ModelMessagesTypeAdapter.dump_json(list(messages)))
        size += sum(len(f"{tool.name}{tool.description}{tool.parameters_json_schema}") for tool in tools)
        # No token is shorter than a byte, and what was counted once will be counted the same again.
        most = size
        if extends and not extends.bill.estimated and size >= extends.size:
            most = extends.bill.tokens.total + size - extends.size
        worst = prices.worst_case(model, most + _FRAMING_TOKENS, limit)
        request = await payer.obtain_grant(worst, purpose in _OPTIONAL)

        async with self._gate:
            # Building a request takes many milliseconds. One at a time, so that replies are read in between.
            for _ in range(_ROUNDS_BETWEEN):
                await checkpoint()

        bill = partial(ev.GrantSettled, request=request, model=model.name, purpose=purpose)
        settings = self._settings | {"max_tokens": limit}
        parameters = ModelRequestParameters(function_tools=list(tools))
        try:
            with self._connections.one() as backend:
                if rules:
                    response, cut_by = await watched_request(backend, messages, settings, parameters, rules)
                else:
                    response = await model_request(
                        backend, messages, model_settings=settings, model_request_parameters=parameters
                    )
        except Exception as problem:
            # A refusal is not billed. After any other failure the provider may have done the work.
            free = isinstance(problem, errors.ModelHTTPError | errors.UserError) or _never_sent(problem)
            failed = bill(tokens=ev.Tokens(), usd=0.0 if free else worst, estimated=not free, error=self._safe(problem))
            await payer.settle(failed, {})
            raise
        self._reached = True
        usage = response.usage
        sent = usage.input_tokens or min(round(size / CHARACTERS_PER_TOKEN), most)
        counted = 0 if cut_by else usage.output_tokens  # The count comes at a stream's end.
        answered = counted or min(round(len(str(response.parts)) / CHARACTERS_PER_TOKEN), limit)
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        tokens = ev.Tokens(max(sent - sum(cached), 0), *cached, answered)
        settled = bill(
            tokens=tokens,
            usd=prices.cost(model, tokens),
            estimated=not (usage.input_tokens and counted),
            cut_by=cut_by.pattern[:100] if cut_by else "",
        )
        return Answer(response, settled, size, cut_by)

    async def settle(self, payer: Payer, bill: ev.GrantSettled, turn: Turn, archived: Mapping[str, bytes] = {}) -> None:
        """Settle an answer's bill, and store its turn and the new observations (`archived`) with the key masked."""
        texts = {TURN_FILE: msgspec.json.encode(turn)} | {f"obs/{name}": text for name, text in archived.items()}
        await payer.settle(bill, {name: (self.without_key(text), False) for name, text in texts.items()})

    def _raise_unless_temporary(self, problem: errors.ModelAPIError, attempt: int) -> None:
        name = self.model.name
        said, status = self._safe(problem), _status(problem)
        if status is not None:
            self._reached = True
        if (
            isinstance(problem, errors.ModelContextWindowExceededError)
            or status == 413
            or (status in (400, 500) and _OVERFLOW.search(said))
        ):
            raise ContextFull from None
        if isinstance(problem, errors.ModelQuotaExceededError) or status == 402:
            raise Fatal(f"the account for {name} is out of credit; add some, or choose another model. ({said})")
        if status in (401, 403):
            key_variable = provider_of(self.model).key_variables[0]
            raise Fatal(f"the key for {name} was refused; check {key_variable}. ({said})")
        if status == 404 or isinstance(problem, errors.ModelNotFoundError):
            cure = f"check --model{' and --base-url' if self.model.base_url else ''}. {self._connections.retirement}"
            raise Fatal(f"{name} was not found; {cure.strip()} ({said})")
        if not self._reached and attempt >= _ATTEMPTS_TO_REACH:
            raise Fatal(f"{self.model.base_url or name} cannot be reached; check the address and the network. ({said})")
        if status is not None and status < 500 and status not in (408, 409, 429):
            raise BadReply(said) from None

    def _safe(self, problem: Exception) -> str:
        """Return an error's text, shortened and with the key masked, since some providers quote the key."""
        return self.without_key(str(problem).encode(errors="replace")).decode()[:1000]


def _status(problem: Exception) -> int | None:
    return problem.status_code if isinstance(problem, errors.ModelHTTPError) else None


def _never_sent(problem: Exception) -> bool:
    return isinstance(problem, errors.ModelConnectionError) and problem.phase in ("pool", "connect")
