"""Folds the lead's decisions. The lead can set directions and relay entries, and nothing else."""

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.board import entry_for
from evidence_board.state.run_state import RunState, find_entry


def lead(state: RunState, event: ev.Led) -> None:
    if state.agents[event.author].role != "lead":
        return
    state.lead_decision = event
    for number, direction in event.directions.items():
        if group := state.groups.get(number):
            group.direction, group.since_gain = direction, 0
            entry = entry_for(event, number, "claimed", "direction", claim=direction)
            group.board.append(replace(entry, id=f"{event.id}:{number}"))
    for relay in event.relays:
        group, original = state.groups.get(relay.group), find_entry(state, relay.entry)
        if group and original and original.group != relay.group and original.id not in group.received:
            group.board.append(replace(original, seq=event.seq, relayed=True, why=relay.why))
            group.received.add(original.id)
