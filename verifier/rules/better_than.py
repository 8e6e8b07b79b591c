"""The rule of a verdict: is the candidate better than the reference, by more than a margin?"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal

from evidence_board.events import Goal, is_better
from verifier.rules.betting import ON_THE_WINNER, Bets, Claim, Stake, improved, log_of_mean
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, MAX_PAIRS, Elapsed, Rule
from verifier.statistics import Pair, gain, is_clearly_below, least_gain

REPEATS = 2
"""A steady score that wins must come out the same this many more times, or it may be a throw of its own dice."""
_FEWEST_TO_SEE_A_LOSS = 8
"""With `max_loss`, a large gain in total waits for this many pairs, in which a slower case can show."""
_GIVE_UP_BET = 0.3
"""Giving up is a bet too, on a candidate that wins 65% of its pairs. It spends none of the error rate."""
_GIVE_UP_AT = 0.05
"""A candidate that has lost all but this much of that bet is unlikely to be proved in MAX_PAIRS."""


class BetterThan(Rule):
    """`rate` is the chance of a false `better` that the rule is allowed.

    With several cases, half of the stake rides on their total, and half on each case's own pair in turn. With
    `max_loss`, a candidate that is clearly worse by more than that on any one case is not better.
    """

    def __init__(
        self, goal: Goal, margin: float, rate: float, max_loss: float | None = None, exact_margin: float = 0.0
    ) -> None:
        self._margin, self._exact_margin, self._max_loss, self._whole_rate = margin, exact_margin, max_loss, rate
        super().__init__(goal)

    def start_over(self, share: float) -> None:
        super().start_over(share)
        self._rate = share * self._whole_rate
        self._in_total = Claim(self.goal, self._margin, self._rate)
        self._cases: list[_Case] = []
        self._on_the_cases = Stake()
        self._wins = 0
        self._has_won = False
        self._last_pair = MAX_PAIRS
        self.outcome: Literal["better", "not_better"] | None = None
        self.worse_case: int | None = None
        """The index of the case whose loss stands in the way, if there is one."""

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        super().add(total)
        self._bet_on(total, cases)
        if self._has_won and self._in_total.has_won:
            # One slow run can spoil a mean for a while, so it gets as many pairs again to recover.
            self._last_pair = min(self._last_pair, 2 * len(self.pairs))
        self.outcome = self._decide()

    def has_enough(self, elapsed: Elapsed) -> bool:
        return self.outcome is not None

    @property
    def needs_controls(self) -> bool:
        return self.outcome == "better"

    def repeats_for(self, pair: Pair) -> int:
        return REPEATS if is_better(*pair, self.goal, self._exact_margin) else 0

    def add_exact(self, pair: Pair) -> None:
        super().add_exact(pair)
        self.outcome = "better" if is_better(*pair, self.goal, self._exact_margin) else "not_better"

    def pairs_left(self) -> int:
        """Return the pairs until it wins, gives up or reaches the last one, if they go on as they have."""
        count = len(self.pairs)
        share = (self._wins + 0.5) / (count + 1)
        ends = [self._last_pair - count]
        if (falls := -_log_stake(_GIVE_UP_BET, share, 1)) > 0 and self._in_total.evidence < 0:
            ends.append(math.ceil(self._room_to_give_up / falls))
        evidence = self._in_total.evidence if self._has_won else self._evidence
        if (grows := max(evidence / count, *(_log_stake(bet, share, 1) for bet in ON_THE_WINNER))) > 0:
            ends.append(math.ceil((-math.log(self._rate) - evidence) / grows))
        return max(min(ends), 1)

    def _bet_on(self, total: Pair, cases: Sequence[Pair]) -> None:
        self._in_total.add(total)
        self._wins += is_better(*total, self.goal, self._margin)
        if len(cases) > 1:
            self._cases = self._cases or [_Case(self.goal) for _ in cases]
            for case, pair in zip(self._cases, cases, strict=True):
                case.pairs.append(pair)
                bar = improved(pair.reference, self._margin, self.goal)
                self._on_the_cases.settle(case.bets.returns(pair.candidate, bar))
        self._has_won |= self._evidence >= -math.log(self._rate)

    def _decide(self) -> Literal["better", "not_better"] | None:
        self.worse_case = self._case_that_clearly_loses()
        if self.worse_case is not None:
            return "not_better"
        if self._has_won and len(self.pairs) >= self._fewest_pairs:
            self.worse_case = self._case_that_seems_to_lose()
            if self.worse_case is None and self._is_better_in_total():
                return "better"
        return "not_better" if self._is_hopeless() else None

    def _is_better_in_total(self) -> bool:
        if self._in_total.has_won:
            return self._in_total.holds
        # The bets on single cases say nothing of the total, so its interval must bear the whole error rate.
        found = self.gain
        return found is not None and least_gain(found, len(self.pairs), self._rate) > self._margin

    def _is_hopeless(self) -> bool:
        has_lost = self._in_total.evidence < 0 and self._room_to_give_up <= 0
        return has_lost or len(self.pairs) >= self._last_pair or self._is_clearly_below(self.pairs, self._margin)

    def _case_that_clearly_loses(self) -> int | None:
        if (most := self._max_loss) is None:
            return None
        return next((at for at, case in enumerate(self._cases) if self._is_clearly_below(case.pairs, -most)), None)

    def _case_that_seems_to_lose(self) -> int | None:
        """Return a case that is worse beyond its noise, and on average by more than `max_loss`."""
        if (most := self._max_loss) is None:
            return None
        gains = (gain(case.pairs, self.goal) for case in self._cases)
        return next((at for at, each in enumerate(gains) if each and (each.high or 0) < 0 and each.value < -most), None)

    def _is_clearly_below(self, pairs: Sequence[Pair], bound: float) -> bool:
        return len(pairs) >= FEWEST_FOR_AN_INTERVAL and is_clearly_below(gain(pairs, self.goal), bound)

    @property
    def _fewest_pairs(self) -> int:
        return _FEWEST_TO_SEE_A_LOSS if self._cases and self._max_loss is not None else FEWEST_FOR_AN_INTERVAL

    @property
    def _evidence(self) -> float:
        in_total = self._in_total.evidence
        return log_of_mean([in_total, self._on_the_cases.evidence]) if self._cases else in_total

    @property
    def _room_to_give_up(self) -> float:
        return _log_stake(_GIVE_UP_BET, self._wins, len(self.pairs)) - math.log(_GIVE_UP_AT)


def pairs_to_prove(gain: float, margin: float, noise: float, rate: float) -> float:
    """Return about how many pairs a verdict takes to prove this gain, if the noise is normal."""
    wins = NormalDist().cdf((gain - margin) / noise) if noise else float(gain > margin)
    grows = max(_log_stake(bet, wins, 1) for bet in ON_THE_WINNER)
    return math.log(len(ON_THE_WINNER) / rate) / grows if grows > 0 else math.inf


class _Case:
    def __init__(self, goal: Goal) -> None:
        self.pairs: list[Pair] = []
        self.bets = Bets(goal)


def _log_stake(bet: float, wins: float, count: float) -> float:
    return wins * math.log1p(bet) + (count - wins) * math.log1p(-bet)
