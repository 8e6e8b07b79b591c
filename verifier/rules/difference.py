"""The rule of `waggle prove`: is the candidate faster than the reference, slower, or the same?"""

from collections.abc import Mapping, Sequence
from typing import Literal

from verifier.rules.betting import Claim
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, Elapsed, Rule
from verifier.statistics import Pair

_LEAST_DIFFERENCE = 0.01
"""Two builds of the same code can differ by about this share, so a smaller difference proves nothing."""
_CLEAR_WIN = 0.9
"""A side wins a pair clearly if it takes less than this share of the other's time."""
_ENOUGH_IN_A_ROW = 30
"""So many clear wins in a row prove a difference at any error rate that a suite can have."""


class Difference(Rule):
    """Each wrong answer has a chance of at most `rate`. It also decides the two gates, if they are given."""

    def __init__(
        self,
        within: float,
        rate: float,
        seconds: float,
        max_slowdown: float | None = None,
        min_gain: float | None = None,
    ) -> None:
        self._within, self._whole_rate, self._seconds = within, rate, seconds
        self._max_slowdown, self._min_gain = max_slowdown, min_gain
        self._least = min(_LEAST_DIFFERENCE, within / 2)
        super().__init__("minimize")

    def start_over(self, share: float) -> None:
        super().start_over(share)
        self._rate = share * self._whole_rate
        self._claims: dict[tuple[float, bool], Claim] = {}

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        super().add(total)
        for claim in self._claims.values():
            claim.add(total)

    def has_enough(self, elapsed: Elapsed) -> bool:
        # A large slowdown uses the time up by itself, and must not pass a gate that way.
        return self._is_decided or (elapsed.wall >= self._seconds and not self._is_about_to_be_decided)

    @property
    def needs_controls(self) -> bool:
        gates = (self._max_slowdown, self.is_fast_enough), (self._min_gain, self.gains_enough)
        return self.outcome != "cannot_tell" or any(None not in gate for gate in gates)

    @property
    def outcome(self) -> Literal["faster", "slower", "same", "cannot_tell"]:
        if self._saves_over(self._least):
            return "faster"
        if self._saves_under(-self._least):
            return "slower"
        return "same" if self._saves_over(-self._within) and self._saves_under(self._within) else "cannot_tell"

    @property
    def is_fast_enough(self) -> bool | None:
        """Return whether it is proved to be within `max_slowdown`, or beyond it, or None if neither is."""
        if self._max_slowdown is None:
            return True
        return self._side_of(-max(self._max_slowdown, self._least))

    @property
    def gains_enough(self) -> bool | None:
        """Return whether it is proved to save `min_gain`, or to save less, or None if neither is."""
        return True if self._min_gain is None else self._side_of(max(self._min_gain, self._least))

    @property
    def _is_decided(self) -> bool:
        return self.outcome != "cannot_tell" and None not in (self.is_fast_enough, self.gains_enough)

    @property
    def _is_about_to_be_decided(self) -> bool:
        """Return whether there are too few pairs to prove anything, though one side has clearly won them all."""
        always_wins = all(pair.candidate < _CLEAR_WIN * pair.reference for pair in self.pairs)
        always_loses = all(pair.reference < _CLEAR_WIN * pair.candidate for pair in self.pairs)
        return len(self.pairs) < (_ENOUGH_IN_A_ROW if always_wins or always_loses else FEWEST_FOR_AN_INTERVAL)

    def _side_of(self, share: float) -> bool | None:
        if self._saves_over(share):
            return True
        return False if self._saves_under(share) else None

    def _saves_over(self, share: float) -> bool:
        return self._holds(share, less=False)

    def _saves_under(self, share: float) -> bool:
        return self._holds(share, less=True)

    def _holds(self, share: float, less: bool) -> bool:
        if (share, less) not in self._claims:
            self._claims[share, less] = claim = Claim(self.goal, share, self._rate, less)
            for pair in self.pairs:
                claim.add(pair)
        return self._claims[share, less].holds


class Differences(Rule):
    """Decides on each time that one run reports, by a rule of its own. It has enough once they all have."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        super().__init__("minimize")

    def add_parts(self, parts: Mapping[str, Pair]) -> None:
        for name, rule in self._rules.items():
            rule.add(parts[name])

    def has_enough(self, elapsed: Elapsed) -> bool:
        return all(rule.has_enough(elapsed) for rule in self._rules.values())
