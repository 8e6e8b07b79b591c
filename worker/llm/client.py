"""Gets an answer from a model. It waits for the rate limit, adapts to the server, and tries again."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import anyio
import msgspec
from pydantic_ai import exceptions as errors

from evidence_board import events as ev
from evidence_board.transcripts import TURN_FILE, Turn
from worker.llm import failures
from worker.llm.credentials import credentials_for
from worker.llm.failures import BadReply, BrokenOff, ContextFull, FirstRequestRefused, Meaning, Unreachable
from worker.llm.local_servers import window_of
from worker.llm.messages import is_unfinished
from worker.llm.pacing import Pacer
from worker.llm.prices import FEWEST_OUTPUT_TOKENS
from worker.llm.providers.registry import provider_of
from worker.llm.quirks import Quirks
from worker.llm.reply_room import MOST, ReplyRoom
from worker.llm.sender import OPTIONAL, Answer, Attempt, Payer, Request, Sender
from worker.runtime.errors import Fatal, GiveUp

ATTEMPTS = 12
_ATTEMPTS_TO_REACH = 3
_LONGEST_BACK_OFF = 60
_LONGEST_LIMIT = 3600
"""A request that a rate limit has refused for this many seconds gives up."""
_ALONE = 15
"""The other requests wait at most this many seconds for the first one's reply to begin."""
_PROMPT_GRANT = 2
_OVERRUN = 1.05
"""Servers count a few tokens beyond the room, such as the one that ends the reply."""

logger = logging.getLogger(__name__)


@dataclass
class _Attempts:
    """Holds what the attempts at one request have shown so far."""

    request: Request
    most_room: int
    wanted_room: int = 0
    found_the_limit: bool = False
    """`most_room` is the model's own limit, if the request now passes."""
    failed: int = 0
    waited: float = 0.0
    limited_since: float | None = None


@cache
def _pacer_for(name: str, base_url: str | None, key: str) -> Pacer:
    """Return the one pacer of an account's model on this host, whichever run or role asks."""
    return Pacer()


class ModelClient:
    """Sends the requests of many agents to one model. Making one takes seconds, and may ask a local server."""

    def __init__(self, model: ev.Model, run: str, budget: float | None) -> None:
        try:
            self._credentials = credentials_for(model)
            self._sender = Sender(model, self._credentials, run)
        except LookupError as problem:
            raise Fatal(str(problem)) from None
        except errors.UserError as problem:
            raise Fatal(f"{model.name} cannot be used: {problem}") from None
        profile = self._sender.connections.profile
        self.model, self.takes_cache_points = model, provider_of(model).takes_cache_points
        self.binds_reasoning = bool(profile.get("anthropic_binds_thinking_blocks"))
        """The model's signed reasoning is valid only after the very history that it followed."""
        self.served_window = window_of(model, self._credentials)
        self.room = ReplyRoom(model, budget, self.served_window.tokens if self.served_window else None)
        self.quirks = Quirks()
        self._has_a_ceiling = budget is not None
        self._pacer = _pacer_for(model.name, model.base_url, self._credentials.key)
        self._first_is_sent = self._reached = self._has_answered = False
        self._first_is_back = anyio.Event()
        self._hopeless: str | None = None
        if self._sender.connections.retirement:
            logger.warning("%s", self._sender.connections.retirement)

    async def ask(self, request: Request) -> Answer:
        """Return the answer to a request, which the caller must pass on to `settle`.

        The first request goes alone. It fills the provider's cache for the rest, and finds out whether the model works.
        """
        if self._first_is_sent and request.patient and not self._first_is_back.is_set():
            with anyio.move_on_after(_ALONE):
                await self._first_is_back.wait()
        self._first_is_sent = True
        try:
            return await self._keep_asking(request)
        except Fatal as problem:
            if request.purpose not in OPTIONAL:
                self._hopeless = str(problem)
            raise
        finally:
            self._first_is_back.set()

    async def settle(self, payer: Payer, bill: ev.GrantSettled, turn: Turn, archived: Mapping[str, bytes] = {}) -> None:
        """Settle an answer's bill, and store its turn and the new observations (`archived`) without the secrets."""
        texts = {TURN_FILE: msgspec.json.encode(turn)} | {f"obs/{name}": text for name, text in archived.items()}
        await payer.settle(bill, {name: (self._credentials.mask(text), False) for name, text in texts.items()})

    async def _keep_asking(self, request: Request) -> Answer:
        attempts, ticket = _Attempts(request, request.most_room or self.model.max_reply or MOST), self._pacer.ticket()
        while True:
            if self._pacer.is_holding and not request.patient:
                raise GiveUp("the model has asked for a pause")
            asked = time.monotonic()
            await self._pacer.wait_for_turn(ticket)
            if self._hopeless:
                raise Fatal(self._hopeless)
            attempt = Attempt(self._room_for(attempts), self.quirks, partial(self._is_granted, ticket), self._has_begun)
            attempts.waited += attempt.began - asked
            try:
                answer = await self._sender.send(request, attempt)
            except (errors.ModelAPIError, errors.UnexpectedModelBehavior, errors.UserError) as problem:
                self._recover(attempts, attempt, problem)
                continue
            if usable := await self._examine(attempts, attempt, answer):
                return usable

    def _room_for(self, attempts: _Attempts) -> int:
        return min(self.room.beside(attempts.request.tokens, attempts.wanted_room), attempts.most_room)

    async def _is_granted(self, ticket: int, attempt: Attempt) -> None:
        """Queue again after a long wait for the budget, or all who waited would send at once."""
        if time.monotonic() - attempt.began > _PROMPT_GRANT:
            await self._pacer.wait_for_turn(ticket)
            attempt.began = time.monotonic()

    def _has_begun(self, attempt: Attempt) -> None:
        self._pacer.passed(attempt.began)
        self._first_is_back.set()

    async def _examine(self, attempts: _Attempts, attempt: Attempt, answer: Answer) -> Answer | None:
        """Return the answer if the caller should have it. Otherwise settle it, and return None to ask again."""
        self._reached = self._has_answered = True
        response, bill, name = answer.response, answer.bill, self.model.name
        self._pacer.read_headers(attempt.exchange.headers, bill.tokens)
        if (gap := self._pacer.gap) and attempts.waited > 1:
            bill = msgspec.structs.replace(bill, paced=ev.Paced(round(attempts.waited, 1), round(60 / gap, 1)))

        async def discard(why: str) -> str:
            await attempts.request.payer.settle(msgspec.structs.replace(bill, error=why), {})
            return why

        if bill.tokens.output > _OVERRUN * attempt.room and self._has_a_ceiling and bill.usd:
            optional = set(provider_of(self.model).optional_fields(self.model)) - attempt.quirks.refused_fields
            if "max_tokens" not in optional:
                why = f"{name} wrote {bill.tokens.output:,} tokens where {attempt.room:,} were allowed"
                raise Fatal(f"{await discard(why)}, so no budget can hold; with --price 0,0 it runs without one")
            self.quirks = replace(self.quirks, refused_fields=self.quirks.refused_fields | {"max_tokens"})
        if response.finish_reason == "content_filter":
            words = (response.provider_details or {}).get("refusal") or response.text or "it gave no reason"
            raise BadReply(await discard(f"{name} refused to answer: {self._sender.describe(words)}"))
        if attempts.found_the_limit:
            self.room.limit_to(attempts.most_room)
        if response.finish_reason != "length":
            self.room.note_a_finished_reply(attempt.room, bill.tokens.output, attempts.wanted_room > 0)
        elif is_unfinished(response) and attempts.request.patient:
            attempts.wanted_room = 2 * attempt.room
            if self._room_for(attempts) > attempt.room:
                await discard(f"the reply was unfinished after {attempt.room:,} tokens, so it gets more room")
                return None
        return replace(answer, bill=bill)

    def _recover(self, attempts: _Attempts, attempt: Attempt, problem: Exception) -> None:
        """Prepare the next attempt at a request that has failed, or raise if there should be none."""
        said, meaning, room = self._sender.describe(problem), failures.meaning_of(problem), attempt.room
        self._reached |= attempt.exchange.was_accepted or failures.status_of(problem) is not None
        if self._learns_a_quirk(attempt, problem, meaning):
            return
        match meaning:
            case Meaning.RATE_LIMIT:
                self._pacer.refused(attempt.began, getattr(problem, "retry_after", None))
                attempts.limited_since = attempts.limited_since or attempt.began
                if not attempts.request.patient or attempt.began - attempts.limited_since > _LONGEST_LIMIT:
                    raise GiveUp(f"the rate limit of {self.model.name} does not pass. ({said})")
            case Meaning.TEMPORARY:
                self._back_off(attempts, getattr(problem, "retry_after", None), said)
            case Meaning.OVERFLOW:
                self.room.window = failures.window_named(said) or self.room.window
                if room <= FEWEST_OUTPUT_TOKENS or not failures.blames_the_room(said, room):
                    raise ContextFull from None
                attempts.most_room, attempts.found_the_limit = max(room // 2, FEWEST_OUTPUT_TOKENS), False
            case Meaning.REPLY_LIMIT if room > FEWEST_OUTPUT_TOKENS:
                attempts.most_room = failures.limit_named(said, room, FEWEST_OUTPUT_TOKENS)
                attempts.found_the_limit = True
            case Meaning.RESERVES_TOO_MUCH if FEWEST_OUTPUT_TOKENS <= (most := failures.affordable_tokens(said)) < room:
                attempts.most_room, attempts.found_the_limit = most, False
            case Meaning.MODERATED:
                raise BadReply(f"the provider's moderation refused the prompt. ({said})") from None
            case Meaning.REJECTED | Meaning.REPLY_LIMIT if self._has_answered or attempts.request.purpose in OPTIONAL:
                raise BadReply(said) from None
            case _:
                raise self._fatal(meaning, said) from None

    def _learns_a_quirk(self, attempt: Attempt, problem: Exception, meaning: Meaning) -> bool:
        if attempt.exchange.came_whole or (isinstance(problem, BrokenOff) and not self._has_answered):
            self.quirks = replace(self.quirks, streams=False)
        elif meaning in (Meaning.REJECTED, Meaning.REPLY_LIMIT, Meaning.TEMPORARY):  # A template's error may be a 500.
            self.quirks = self.quirks.after(str(problem), provider_of(self.model).optional_fields(self.model))
        return self.quirks != attempt.quirks

    def _back_off(self, attempts: _Attempts, retry_after: float | None, said: str) -> None:
        attempts.failed += 1
        if not self._reached and attempts.failed >= _ATTEMPTS_TO_REACH:
            server = self.model.base_url or self.model.name
            raise Unreachable(f"{server} cannot be reached; check the address and the network. ({said})")
        self._pacer.pause(min(2 ** (attempts.failed - 1), _LONGEST_BACK_OFF) if retry_after is None else retry_after)
        if attempts.failed >= ATTEMPTS or not attempts.request.patient:
            raise GiveUp(f"{attempts.failed} requests in a row failed. The last: {said}")

    def _fatal(self, meaning: Meaning, said: str) -> Fatal:
        """Return the error that ends the run, with its cure."""
        name = self.model.name
        match meaning:
            case Meaning.NO_CREDIT | Meaning.RESERVES_TOO_MUCH:
                advice = f"the account for {name} is out of credit; add some, or choose another model."
            case Meaning.BAD_KEY:
                places = self._credentials.key_variable, "your login" if provider_of(self.model).has_a_login else ""
                advice = f"the key for {name} was refused; check {', or '.join(filter(None, places))}."
            case Meaning.NOT_FOUND:
                cure = f"check --model{' and --base-url' if self.model.base_url else ''}."
                advice = f"{name} was not found; {cure} {self._sender.connections.retirement}".strip()
            case _:
                return FirstRequestRefused(f"{name} refused its first request; {failures.cure_for(said)}. ({said})")
        return Fatal(f"{advice} ({said})")
