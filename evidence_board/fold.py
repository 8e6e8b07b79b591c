"""The fold from events to state. The live run, the coordinator's rules and every later view use this one."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from evidence_board import accounting, landing, leading, lineage, posting, staffing
from evidence_board import events as ev
from evidence_board.board import describe_evaluation, describe_verdict
from evidence_board.errors import Damage
from evidence_board.state import (
    CHILDREN,
    HEIR,
    JOB_SECONDS,
    REVIEWER,
    Agent,
    Archived,
    Champion,
    Durations,
    Group,
    RunState,
)


def fold(events: Iterable[ev.Event]) -> RunState:
    remaining = iter(events)
    state = begin(next(remaining, None))
    for event in remaining:
        apply(state, event)
    return state


def advance(state: RunState | None, event: ev.Event) -> RunState:
    """One step of the fold, for those who look at each state."""
    if state is None:
        return begin(event)
    apply(state, event)
    return state


def begin(event: ev.Event | None) -> RunState:
    if not isinstance(event, ev.Opened):
        raise Damage("the log does not begin with an `opened` event")
    baseline = event.task.baseline
    groups = {
        number: Group(direction, baseline, None) for number, direction in enumerate(event.plan.directions, start=1)
    }
    champion = Champion(baseline, None)
    state = RunState(event, event.plan, champion, baseline, seen={event.id}, last_time=event.time, groups=groups)
    state.queue.landed[baseline] = ""
    if event.plan.children:
        state.agents[CHILDREN] = Agent(0, event.time, role="children")
        staffing.see_off(state, CHILDREN)
    return state


def counts(state: RunState, event: ev.Event) -> bool:
    """Not if it is repeated, comes after the end, or is the word of a coordinator that has been replaced."""
    if event.id in state.seen:
        return False
    if state.finished and not isinstance(event, ev.AFTER_THE_END):
        return state.reviewing and isinstance(event, ev.OF_A_REVIEW)
    return not isinstance(event, ev.Ruling) or event.term in (None, state.term)


def apply(state: RunState, event: ev.Event) -> None:
    """Advance the state in place."""
    if not counts(state, event):
        return
    state.seen.add(event.id)
    if event.time > state.last_time and not state.finished:
        state.last_time = event.time
    kind = type(event)
    try:
        if step := _STEPS.get(kind) or (_may_act(state, event) and _ACTS.get(kind)):
            step(state, event)
    except KeyError:
        raise Damage(f"event {event.seq} ({ev.type_of(event)}) names something that no earlier event does") from None


def _may_act(state: RunState, event: ev.Event) -> bool:
    """The lead has no group, and so can put nothing of its own on a board, or before a verifier."""
    agent = state.agents.get(event.author)
    return bool(agent and (agent.group or not isinstance(event, ev.Posted | ev.EvaluationRequested | ev.Submitted)))


def _start(state: RunState, event: ev.Started) -> None:
    state.started, state.clock_began, state.start = event, event.time, state.champion.snapshot
    for group in state.groups.values():
        group.line, group.score, group.since_gain = state.start, state.dev_score(state.start), 0


def _resume(state: RunState, event: ev.Resumed) -> None:
    state.term, state.plan, state.clock_began = state.term + 1, event.plan, event.time - event.seconds
    state.last_time = state.last_result_time = event.time
    state.absent, state.reviewing = (), False
    had_stopped = state.stopping is not None or state.finished
    for name, agent in state.agents.items():
        if had_stopped or agent.stopped or agent.role == "merger":
            staffing.unseat(state, name) if agent.needs_a_host else staffing.see_off(state, name)
    if had_stopped:
        state.leg += 1
        state.stopping, state.user_stop, state.sealing, state.sealed, state.finished = None, None, None, None, False
        state.remeasured = []
        state.drop_jobs(lambda job: True)
        landing.reopen(state)
        state.wanted.clear()
        state.evaluations_ordered = state.evaluated


def _wait(state: RunState, event: ev.Waiting) -> None:
    state.absent = event.roles


def _stop(state: RunState, event: ev.Stopping) -> None:
    if event.reason == "user":
        state.user_stop = event
    if state.stopping is None:
        state.stopping = event
        state.drop_jobs(lambda job: job.kind in ("baseline", "evaluation"))


def _finish(state: RunState, event: ev.Finished) -> None:
    state.finished = True
    state.drop_jobs(lambda job: True)
    landing.close(state)


def _take_pair(state: RunState, event: ev.Remeasured) -> None:
    state.remeasured.append(event)


def _start_review(state: RunState, event: ev.ReviewStarted) -> None:
    state.reviewing, state.plan = True, replace(state.plan, budget=event.budget)
    state.agents[REVIEWER] = Agent(0, state.last_time, role="reviewer")
    staffing.see_off(state, REVIEWER)


def _take_review(state: RunState, event: ev.Reviewed) -> None:
    state.reviewing, state.review = False, event


def _request_evaluation(state: RunState, event: ev.EvaluationRequested) -> None:
    state.agents[event.author].snapshot = event.snapshot
    if not event.knobs:
        state.queue.note_parent(event.snapshot, event.parent)
    earlier = state.evaluations.get(event.snapshot)
    if earlier and earlier.outcome != "error":
        posting.show_evaluation(state, event, earlier, event.seq)
    else:
        state.wanted.setdefault(event.snapshot, []).append(event)
        agent = state.agents[event.author]
        agent.doing, agent.since = "evaluation", state.last_time


def _order_job(state: RunState, job: ev.JobOrdered) -> None:
    if job.kind == "evaluation":
        state.evaluations_ordered += 1
    elif job.kind == "verdict":
        state.trials += 1
    elif job.kind == "sealed":
        landing.close(state)
        state.sealing, state.seals = job, state.seals + 1
    if job.kind in ("screening", "verdict") and not landing.take_job(state, job):
        return
    state.jobs[job.id] = job


def _start_job(state: RunState, event: ev.JobStarted) -> None:
    if event.job in state.jobs:
        state.running[event.job] = event
        state.starts[event.job] += 1
        state.progress.pop(event.job, None)


def _note_progress(state: RunState, event: ev.Progressed) -> None:
    if event.job in state.running:
        state.progress[event.job] = event


def _request_child(state: RunState, event: ev.ChildRequested) -> None:
    if event.job in state.jobs:
        state.children[event.job] = event


def _end_child(state: RunState, event: ev.ChildEnded) -> None:
    state.children |= {job: event for job, asked in state.children.items() if asked.id == event.request}


def _close_job(state: RunState, result: ev.Result) -> bool:
    """False if the result answers no open job."""
    job = state.jobs.get(result.job)
    if job is None or job.snapshot != result.snapshot:
        return False
    del state.jobs[job.id], state.starts[job.id]
    state.children.pop(job.id, None)
    state.progress.pop(job.id, None)
    state.last_result_time = result.time
    if started := state.running.pop(job.id, None):
        durations = state.durations.get(job.kind) or state.durations.setdefault(job.kind, Durations())
        seconds = abs(result.time - started.time)
        durations.counts[bisect_left(JOB_SECONDS, seconds)] += 1
        durations.seconds += seconds
    return True


def _take_baseline(state: RunState, result: ev.Baselined) -> None:
    if _close_job(state, result):
        state.baseline = result
        state.champion = Champion(result.snapshot, result.score, time=state.last_time)
        state.evaluations.add(
            ev.Evaluated(snapshot=result.snapshot, sandbox=result.sandbox, outcome="valid", score=result.dev_score)
        )
        for group in state.groups.values():
            group.score = result.dev_score
        if result.dev_score is not None:
            state.record, state.archive[result.snapshot] = result.dev_score, Archived(0, result.dev_score, ())
        if state.plan.inheritance and result.score is not None:
            _inherit(state, state.plan.inheritance, result.seq)


def _inherit(state: RunState, inheritance: ev.Inheritance, seq: int) -> None:
    state.agents[HEIR] = Agent(1, state.last_time, role="heir")
    staffing.see_off(state, HEIR)
    posting.inherit(state, inheritance, seq)
    snapshot, parent, summary = inheritance.snapshot, state.task.baseline, f"the champion of run {inheritance.run}"
    if snapshot != parent:
        _request_evaluation(
            state, ev.EvaluationRequested(id=f"{HEIR}:1", author=HEIR, snapshot=snapshot, parent=parent)
        )
        landing.submit(
            state, ev.Submitted(id=f"{HEIR}:2", author=HEIR, snapshot=snapshot, parent=parent, summary=summary)
        )


def _take_evaluation(state: RunState, result: ev.Evaluated) -> None:
    if _close_job(state, result):
        state.evaluated += 1
        state.evaluation_outcomes[result.outcome] += 1
        state.evaluations.add(result)
        if result.outcome == "error":
            state.last_error = result
        for request in state.wanted.pop(result.snapshot, ()):
            posting.show_evaluation(state, request, result, result.seq)
    elif result.outcome == "invalid":
        state.failures[result.snapshot] = describe_evaluation(result)


def _take_screening(state: RunState, result: ev.Screened) -> None:
    if job := _close_contest(state, result):
        state.screening_outcomes[result.outcome] += 1
        landing.take_screening(state, job, result)


def _take_verdict(state: RunState, result: ev.Verified) -> None:
    if job := _close_contest(state, result):
        state.verdict_outcomes[result.outcome] += 1
        state.verdicts[result.snapshot] = result
        landing.take_verdict(state, job, result)


def _close_contest(state: RunState, result: ev.Screened | ev.Verified) -> ev.JobOrdered | None:
    """The job, if it was open. A failure is remembered even if nobody wants the result any more."""
    if result.outcome == "invalid":
        state.failures[result.snapshot] = describe_verdict(result)
    if result.champion_failure:
        state.failures[result.against] = f"invalid ({result.champion_failure}) when it was run again"
    job = state.jobs.get(result.job)
    if not _close_job(state, result):
        return None
    if result.outcome == "error":
        state.last_error = result
    if result.dev_score is not None:
        state.dev_scores.setdefault(result.snapshot, result.dev_score)
    return job


def _take_seal(state: RunState, result: ev.Sealed) -> None:
    if _close_job(state, result):
        state.sealed = result


_Steps = dict[type[ev.Event], Callable[[RunState, Any], None]]

_STEPS: _Steps = {
    ev.Started: _start,
    ev.Stopping: _stop,
    ev.Finished: _finish,
    ev.Resumed: _resume,
    ev.Waiting: _wait,
    ev.AgentOrdered: staffing.order,
    ev.Placed: staffing.place,
    ev.Joined: staffing.join,
    ev.JobOrdered: _order_job,
    ev.JobStarted: _start_job,
    ev.ChildRequested: _request_child,
    ev.ChildEnded: _end_child,
    ev.Baselined: _take_baseline,
    ev.Evaluated: _take_evaluation,
    ev.Verified: _take_verdict,
    ev.Sealed: _take_seal,
    ev.Screened: _take_screening,
    ev.Progressed: _note_progress,
    ev.Remeasured: _take_pair,
    ev.BatchOpened: landing.open_batch,
    ev.BatchMerged: landing.take_merge,
    ev.BatchClosed: landing.close_batch,
    ev.Settled: landing.take_settlement,
    ev.Promoted: landing.promote,
    ev.Revoked: landing.revoke,
    ev.Relayed: posting.relay,
    ev.Moved: posting.move,
    ev.MergeOrdered: lineage.order_merge,
    ev.Reassigned: staffing.reassign,
    ev.ReviewStarted: _start_review,
    ev.Reviewed: _take_review,
    ev.Hinted: posting.hint,
    ev.Granted: accounting.grant,
    ev.GrantSettled: accounting.settle,
}
_ACTS: _Steps = {
    ev.AgentStarted: staffing.start,
    ev.AgentLeft: staffing.leave,
    ev.AgentStopped: staffing.stop,
    ev.Posted: posting.post,
    ev.Led: leading.lead,
    ev.Merged: lineage.end_merge,
    ev.EvaluationRequested: _request_evaluation,
    ev.Submitted: landing.submit,
    ev.Saved: landing.save,
    ev.GrantRequested: accounting.request,
}
"""These count only from an agent of the run."""
