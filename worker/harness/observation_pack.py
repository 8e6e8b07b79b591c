"""Implements ObservationPack: once a large result has been used, a handle and an excerpt replace it.

Changing an item voids the provider's cache from there on, so items are packed in batches, when that pays. What the
agent is working with is never packed.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from evidence_board.transcripts import Call, Item, Reply, Result
from worker.harness.context import PACKED, Context
from worker.harness.file_uses import files_shown
from worker.harness.mechanism import Mechanism, Services, worth
from worker.harness.working_set import WorkingSet, working_set
from worker.llm.arguments import arguments_of
from worker.llm.tokens import tokens_in
from worker.runtime.observations import ObservationStore, paged_lines

_EXCERPT = 150
_SHORT_ARGUMENT = 120
"""A longer text in a call is cut to its start and a handle."""
_START_OF_ARGUMENT = 60
_DEEPEST = 8


class Packing(NamedTuple):
    """Describes how the item at one place in the context could be replaced by a shorter one."""

    place: int
    packed: Item
    texts: list[str]
    """What would leave the context for the observation store."""
    saving: int
    overdue: int
    """How many requests, counting the next, have paid for the item since it could have been packed."""


class ObservationPack(Mechanism):
    name = "observation_pack"

    async def before_request(self, context: Context, services: Services) -> None:
        working = working_set(context, services.is_editable)
        batch = list(self._candidates(context, working))
        if self.profile.pack_in_batches:
            batch = self._most_profitable(context, batch, self.horizon(context, services))
        if not batch:
            return
        items = list(context.items)
        for packing in batch:
            if packing.place not in working.superseded:
                context.note_dropped(self.name, files_shown([items[packing.place]]))
            items[packing.place] = packing.packed
            context.note_dropped(self.name, map(context.observations.put, packing.texts))
        context.rewrite(self.name, items)

    def _candidates(self, context: Context, working: WorkingSet) -> Iterator[Packing]:
        """Yield a packing for each item that may be packed, newest first."""
        profile, sends = self.profile, 0
        for place in range(len(context.items) - 1, context.head - 1, -1):
            item = context.items[place]
            superseded = profile.pack_superseded and place in working.superseded
            overdue = sends if superseded else sends - profile.pack_after + 1
            sends += isinstance(item, Reply)
            if overdue <= 0 or place in working.kept:
                continue
            packed, texts = item, list[str]()
            if isinstance(item, Reply) and profile.pack_arguments:
                calls = tuple(map(self._pack_call, item.calls))
                texts = [old.arguments for old, new in zip(item.calls, calls, strict=True) if old is not new]
                packed = replace(item, calls=calls)
            elif isinstance(item, Result) and len(item.text) > profile.pack_above and not item.text.startswith(PACKED):
                packed, texts = replace(item, text=_stub(item, excerpt=not superseded)), [item.text]
            if texts and (saving := tokens_in(item) - tokens_in(packed)) > 0:
                yield Packing(place, packed, texts, saving, overdue)

    def _pack_call(self, call: Call) -> Call:
        """Shorten the call's long strings. It still fits its tool's schema, but no tool would run it."""
        if len(call.arguments) <= self.profile.pack_above or PACKED in call.arguments:
            return call
        mark = f"{PACKED}{ObservationStore.handle(call.arguments)}]"
        arguments = {name: _shortened(value, mark, name == "path") for name, value in arguments_of(call).items()}
        packed = json.dumps(arguments, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
        return replace(call, arguments=packed) if mark in packed else call

    def _most_profitable(self, context: Context, candidates: list[Packing], horizon: float) -> list[Packing]:
        """Return the candidates from some place on, chosen so that their worth most exceeds the cost in lost cache."""
        surcharge = self.write_read_ratio(context) - 1
        cached = context.cached_before(context.kept)
        after = [0] * (len(context.items) + 1)
        for place in reversed(range(len(context.items))):
            after[place] = after[place + 1] + tokens_in(context.items[place])
        best, best_profit = 0, 0.0
        saving = wasted = 0
        for count, packing in enumerate(candidates, start=1):
            saving += packing.saving
            wasted += packing.saving * packing.overdue
            voided = after[min(context.cached_before(packing.place), cached)] - after[cached] - saving
            # A recall may follow, and it costs a whole request.
            profit = worth(saving, horizon, wasted) - surcharge * max(voided, 0) - after[0]
            if profit > best_profit:
                best, best_profit = count, profit
        return candidates[:best]


def _shortened(value: object, mark: str, whole: bool = False, depth: int = 0) -> object:
    if whole or depth > _DEEPEST:
        return value
    if isinstance(value, list):
        return [_shortened(each, mark, depth=depth + 1) for each in value]
    if isinstance(value, dict):
        return {name: _shortened(each, mark, depth=depth + 1) for name, each in value.items()}
    if isinstance(value, str) and len(value) > _SHORT_ARGUMENT:
        return f"{value[:_START_OF_ARGUMENT]}…{mark}"
    return value


def _stub(result: Result, excerpt: bool) -> str:
    text = result.text
    title = f"{PACKED}{len(paged_lines(text))} lines; read {ObservationStore.handle(text)}]"
    if not excerpt or files_shown([result]):  # The ends of a file say no more than its name.
        return title
    return f"{title}\n{text[:_EXCERPT]}\n…\n{text[-_EXCERPT:]}"
