"""Folds the requests for profiles and coverage, and the dealing of hot spots to the groups."""

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.fold import witnesses
from evidence_board.state.analyses import analysis_of
from evidence_board.state.board import entry_for
from evidence_board.state.run_state import RunState


def request(state: RunState, event: ev.AnalysisRequested) -> None:
    if event.kind not in state.plan.analyses:
        return
    if event.kind == "behaviour":
        witnesses.request(state, event)
    elif not state.analyses.result(analysis_of(event)):
        state.analyses.requested[analysis_of(event)] = None


def deal(state: RunState, event: ev.Dealt) -> None:
    analyses, profile = state.analyses, state.analyses.profile_of(event.snapshot)
    spots = {spot.name: spot for spot in profile.spots} if profile else {}
    analyses.deals, analyses.dealt_from = analyses.deals + 1, event.snapshot
    analyses.spent |= {name: spots[name].share for name in event.spent if name in spots}
    for number, group in state.groups.items():
        before, group.spot = group.spot and group.spot.name, spots.get(event.spots.get(number, ""))
        if before in event.spent:
            group.tries_on_spot = 0
        if before != (group.spot and group.spot.name):
            group.tries_on_spot = 0
            text = group.assignment if group.spot else f"No hot spot is left for this group. {group.direction}"
            entry = entry_for(event, number, "measured", "direction", text)
            # An agent's first message has the first direction anyway.
            if state.members_ordered or state.guests:
                group.board.append(replace(entry, id=f"{event.id}:{number}"))
