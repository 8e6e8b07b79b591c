"""The rule for a gain in memory: has it cost no more than a share of the time?"""

from verifier.rules.difference import Difference
from verifier.rules.rule import Elapsed


class TimeLimit(Difference):
    """Its answer is `is_fast_enough`."""

    is_about_the_time = True

    def __init__(self, share: float, rate: float, seconds: float) -> None:
        super().__init__(share, rate, seconds, max_slowdown=share)

    def has_enough(self, elapsed: Elapsed) -> bool:
        return self.is_fast_enough is not None or super().has_enough(elapsed)
