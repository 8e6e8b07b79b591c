"""One conversation of one agent: its requests go through the harness, and each is written to the transcript."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from evidence_board.transcripts import Call, Item, Reply, Result, System, Turn, User
from worker import prices, wire
from worker.advisor import Advisor
from worker.harness.context import CHARACTERS_PER_TOKEN, USUAL_PRICE, USUAL_WINDOW, Context
from worker.harness.cutting import make_room
from worker.harness.mechanism import Tools
from worker.harness.pipeline import Pipeline
from worker.models import Answer, BadReply, ContextFull, ModelClient
from worker.seat import GiveUp
from worker.tools.desk import Desk
from worker.tools.toolbox import run_tool

MOST_CUTS = 3
_SMALLEST_WINDOW = 2000
_CALLS_LOGGED = 5


@dataclass(frozen=True)
class Equipment:
    """What all the agents of one model share."""

    profile: ev.Harness
    pipeline: Pipeline
    tools: Tools
    client: ModelClient
    reducer: ModelClient | None
    advisor: ModelClient | None

    @cached_property
    def definitions(self) -> list[ToolDefinition]:
        return wire.definitions(self.tools)

    @cached_property
    def tools_json(self) -> str:
        return json.dumps(
            [
                {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
                for tool in self.definitions
            ]
        )


class Session:
    def __init__(
        self, equipment: Equipment, desk: Desk, head: Sequence[Item], facts: Callable[[], str], thread: str = ""
    ) -> None:
        """A helper's conversation has a `thread`."""
        self._facts, self.has_reducer = facts, equipment.reducer is not None
        self._equipment, self._desk, self._seat = equipment, desk, desk.seat
        self._tools, self._tools_json = equipment.definitions, equipment.tools_json
        self._thread, self._purpose = thread, "helper" if thread else "agent"
        self._advisor = equipment.advisor and Advisor(equipment.advisor, desk.seat, head[0].text)
        self._reminders: dict[str, None] = {}
        model = equipment.client.model
        price = prices.rates(model)
        self._priced = price is not None and price.cache_read > 0
        window = equipment.profile.context_window or prices.context_window(model) or USUAL_WINDOW
        tool_tokens = round(len(self._tools_json) / CHARACTERS_PER_TOKEN)
        self.context = Context(
            list(head), desk.archive, price if price and self._priced else USUAL_PRICE, window, tool_tokens
        )
        self._arose = list(head)
        self._originals: dict[int, ModelResponse] = {}
        self._last: Answer | None = None
        self._usage_has_grown = False
        self._began = time.time()

    def facts(self) -> str:
        return "\n".join([self._facts(), *self._reminders])

    def tell(self, text: str) -> None:
        self._arose.append(User(text))
        self.context.items.append(self._arose[-1])

    async def use(self, call: Call) -> bool:
        """Run a tool call, and add its result. False if the call did not work."""
        output = await run_tool(self._equipment.tools, self._desk, call)
        self._arose.append(Result(call, output.whole))
        await self._equipment.pipeline.after_tool(self.context, self, call, output)
        return output.worked

    async def ask(self) -> Reply:
        """A reply that a stream rule has cut is dropped, and asked for again. After a few, the turn is an empty one."""
        if self._advisor and (note := await self._advisor.read(self._arose)):
            self.tell(f"A note from your advisor: {note}")
        for _ in range(MOST_CUTS):
            reply, rule = await self._take_turn()
            if rule is None:
                if self._advisor:
                    self._advisor.hear(reply)
                return reply
            self._reminders[f"Rule: {rule.reminder}"] = None
            self.tell(f"Your reply was stopped and dropped, and none of its calls ran. Rule: {rule.reminder}")
        return Reply("")

    async def _take_turn(self) -> tuple[Reply, ev.StreamRule | None]:
        context, client = self.context, self._equipment.client
        await self._equipment.pipeline.before_request(context, self)
        while True:
            try:
                answer = await self._request(self._purpose, context.items, self._equipment.profile.stream_rules)
                break
            except ContextFull:
                if not make_room(context, self) and not client.ask_for_less():
                    raise GiveUp("the task's prompt does not fit the model's context; choose a larger one") from None
        reply, original = wire.from_response(answer.response)
        kept, edited = context.kept, context.kept < len(context.sent)
        turn = Turn(
            purpose=self._purpose,
            thread=self._thread,
            kept=kept,
            sent=tuple(context.items[kept:]),
            reply=reply,
            tokens=answer.bill.tokens,
            tools="" if context.requests else self._tools_json,
            arose=tuple(self._arose),
            step_finished=context.step_finished,
        )
        context.note_request()
        self._arose = []
        await self._record(turn, answer)
        if answer.cut_by:
            return reply, answer.cut_by
        if not edited and self._was_truncated(answer):
            make_room(context, self)
            context.window = min(context.window, answer.bill.tokens.sent)
            original = None
        self._last = answer
        if reply.text or reply.calls:
            self._originals |= {len(context.items): original} if original else {}
            context.items.append(reply)
        return reply, None

    async def ask_own_model(self, mechanism: str, instruction: str) -> str | None:
        items, kept = [*self.context.items, User(instruction)], self.context.kept
        try:
            answer = await self._request("compaction", items)
        except (ContextFull, BadReply):
            return None
        return await self._record_aside(mechanism, "compaction", kept, items[kept:], answer)

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> str | None:
        assert self._equipment.reducer
        items: list[Item] = [System(instruction), User(text)]
        try:
            answer = await self._equipment.reducer.ask(
                self._seat, "reducer", wire.to_messages(items, {}, None), patient=False
            )
        except (ContextFull, BadReply, GiveUp):
            return None
        return await self._record_aside(mechanism, "reducer", 0, items, answer)

    def requests_left(self) -> float:
        state, now = self._seat.state, time.time()
        seconds = state.plan.time - (now - state.clock_began)
        return max(seconds, 0) * self.context.requests / max(now - self._began, 1e-3)

    async def _request(self, purpose: str, items: Sequence[Item], rules: Sequence[ev.StreamRule] = ()) -> Answer:
        context, client = self.context, self._equipment.client
        edited = context.kept < len(context.sent)
        if edited:
            # Signed thinking is valid only after the very history that it followed.
            self._originals = {place: response for place, response in self._originals.items() if place < context.kept}
        cache_point = context.cached_before(context.kept) if edited and client.takes_cache_points else None
        messages = wire.to_messages(items, self._originals, cache_point)
        extends = None if edited else self._last
        return await client.ask(self._seat, purpose, messages, self._tools, extends, rules=rules)

    def _was_truncated(self, answer: Answer) -> bool:
        """Some servers silently drop the start of a long prompt. Then their count, which grew before, stands still."""
        if self._last is None or answer.bill.estimated:
            return False
        billed, grew = answer.bill.tokens.sent, answer.bill.tokens.sent > self._last.bill.tokens.sent
        self._usage_has_grown |= grew
        return self._usage_has_grown and not grew and _SMALLEST_WINDOW <= billed < 0.8 * self.context.tokens

    async def _record_aside(self, mechanism: str, purpose: str, kept: int, sent: Sequence[Item], answer: Answer) -> str:
        reply = wire.from_response(answer.response)[0]
        self.context.credit(mechanism, -answer.bill.tokens.total, -(answer.bill.usd or 0.0))
        await self._record(
            Turn(
                purpose=purpose,
                thread=self._thread,
                kept=kept,
                sent=tuple(sent),
                reply=reply,
                tokens=answer.bill.tokens,
            ),
            answer,
        )
        return reply.text

    async def _record(self, turn: Turn, answer: Answer) -> None:
        saved = {
            name: ev.Saving(each.tokens, each.usd if self._priced else None)
            for name, each in self.context.take_savings().items()
        }
        calls = tuple(call.name for call in turn.reply.calls if call.name in self._equipment.tools)
        bill = replace(answer.bill, calls=() if answer.cut_by else calls[:_CALLS_LOGGED], saved=saved)
        await self._equipment.client.settle(self._seat, bill, turn, self._desk.archive.take_new())
