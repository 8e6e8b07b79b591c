"""Moves agents toward the groups that gain most for their cost. Every group keeps at least one."""

from collections import Counter
from collections.abc import Iterator

from coordinator.rules.placement import can_move
from evidence_board import events as ev
from evidence_board.state.run_state import Group, RunState

_CLEARLY = 2
"""An agent moves only to a group whose gain for its cost is more than this many times that of its own."""


def shift_effort(state: RunState) -> Iterator[ev.Reassigned]:
    """Reassign one agent at a time, and only after every agent could have had an evaluation since the last."""
    plan = state.plan
    if not plan.shift_effort or state.evaluated - state.shifted_at < len(state.groups) * plan.group_size:
        return
    members = {name: agent for name, agent in state.agents.items() if agent.role == "member" and not agent.stopped}
    sizes = Counter(agent.group for agent in members.values())
    yields = {number: _yield_of(group, state) for number, group in state.groups.items() if group.recent.evaluations}
    gainer = max(
        (number for number in yields if sizes[number] < 2 * plan.group_size), key=yields.__getitem__, default=0
    )
    giver = min((number for number in yields if sizes[number] > 1), key=yields.__getitem__, default=0)
    if not (gainer and giver) or yields[gainer] <= _CLEARLY * yields[giver]:
        return
    for name, agent in members.items():
        # A tuner moves between its evaluations, and any other agent during one.
        if agent.group == giver and (agent.doing == "work" if plan.has_tuners else can_move(state, agent)):
            yield ev.Reassigned(id=f"reassigned:{state.shifted_at}", agent=name, group=gainer)
            return


def _yield_of(group: Group, state: RunState) -> float:
    """Return the group's recent gain per dollar, or per evaluation unless every group has a cost."""
    priced = group.recent.usd and all(each.recent.usd for each in state.groups.values())
    return group.recent.gain / (group.recent.usd if priced else group.recent.evaluations)
