"""Decides which host each agent works on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from evidence_board import events as ev
from evidence_board.state.run_state import Agent, RunState

_FIRST_HEARTBEAT = 8.0
"""A guest that has just joined, or come back, gets this many seconds to be heard."""


@dataclass(frozen=True)
class Presence:
    """What the coordinator knows from heartbeats about the hosts and the verifiers."""

    hosts: frozenset[str] = frozenset()
    """The hosts that take agents."""
    draining: frozenset[str] = frozenset()
    """Alive, but taking none: hosts that are shutting down, and guests."""
    verifiers: frozenset[str] = frozenset()
    listened_long_enough: bool = False
    """The coordinator has listened for long enough that silence means absence."""
    machines: int = 1
    """How many machines the verifiers run on: at least one."""
    heard_everyone: bool = True
    """The coordinator has listened for long enough to have heard each healthy process once."""


def note_absence(state: RunState, presence: Presence) -> Iterator[ev.Waiting]:
    """Report which roles have no living process that would do the work, whenever that changes."""
    hosts, verifiers = state.hosts, state.verifiers
    # If all have declined, the run does not wait but fails.
    heard = {
        "worker": hosts.willing(presence.hosts) or state.stopping or hosts.has_nobody(presence.hosts),
        "verifier": verifiers.willing(presence.verifiers) or verifiers.has_nobody(presence.verifiers),
    }
    absent = tuple(
        role for role, there in heard.items() if not there and (presence.listened_long_enough or role in state.absent)
    )
    if absent != state.absent:
        yield ev.Waiting(id=f"waiting:{len(state.seen)}", roles=absent)


def note_lost_guests(state: RunState, now: float, presence: Presence) -> Iterator[ev.GuestLost]:
    """Report the guests that were killed or cut off, so that the run does not wait for them."""
    if not (state.guests and presence.listened_long_enough):
        return
    for name, agent in state.agents.items():
        is_silent = agent.sends_heartbeats and name not in presence.draining
        if is_silent and not agent.stopped and now - agent.since > _FIRST_HEARTBEAT:
            yield ev.GuestLost(id=f"guest_lost:{name}:{agent.since}", agent=name)


def place(state: RunState, presence: Presence) -> Iterator[ev.Placed]:
    """Place each agent that has no living host on the emptiest one, and even out the hosts' loads.

    If no host takes agents, an agent stays where it is, in case its own host comes back. A host that has declined the
    run gets no more agents, and keeps those that still work.
    """
    if not (hosts := state.hosts.willing(presence.hosts)):
        return
    active = {
        name: agent
        for name, agent in state.agents.items()
        if agent.needs_a_host and (not agent.stopped or agent.was_declined)
    }
    # Those that have stopped count too, so that no agent is moved because others are done.
    counted = Counter(agent.host for agent in state.agents.values())
    load = {host: counted[host] for host in sorted(hosts)}
    if all(agent.host in load for agent in active.values()) and max(load.values()) - min(load.values()) <= 1:
        return
    for name, agent in active.items():
        emptiest = min(load, key=load.__getitem__)
        if agent.host in load:
            if load[agent.host] - load[emptiest] <= 1 or not can_move(state, agent):
                continue
            load[agent.host] -= 1
        elif agent.host and not agent.was_declined and _may_be_alive(agent.host, presence):
            continue
        load[emptiest] += 1
        number = agent.placement + 1
        yield ev.Placed(id=f"placed:{name}:{number}", agent=name, host=emptiest, placement=number)


def _may_be_alive(host: str, presence: Presence) -> bool:
    return host in presence.hosts or host in presence.draining or not presence.listened_long_enough


def can_move(state: RunState, agent: Agent) -> bool:
    """Return whether the agent can change hosts now.

    A tuner always can. Any other agent can only while all of its edits are in a snapshot, and it has no request under
    way.
    """
    return state.plan.has_tuners or agent.doing in ("host", "evaluation", "verdict")
