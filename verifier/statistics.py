"""Computes gains and their intervals from pairs of runs, and the share of the error rate that each verdict gets.

Every function here is pure. The test that decides a promotion is in `rules/betting.py`.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, stdev
from typing import NamedTuple

from evidence_board.events import Gain, Goal, Verified

RUN_ERROR_RATE = 0.01

_EXPECTED_TRIALS = 100
"""So many verdicts share half of the run's error rate, and all later ones the other half."""
_PROVABLE = 0.6
"""A candidate that wins this share of its pairs is promoted about four times in five."""


class Pair(NamedTuple):
    """The scores of one run of the candidate, and one of what it is compared with."""

    candidate: float
    reference: float


def error_rate(trial: int) -> float:
    """Return the chance of a false promotion that the run's n-th verdict is allowed.

    The first n of these shares add up to RUN_ERROR_RATE * n / (n + 100).
    """
    return share_of_a_rate(RUN_ERROR_RATE, trial, _EXPECTED_TRIALS)


def share_of_a_rate(rate: float, trial: int, expected: int) -> float:
    """Return the n-th test's share of an error rate. The first `expected` share half of it, and all others the rest."""
    return rate * expected / ((trial + expected - 1) * (trial + expected))


def pairs_to_confirm(least: float, verdicts: Sequence[Verified]) -> float:
    """Return how many pairs it takes for a 95% interval to lie above zero 19 times in 20.

    This assumes a true gain of `least`, and the largest noise of these verdicts.
    """
    noise = max((each.gain.margin_of_error / 2 * math.sqrt(each.runs) for each in verdicts if each.gain), default=0.0)
    if least <= 0:
        return math.inf if noise else 0
    z = NormalDist().inv_cdf
    # The last term makes up for the noise's being estimated too (Guenther's correction).
    return math.ceil(((z(0.975) + z(0.95)) * noise / least) ** 2 + z(0.975) ** 2 / 2)


def noise_of(pairs: Sequence[Pair]) -> float:
    """Return the standard deviation of one pair's gain."""
    usual = abs(means(pairs).reference)
    return stdev(pair.candidate - pair.reference for pair in pairs) / usual if usual else 0.0


def unpaired_noise(scores: Sequence[float]) -> float:
    """Return what that would be if the runs of a pair shared no noise."""
    return math.sqrt(2) * stdev(scores) / abs(mean(scores)) if mean(scores) else 0.0


def smallest_gain(noise: float, margin: float) -> float:
    """Return the smallest gain that a verdict would probably prove, if the noise is normal."""
    return margin + NormalDist().inv_cdf(_PROVABLE) * noise


def means(pairs: Sequence[Pair]) -> Pair:
    return Pair(mean([pair.candidate for pair in pairs]), mean([pair.reference for pair in pairs]))


def mean(values: Sequence[float]) -> float:
    """Return the mean. It is exact for equal values, and finite for finite ones."""
    return values[0] if len(set(values)) == 1 else math.fsum(value / len(values) for value in values)


def gain(pairs: Sequence[Pair], goal: Goal) -> Gain | None:
    """Return the relative gain of the candidate's mean over the reference's, or None if the reference's is 0.

    From several pairs, the gain has a 95% interval (by the delta method).
    """
    candidate, reference = means(pairs)
    if reference == 0:
        return None
    value = (candidate - reference) / abs(reference) * (1 if goal == "maximize" else -1)
    residuals = [(pair.candidate - candidate / reference * pair.reference) / reference for pair in pairs]
    if not all(map(math.isfinite, [value, *residuals])):
        return None
    if len(pairs) == 1:
        return Gain(value=value)
    # The residuals add up to zero, so their length gives their standard deviation.
    half = student_t(len(pairs) - 1) * math.hypot(*residuals) / math.sqrt(len(pairs) * (len(pairs) - 1))
    return Gain(value=value, low=value - half, high=value + half)


def least_gain(found: Gain, pairs: int, chance: float) -> float:
    """Return the bound that the true gain lies below with only this chance, if the noise is normal."""
    return found.value - found.margin_of_error / student_t(pairs - 1) * student_t(pairs - 1, chance)


def is_clearly_below(found: Gain | None, bound: float) -> bool:
    """Return whether the gain stays below `bound` even with twice the width of its 95% interval."""
    return found is not None and found.high is not None and 2 * found.high - found.value < bound


def gain_or_difference(pairs: Sequence[Pair], goal: Goal) -> Gain:
    """Return the gain or, against a mean of 0, the plain difference. Use it only for ranking."""
    if found := gain(pairs, goal):
        return found
    ours, theirs = means(pairs)
    return Gain(value=(ours - theirs) * (1 if goal == "maximize" else -1))


@lru_cache(1000)
def student_t(freedom: int, beyond: float = 0.025) -> float:
    """Return the value that Student's t distribution exceeds with this chance."""
    from scipy.special import stdtrit  # It takes a while to import, and only noisy tasks need it.

    return float(stdtrit(freedom, 1 - beyond))
