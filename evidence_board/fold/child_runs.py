"""Folds the events of child runs, which stand in for the cases of the task `harness` with a model."""

from evidence_board import events as ev
from evidence_board.fold import agents
from evidence_board.state.run_state import CHILD_RUNS, RunState


def add_grant_holder(state: RunState) -> None:
    """Add an agent that never works, in whose name the child runs are paid for. Only agents can hold grants."""
    if state.plan.child_runs:
        agents.add(state, CHILD_RUNS, 0, "stand_in")


def request(state: RunState, event: ev.ChildRequested) -> None:
    if event.job in state.jobs:
        state.child_requests[event.job] = event


def end(state: RunState, event: ev.ChildEnded) -> None:
    state.child_requests |= {job: event for job, asked in state.child_requests.items() if asked.id == event.request}
