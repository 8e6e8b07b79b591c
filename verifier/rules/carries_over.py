"""The rule of `waggle confirm`: is there a gain on the sealed cases at all, or is it less than was wanted?"""

from collections.abc import Sequence

from evidence_board.events import Confirmation, Goal
from verifier.rules.betting import Claim
from verifier.rules.rule import Elapsed, Rule
from verifier.statistics import Pair

ERROR_RATE = 0.025
"""Each of the two answers is wrong at most this often, as on one side of the seal's 95% interval."""


class CarriesOver(Rule):
    """Runs until it has an answer, or `seconds` have passed. `expected` is a guess at the number of pairs."""

    def __init__(self, goal: Goal, wanted: float, seconds: float, expected: float = 0) -> None:
        self._wanted, self._seconds, self._expected = wanted, seconds, expected
        super().__init__(goal)

    def start_over(self, share: float) -> None:
        super().start_over(share)
        self._gains = Claim(self.goal, 0, share * ERROR_RATE)
        self._falls_short = Claim(self.goal, self._wanted, share * ERROR_RATE, less=True)

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        super().add(total)
        self._gains.add(total)
        self._falls_short.add(total)

    def has_enough(self, elapsed: Elapsed) -> bool:
        return self.outcome != "too_few_runs" or elapsed.wall >= self._seconds

    def pairs_left(self) -> int:
        return round(max(self._expected - len(self.pairs), len(self.pairs) / 4))

    @property
    def outcome(self) -> Confirmation:
        if self._gains.holds:
            return "confirmed"
        return "does_not_carry_over" if self._falls_short.holds else "too_few_runs"
