"""Keeps the archive in the state: every valid snapshot with its parents, and the merges between them."""

from evidence_board import events as ev
from evidence_board.state.run_state import MERGER, ArchivedSnapshot, RunState


def keep(state: RunState, request: ev.EvaluationRequested, score: float | None) -> None:
    """Add an evaluated snapshot to the archive, if the run draws on one. In any other run, the log is enough."""
    if not state.plan.archive:
        return
    merge = state.merge if request.author == MERGER else None
    named = [merge.ours, merge.theirs] if merge else [request.parent]
    parents = tuple(parent for parent in named if parent in state.archive)
    for parent in parents:
        state.archive[parent].explored += 1
    if score is not None and request.snapshot not in state.archive:
        state.archive[request.snapshot] = ArchivedSnapshot(len(state.archive), score, parents)


def order_merge(state: RunState, event: ev.MergeOrdered) -> None:
    """Note the merge that is under way. Only a log from before the merge queue has this event."""
    state.merge = event
    state.agents[MERGER].group = event.group


def end_merge(state: RunState, event: ev.Merged) -> None:
    if state.merge and state.merge.id == event.order:
        state.merge = None
