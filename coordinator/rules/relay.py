"""Chooses the entries that are relayed from one group's board to the others."""

from collections.abc import Iterator

from coordinator.rules.lead import chooses_relays
from evidence_board import events as ev
from evidence_board.state.board import Entry
from evidence_board.state.run_state import Group, RunState

RELAYS = 3
"""At most this many relays reach one group within `WINDOW`."""
WINDOW = 2.0
"""The length, in seconds, of the window in which relays are counted."""
_RANK = {"promotion": 0, "finding": 1, "dead_end": 2, "note": 2, "evaluation": 3}


def relay(state: RunState, now: float) -> Iterator[ev.Relayed]:
    ranked = sorted(filter(lambda entry: _is_current(state, entry), state.relay_candidates.values()), key=_rank)
    if chooses_relays(state, now):
        ranked = [entry for entry in ranked if entry.kind == "promotion" or entry.shared]
    for number, group in state.groups.items():
        free = RELAYS - sum(time > now - WINDOW for time in group.relay_times)
        if free <= 0:
            continue
        news = [entry for entry in ranked if entry.group != number and entry.id not in group.received]
        measured: set[str | None] = set()
        for entry in news:
            if free <= 0:
                break
            if entry.kind == "evaluation":
                if entry.snapshot in measured or _knows(state, group, entry):
                    continue
                measured.add(entry.snapshot)
            free -= 1
            yield ev.Relayed(id=f"relayed:{number}:{entry.id}", origin=entry.id, group=number)


def _is_current(state: RunState, entry: Entry) -> bool:
    """Return whether an entry is still news. An evaluation is news only while its snapshot is its group's best."""
    return entry.kind != "evaluation" or state.groups[entry.group].best == entry.snapshot


def _rank(entry: Entry) -> tuple[int, int]:
    return _RANK[entry.kind], -entry.seq


def _knows(state: RunState, group: Group, entry: Entry) -> bool:
    """Return whether the group has itself made, or already received, an evaluation of the entry's snapshot."""
    twins = (
        other
        for other in state.relay_candidates.values()
        if other.kind == "evaluation" and other.snapshot == entry.snapshot
    )
    return any(twin.id in group.received or state.groups[twin.group] is group for twin in twins)
