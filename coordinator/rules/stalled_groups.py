"""Chooses the snapshot from which a stalled group starts again."""

import heapq
import random
from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import RunState

_DRAWN_FROM = 100
_HALVED_BY = 12
"""The number of evaluations, started from a snapshot, that halves its chance of being drawn."""


def move_stalled_groups(state: RunState) -> Iterator[ev.Moved]:
    champion = state.champion.snapshot
    for number, group in state.groups.items():
        if not state.has_stalled(number):
            continue
        if state.plan.archive:
            if drawn := _draw(state, number):
                yield ev.Moved(id=f"moved:{number}:{group.moves}", group=number, snapshot=drawn, drawn=True)
        elif state.promotions and group.best != champion:
            yield ev.Moved(id=f"moved:{number}:{champion}", group=number, snapshot=champion)


def _draw(state: RunState, number: int) -> str | None:
    """Draw a snapshot from the archive. The better its rank, and the less tried from it, the likelier it is."""
    group, archive = state.groups[number], state.archive
    sign = 1 if state.task.goal == "maximize" else -1
    best = heapq.nlargest(_DRAWN_FROM, archive, key=lambda name: sign * archive[name].score)
    weights = {
        name: 1 / rank**2 / (1 + archive[name].explored / _HALVED_BY)
        for rank, name in enumerate(best, start=1)
        if name != group.best and not state.failure_of(name)
    }
    dice = random.Random(f"{state.plan.seed}/{number}/{group.moves}")
    return dice.choices(list(weights), list(weights.values()))[0] if weights else None
