"""The rule for a search of the history: may the score have changed by a share? It is a hint, and proves nothing."""

from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, Elapsed, Rule

_MOST_PAIRS = 40
"""At a noise of 5% a pair, as on a busy machine, so many tell a change of 4% from none."""


class Estimate(Rule):
    """Takes pairs until the interval lies within the share, or as clearly away from zero."""

    def __init__(self, share: float) -> None:
        self._share = share
        super().__init__("minimize")

    @property
    def needs_controls(self) -> bool:
        return False

    def has_enough(self, elapsed: Elapsed) -> bool:
        if len(self.pairs) < FEWEST_FOR_AN_INTERVAL or not (gain := self.gain):
            return len(self.pairs) >= _MOST_PAIRS
        least, most = abs(gain.value) - gain.margin_of_error, abs(gain.value) + gain.margin_of_error
        return most < self._share or least > self._share / 2 or len(self.pairs) >= _MOST_PAIRS
