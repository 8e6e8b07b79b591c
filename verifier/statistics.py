"""Computes the statistics that decide a promotion on a noisy metric. Every function here is pure.

Candidate and champion run in pairs, in an order drawn by a fair coin. If the candidate is no better, it wins a pair
at most half of the time, whatever the machine is doing. We bet on its winning: with fair or worse odds, the chance
that the stake ever grows to 1/a times its size is at most a (Ville's inequality), however long we keep looking.
Each verdict of a run gets a share of RUN_ERROR_RATE, and the shares add up to less than all of it.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import Literal, NamedTuple

from evidence_board.events import Confirmation, Gain, Goal, Verified, is_better

RUN_ERROR_RATE = 0.01
CONFIRM_ERROR_RATE = 0.025
MAX_PAIRS = 600

_EXPECTED_TRIALS = 100
_BETS = (0.25, 0.4, 0.7, 0.95)
"""The stake is split evenly over these shares to risk on each pair: timid for a small gain, bold for a large one."""
_GIVE_UP_BET, _GIVE_UP_AT = 0.3, 0.05
_PROVABLE = 0.62
"""A candidate that wins this share of its pairs is promoted about four times in five."""


class Pair(NamedTuple):
    """Holds the scores of one run of the candidate and one of the champion."""

    candidate: float
    champion: float


def error_rate(trial: int) -> float:
    """Return the chance of a false promotion that the run's n-th verdict is allowed.

    The first n of these shares add up to RUN_ERROR_RATE * n / (n + 100).
    """
    return RUN_ERROR_RATE * _EXPECTED_TRIALS / ((trial + _EXPECTED_TRIALS - 1) * (trial + _EXPECTED_TRIALS))


def decide(pairs: Sequence[Pair], goal: Goal, margin: float, rate: float) -> Literal["better", "not_better"] | None:
    """Return the verdict, or None if it needs more pairs. Call this after each pair, until it answers."""
    wins = _wins(pairs, goal, margin)
    if _evidence(wins, len(pairs)) >= -math.log(rate):
        # Winning most pairs is not enough: it could be usually faster, and slower on average.
        total = means(pairs)
        return "better" if is_better(total.candidate, total.champion, goal, margin) else "not_better"
    hopeless = _log_stake(_GIVE_UP_BET, wins, len(pairs)) <= math.log(_GIVE_UP_AT)
    return "not_better" if hopeless or len(pairs) >= MAX_PAIRS else None


def pairs_left(pairs: Sequence[Pair], goal: Goal, margin: float, rate: float) -> int:
    """Estimate how many more pairs `decide` needs, if the candidate goes on winning the same share of them."""
    wins, count = _wins(pairs, goal, margin), len(pairs)
    share = (wins + 0.5) / (count + 1)
    for more in range(1, MAX_PAIRS - count):
        then = wins + share * more, count + more
        if _evidence(*then) >= -math.log(rate) or _log_stake(_GIVE_UP_BET, *then) <= math.log(_GIVE_UP_AT):
            return more
    return max(MAX_PAIRS - count, 0)


def pairs_to_confirm(least_gain: float, verdicts: Sequence[Verified]) -> float:
    """Return how many pairs it takes for a 95% interval to lie above zero 19 times in 20.

    This assumes a true gain of `least_gain`, and the largest noise of these verdicts.
    """
    noise = max((each.gain.standard_error * math.sqrt(each.runs) for each in verdicts if each.gain), default=0.0)
    if least_gain <= 0:
        return math.inf if noise else 0
    z = NormalDist().inv_cdf
    # The last term makes up for the noise's being estimated too (Guenther's correction).
    return math.ceil(((z(0.975) + z(0.95)) * noise / least_gain) ** 2 + z(0.975) ** 2 / 2)


def confirm(pairs: Sequence[Pair], goal: Goal, wanted: float) -> Confirmation:
    """Return whether the pairs show that there is a gain at all, or that it is less than `wanted`, or neither.

    Both tests are bets, so this may be called after every pair.
    """
    enough, total = -math.log(CONFIRM_ERROR_RATE), means(pairs)
    if _evidence(_wins(pairs, goal, 0), len(pairs)) >= enough and is_better(total.candidate, total.champion, goal):
        return "confirmed"
    short = len(pairs) - _wins(pairs, goal, wanted)
    return "does_not_carry_over" if _evidence(short, len(pairs)) >= enough else "too_few_runs"


def _wins(pairs: Sequence[Pair], goal: Goal, margin: float) -> int:
    return sum(is_better(pair.candidate, pair.champion, goal, margin) for pair in pairs)


def _log_stake(bet: float, wins: float, count: int) -> float:
    return wins * math.log1p(bet) + (count - wins) * math.log1p(-bet)


def _evidence(wins: float, count: int) -> float:
    """Return the logarithm of the whole stake. The stake itself would overflow after a thousand wins."""
    stakes = [_log_stake(bet, wins, count) for bet in _BETS]
    return max(stakes) + math.log(fmean(math.exp(stake - max(stakes)) for stake in stakes))


def smallest_gain(scores: Sequence[float], margin: float) -> float:
    """Return the smallest gain that `decide` would probably prove, if the noise is normal and like these scores'."""
    noise = math.sqrt(2) * stdev(scores) / abs(mean(scores)) if mean(scores) else 0.0
    return margin + NormalDist().inv_cdf(_PROVABLE) * noise


def means(pairs: Sequence[Pair]) -> Pair:
    return Pair(mean([pair.candidate for pair in pairs]), mean([pair.champion for pair in pairs]))


def mean(values: Sequence[float]) -> float:
    """Return the mean. It is exact for equal values, and finite for finite ones."""
    return values[0] if len(set(values)) == 1 else math.fsum(value / len(values) for value in values)


def gain(pairs: Sequence[Pair], goal: Goal) -> Gain | None:
    """Return the relative gain of the candidate's mean over the champion's, or None if the champion's is 0.

    From several pairs, the gain has a 95% interval (by the delta method).
    """
    candidate, champion = means(pairs)
    if champion == 0:
        return None
    value = (candidate - champion) / abs(champion) * (1 if goal == "maximize" else -1)
    residuals = [(pair.candidate - candidate / champion * pair.champion) / champion for pair in pairs]
    if not all(map(math.isfinite, [value, *residuals])):
        return None
    if len(pairs) == 1:
        return Gain(value=value)
    half = _student_t(len(pairs) - 1) * stdev(residuals) / math.sqrt(len(pairs))
    return Gain(value=value, low=value - half, high=value + half)


def unpaired_gain(ours: Sequence[float], theirs: Sequence[float], goal: Goal) -> Gain:
    """Return the gain from runs that were not paired.

    Use it only for ranking, since drift fools it. Against a mean of 0, the gain is the plain difference.
    """
    reference, freedom = mean(theirs), len(ours) + len(theirs) - 2
    scale = abs(reference) or 1
    value = (mean(ours) - reference) / scale * (1 if goal == "maximize" else -1)
    if not freedom:
        return Gain(value=value)
    deviations = [(score - mean(side)) / scale for side in (ours, theirs) for score in side]
    half = _student_t(freedom) * math.hypot(*deviations) * math.sqrt((1 / len(ours) + 1 / len(theirs)) / freedom)
    return Gain(value=value, low=value - half, high=value + half)


def _student_t(freedom: int) -> float:
    """Return the 97.5% quantile of Student's t distribution."""
    from scipy.special import stdtrit  # It takes a while to import, and only noisy tasks need it.

    return float(stdtrit(freedom, 0.975))
