"""Folds the requests for profiles and coverage."""

from evidence_board import events as ev
from evidence_board.fold import witnesses
from evidence_board.state.analyses import analysis_of
from evidence_board.state.run_state import RunState


def request(state: RunState, event: ev.AnalysisRequested) -> None:
    if event.kind not in state.plan.analyses:
        return
    if event.kind == "behaviour":
        witnesses.request(state, event)
    elif not state.analyses.result(analysis_of(event)):
        state.analyses.requested[analysis_of(event)] = None
