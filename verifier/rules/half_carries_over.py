"""The rule against stored answers: does at least half of a proved gain show on altered inputs too?"""

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import Literal, NamedTuple

from verifier.rules.betting import Claim
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, MAX_PAIRS, Elapsed, Rule
from verifier.statistics import Pair, gain, mean, means

_FALSE_PASS = 0.01
"""The bets believe in a gain that is not there at most this often."""
_FALSE_REFUSAL = 0.002
"""They find a whole gain diminished at most this often. Far more changes are honest than are not."""
_FEWEST_TO_BET = 12
"""The bets need 8 wins in a row, so a time limit leaves them a few more."""
_TIMES_THE_PAIRS = 4
"""It gives up after so many times the pairs that proved the gain."""
_LEAST_LIMIT = 100
"""But no sooner than this, since those pairs may have been few by luck."""


class Proved(NamedTuple):
    """The pairs that have shown a gain on one original case."""

    pairs: Sequence[Pair]
    work: float = 1.0
    """The altered case has this share of the work."""


class HalfCarriesOver(Rule):
    """`aggregate` makes one score of the cases' times. After `seconds`, it takes no more pairs than proved the gain.

    An altered run also pays for the altering, so it is due to save the same seconds, and not the same share. If it is
    shorter than the original, it is due the same share.
    """

    def __init__(
        self, proved: Sequence[Proved], aggregate: Callable[[Sequence[float]], float] = mean, seconds: float = math.inf
    ) -> None:
        super().__init__("minimize")
        self._seconds, self._fewest = seconds, max(len(proved[0].pairs), _FEWEST_TO_BET)
        self._usual, self._aggregate = [(*_saving(each.pairs), each.work) for each in proved], aggregate
        self._last_pair = min(max(_TIMES_THE_PAIRS * len(proved[0].pairs), _LEAST_LIMIT), MAX_PAIRS)
        rounds = zip(*(each.pairs for each in proved), strict=True)
        totals = [Pair(*map(aggregate, zip(*pairs, strict=True))) for pairs in rounds]
        proof = gain(totals, self.goal)
        self._margin_of_one_pair = proof.margin_of_error * math.sqrt(len(totals)) if proof else math.inf

    def start_over(self, share: float) -> None:
        super().start_over(share)
        self._gains = Claim(self.goal, 0, share * _FALSE_PASS)
        self._falls_short = Claim(self.goal, 0, share * _FALSE_REFUSAL, less=True)
        self._against_half: list[Pair] = []

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        super().add(total)
        times = [
            pair.reference - share * min(pair.reference, work * seconds)
            for pair, (share, seconds, work) in zip(cases or [total], self._usual, strict=True)
        ]
        due = min(self._aggregate(times), total.reference)
        self._gains.add(total)
        self._falls_short.add(Pair(total.candidate, due))
        self._against_half.append(Pair(total.candidate, (due + total.reference) / 2))

    def has_enough(self, elapsed: Elapsed) -> bool:
        is_late = elapsed.wall >= self._seconds and len(self.pairs) >= self._fewest
        return self.outcome != "cannot_tell" or is_late or len(self.pairs) >= self._last_pair

    @property
    def needs_controls(self) -> bool:
        """The gain itself has passed them."""
        return False

    def pairs_left(self) -> int:
        return max(FEWEST_FOR_AN_INTERVAL - len(self.pairs), len(self.pairs) // 4, 1)

    @property
    def outcome(self) -> Literal["carries_over", "does_not", "cannot_tell"]:
        if len(self.pairs) < FEWEST_FOR_AN_INTERVAL:
            return "cannot_tell"
        time, half = means(self._against_half)
        if time <= half:
            return "carries_over" if self._is_far_from_half or self._gains.holds else "cannot_tell"
        return "does_not" if self._is_far_from_half or self._falls_short.holds else "cannot_tell"

    @property
    def share(self) -> float:
        """Return how much of the gain has carried over, from 0 to 1."""
        (time, reference), half = self.means, means(self._against_half).reference
        return min(max((reference - time) / (reference - half) / 2, 0), 1) if half < reference else 0.0

    @property
    def _is_far_from_half(self) -> bool:
        """Return whether it is by twice a 95% margin. Few pairs may agree by luck, so the proof's noise counts too."""
        found = gain(self._against_half, self.goal)
        by_the_proof = self._margin_of_one_pair / math.sqrt(len(self.pairs))
        return found is not None and abs(found.value) > 2 * max(found.margin_of_error, by_the_proof)


def _saving(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return the share that was saved, and the reference's seconds. One slow run must not raise what is due."""
    usual = means(pairs)
    share = min(1 - usual.candidate / usual.reference, median(1 - each.candidate / each.reference for each in pairs))
    return share, min(usual.reference, median(each.reference for each in pairs))
