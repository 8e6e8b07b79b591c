"""The fold from events to state. The live run, the coordinator's rules and every later view use this one."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from evidence_board import accounting, leading, lineage, posting, staffing
from evidence_board import events as ev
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
    if event.plan.children:
        state.agents[CHILDREN] = Agent(0, event.time, role="children")
        staffing.see_off(state, CHILDREN)
    return state


def counts(state: RunState, event: ev.Event) -> bool:
    """Not if it is repeated, comes after the end, or is the word of a coordinator that has been replaced."""
    if event.id in state.seen:
        return False
    if state.finished and not isinstance(event, ev.Resumed | ev.ReviewStarted):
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
        if had_stopped or agent.stopped:
            staffing.unseat(state, name) if agent.needs_a_host else staffing.see_off(state, name)
    if had_stopped:
        state.leg += 1
        state.stopping, state.sealing, state.sealed, state.finished = None, False, None, False
        _drop_jobs(state, "baseline", "evaluation", "verdict", "sealed")
        state.wanted.clear()
        state.evaluations_ordered = state.evaluated


def _wait(state: RunState, event: ev.Waiting) -> None:
    state.absent = event.roles


def _stop(state: RunState, event: ev.Stopping) -> None:
    if state.stopping is None:
        state.stopping = event
        _drop_jobs(state, "baseline", "evaluation")


def _finish(state: RunState, event: ev.Finished) -> None:
    state.finished = True
    state.jobs.clear()
    state.running.clear()


def _start_review(state: RunState, event: ev.ReviewStarted) -> None:
    state.reviewing, state.plan = True, replace(state.plan, budget=event.budget)
    state.agents[REVIEWER] = Agent(0, state.last_time, role="reviewer")
    staffing.see_off(state, REVIEWER)


def _take_review(state: RunState, event: ev.Reviewed) -> None:
    state.reviewing, state.review = False, event


def _request_evaluation(state: RunState, event: ev.EvaluationRequested) -> None:
    state.agents[event.author].snapshot = event.snapshot
    earlier = state.evaluations.get(event.snapshot)
    if earlier and earlier.outcome != "error":
        posting.show_evaluation(state, event, earlier, event.seq)
    else:
        state.wanted.setdefault(event.snapshot, []).append(event)
        agent = state.agents[event.author]
        agent.doing, agent.since = "evaluation", state.last_time


def _submit(state: RunState, event: ev.Submitted) -> None:
    state.submitted += 1
    state.agents[event.author].snapshot = event.snapshot
    verdict = state.verdicts.get(event.snapshot)
    # A snapshot that lost, or that was champion once, gets no second throw of the dice.
    unanswered = verdict is None or verdict.outcome == "error" or event.snapshot in state.submissions
    if unanswered and event.snapshot != state.task.baseline:
        state.submissions.setdefault(event.snapshot, []).append(event)
        agent = state.agents[event.author]
        agent.doing, agent.since = "verdict", state.last_time


def _order_job(state: RunState, job: ev.JobOrdered) -> None:
    if job.kind == "evaluation":
        state.evaluations_ordered += 1
    elif job.kind == "verdict":
        state.trials += 1
        if job.against != state.champion.snapshot:
            return
    elif job.kind == "sealed":
        _drop_jobs(state, "verdict")
        state.sealing, state.seals = True, state.seals + 1
    state.jobs[job.id] = job


def _start_job(state: RunState, event: ev.JobStarted) -> None:
    if event.job in state.jobs:
        state.running[event.job] = event
        state.starts[event.job] += 1


def _request_child(state: RunState, event: ev.ChildRequested) -> None:
    if event.job in state.jobs:
        state.children[event.job] = event


def _end_child(state: RunState, event: ev.ChildEnded) -> None:
    state.children |= {job: event for job, asked in state.children.items() if asked.id == event.request}


def _drop_jobs(state: RunState, *kinds: ev.JobKind) -> None:
    state.jobs = {name: job for name, job in state.jobs.items() if job.kind not in kinds}
    state.running = {name: started for name, started in state.running.items() if name in state.jobs}
    state.children = {name: child for name, child in state.children.items() if name in state.jobs}


def _close_job(state: RunState, result: ev.Result) -> bool:
    """False if the result answers no open job."""
    job = state.jobs.get(result.job)
    if job is None or job.snapshot != result.snapshot:
        return False
    del state.jobs[job.id], state.starts[job.id]
    state.children.pop(job.id, None)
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
        _submit(state, ev.Submitted(id=f"{HEIR}:2", author=HEIR, snapshot=snapshot, parent=parent, summary=summary))


def _take_evaluation(state: RunState, result: ev.Evaluated) -> None:
    if _close_job(state, result):
        state.evaluated += 1
        state.evaluation_outcomes[result.outcome] += 1
        state.evaluations.add(result)
        if result.outcome == "error":
            state.last_error = result
        for request in state.wanted.pop(result.snapshot, ()):
            posting.show_evaluation(state, request, result, result.seq)


def _take_verdict(state: RunState, result: ev.Verified) -> None:
    if _close_job(state, result):
        state.verdict_outcomes[result.outcome] += 1
        state.verdicts[result.snapshot] = result
        if result.outcome == "error":
            state.last_error = result
        if result.outcome != "better":
            posting.settle(state, result, result.seq)


def _take_seal(state: RunState, result: ev.Sealed) -> None:
    if _close_job(state, result):
        state.sealed = result


def _promote(state: RunState, event: ev.Promoted) -> None:
    verdict, submissions = state.verdicts.get(event.snapshot), state.submissions.get(event.snapshot)
    if (
        verdict
        and submissions
        and verdict.outcome == "better"
        and verdict.against == event.replaces == state.champion.snapshot
    ):
        state.former_champions.append(state.champion)
        author = submissions[0].author
        state.champion = Champion(event.snapshot, verdict.score, author, verdict, state.last_time, state.evaluated)
        _drop_jobs(state, "verdict")
        posting.settle(state, verdict, event.seq)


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
    ev.Promoted: _promote,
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
    ev.Submitted: _submit,
    ev.GrantRequested: accounting.request,
}
"""These count only from an agent of the run."""
