"""Begins a swarm's work with one reading of the hot code, or failing that, with the profile's hot spots as ideas."""

from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import READER, RunState

LONGEST_WAIT = 180.0
"""The agents wait this many seconds for the reading, and never more than half of the run. That is long, because
without it they mostly write the same idea."""
_SMALLEST_SHARE = 0.03


def order_reader(state: RunState) -> Iterator[ev.AgentOrdered]:
    """Where there is a lead, the reading is its job."""
    if state.needs_a_reading and state.plan.model and not (state.plan.lead_model or state.members_ordered):
        yield ev.AgentOrdered(id=f"agent:{READER}", agent=READER, group=0, role="reader")


def awaits_reading(state: RunState, now: float) -> bool:
    reader = state.agents.get(READER)
    is_under_way = not (reader.stopped or state.ideas.reading) if reader else any(order_reader(state))
    return is_under_way and now - state.clock_began < min(LONGEST_WAIT, state.plan.time / 2)


def seed_ideas(state: RunState) -> Iterator[ev.Seeded]:
    latest = state.latest_profile
    if state.needs_a_reading and latest and latest.profile and not (state.ideas.listed or state.ideas.is_seeded):
        spots: list[ev.HotSpot] = []
        for spot in latest.profile.spots:
            # One that only hotter ones call is mostly part of their idea.
            is_a_part = spot.callers and set(spot.callers) <= {each.function for each in spots}
            if spot.share >= _SMALLEST_SHARE and not is_a_part:
                spots.append(spot)
        yield ev.Seeded(id="seeded", ideas=tuple(map(_idea_for, spots)))


def _idea_for(spot: ev.HotSpot) -> ev.Proposal:
    text = f"Speed up `{spot.function}`, which takes {spot.share:.0%} of the time, or call it less."
    return ev.Proposal(text=text, place=f"{spot.path}:{spot.function}", gain=spot.share / 2)
