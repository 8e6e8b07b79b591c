"""How a run stands at a glance: what it has gained, what each agent is doing, and what it is waiting for."""

from evidence_board.results.confirmation import claimed_gain
from evidence_board.state.board import show_gain
from evidence_board.state.run_state import RunState

QUIET = 15
"""Seconds without an event, after which a view says what the run is waiting for."""

_DOING = {
    "host": "waiting for a host",
    "work": "working",
    "budget": "waiting for budget",
    "model": "asking the model",
    "evaluation": "evaluating",
    "verdict": "awaiting a verdict",
}
_BETWEEN_TIMES = {"lead": "watching the boards", "merger": "waiting for gains to merge"}
_STOPPED = {"done": "done", "gave_up": "gave up", "fatal": "failed"}


def show_gain_so_far(state: RunState) -> str:
    gain = claimed_gain(state)
    return f"{show_gain(gain)} over the baseline{'' if gain.low is None else ', until sealed'}" if gain else ""


def show_activity(state: RunState, name: str) -> str:
    agent = state.agents[name]
    if agent.stopped:
        return _STOPPED[agent.stopped.reason]
    if state.stopping:
        return "stopped"
    if agent.doing == "work" and agent.role in _BETWEEN_TIMES:
        return _BETWEEN_TIMES[agent.role]
    if agent.doing == "work" and state.plan.has_tuners and agent.role == "member":
        return "waiting in line"
    return f"using {', '.join(dict.fromkeys(agent.calls))}" if agent.doing == "tools" else _DOING[state.activity(name)]


def awaited(state: RunState) -> str:
    """What the next event would have to come from."""
    if state.absent:
        return show_absence(state)
    if state.jobs and not state.running:
        return "waiting for a verifier (`waggle serve verifier`)"
    if state.baseline is None:
        return "still verifying the baseline"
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
    return "waiting for " + " and ".join(f"a {role} (`waggle serve {role}`)" for role in state.absent)


def live_agents(state: RunState) -> int:
    return (
        0
        if state.stopping
        else sum(agent.status == "working" and agent.works_on_the_task for agent in state.agents.values())
    )


def waiting_jobs(state: RunState) -> tuple[int, int]:
    """Evaluations, and the jobs that go before them."""
    kinds = [job.kind for job in state.jobs.values() if job.id not in state.running]
    return kinds.count("evaluation"), len(kinds) - kinds.count("evaluation")
