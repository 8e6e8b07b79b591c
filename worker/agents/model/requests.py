"""Sends the requests of one conversation, settles their bills, and writes each to the transcript."""

from collections.abc import Sequence

from msgspec.structs import replace
from pydantic_ai.messages import ModelResponse

from evidence_board import events as ev
from evidence_board.transcripts import Item, Reply, System, Turn, User
from worker.agents.model.setup import ModelSetup
from worker.harness.context import Context
from worker.llm.failures import BadReply, ContextFull
from worker.llm.messages import reply_in, to_messages, without_reasoning
from worker.llm.sender import Answer, Payer, Request
from worker.llm.tokens import tokens_in
from worker.runtime.errors import GiveUp

_CALLS_LOGGED = 5


class Requests:
    def __init__(
        self, setup: ModelSetup, payer: Payer, context: Context, thread: str, purpose: str = "", shared: int = 0
    ) -> None:
        self._setup, self._payer, self._context, self._thread = setup, payer, context, thread
        self._purpose, self._shared = purpose or ("helper" if thread else "agent"), shared
        self._originals: dict[str, ModelResponse] = {}
        """The responses as they came, with their signed reasoning, by the id of their reply."""
        self._last: Answer | None = None
        self.most_room: int | None = None
        """A cap on each reply, for a prompt that leaves little of the window."""

    async def send_turn(self) -> Answer:
        """Ask for the conversation's next reply. The caller must pass the answer on to `record_turn`."""
        return await self._send(self._purpose, self._context.items, self._setup.profile.stream_rules)

    async def record_turn(self, answer: Answer, arose: Sequence[Item]) -> Reply:
        """Settle and record a turn. `arose` is what came up since the last one, before the harness changed it."""
        context = self._context
        turn = replace(
            self._turn(self._purpose, context.items, context.kept, answer),
            tools="" if context.requests else self._setup.tools_json,
            arose=tuple(arose),
            step_finished=context.step_finished,
        )
        if self._shared and not context.requests and self._purpose == "agent":
            self._credit_the_shared_reading(answer)
        context.note_request()
        await self._settle(turn, answer)
        return turn.reply

    def _credit_the_shared_reading(self, answer: Answer) -> None:
        """Count as much of it as the provider has really found in its cache."""
        context, price = self._context, self._context.price
        before = context.tool_tokens + tokens_in(context.items[0])
        found = min(answer.bill.tokens.cache_read - before, tokens_in(*context.items[1 : 1 + self._shared]))
        context.credit("shared_reading", 0, max(found, 0) * (price.cache_write - price.cache_read) / 1e6)

    def keep(self, reply: Reply, answer: Answer) -> None:
        """Add a reply to the conversation. Servers refuse a history with an empty one."""
        self._last = answer
        if reply.text or reply.calls:
            self._originals[reply.id] = answer.response
            self._context.items.append(reply)

    async def ask_own_model(self, mechanism: str, instruction: str) -> str | None:
        items, kept = [*self._context.items, User(instruction)], self._context.kept
        try:
            answer = await self._send("compaction", items)
        except (ContextFull, BadReply):
            return None
        return await self._charge(mechanism, self._turn("compaction", items, kept, answer), answer)

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> str | None:
        assert self._setup.reducer
        items: list[Item] = [System(instruction), User(text)]
        request = Request(self._payer, "reducer", to_messages(items, {}, None), patient=False, tokens=tokens_in(*items))
        try:
            answer = await self._setup.reducer.ask(request)
        except (ContextFull, BadReply, GiveUp):
            return None
        return await self._charge(mechanism, self._turn("reducer", items, 0, answer), answer)

    async def _send(self, purpose: str, items: Sequence[Item], rules: Sequence[ev.StreamRule] = ()) -> Answer:
        context, client = self._context, self._setup.client
        extends, cache_point = self._last, None
        if context.is_edited:
            self._forget_what_an_edit_voids()
            extends = None
            cache_point = context.cached_before(context.kept) if client.takes_cache_points else None
        elif self._shared and not context.requests and client.takes_cache_points:
            cache_point = 1 + self._shared
        request = Request(
            self._payer,
            purpose,
            to_messages(items, self._originals, cache_point),
            tools=self._setup.definitions,
            extends=extends,
            rules=rules,
            tokens=context.tokens,
            most_room=self.most_room,
        )
        return await client.ask(request)

    def _forget_what_an_edit_voids(self) -> None:
        """Forget the responses that have left the context, and reasoning that was signed for another history."""
        context = self._context
        replies = {place: item for place, item in enumerate(context.items) if isinstance(item, Reply)}
        self._originals = {reply.id: self._originals[reply.id] for reply in replies.values()}
        if self._setup.client.binds_reasoning:
            kept = context.kept
            for place, reply in replies.items():
                if place >= kept:
                    self._originals[reply.id] = without_reasoning(self._originals[reply.id])
                    context.items[place] = replace(reply, reasoning_tokens=0)

    def _turn(self, purpose: str, items: Sequence[Item], kept: int, answer: Answer) -> Turn:
        sent, reply = tuple(items[kept:]), reply_in(answer.response)
        return Turn(purpose=purpose, thread=self._thread, kept=kept, sent=sent, reply=reply, tokens=answer.bill.tokens)

    async def _charge(self, mechanism: str, turn: Turn, answer: Answer) -> str:
        """Settle a mechanism's own request, count its cost against the mechanism, and return the reply's text."""
        self._context.credit(mechanism, -answer.bill.tokens.total, -(answer.bill.usd or 0.0))
        await self._settle(turn, answer)
        return turn.reply.text

    async def _settle(self, turn: Turn, answer: Answer) -> None:
        saved = {
            name: ev.Saving(each.tokens, each.usd if self._setup.price else None)
            for name, each in self._context.take_savings().items()
        }
        calls = tuple(call.name for call in turn.reply.calls if call.name in self._setup.tools)
        bill = replace(answer.bill, calls=() if answer.cut_by else calls[:_CALLS_LOGGED], saved=saved)
        await self._setup.client.settle(self._payer, bill, turn, self._context.observations.take_new())
