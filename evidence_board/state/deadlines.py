"""Computes how long the parts of a run may take: the search, the queue's grace, the trimming and the seal."""

from evidence_board import events as ev
from evidence_board.state.run_state import RunState

MOST_SEALED_PAIRS = 600
OVERRUN = 1.25
"""If the machine slows down, the sealed pairs may take this many times as long as was planned."""
_LEAST_GRACE, _LEAST_FOR_TUNERS = 300.0, 60.0
"""A verdict on a real library takes minutes. A tuner's submission was free, so it matters less if it goes unjudged."""
_LEAST_FOR_PAIRS = _TO_TAKE_A_JOB = 30.0
_TO_BREAK = 180.0
"""The breaker's model gets this many seconds, in which one that reasons can write a page."""


def grace(plan: ev.Plan) -> float:
    """Return the seconds that the merge queue gets to drain when the time is up."""
    least = _LEAST_FOR_TUNERS if plan.has_tuners else _LEAST_GRACE
    return max(plan.time / 2, least) if plan.grace is None else plan.grace


def pair_seconds(state: RunState) -> float:
    """Return how long it takes to run and judge two snapshots that are as fast as the baseline."""
    outlook = state.baseline.outlook if state.baseline else None
    return 2 * outlook.cases * (outlook.seconds["command"] + outlook.seconds.get("judge", 0)) if outlook else 0.0


def contest_pair_seconds(state: RunState) -> float:
    """Return how long it takes to run and judge two snapshots that are as fast as the champion."""
    baseline, score = state.baseline, state.champion.score
    if baseline and baseline.machine and baseline.score and score:  # Only a time names its machine.
        return pair_seconds(state) * min(score / baseline.score, 1)
    return pair_seconds(state)


def time_for_sealed_pairs(state: RunState) -> float:
    """Return the seconds to plan for the sealed pairs.

    Above a minimum, that is at most the length of the search, since a gain takes about as many pairs to confirm as it
    took to prove.
    """
    wanted = min(state.plan.time, 2 * MOST_SEALED_PAIRS * pair_seconds(state)) if state.is_noisy else 0.0
    return max(wanted, _LEAST_FOR_PAIRS)


def time_for_seal(state: RunState) -> float | None:
    """Return the seconds after which the run ends without a sealed score, or None if it waits for ever."""
    least = state.baseline.seal_seconds if state.baseline else None
    if not least:
        return least
    return least + OVERRUN * time_for_sealed_pairs(state)


def queue_closes(state: RunState) -> float:
    """Return the moment after which no submission is judged."""
    if state.stopping is None:
        return state.clock_began + state.plan.time + grace(state.plan)
    drains = state.stopping.reason == "time" and not state.user_stop
    return state.stopping.time + (grace(state.plan) if drains else 0)


def breaking_ends(state: RunState) -> float:
    """Return the moment after which the run no longer waits for the breaker's model."""
    return state.breaker_ordered + _TO_BREAK


def champion_is_final(state: RunState) -> float:
    """Return the moment by which the champion has met the witnesses, and what one has revoked has been tried again."""
    if not (state.plan.breaker_share or state.witnesses.found_at or state.witnesses.written_at):
        return queue_closes(state)
    if state.user_stop:
        return queue_closes(state) + _TO_TAKE_A_JOB
    return queue_closes(state) + (_TO_BREAK if state.plan.breaker_share else 0) + max(grace(state.plan), _TO_TAKE_A_JOB)


def trimming_ends(state: RunState) -> float:
    """Return the moment after which the run no longer waits for its delivery."""
    begins = state.delivering.time if state.delivering else champion_is_final(state)
    return begins + state.plan.trim_time + _TO_TAKE_A_JOB


def latest_end(state: RunState) -> float | None:
    """Return the moment by which a run that has started will have ended, seal included, if there is such a limit."""
    if not state.started or (seal := time_for_seal(state)) is None:
        return None
    if state.sealing:
        return state.sealing.time + seal * (2 if state.sealing.delivery else 1)
    if state.plan.trim_time and not state.user_stop:
        return trimming_ends(state) + 2 * seal
    return champion_is_final(state) + seal
