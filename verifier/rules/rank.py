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
_WORTH_FOR_A_SUSPECT = 6.0
"""The removal of a passenger that seems to make the champion worse gets this long instead."""


class Rank(Rule):
    """A `glance` takes as few pairs as it can. For a `removal`, the candidate is the champion without a passenger."""

    def __init__(self, goal: Goal, glance: bool = False, removal: bool = False) -> None:
        super().__init__(goal)
        self._glance, self._removal = glance, removal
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
        outcome = (of_a_removal if self._removal else of_a_submission)(self.gain, count, seconds, self._glance)
        if outcome != "not_better" or self._removal:
            return outcome
        if not all(is_better(theirs, ours, self.goal) for ours, theirs in self.pairs[-PAIRS_TO_REFUSE:]):
            return "doubtful"
        return outcome if count >= PAIRS_TO_REFUSE else None


def of_a_submission(gain: Gain, pairs: int, seconds: float, glance: bool) -> Outcome | None:
    """Return a submission's outcome, or None while another pair is worth it. It gets the benefit of the doubt."""
    looks_worse = gain.value < -gain.margin_of_error / 2
    if glance and gain.value >= -gain.margin_of_error:
        return "promising"
    if _is_clear(gain):
        return "not_better" if looks_worse else "promising"
    if _wants_more(pairs, seconds, 0 if glance else _WORTH_SECONDS):
        return None
    return "doubtful" if looks_worse else "promising"


def of_a_removal(gain: Gain, pairs: int, seconds: float, glance: bool) -> Outcome | None:
    """Return the outcome of removing a passenger, or None while another pair is worth it.

    A glance only picks the removals that could share a batch. After a closer look, only a clear gain is promising.
    """
    if _is_clear(gain):
        return "promising" if gain.value > 0 else "not_better"
    if gain.value < -gain.margin_of_error / 2:
        return "not_better"
    suspect = gain.value > gain.margin_of_error / 4
    if glance:
        return "promising" if suspect else "doubtful"
    if _wants_more(pairs, seconds, _WORTH_FOR_A_SUSPECT if suspect else _WORTH_SECONDS):
        return None
    return "doubtful" if gain.value > gain.margin_of_error / 2 else "not_better"


def _is_clear(gain: Gain) -> bool:
    return abs(gain.value) > gain.margin_of_error


def _wants_more(pairs: int, seconds: float, worth: float) -> bool:
    return seconds < worth and pairs < _MOST_PAIRS
