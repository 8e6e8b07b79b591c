"""Implements ObservationPack: once a large result has been used, a handle and an excerpt replace it.

Changing an item voids the provider's cache from there on, so items are packed in batches, when that pays.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from evidence_board.transcripts import Call, Item, Reply, Result
from worker.harness.context import HEAD, Context
from worker.harness.mechanism import Mechanism, Services, worth
from worker.llm.arguments import arguments_of
from worker.llm.tokens import tokens_in
from worker.runtime.observations import ObservationStore, paged_lines
from worker.tools.tool import Output

_PACKED = "[packed: "
_EXCERPT = 150
_SHORT_ARGUMENT = 100


class Packing(NamedTuple):
    """Describes how the item at one place in the context could be replaced by a shorter one."""

    place: int
    packed: Item
    texts: list[str]
    """These texts leave the context, and go into the observation store."""
    saving: int
    overdue: int
    """This many requests, counting the next, have held the item since it could have been packed."""


class ObservationPack(Mechanism):
    name = "observation_pack"

    async def before_request(self, context: Context, services: Services) -> None:
        batch = list(self._candidates(context))
        if self.profile.pack_in_batches:
            batch = self._most_profitable(context, batch, self.horizon(context, services))
        if not batch:
            return
        items = list(context.items)
        for packing in batch:
            items[packing.place] = packing.packed
            for text in packing.texts:
                context.observations.put(text)
        context.rewrite(self.name, items)

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        if call.name == "read" and str(arguments_of(call).get("path")).startswith("obs://"):
            context.credit_reading(self.name, -context.tokens)
            context.spare(self.name, -tokens_in(Result(call, output.whole)))
        return output

    def _candidates(self, context: Context) -> Iterator[Packing]:
        """Yield a packing for each item that may be packed, newest first."""
        profile, sends = self.profile, 0
        read_later: set[str] = set()
        written_later: set[str] = set()
        for place in range(len(context.items) - 1, HEAD - 1, -1):
            item, texts = context.items[place], []
            packed: Item | None = None
            overdue = sends - profile.pack_after + 1
            if isinstance(item, Reply):
                if profile.pack_arguments and overdue > 0:
                    calls = tuple(self._pack_call(call) for call in item.calls)
                    texts = [old.arguments for old, new in zip(item.calls, calls, strict=True) if old is not new]
                    packed = replace(item, calls=calls) if texts else None
                sends += 1
            elif isinstance(item, Result):
                path = str(arguments_of(item.call).get("path")) if item.call.name in ("read", "write") else ""
                is_read = item.call.name == "read"
                superseded = (
                    profile.pack_superseded and is_read and (item.call.arguments in read_later or path in written_later)
                )
                if superseded:
                    overdue = sends
                if overdue > 0 and len(item.text) > profile.pack_above and not item.text.startswith(_PACKED):
                    packed, texts = replace(item, text=_stub(item.text, excerpt=not superseded)), [item.text]
                if is_read and not item.text.startswith(_PACKED):
                    read_later.add(item.call.arguments)
                elif item.call.name == "write":
                    written_later.add(path)
            if packed and (saving := tokens_in(item) - tokens_in(packed)) > 0:
                yield Packing(place, packed, texts, saving, overdue)

    def _pack_call(self, call: Call) -> Call:
        if len(call.arguments) <= self.profile.pack_above or "packed" in (arguments := arguments_of(call)):
            return call
        # No tool has this argument, so a model that copies the form gets an error, and not a ruined file.
        short = {name: value for name, value in arguments.items() if len(str(value)) <= _SHORT_ARGUMENT}
        return replace(call, arguments=json.dumps({**short, "packed": ObservationStore.handle(call.arguments)}))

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


def _stub(text: str, excerpt: bool) -> str:
    title = f"{_PACKED}{len(paged_lines(text))} lines; read {ObservationStore.handle(text)}]"
    return f"{title}\n{text[:_EXCERPT]}\n…\n{text[-_EXCERPT:]}" if excerpt else title
