"""The rule of a screening: is the candidate worth a verdict, and before which others?

A screening only ranks, so it takes no share of the error rate.
"""

from typing import Literal

from evidence_board.events import Gain, Goal, is_better
from verifier.rules.rule import Elapsed, Rule
from verifier.statistics import Pair, gain_or_difference

Outcome = Literal["promising", "doubtful", "not_better"]

PAIRS_TO_REFUSE = 4
"""A submission is refused only if it loses this many pairs in a row: one chance in 16, if it is no worse."""
_FEWEST_PAIRS = 3
"""Fewer say too little about the noise."""
_MOST_PAIRS = 16
"""A verdict can be won in as many."""
_WORTH_SECONDS = 2.5
"""While the answer is unclear, pairs are added until they have run for this long."""
_WORTH_FOR_A_SUSPECT = 10.0
"""One that seems to be a loss gets this long, since a batch could carry it into the champion."""


class Rank(Rule):
    def __init__(self, goal: Goal) -> None:
        super().__init__(goal)
        self.outcome: Outcome | None = None

    @property
    def gain(self) -> Gain:
        return gain_or_difference(self.pairs, self.goal)

    @property
    def needs_controls(self) -> bool:
        return False

    def add_exact(self, pair: Pair) -> None:
        super().add_exact(pair)
        # A gain below the task's margin is still promising, since with others it may exceed it.
        self.outcome = "promising" if is_better(*pair, self.goal) else "not_better"

    def has_enough(self, elapsed: Elapsed) -> bool:
        self.outcome = self._rank(elapsed.busy)
        return self.outcome is not None

    def _rank(self, seconds: float) -> Outcome | None:
        if (count := len(self.pairs)) < _FEWEST_PAIRS:
            return None
        if (outcome := of_a_gain(self.gain, count, seconds)) != "not_better":
            return outcome
        if not all(is_better(theirs, ours, self.goal) for ours, theirs in self.pairs[-PAIRS_TO_REFUSE:]):
            return "doubtful"
        return outcome if count >= PAIRS_TO_REFUSE else None


def of_a_gain(gain: Gain, pairs: int, seconds: float) -> Outcome | None:
    """Return a submission's outcome, or None while another pair is worth it. It gets the benefit of the doubt."""
    if abs(gain.value) > gain.margin_of_error:
        return "promising" if gain.value > 0 else "not_better"
    if pairs < _MOST_PAIRS and seconds < (_WORTH_SECONDS if gain.value > 0 else _WORTH_FOR_A_SUSPECT):
        return None
    return "doubtful" if gain.value < -gain.margin_of_error / 2 else "promising"
