"""Implements Online Context Compact: a summary replaces old turns, at a good moment, and only if that will pay."""

from evidence_board.transcripts import Reply
from worker.harness.context import HEAD, Context
from worker.harness.mechanism import Mechanism, Services, worth
from worker.harness.prompts import prompt
from worker.harness.truncation import start_of_tail, without_middle
from worker.llm.tokens import CHARACTERS_PER_TOKEN, tokens_in

SUMMARY_TOKENS = 1500

_PRESSURE = 0.5
"""Once the context fills this share of the window, compaction is considered at any moment, not only after a step."""
_FULL = 0.8
"""Once the context fills this share of the window, it is compacted whether or not that pays."""
_RECALLS = 3
"""An agent is expected to spend this many requests on fetching what the summary left out."""


class Compaction(Mechanism):
    name = "online_context_compact"

    async def before_request(self, context: Context, services: Services) -> None:
        size = context.tokens
        if not context.step_finished and size < _PRESSURE * context.window:
            return
        # The latest turn has not been sent yet, so it always stays.
        latest = max((place for place, item in enumerate(context.items) if isinstance(item, Reply)), default=HEAD)
        tail = min(start_of_tail(context, min(self.profile.compact_keep, context.window / 8)), latest)
        saving = tokens_in(*context.items[HEAD:tail]) - SUMMARY_TOKENS
        if saving <= 0 or not (size >= _FULL * context.window or self._pays(context, services, saving, tail)):
            return
        summary = await services.ask_own_model(self.name, prompt(self.profile, "compaction"))
        longest = round(min(2 * SUMMARY_TOKENS, context.window / 8) * CHARACTERS_PER_TOKEN)
        if summary or size >= _PRESSURE * context.window:
            context.rewrite(self.name, without_middle(context, services, tail, (summary or "")[:longest]))

    def _pays(self, context: Context, services: Services, saving: int, tail: int) -> bool:
        """Return whether compacting now saves more than it costs. The unit is the price of reading one cached token."""
        writing = SUMMARY_TOKENS * context.price.output / context.price.cache_read
        caching = (self.write_read_ratio(context) - 1) * (SUMMARY_TOKENS + tokens_in(*context.items[tail:]))
        reading = context.tokens + _RECALLS * (context.tokens - saving)
        wasted, held = 0, -SUMMARY_TOKENS
        for item in context.items[HEAD:tail]:
            held += tokens_in(item)
            if isinstance(item, Reply):
                wasted += max(held, 0)
        return worth(saving, self.horizon(context, services), wasted) > reading + writing + caching
