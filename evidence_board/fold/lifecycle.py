"""Folds the events that start, stop, finish and resume a run, and those that may follow its end."""

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.fold import agents, merge_queue, witnesses
from evidence_board.state.crew import Crew
from evidence_board.state.run_state import REVIEWER, RunState


def start(state: RunState, event: ev.Started) -> None:
    state.started = event
    state.clock_began = event.time
    state.start_snapshot = state.champion.snapshot
    for group in state.groups.values():
        group.best, group.score = state.start_snapshot, state.dev_score(state.start_snapshot)
        group.since_gain = 0


def resume(state: RunState, event: ev.Resumed) -> None:
    state.term += 1
    state.plan = event.plan
    state.clock_began = event.time - event.seconds
    state.last_time = state.last_result_time = event.time
    state.absent, state.reviewing = (), False
    state.hosts, state.verifiers = Crew(), Crew()
    had_stopped = state.stopping is not None or state.finished
    for name, agent in state.agents.items():
        if had_stopped or agent.stopped:
            if agent.needs_a_host and agent.role not in ("breaker", "reader"):
                agents.take_off_host(state, name)
            else:
                agents.mark_stopped(state, name)
    if had_stopped:
        state.reopenings += 1
        state.stopping = state.user_stop = None
        state.delivering = state.delivered = state.sealing = state.sealed = None
        state.finished = False
        state.remeasured = []
        state.drop_jobs(lambda job: True)
        merge_queue.reopen(state)
        state.evaluation_requests.clear()
        state.witnesses.requested_at.clear()
        state.evaluations_ordered = state.evaluated


def wait(state: RunState, event: ev.Waiting) -> None:
    state.absent = event.roles


def stop(state: RunState, event: ev.Stopping) -> None:
    if event.reason == "user":
        state.user_stop = event
    if state.stopping is None:
        state.stopping = event
        state.drop_jobs(lambda job: job.kind in ("baseline", "evaluation", "profile", "coverage", "behaviour"))
        state.witnesses.requested_at.clear()
        state.analyses.requested.clear()


def finish(state: RunState, event: ev.Finished) -> None:
    state.finished = True
    state.drop_jobs(lambda job: True)
    merge_queue.close(state)


def take_remeasurement(state: RunState, event: ev.Remeasured) -> None:
    ways = {(each.timing or ev.IN_TURNS).way for each in (*state.remeasured[-1:], event)}
    if len(ways) > 1 and event.answer != "failed":
        state.remeasured = []
    state.remeasured.append(event)


def start_review(state: RunState, event: ev.ReviewStarted) -> None:
    state.reviewing, state.plan = True, replace(state.plan, budget=event.budget)
    agents.add(state, REVIEWER, 0, "reviewer")


def take_review(state: RunState, event: ev.Reviewed) -> None:
    state.reviewing, state.review = False, event
    witnesses.take_review(state, event)
