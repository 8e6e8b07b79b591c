"""Implements Online Context Compact: a summary replaces old turns, at a good moment, and only if that will pay."""

from evidence_board.transcripts import Item, Reply, Result
from worker.harness.context import Context
from worker.harness.file_uses import files_shown
from worker.harness.mechanism import Mechanism, Services, worth
from worker.harness.prompts import prompt
from worker.harness.truncation import start_of_tail, without_middle
from worker.harness.working_set import working_set
from worker.llm.tokens import CHARACTERS_PER_TOKEN, tokens_in
from worker.runtime.observations import HANDLE

SUMMARY_TOKENS = 1500

_PRESSURE = 0.5
"""Once the context fills this share of the window, compaction is considered at any moment, not only after a step."""
_FULL = 0.8
"""Once the context fills this share of the window, it is compacted whether or not that pays."""
_LEAST_ROOM = 0.1
"""But that must free this share of it, or a large prompt would have the context compacted at every turn."""
_MOST_KEPT = 0.35
"""In a full context, turns that take more than this share of the window go, even if the agent works with them."""
_RECALLS = 3
"""An agent is expected to spend this many requests on fetching what the summary left out."""


class Compaction(Mechanism):
    name = "online_context_compact"

    async def before_request(self, context: Context, services: Services) -> None:
        size = context.tokens
        if not context.step_finished and size < _PRESSURE * context.window:
            return
        # The latest turn has not been sent yet, so it always stays.
        latest = max(
            (place for place, item in enumerate(context.items) if isinstance(item, Reply)), default=context.head
        )
        tail = min(start_of_tail(context, min(self.profile.compact_keep, context.window / 8)), latest)
        kept = _turns_to_keep(context, services, tail)
        if size >= _FULL * context.window and tokens_in(*kept) > _MOST_KEPT * context.window:
            kept = []
        saving = tokens_in(*context.items[context.head : tail]) - tokens_in(*kept) - SUMMARY_TOKENS
        is_full = size >= _FULL * context.window and saving >= _LEAST_ROOM * context.window
        if saving <= 0 or not (is_full or self._pays(context, services, saving, tail)):
            return
        summary = await services.ask_own_model(self.name, prompt(self.profile, "compaction"))
        longest = round(min(2 * SUMMARY_TOKENS, context.window / 8) * CHARACTERS_PER_TOKEN)
        if summary or size >= _PRESSURE * context.window:
            items = without_middle(context, services, tail, (summary or "")[:longest], kept)
            handles = (found[0] for found in HANDLE.finditer(items[context.head].text.partition("\n")[0]))
            context.note_dropped(self.name, {*files_shown(context.items), *handles} - set(files_shown(items)))
            context.rewrite(self.name, items)

    def _pays(self, context: Context, services: Services, saving: int, tail: int) -> bool:
        """Return whether compacting now saves more than it costs. The unit is the price of reading one cached token."""
        writing = SUMMARY_TOKENS * context.price.output / context.price.cache_read
        caching = (self.write_read_ratio(context) - 1) * (tokens_in(*context.items[context.head :]) - saving)
        reading = context.tokens + _RECALLS * (context.tokens - saving)
        wasted, held = 0, saving - tokens_in(*context.items[context.head : tail])
        for item in context.items[context.head : tail]:
            held += tokens_in(item)
            if isinstance(item, Reply):
                wasted += max(held, 0)
        return worth(saving, self.horizon(context, services), wasted) > reading + writing + caching


def _turns_to_keep(context: Context, services: Services, tail: int) -> list[Item]:
    """Return the turns before `tail` that hold a part of the working set. A reply and its results cannot be parted."""
    turns: list[list[int]] = []
    for place, item in enumerate(context.items[:tail]):
        if isinstance(item, Reply):
            turns.append([place])
        elif isinstance(item, Result):
            turns[-1].append(place)
    kept = working_set(context, services.is_editable).kept
    return [context.items[place] for turn in turns if kept.intersection(turn) for place in turn]
