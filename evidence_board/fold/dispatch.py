"""Folds events into a run's state. The live run, the coordinator's rules and every later view use this one fold."""

from collections.abc import Callable, Iterable
from typing import Any

from evidence_board import events as ev
from evidence_board.errors import CorruptData
from evidence_board.fold import (
    agents,
    analyses,
    boards,
    budget,
    child_runs,
    evaluations,
    ideas,
    jobs,
    lead,
    lifecycle,
    merge_queue,
)
from evidence_board.secrecy.quotes import without_quotes
from evidence_board.state.run_state import Champion, Group, RunState
from evidence_board.upgrade import EXPANSIONS


def fold(events: Iterable[ev.Event]) -> RunState:
    remaining = iter(events)
    state = begin(next(remaining, None))
    for event in remaining:
        apply(state, event)
    return state


def advance(state: RunState | None, event: ev.Event) -> RunState:
    """Apply one event and return the state, for callers that look at every step. Pass None with the first event."""
    if state is None:
        return begin(event)
    apply(state, event)
    return state


def begin(event: ev.Event | None) -> RunState:
    """Return the state that follows from a log's first event."""
    if not isinstance(event, ev.Opened):
        raise CorruptData("the log does not begin with an `opened` event")
    baseline = event.task.baseline
    groups = {
        number: Group(direction, baseline, None) for number, direction in enumerate(event.plan.directions, start=1)
    }
    champion = Champion(baseline, None)
    state = RunState(event, event.plan, champion, baseline, last_time=event.time, groups=groups)
    state.seen.add(event.id)
    state.queue.landed[baseline] = ""
    child_runs.add_grant_holder(state)
    return state


def has_effect(state: RunState, event: ev.Event) -> bool:
    """Return whether an event has any effect.

    It has none if it is repeated, comes after the end, or is from a coordinator that has been replaced.
    """
    if event.id in state.seen:
        return False
    if state.finished and not isinstance(event, ev.AFTER_THE_END):
        return state.reviewing and isinstance(event, ev.OF_A_REVIEW)
    return not isinstance(event, ev.CoordinatorEvent) or event.term in (None, state.term)


def apply(state: RunState, event: ev.Event) -> None:
    """Advance the state in place."""
    if not has_effect(state, event):
        return
    state.seen.add(event.id)
    if event.time > state.last_time and not state.finished:
        state.last_time = event.time
    event = shareable(state, event)
    expand = EXPANSIONS.get(type(event))
    try:
        for each in expand(state, event) if expand else (event,):
            step = _STEPS.get(type(each))
            if step is None and _may_act(state, each):
                step = _AGENT_STEPS.get(type(each))
            if step is not None:
                step(state, each)
    except KeyError:
        raise CorruptData(
            f"event {event.seq} ({ev.type_of(event)}) names something that no earlier event does"
        ) from None


def shareable(state: RunState | None, event: ev.Event) -> ev.Event:
    """Return the event without the quotes of held-out cases that an earlier release has logged."""
    return without_quotes(event)[0] if state and state.baseline and state.baseline.held_out else event


def _may_act(state: RunState, event: ev.Event) -> bool:
    """Return whether the author is an agent of the run that may send this event.

    The lead has no group, so it can put nothing of its own on a board, or before a verifier.
    """
    agent = state.agents.get(event.author)
    return bool(agent and (agent.group or not isinstance(event, ev.Posted | ev.EvaluationRequested | ev.Submitted)))


_Steps = dict[type[ev.Event], Callable[[RunState, Any], None]]

_STEPS: _Steps = {
    ev.Started: lifecycle.start,
    ev.Stopping: lifecycle.stop,
    ev.Finished: lifecycle.finish,
    ev.Resumed: lifecycle.resume,
    ev.Waiting: lifecycle.wait,
    ev.AgentOrdered: agents.order,
    ev.Placed: agents.place,
    ev.Joined: agents.join,
    ev.GuestLost: agents.lose_guest,
    ev.JobOrdered: jobs.order_job,
    ev.JobStarted: jobs.start_job,
    ev.Declined: jobs.decline,
    ev.ChildRequested: child_runs.request,
    ev.ChildEnded: child_runs.end,
    ev.Baselined: jobs.take_baseline,
    ev.Evaluated: jobs.take_evaluation,
    ev.Verified: jobs.take_verdict,
    ev.Delivered: jobs.take_delivery,
    ev.Sealed: jobs.take_seal,
    ev.Profiled: jobs.take_analysis,
    ev.Covered: jobs.take_analysis,
    ev.Compared: jobs.take_comparison,
    ev.Seeded: ideas.seed,
    ev.Screened: jobs.take_screening,
    ev.Progressed: jobs.note_progress,
    ev.Remeasured: lifecycle.take_remeasurement,
    ev.BatchOpened: merge_queue.open_batch,
    ev.BatchMerged: merge_queue.take_merge,
    ev.BatchClosed: merge_queue.close_batch,
    ev.Settled: merge_queue.take_settlement,
    ev.Promoted: merge_queue.promote,
    ev.Revoked: merge_queue.revoke,
    ev.Relayed: boards.relay,
    ev.Moved: boards.move,
    ev.Reassigned: agents.reassign,
    ev.ReviewStarted: lifecycle.start_review,
    ev.Reviewed: lifecycle.take_review,
    ev.Hinted: boards.hint,
    ev.Granted: budget.grant,
    ev.GrantSettled: budget.settle,
}
_AGENT_STEPS: _Steps = {
    ev.AgentStarted: agents.start,
    ev.AgentLeft: agents.leave,
    ev.AgentStopped: agents.stop,
    ev.Posted: boards.post,
    ev.Led: lead.lead,
    ev.ReadingEnded: ideas.end_reading,
    ev.Proposed: ideas.propose,
    ev.Claimed: ideas.claim,
    ev.Editing: ideas.edit,
    ev.EvaluationRequested: evaluations.request_evaluation,
    ev.Submitted: merge_queue.submit,
    ev.AnalysisRequested: analyses.request,
    ev.Saved: merge_queue.save,
    ev.GrantRequested: budget.request,
}
"""Events that count only if their author is an agent of the run."""
