"""The statistics that decide a promotion on a noisy metric. Pure.

Candidate and champion run in pairs, in an order drawn by a fair coin. If the candidate is no better, it wins a pair
at most half of the time, whatever the machine is doing. We bet on its winning: with fair or worse odds, the chance
that the stake ever grows to 1/a times its size is at most a (Ville's inequality), however long we keep looking.
Each verdict of a run gets a share of RUN_ERROR_RATE, and the shares add up to less than all of it.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import Literal, NamedTuple

from evidence_board.events import Gain, Goal, beats

RUN_ERROR_RATE = 0.01
MAX_PAIRS = 600

_EXPECTED_TRIALS = 100
_BETS = (0.25, 0.4, 0.7, 0.95)
"""The stake is split evenly over these shares to risk on each pair: timid for a small gain, bold for a large one."""
_GIVE_UP_BET, _GIVE_UP_AT = 0.3, 0.05
_PROVABLE = 0.62
"""A candidate that wins this share of its pairs is promoted about four times in five."""


class Pair(NamedTuple):
    candidate: float
    champion: float


def error_rate(trial: int) -> float:
    """The share of the run's n-th verdict. The first n shares add up to RUN_ERROR_RATE * n / (n + 100)."""
    return RUN_ERROR_RATE * _EXPECTED_TRIALS / ((trial + _EXPECTED_TRIALS - 1) * (trial + _EXPECTED_TRIALS))


def decide(pairs: Sequence[Pair], goal: Goal, margin: float, rate: float) -> Literal["better", "not_better"] | None:
    """Call it after each pair, until it answers."""
    wins = sum(beats(pair.candidate, pair.champion, goal, margin) for pair in pairs)

    def stake(bet: float) -> float:
        return (1 + bet) ** wins * (1 - bet) ** (len(pairs) - wins)

    if fmean(map(stake, _BETS)) >= 1 / rate:
        # Winning most pairs is not enough: it could be usually faster, and slower on average.
        total = means(pairs)
        return "better" if beats(total.candidate, total.champion, goal, margin) else "not_better"
    return "not_better" if stake(_GIVE_UP_BET) <= _GIVE_UP_AT or len(pairs) >= MAX_PAIRS else None


def smallest_gain(scores: Sequence[float], margin: float) -> float:
    """That `decide` would probably prove, if the noise is normal and like that of these scores."""
    noise = math.sqrt(2) * stdev(scores) / abs(mean(scores)) if mean(scores) else 0.0
    return margin + NormalDist().inv_cdf(_PROVABLE) * noise


def means(pairs: Sequence[Pair]) -> Pair:
    return Pair(mean([pair.candidate for pair in pairs]), mean([pair.champion for pair in pairs]))


def mean(values: Sequence[float]) -> float:
    """Exact for equal values, and finite for finite ones."""
    return values[0] if len(set(values)) == 1 else math.fsum(value / len(values) for value in values)


def gain(pairs: Sequence[Pair], goal: Goal) -> Gain | None:
    """The gain of the mean; from several pairs, with a 95% interval (delta method). None if the reference is 0."""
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


def _student_t(freedom: int) -> float:
    """The 97.5% quantile: exact for the first two, then a Cornish-Fisher series that is within 1%."""
    if freedom <= 2:
        return (12.706, 4.303)[freedom - 1]
    z = NormalDist().inv_cdf(0.975)
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return math.fsum(term / freedom**power for power, term in enumerate(terms))
