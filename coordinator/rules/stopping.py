"""Decides when a run stops, and takes the steps from there to its end."""

import math
from collections.abc import Iterator
from functools import partial

from coordinator.rules.analyses import awaits_analyses
from coordinator.rules.behaviour import awaits_behaviour, order_breaker
from coordinator.rules.budget import no_money_for_a_child, out_of_money
from coordinator.rules.placement import Presence
from evidence_board import events as ev
from evidence_board.state.deadlines import (
    champion_is_final,
    latest_end,
    may_begin_trimming,
    queue_closes,
    search_time,
    trimming_ends,
)
from evidence_board.state.run_state import RunState

LAST_SUBMISSIONS = 60.0
"""Agents get this many seconds to submit after the last evaluation."""
LAST_REPLIES = 12.0
"""Model requests in flight get this many seconds to report what they cost."""


def stop(state: RunState, reason: ev.StopReason, detail: str = "") -> ev.Stopping:
    if reason == "user":
        return users_stop(state.reopenings, detail)
    return ev.Stopping(id=f"stopping:{state.reopenings}", reason=reason, detail=detail)


def users_stop(reopenings: int, detail: str = "") -> ev.Stopping:
    """Return a person's stop. It has its own id, as it also counts after the time is up."""
    return ev.Stopping(id=f"stopping:{reopenings}:user", reason="user", detail=detail)


def finish(state: RunState) -> ev.Finished:
    return ev.Finished(id=f"finished:{state.reopenings}")


def _why_nobody_can(state: RunState, presence: Presence) -> str | None:
    """Return the last one's reason, if every verifier or every host has declined the run."""
    for crew, alive in ((state.verifiers, presence.verifiers), (state.hosts, presence.hosts)):
        if presence.heard_everyone and crew.has_nobody(alive):
            return crew.last_reason
    return None


def reason_to_stop(state: RunState, now: float, presence: Presence) -> ev.Stopping | None:
    plan, score = state.plan, state.champion.score
    if no_money_for_a_child(state):
        return stop(state, "budget")
    if (reason := _why_nobody_can(state, presence)) is not None:
        return stop(state, "error", reason)
    if score is None or state.started is None:
        return None
    if plan.target is not None and not ev.is_better(plan.target, score, state.task.goal):
        return stop(state, "target")
    if plan.wins_back and not state.reopenings and _gain_so_far(state) >= plan.wins_back:
        return stop(state, "target")
    if now - state.clock_began >= search_time(state):
        return stop(state, "time")
    if state.queue.waiting or any(job.kind not in state.plan.analyses for job in state.jobs.values()):
        return None
    if state.hosts.declined and any(agent.was_declined for agent in state.agents.values()):
        return None
    members = [agent for agent in state.agents.values() if agent.role == "member"]
    stops = [agent.stopped for agent in members if agent.stopped]
    everyone_stopped = len(stops) == len(plan.directions) * plan.group_size and all(
        agent.stopped for agent in state.agents.values() if agent.role in ("guest", "polisher")
    )
    nothing_tried = not any(agent.snapshot for agent in members)
    if everyone_stopped and nothing_tried and {event.reason for event in stops} == {"gave_up"}:
        return stop(state, "error", f"every agent gave up. {stops[0].author}: {stops[0].detail}")
    if state.evaluations_left <= 0 and (everyone_stopped or now - state.last_result_time >= LAST_SUBMISSIONS):
        return stop(state, "evaluations")
    if everyone_stopped and plan.group_size:  # A run with no agents of its own waits for guests.
        return stop(state, "exhausted")
    return stop(state, "budget") if out_of_money(state) else None


def _gain_so_far(state: RunState) -> float:
    """A verdict's own pairs count, since times from different minutes cannot be compared."""
    verdicts = [each.verdict for each in (*state.former_champions, state.champion) if each.verdict]
    return 1 - math.prod(1 - each.gain.value for each in verdicts if each.gain)


def is_draining(state: RunState, now: float) -> bool:
    """Return whether the queue goes on after the stop: in its grace, or to win back what a witness has revoked."""
    assert state.stopping
    if state.user_stop or not state.queue.waiting:
        return False
    if any(change.rejoins for change in state.queue.waiting.values()) and now < champion_is_final(state):
        return True
    return state.stopping.reason == "time" and now < queue_closes(state)


def wind_down(state: RunState, now: float, presence: Presence) -> Iterator[ev.CoordinatorEvent]:
    """Order the delivery and the seal once the merge queue has drained or closed, and then finish the run."""
    assert state.stopping
    waited = now - state.stopping.time
    # A run that failed with nothing gained has nothing to seal.
    seals = state.started is not None and (state.stopping.reason != "error" or state.promotions > 0)
    if presence.heard_everyone and state.verifiers.has_nobody(presence.verifiers):
        seals = False
    if seals and not state.sealing:
        if state.delivering or not (is_draining(state, now) or awaits_behaviour(state, now, presence)):
            yield from _deliver_and_seal(state, now)
        elif not is_draining(state, now):
            yield from order_breaker(state, now, presence)
    elif state.sealed or not seals:
        is_hurried = state.user_stop or now >= (latest_end(state) or math.inf)
        analysing = not is_hurried and awaits_analyses(state, now, state.sealed)
        if not analysing and (not state.ledger.open or waited >= LAST_REPLIES):
            yield finish(state)
    elif (end := latest_end(state)) and now >= end:
        yield finish(state)


def _deliver_and_seal(state: RunState, now: float) -> Iterator[ev.JobOrdered]:
    job = partial(ev.JobOrdered, snapshot=state.champion.snapshot, against=state.task.baseline)
    trims = state.plan.trims and state.promotions and not state.user_stop
    attempt = f"{state.reopenings}:{len(state.revocations)}"
    if trims and not state.delivering and may_begin_trimming(state, now):
        yield job(id=f"job:delivery:{attempt}", kind="delivery", trial=state.trials + 1)
    elif not (trims and state.delivering) or state.delivered or now >= trimming_ends(state):
        trimmed = state.delivered.trimmed if state.delivered else ""
        yield job(id=f"job:sealed:{attempt}", kind="sealed", trial=state.seals, delivery=trimmed)
