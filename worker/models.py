"""Asks a model: under a grant, with the cost logged, and with one back-off for the whole host."""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict

import anyio
from pydantic_ai import exceptions as errors
from pydantic_ai import models
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from worker import prices
from worker.prices import MAX_OUTPUT_TOKENS
from worker.providers import KEYS, key_for, split_name
from worker.seat import Fatal, GiveUp, Seat

_FRAMING_TOKENS = 1000
_BYTES_PER_TOKEN = 3.2
_TIMEOUT = 600
_LONGEST_BACK_OFF = 60
_ATTEMPTS = 12
_ATTEMPTS_TO_REACH = 3


class ContextFull(Exception):
    pass


class BadReply(Exception):
    """The provider answered, with nothing that can be used."""


class ModelClient:
    def __init__(self, model: ev.Model, tools: Sequence[ToolDefinition]) -> None:
        try:
            self._key = key_for(model)
        except LookupError as problem:
            raise Fatal(str(problem)) from None
        self._model, self._backend = model, _backend(model, self._key)
        self._parameters = models.ModelRequestParameters(function_tools=list(tools))
        self._fixed_bytes = len(json.dumps([asdict(tool) for tool in tools], default=str))
        # The SDKs' own retries would send requests that no grant covers.
        self._settings = ModelSettings(max_tokens=MAX_OUTPUT_TOKENS, max_retries=0, timeout=_TIMEOUT)
        if not (model.base_url and split_name(model.name)[0] == "openai"):
            self._settings["cache"] = True
        self._quiet_until = 0.0
        self._reached = False

    async def ask(self, seat: Seat, messages: Sequence[ModelMessage]) -> ModelResponse:
        for attempt in range(1, _ATTEMPTS + 1):
            while (wait := self._quiet_until - anyio.current_time()) > 0:
                await anyio.sleep(wait * random.uniform(1, 1.25))
            try:
                return await self._ask_once(seat, messages)
            except errors.UnexpectedModelBehavior as problem:
                raise BadReply(self._safe(problem)) from None
            except errors.ModelAPIError as problem:
                self._raise_unless_passing(problem, attempt)
                delay = (
                    problem.retry_after
                    if problem.retry_after is not None
                    else min(2 ** (attempt - 1), _LONGEST_BACK_OFF)
                )
                self._quiet_until = max(self._quiet_until, anyio.current_time() + delay)
                last = self._safe(problem)
        raise GiveUp(f"{_ATTEMPTS} requests in a row failed. The last: {last}")

    async def _ask_once(self, seat: Seat, messages: Sequence[ModelMessage]) -> ModelResponse:
        log, model = seat.site.log, self._model
        # No token is shorter than a byte.
        size = self._fixed_bytes + len(ModelMessagesTypeAdapter.dump_json(list(messages)))
        worst = prices.worst_case(model, size + _FRAMING_TOKENS, MAX_OUTPUT_TOKENS)
        request = await log.append(ev.GrantRequested(usd=worst), seat.name)
        await log.until(lambda state: request in state.ledger.open)
        if request not in log.state.ledger.open:
            raise GiveUp("the run is over")

        async def settle(tokens: ev.Tokens, usd: float | None, estimated: bool, error: str = "") -> None:
            event = ev.GrantSettled(
                request=request, model=model.name, tokens=tokens, usd=usd, estimated=estimated, error=error
            )
            await log.append(event, seat.name)

        try:
            reply = await model_request(
                self._backend, messages, model_settings=self._settings, model_request_parameters=self._parameters
            )
        except Exception as problem:
            # A refusal is not billed. After any other failure the provider may have done the work.
            free = isinstance(problem, errors.ModelHTTPError | errors.UserError) or _never_sent(problem)
            await settle(ev.Tokens(), 0.0 if free else worst, not free, self._safe(problem))
            raise
        self._reached = True
        usage, estimated = reply.usage, not (reply.usage.input_tokens and reply.usage.output_tokens)
        sent = usage.input_tokens or round(size / _BYTES_PER_TOKEN)
        answered = usage.output_tokens or min(round(len(str(reply.parts)) / _BYTES_PER_TOKEN), MAX_OUTPUT_TOKENS)
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        tokens = ev.Tokens(max(sent - sum(cached), 0), *cached, answered)
        await settle(tokens, prices.cost(model, tokens), estimated)
        return reply

    def _raise_unless_passing(self, problem: errors.ModelAPIError, attempt: int) -> None:
        name, said = self._model.name, self._safe(problem)
        status = problem.status_code if isinstance(problem, errors.ModelHTTPError) else None
        self._reached |= status is not None
        if isinstance(problem, errors.ModelContextWindowExceededError) or status == 413:
            raise ContextFull from None
        if isinstance(problem, errors.ModelQuotaExceededError) or status == 402:
            raise Fatal(f"the account for {name} is out of credit; add some, or choose another --model. ({said})")
        if status in (401, 403):
            raise Fatal(f"the key for {name} was refused; check {KEYS[split_name(name)[0]][0]}. ({said})")
        if status == 404 or isinstance(problem, errors.ModelNotFoundError):
            raise Fatal(
                f"{name} was not found; check --model{' and --base-url' if self._model.base_url else ''}. ({said})"
            )
        if not self._reached and attempt >= _ATTEMPTS_TO_REACH:
            raise Fatal(
                f"{self._model.base_url or name} cannot be reached; check the address and the network. ({said})"
            )
        if status is not None and status < 500 and status not in (408, 409, 429):
            raise BadReply(said) from None

    def _safe(self, problem: Exception) -> str:
        """Some providers quote the key in their error."""
        return str(problem).replace(self._key, "[key]").encode(errors="replace").decode()[:1000]


def _never_sent(problem: Exception) -> bool:
    return isinstance(problem, errors.ModelConnectionError) and problem.phase in ("pool", "connect")


def _backend(model: ev.Model, key: str) -> models.Model:
    """Each provider's library takes a second or so to import."""
    provider, name = split_name(model.name)
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=model.base_url))
    if provider == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=model.base_url))
    if provider == "openrouter":
        from openai import AsyncOpenAI
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        client = AsyncOpenAI(api_key=key, base_url=model.base_url or "https://openrouter.ai/api/v1")
        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIChatModel if model.base_url else OpenAIResponsesModel
    return kind(name, provider=OpenAIProvider(api_key=key, base_url=model.base_url))
