"""The rule for a trimmed patch: does the candidate lose no more than a share against the reference?"""

from collections.abc import Sequence

from evidence_board.events import Goal, is_better
from verifier.rules.betting import Claim, improved
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, MAX_PAIRS, Elapsed, Rule
from verifier.statistics import Pair, is_clearly_below

ERROR_RATE = 0.025
"""As on one side of a 95% interval."""


class Within(Rule):
    """Runs until that is shown, or is out of reach, or `seconds` have passed."""

    def __init__(self, goal: Goal, share: float, seconds: float) -> None:
        self._share, self._seconds = share, seconds
        super().__init__(goal)

    def start_over(self, share: float) -> None:
        super().start_over(share)
        self._claim = Claim(self.goal, -self._share, share * ERROR_RATE)

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        super().add(total)
        self._claim.add(total)

    def has_enough(self, elapsed: Elapsed) -> bool:
        if len(self.pairs) < FEWEST_FOR_AN_INTERVAL:
            return False
        is_over = len(self.pairs) >= MAX_PAIRS or elapsed.wall > self._seconds
        return is_over or self.holds or is_clearly_below(self.gain, -self._share)

    @property
    def holds(self) -> bool:
        if not self.is_exact:
            return self._claim.holds
        (pair,) = self.pairs
        return not is_better(improved(pair.reference, -self._share, self.goal), pair.candidate, self.goal)
