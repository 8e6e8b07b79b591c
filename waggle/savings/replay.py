"""Replays a recorded conversation through the harness, with its actions held fixed, and adds up the bill."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from evidence_board.events import Harness, Price, Tokens
from evidence_board.transcripts import Item, Reply, Result, User
from tasks.fs.folders import scratch
from waggle.savings.conversation import Conversation, Step
from waggle.savings.recalls import RecallTracker
from worker.harness.compaction import SUMMARY_TOKENS
from worker.harness.context import RECALL_TOKENS, USUAL_PRICE, USUAL_WINDOW, Context
from worker.harness.pipeline import Pipeline
from worker.harness.truncation import cut_to_fit
from worker.llm.arguments import arguments_of
from worker.llm.tokens import CHARACTERS_PER_TOKEN, tokens_in
from worker.runtime.observations import ObservationStore
from worker.tools.news import BOARD_NEWS
from worker.tools.tool import CommandOutput, Output


@dataclass
class Bill:
    """A bill adds up the requests and tokens of a replay."""

    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    summaries: int = 0
    recalls: int = 0
    used: int = 0
    dropped: int = 0
    edits: int = 0
    blind_edits: int = 0
    parts: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Dollars by what they paid for: `output`, or a kind of input, each time that it was sent."""
    idle_usd: float = 0.0
    """The requests whose reply called no tool cost this much."""

    @property
    def evidence(self) -> float:
        """Return the share of the earlier text used by actions that was still in the context."""
        return 1 - self.dropped / self.used if self.used else 1.0


async def replay(conversations: Sequence[Conversation], profile: Harness, price: Price) -> Bill:
    bill, pipeline, begun = Bill(), Pipeline(profile), set[tuple[Item, ...]]()
    with scratch() as folder:
        for conversation in conversations:
            steps, steering = conversation.steps, price if price.cache_read else USUAL_PRICE
            window = profile.context_window or max(USUAL_WINDOW, *(step.billed_input for step in steps))
            context = Context(
                [], ObservationStore(folder), steering, round(window / conversation.scale), conversation.unseen
            )
            context.head = max(conversation.shared + 2, context.head)
            agent = _RecordedAgent(context, pipeline, bill, conversation.scale, price)
            # Without the shared reading, each agent is taken to read the same for itself.
            beginning = steps[0].arose[: 1 + conversation.shared * profile.shared_reading]
            agent.cached_by_others = max((len(each) for each in begun if beginning[: len(each)] == each), default=0)
            if conversation.shared:
                begun |= {beginning[:1], beginning}
            for step in steps:
                await agent.take(step)
            bill.used, bill.dropped = bill.used + agent.memory.used, bill.dropped + agent.memory.dropped
            bill.edits += agent.memory.edits
            bill.blind_edits += agent.memory.blind_edits
    return bill


class _RecordedAgent:
    """Plays a model agent during a replay. Its model is the recording, and its cache never expires."""

    has_reducer = False

    def __init__(self, context: Context, pipeline: Pipeline, bill: Bill, scale: float, price: Price) -> None:
        self._context = context
        self._pipeline = pipeline
        self._bill = bill
        self._scale = scale
        self._price = price
        self._window = context.window
        self.memory = RecallTracker()
        self.cached_by_others = 0
        """This many items at the start are in the cache before the first request."""

    async def take(self, step: Step) -> None:
        context = self._context
        for item in step.arose:
            self.memory.remember(item)
            await self._add(item)
        context.step_finished |= step.step_finished
        await self._pipeline.before_request(context, self)
        if context.tokens > self._window:
            cut_to_fit(context, self)
        if pages := self.memory.missing(step.reply, context.items):
            self._bill.recalls += 1
            self._request(RECALL_TOKENS * len(pages))
            context.items.append(Reply("", tuple(page.call for page in pages)))
            for page in pages:
                await self._add(page)
        before = sum(self._bill.parts.values())
        self._request(step.billed_output or tokens_in(step.reply))
        if not step.reply.calls:
            self._bill.idle_usd += sum(self._bill.parts.values()) - before
        self.memory.remember(step.reply)
        context.items.append(step.reply)

    async def ask_own_model(self, mechanism: str, instruction: str) -> str:
        """Charge for a summary in full, and return filler, so that whatever is used later must be recalled."""
        self._bill.summaries += 1
        self._charge(tokens_in(User(instruction)), SUMMARY_TOKENS)
        return "." * round(SUMMARY_TOKENS * CHARACTERS_PER_TOKEN)

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> None:
        raise AssertionError("a replay has no reducer model")

    def facts(self) -> str:
        return ""

    def is_editable(self, path: str) -> bool:
        return "://" not in path

    def requests_left(self) -> float:
        return math.inf

    async def _add(self, item: Item) -> None:
        if not isinstance(item, Result):
            self._context.items.append(item)
            return
        call, text = item.call, item.text
        for mechanism in self._pipeline.mechanisms:
            text = mechanism.as_if_offered(call, text)
        arguments = arguments_of(call)
        command = arguments.get("command") or arguments.get("then")
        status = re.search(r"(?:<returncode>|exited with (?:code|status) )([1-9]\d*)", text)
        failure = f"exited with status {status[1]}" if status else None
        log = CommandOutput(str(command), text, failure) if command else None
        await self._pipeline.after_tool(self._context, self, call, Output(text, log=log))

    def _request(self, output: int) -> None:
        self._charge(0, output)
        self._context.note_request()

    def _charge(self, extra: int, output: int) -> None:
        context = self._context
        cached = max(context.cached_before(context.kept), self.cached_by_others)
        read = tokens_in(*context.items[:cached]) + context.tool_tokens if cached else 0
        self._bill.requests += 1
        self._bill.tokens += Tokens(
            0, round(read * self._scale), round((context.tokens + extra - read) * self._scale), output
        )
        price, parts = self._price, self._bill.parts
        reading, writing = (self._scale * each / 1e6 for each in (price.cache_read, price.cache_write))
        parts["output"] += output * price.output / 1e6
        parts["prefix"] += context.tool_tokens * (reading if cached else writing) + extra * writing
        for place, item in enumerate(context.items):
            kind = "prefix" if place < context.head else _kind(item)
            parts[kind] += tokens_in(item) * (reading if place < cached else writing)


def _kind(item: Item) -> str:
    if isinstance(item, Result):
        return "results"
    if isinstance(item, Reply):
        return "replies"
    return "news" if BOARD_NEWS in item.text else "messages"
