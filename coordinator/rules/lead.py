"""Holds the rules for a run with a lead: when the groups wait for it, and when the usual rules give way to it."""

from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import LEAD, RunState

LONGEST_WAIT = 60.0
"""The groups wait this many seconds for the lead's first directions, and never more than a quarter of the run."""


def order_lead(state: RunState) -> Iterator[ev.AgentOrdered]:
    if state.plan.lead_model:
        yield ev.AgentOrdered(id=f"agent:{LEAD}", agent=LEAD, group=0, role="lead")


def awaits_first_directions(state: RunState, now: float) -> bool:
    if not state.plan.lead_model or state.lead_decision:
        return False
    if LEAD in state.agents and state.agents[LEAD].stopped:
        return False
    return now - state.clock_began < min(LONGEST_WAIT, state.plan.time / 4)


def chooses_relays(state: RunState, now: float) -> bool:
    """Return whether the lead chooses what is relayed. It does unless it has failed, stopped or fallen silent."""
    led = state.lead_decision
    if led is None or led.error or state.agents[LEAD].stopped:
        return False
    return now - led.time < 3 * state.plan.lead_every
