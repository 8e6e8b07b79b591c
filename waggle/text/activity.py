"""Describes how a run stands: what it has gained, what each agent is doing, and what it is waiting for."""

from evidence_board.results.confirmation import claimed_gain
from evidence_board.state.board import show_gain
from evidence_board.state.run_state import RunState

QUIET = 15
"""After this many seconds without an event, a view says what the run is waiting for."""

_DOING = {
    "host": "waiting for a host",
    "work": "working",
    "budget": "waiting for budget",
    "model": "asking the model",
    "evaluation": "evaluating",
    "verdict": "awaiting a verdict",
}
_WHEN_IDLE = {"lead": "watching the boards", "polisher": "waiting for knobs"}
_STOPPED = {"done": "done", "gave_up": "gave up", "fatal": "failed"}


def show_gain_so_far(state: RunState) -> str:
    gain = claimed_gain(state)
    if not gain:
        return ""
    caveat = "" if gain.low is None else ", until sealed"
    return f"{show_gain(gain)} over the baseline{caveat}"


def show_activity(state: RunState, name: str) -> str:
    agent = state.agents[name]
    if agent.stopped:
        return _STOPPED[agent.stopped.reason]
    if state.stopping and (agent is not state.breaker or state.queue_is_closed):
        return "stopped"
    if agent.doing == "work" and agent.role in _WHEN_IDLE:
        return _WHEN_IDLE[agent.role]
    if agent.doing == "work" and state.plan.has_tuners and agent.role == "member":
        return "waiting in line"
    return f"using {', '.join(dict.fromkeys(agent.calls))}" if agent.doing == "tools" else _DOING[state.activity(name)]


def show_waiting_for(state: RunState) -> str:
    """Say what the run is waiting for, which is where its next event would have to come from."""
    if state.absent:
        return show_absence(state)
    if state.jobs and not state.running:
        return "waiting for a verifier (`waggle serve verifier`)"
    if state.baseline is None:
        return "still verifying the baseline"
    if not state.started and any(job.kind == "profile" for job in state.jobs.values()):
        return "still profiling the baseline"
    if state.running and state.delivering and not state.sealing:
        return "still trimming the champion"
    if state.running:
        return "a verifier is still at work"
    if state.ledger.open:
        return "the model has not answered yet"
    if state.ledger.last_error:
        return "pausing after a failed model request"
    if not state.plan.group_size and not live_agents(state):
        return "waiting for a guest (`waggle join`)"
    if all(agent.status == "ordered" for agent in state.agents.values()):
        return "waiting for a worker (`waggle serve worker`)"
    return "the agents are running their own commands"


def show_absence(state: RunState) -> str:
    """Say which kinds of process the run is missing, and how to start them."""
    return "waiting for " + " and ".join(f"a {role} (`waggle serve {role}`)" for role in state.absent)


def live_agents(state: RunState) -> int:
    """Count the agents that are working on the task."""
    if state.stopping:
        return 0
    return sum(agent.status == "working" and agent.works_on_the_task for agent in state.agents.values())


def waiting_jobs(state: RunState) -> tuple[int, int]:
    """Count the waiting evaluations and analyses, and the other waiting jobs, which go before them."""
    in_no_hurry = urgent = 0
    for name, job in state.jobs.items():
        if name in state.running:
            continue
        if job.kind in ("evaluation", "profile", "coverage", "behaviour"):
            in_no_hurry += 1
        else:
            urgent += 1
    return in_no_hurry, urgent
