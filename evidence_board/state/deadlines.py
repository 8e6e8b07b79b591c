"""Computes how long the parts of a run may take: the search, the queue's grace, the trimming and the seal.

What follows the search is planned as a share of it. Trimming and the search give way to that, but no proof.
"""

from evidence_board.state.run_state import RunState

MOST_SEALED_PAIRS = 600
OVERRUN = 1.25
"""If the machine slows down, the sealed pairs may take this many times as long as was planned."""
_GRACE, _AFTER_THE_QUEUE = 0.15, 0.06
"""Shares of the search's time. With half a minute for the start, a run of 10 minutes takes about a quarter more.
Most goes to the queue, since an unjudged idea is a greater loss than an untrimmed patch. Trimming gets the rest."""
_SHORTEST = 600.0
"""A verdict is no quicker in a shorter run, so that gets the shares of one that searches for this long."""
_GIVES_WAY = 1 / 3
"""The search keeps the rest, however slow the project's proofs are."""
_FOR_PAIRS = 0.15
"""The sealed pairs may always take this share. They need it only for a small gain on a noisy clock."""
_FOR_TRIMMING = 0.5
_LEAST_FOR_PAIRS = _TO_TAKE_A_JOB = 30.0
_TO_BREAK = 180.0
"""The breaker's model gets this many seconds, in which one that reasons can write a page."""
_USUALLY_TO_BREAK = 40.0
"""A guess at its reply, and at the search with its program."""
_PAIRS_IN_A_VERDICT, _PAIRS_IN_A_SEAL = 20, 16
"""About as many as a clear gain takes on a noisy score, with its screening and its controls."""
_ROOM_FOR_A_VERDICT = 1.5
"""The forecast is for a machine on which nothing else runs."""


def _scale(state: RunState) -> float:
    return max(state.plan.time, _SHORTEST)


def _verdict_seconds(state: RunState) -> float:
    """Return about how long it takes to build, test and prove a snapshot with a clear gain."""
    if not (outlook := state.baseline.outlook if state.baseline else None):
        return 0.0
    if outlook.verdicts:
        return outlook.verdicts[0][1]
    pairs = _PAIRS_IN_A_VERDICT if state.is_noisy else 2
    return outlook.seconds.get("build", 0) + outlook.seconds.get("check", 0) + pairs * pair_seconds(state)


def grace(state: RunState) -> float:
    """Return the seconds that the merge queue gets to drain when the time is up. That is enough for one submission."""
    if state.plan.grace is not None:
        return state.plan.grace
    return round(max(_GRACE * _scale(state), _ROOM_FOR_A_VERDICT * _verdict_seconds(state)), 0)


def search_time(state: RunState) -> float:
    """Return the seconds for which agents work. Where the proofs need more than their share, the search gives way.

    It does not in a short run, nor for a time that the user has given to a later part.
    """
    plan = state.plan
    if plan.time < _SHORTEST or plan.grace is not None or plan.trim_time or plan.measuring_costs_money:
        return plan.time
    excess = grace(state) + _after_the_queue(state) - (_GRACE + _AFTER_THE_QUEUE) * plan.time
    return plan.time - round(min(max(excess, 0), _GIVES_WAY * plan.time))


def planned_end(state: RunState) -> float:
    """Return the moment by which the run should have ended. It is later only if a proof needs that."""
    return max(queue_closes(state), state.clock_began + search_time(state) + grace(state)) + _after_the_queue(state)


def _after_the_queue(state: RunState) -> float:
    needed = (_USUALLY_TO_BREAK if state.plan.breaker_share else 0) + (state.plan.trim_time or 0) + _usual_seal(state)
    return max(_AFTER_THE_QUEUE * _scale(state), needed)


def _usual_seal(state: RunState) -> float:
    """Return how long a seal of the champion and of its trimmed patch usually takes."""
    return 2 * (_PAIRS_IN_A_SEAL if state.is_noisy else 2) * pair_seconds(state)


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


def time_for_sealed_pairs(state: RunState, begins: float) -> float:
    """Return the seconds to plan for the pairs of a seal: their share, or what is left before the planned end.

    That is at most the length of the search, since a gain takes about as many pairs to confirm as it took to prove.
    """
    left = 0.0 if state.user_stop else (planned_end(state) - begins) / OVERRUN
    at_most = min(state.plan.time, 2 * MOST_SEALED_PAIRS * pair_seconds(state)) if state.is_noisy else 0.0
    return max(min(max(left, _FOR_PAIRS * _scale(state)), at_most), _LEAST_FOR_PAIRS)


def queue_closes(state: RunState) -> float:
    """Return the moment after which no submission is judged."""
    if state.stopping is None:
        return state.clock_began + search_time(state) + grace(state)
    drains = state.stopping.reason == "time" and not state.user_stop
    return state.stopping.time + (grace(state) if drains else 0)


def breaking_ends(state: RunState) -> float:
    """Return the moment after which the run no longer waits for the breaker's model."""
    return state.breaker_ordered + _TO_BREAK


def champion_is_final(state: RunState) -> float:
    """Return the moment by which the champion has met the witnesses, and what one has revoked has been tried again."""
    if not (state.plan.breaker_share or state.witnesses.found_at or state.witnesses.written_at):
        return queue_closes(state)
    if state.user_stop:
        return queue_closes(state) + _TO_TAKE_A_JOB
    return queue_closes(state) + (_TO_BREAK if state.plan.breaker_share else 0) + max(grace(state), _TO_TAKE_A_JOB)


def may_begin_trimming(state: RunState, now: float) -> bool:
    """Past the planned end, the champion is trimmed only if the user has given that a time of its own."""
    return state.plan.trims and now < _trimming_begins_by(state)


def _trimming_begins_by(state: RunState) -> float:
    begins = champion_is_final(state) + _TO_TAKE_A_JOB
    return begins if state.plan.trim_time else min(begins, planned_end(state))


def spare_for_trimming(state: RunState) -> float:
    """Return the seconds in which to weigh and order submissions: what the seal leaves, or what the user gave."""
    if state.plan.trim_time is not None:
        return state.plan.trim_time
    left = planned_end(state) - _usual_seal(state) - _trimming_begins(state)
    return round(max(min(left, _FOR_TRIMMING * _scale(state)), 0))


def time_for_trimming(state: RunState) -> float:
    """Return the seconds after which trimming is given up. Even with none to spare, a tidied patch is proved."""
    return state.plan.trim_time or max(spare_for_trimming(state), time_to_prove_a_trimming(state), _TO_TAKE_A_JOB)


def time_to_prove_a_trimming(state: RunState) -> float:
    """A trimmed patch is compared with the champion, and then with the baseline."""
    return round(2 * _verdict_seconds(state))


def _trimming_begins(state: RunState) -> float:
    return state.delivering.time if state.delivering else _trimming_begins_by(state)


def trimming_ends(state: RunState) -> float:
    """Return the moment after which the run no longer waits for its delivery."""
    return _trimming_begins(state) + time_for_trimming(state) + _TO_TAKE_A_JOB


def latest_end(state: RunState) -> float | None:
    """Return the moment by which a run that has started will have ended, seal included, if there is such a limit."""
    if not (state.started and state.baseline) or (least := state.baseline.seal_seconds) is None:
        return None

    def seal_ends(begins: float, is_trimmed: bool) -> float:
        """The champion and its trimmed patch share the time for pairs."""
        return begins + (least and least * (1 + is_trimmed) + OVERRUN * time_for_sealed_pairs(state, begins))

    if state.sealing:
        return seal_ends(state.sealing.time, bool(state.sealing.delivery))
    whole = seal_ends(champion_is_final(state), is_trimmed=False)
    if state.user_stop or not state.plan.trims:
        return whole
    return max(whole, seal_ends(trimming_ends(state), is_trimmed=True))
