"""Where a stalled group goes on from, and which two lines of work are merged."""

import heapq
import random
from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.lineage import ancestors
from evidence_board.state import MERGER, RunState

_DRAWN_FROM = 100
_HALVED_BY = 12
"""So many evaluations that have started from a snapshot halve its chance."""
_BETWEEN_MERGES = 8
"""Evaluations, so that merges take a bounded share of them."""


def move_stalled_groups(state: RunState) -> Iterator[ev.Moved]:
    champion = state.champion.snapshot
    for number, group in state.groups.items():
        if not state.has_stalled(number):
            continue
        if state.plan.archive:
            if drawn := _draw(state, number):
                yield ev.Moved(id=f"moved:{number}:{group.moves}", group=number, snapshot=drawn, drawn=True)
        elif state.promotions and group.line != champion:
            yield ev.Moved(id=f"moved:{number}:{champion}", group=number, snapshot=champion)


def _draw(state: RunState, number: int) -> str | None:
    """The better its rank, and the less that has been tried from it, the likelier."""
    group, archive = state.groups[number], state.archive
    sign = 1 if state.task.goal == "maximize" else -1
    best = heapq.nlargest(_DRAWN_FROM, archive, key=lambda name: sign * archive[name].score)
    weights = {
        name: 1 / rank**2 / (1 + archive[name].explored / _HALVED_BY)
        for rank, name in enumerate(best, start=1)
        if name != group.line
    }
    dice = random.Random(f"{state.plan.seed}/{number}/{group.moves}")
    return dice.choices(list(weights), list(weights.values()))[0] if weights else None


def order_merge(state: RunState) -> Iterator[ev.MergeOrdered]:
    """Of the best line with another that has gained since the two parted."""
    if MERGER not in state.agents or state.merge or state.evaluations_left <= 0:
        return
    if state.evaluated - state.merged_at < _BETWEEN_MERGES:
        return
    archive, goal = state.archive, state.task.goal
    lines = {number: group.line for number, group in state.groups.items() if group.line in archive}
    ranked = sorted(lines, key=lambda number: archive[lines[number]].score, reverse=goal == "maximize")
    if len(ranked) < 2:
        return
    ours = lines[ranked[0]]
    our_past = ancestors(state, ours)
    for number in ranked[1:]:
        if (theirs := lines[number]) in our_past or frozenset((ours, theirs)) in state.merges:
            continue
        base = max(our_past & ancestors(state, theirs), key=lambda name: archive[name].number, default=None)
        if base and base != ours and ev.beats(archive[theirs].score, archive[base].score, goal):
            yield ev.MergeOrdered(id=f"merge:{len(state.merges)}", group=number, base=base, ours=ours, theirs=theirs)
            return
