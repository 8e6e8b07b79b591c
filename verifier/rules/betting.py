"""The one sequential test: it bets on pairs of runs, and believes a claim once the winnings are too large for luck.

A claim says that one score beats another, its bar. The two run in pairs, in an order drawn by a fair coin. The null
hypothesis is that they could have swapped places, or that the score is worse still. Each bet here pays for a pair what
it would lose for the same pair swapped, and never pays more for a worse score. So under the null hypothesis its odds
are fair or worse, whatever the machine is doing, and the chance that the stake ever grows to 1/a times its size is at
most a (Ville's inequality), however long we look.

That holds for any shares below 1. Those chosen here only decide how soon a true claim is believed, which
`benchmarks/promotion.py` measures.
"""

import math
from bisect import insort
from collections.abc import Sequence
from statistics import fmean

from evidence_board.events import Goal, is_better
from verifier.statistics import Pair, gain, means

ON_THE_WINNER = (0.25, 0.5, 0.95)
"""Shares risked on who wins a pair. A share s grows fastest if (1 + s) / 2 of the pairs are won: 62%, 75% and 97%."""
_ON_THE_LEAD = (0.4, 0.95)
"""Shares risked in full only if the lead is at least the usual one, so that a narrow loss costs little."""
_ON_A_RECORD = 0.78
"""The share risked on a time below the bar's best yet. Load only adds time, so a busy machine cannot cause that."""
_BESIDE_A_RECORD = 0.2
"""The same bet risks this much on the winner. The two together stay below 1, so that no pair can ruin it."""
_CLEAR_RECORD = 0.03
"""A time this far below the record counts in full."""


class Bets:
    """Works out what each bet pays for a pair. The earlier pairs say what a usual lead is, and what a record is."""

    COUNT = len(ON_THE_WINNER) + len(_ON_THE_LEAD) + 1

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._leads: list[float] = []
        self._record = math.inf

    def returns(self, score: float, bar: float) -> list[float]:
        """Return each bet's gain or loss on this pair, as a share of its stake."""
        lead = score - bar if self._goal == "maximize" else bar - score
        winner = 1 if lead > 0 else -1
        usual = self._leads[len(self._leads) // 2] if self._leads else 0.0
        size = max(min(lead / usual, 1), -1) if 0 < usual < math.inf else winner
        record = self._below_record(score) - self._below_record(bar)
        insort(self._leads, abs(lead))
        self._record = min(self._record, bar)
        return [
            *(share * winner for share in ON_THE_WINNER),
            *(share * size for share in _ON_THE_LEAD),
            _ON_A_RECORD * record + _BESIDE_A_RECORD * winner,
        ]

    def _below_record(self, score: float) -> float:
        if self._goal == "maximize" or not 0 < self._record < math.inf:
            return 0.0
        return max(min((1 - score / self._record) / _CLEAR_RECORD, 1), 0)


class Stake:
    """A stake of 1, split evenly over the bets. It is kept as logarithms, since a thousand wins would overflow it."""

    def __init__(self) -> None:
        self._parts = [0.0] * Bets.COUNT

    def settle(self, returns: Sequence[float]) -> None:
        self._parts = [part + math.log1p(share) for part, share in zip(self._parts, returns, strict=True)]

    @property
    def evidence(self) -> float:
        """Return the logarithm of the stake. It rules out luck, at the error rate a, once it reaches -log(a)."""
        return log_of_mean(self._parts)


class Claim:
    """The claim that the candidate gains more than the share `bound` or, with `less`, that it gains less.

    A loss is a gain below zero. If the claim is false, the chance that it ever holds is at most `rate`.
    """

    def __init__(self, goal: Goal, bound: float, rate: float, less: bool = False) -> None:
        self._goal, self._bound, self._less = goal, bound, less
        self._bets, self._stake, self._needed = Bets(goal), Stake(), -math.log(rate)
        self._pairs: list[Pair] = []
        self._has_won = False

    def add(self, pair: Pair) -> None:
        self._pairs.append(pair)
        self._stake.settle(self._bets.returns(*self._score_and_bar(pair)))
        self._has_won |= self._stake.evidence >= self._needed

    @property
    def evidence(self) -> float:
        return self._stake.evidence

    @property
    def has_won(self) -> bool:
        return self._has_won

    @property
    def holds(self) -> bool:
        """Winning is not enough, since a candidate could be usually faster and slower in all. The mean must agree."""
        if not self._has_won or not is_better(*self._score_and_bar(means(self._pairs)), self._goal):
            return False
        found = gain(self._pairs, self._goal)
        if found is None:
            return True
        # To claim a gain, or a loss, the interval must also lie on that side of zero.
        if self._less:
            return self._bound > 0 or (found.high or 0) < 0
        return self._bound < 0 or (found.low or 0) > 0

    def _score_and_bar(self, pair: Pair) -> tuple[float, float]:
        bar = improved(pair.reference, self._bound, self._goal)
        return (bar, pair.candidate) if self._less else (pair.candidate, bar)


def improved(score: float, share: float, goal: Goal) -> float:
    """Return the score after a gain of this share."""
    return score + share * abs(score) * (1 if goal == "maximize" else -1)


def log_of_mean(logs: Sequence[float]) -> float:
    return max(logs) + math.log(fmean(math.exp(each - max(logs)) for each in logs))
