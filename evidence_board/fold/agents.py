"""Folds the events that say where each agent is, and whether it is working."""

from evidence_board import events as ev
from evidence_board.fold import budget, ideas
from evidence_board.state.board import entry_for
from evidence_board.state.run_state import Agent, RunState


def order(state: RunState, event: ev.AgentOrdered) -> None:
    add(state, event.agent, event.group, event.role)
    if event.role == "member":
        state.members_ordered += 1
    elif event.role == "breaker":
        state.breaker_ordered = state.last_time


def add(state: RunState, name: str, group: int, role: ev.AgentRole) -> None:
    """Add an agent. One that no host will run counts as stopped, so that nothing waits for it."""
    state.agents[name] = agent = Agent(group, state.last_time, role=role)
    if not agent.needs_a_host:
        mark_stopped(state, name)


def reassign(state: RunState, event: ev.Reassigned) -> None:
    """Move an agent to another group, where it starts afresh from that group's best snapshot."""
    take_off_host(state, event.agent)
    agent = state.agents[event.agent]
    state.shifted_at = state.evaluated
    text = f"{event.agent} comes over from group {agent.group}, because this group gains more for its cost"
    agent.former_group, agent.group, agent.reassigned_at = agent.group, event.group, event.seq
    agent.snapshot = agent.measured = None
    state.groups[event.group].board.append(entry_for(event, event.group, "measured", "move", text))


def join(state: RunState, event: ev.Joined) -> None:
    if event.group in state.groups and event.author not in state.agents and state.started:
        state.agents[event.author] = Agent(
            event.group,
            state.last_time,
            "work",
            status="working",
            role="guest",
            sends_heartbeats=event.sends_heartbeats,
        )
        state.guests += 1


def lose_guest(state: RunState, event: ev.GuestLost) -> None:
    mark_stopped(state, event.agent)


def mark_stopped(state: RunState, name: str) -> None:
    budget.abandon(state, name)
    ideas.release(state, name)
    agent = state.agents[name]
    agent.status, agent.stopped = "stopped", agent.stopped or ev.AgentStopped(author=name, reason="done")


def place(state: RunState, event: ev.Placed) -> None:
    take_off_host(state, event.agent)
    agent = state.agents[event.agent]
    agent.host, agent.placement = event.host, event.placement
    state.placements += 1
    state.hosts.served.add(event.host)


def start(state: RunState, event: ev.AgentStarted) -> None:
    agent = state.agents[event.author]
    if event.placement == agent.placement:
        if agent.status != "ordered":
            budget.abandon(state, event.author)
        agent.status, agent.stopped = "working", None
        agent.doing, agent.since = "work", state.last_time


def leave(state: RunState, event: ev.AgentLeft) -> None:
    agent = state.agents[event.author]
    if event.placement == agent.placement and not agent.stopped:
        take_off_host(state, event.author)


def stop(state: RunState, event: ev.AgentStopped) -> None:
    agent = state.agents[event.author]
    if event.placement == agent.placement:
        budget.abandon(state, event.author)
        ideas.release(state, event.author)
        agent.status, agent.stopped = "stopped", event
        agent.since = state.last_time
        if agent.was_declined and agent.host:
            state.hosts.declined.setdefault(agent.host, event.detail)


def take_off_host(state: RunState, name: str) -> None:
    budget.abandon(state, name)
    agent = state.agents[name]
    agent.host = None
    agent.status, agent.stopped = "ordered", None
    agent.doing, agent.since = "host", state.last_time
