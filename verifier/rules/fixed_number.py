"""The rule for an estimate: so many pairs, whatever they show. That keeps the interval honest."""

import math

from evidence_board.events import Goal
from verifier.rules.rule import Elapsed, Rule
from verifier.statistics import Pair


class FixedNumber(Rule):
    """Takes `count` pairs. After the `fewest`, only the time can cut them short."""

    def __init__(
        self,
        goal: Goal,
        count: int,
        *,
        fewest: int = 1,
        seconds: float = math.inf,
        busy_seconds: float = math.inf,
        repeats: int = 0,
        is_a_hint: bool = False,
    ) -> None:
        super().__init__(goal)
        self._count, self._fewest, self._repeats = count, fewest, repeats
        self._most = Elapsed(seconds, busy_seconds)
        self._is_a_hint = is_a_hint

    @property
    def needs_controls(self) -> bool:
        return not self._is_a_hint

    def has_enough(self, elapsed: Elapsed) -> bool:
        is_late = elapsed.wall >= self._most.wall or elapsed.busy >= self._most.busy
        return len(self.pairs) >= (self._fewest if is_late else self._count)

    def pairs_left(self) -> int:
        return self._count - len(self.pairs)

    def repeats_for(self, pair: Pair) -> int:
        return self._repeats
