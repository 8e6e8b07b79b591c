"""Measures one snapshot against another on the hidden cases, for as long as a question about them is open."""

from typing import Literal, NamedTuple

from evidence_board.events import Gain, Goal, is_better
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.loop import compare, vet
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid
from verifier.rules.fixed_number import FixedNumber
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, Elapsed, Rule
from verifier.rules.within import Within
from verifier.statistics import Pair, gain_or_difference

NEGLIGIBLE = 0.01
_FEWEST_TO_DROP = 8
_MOST_TO_WEIGH = 60
_CLEARLY = 0.001
"""The gain is looked at after every pair, so it must be this unlikely to be luck."""
_PAIRS_FOR_A_STEP = 16


class Weight(NamedTuple):
    """Whether the code is better with a part than without."""

    answer: Literal["helps", "does_not", "unclear"]
    loss: float = 0.0
    """Without the part, the score is worse by at most about this share."""


class _Weighing(Rule):
    """The candidate lacks a part that the reference has. Runs until its gain is clearly over or under `least`."""

    def __init__(self, goal: Goal, least: float, seconds: float) -> None:
        super().__init__(goal)
        self._least, self._seconds = least, seconds

    @property
    def needs_controls(self) -> bool:
        return False

    @property
    def gain_of_the_part(self) -> Gain:
        return gain_or_difference([Pair(pair.reference, pair.candidate) for pair in self.pairs], self.goal)

    def has_enough(self, elapsed: Elapsed) -> bool:
        if (count := len(self.pairs)) < FEWEST_FOR_AN_INTERVAL:
            return False
        gain = self.gain_of_the_part
        is_small = count >= _FEWEST_TO_DROP and (gain.high or 0) < self._least
        is_large = statistics.least_gain(gain, count, _CLEARLY) > self._least
        return is_small or is_large or count >= _MOST_TO_WEIGH or elapsed.wall > self._seconds


async def _run(context: JobContext, files: Files, against: Files, rule: Rule) -> None:
    candidate = Side(context, files, needs_tests=False)
    await compare(candidate, Side(context, against), context.cases("hidden"), rule)
    candidate.keep_build()


async def is_sound(context: JobContext, files: Files, searches: bool = True) -> bool:
    """Return whether the snapshot builds, passes `check` and the dev cases, and behaves as the baseline does.

    One that is only on the way to the delivery needs no search for new witnesses, and meets only the known ones.
    """
    candidate = Side(context, files)
    candidate.needs_comparing = searches
    try:
        await vet(candidate, Side(context), context.cases("dev") if context.prepared.spec.holds_out_cases else ())
        if not searches:
            await candidate.meet_witnesses()
    except Invalid:
        return False
    candidate.keep_build()
    return True


async def weigh(context: JobContext, whole: Files, without: Files, worth: float, seconds: float) -> Weight:
    """Find out whether `whole` gains at least `worth` over `without`, or anything at all if that is 0.

    This only chooses what to try. The delivery is proved afterwards, with fresh pairs.
    """
    goal, least = context.goal, worth or NEGLIGIBLE
    rule = _Weighing(goal, least, seconds)
    try:
        await _run(context, without, whole, rule)
    except Invalid:
        return Weight("helps")
    gain, removal = rule.gain_of_the_part, gain_or_difference(rule.pairs, goal)
    loss = max(-(removal.value if removal.low is None else removal.low), 0)
    if gain.low is None or gain.high is None:
        helps = gain.value >= worth and is_better(rule.pairs[0].reference, rule.pairs[0].candidate, goal)
        return Weight("helps" if helps else "does_not", loss)
    if gain.low > 0 and gain.value >= least:
        return Weight("helps")
    return Weight("does_not" if gain.high < least or gain.value <= 0 else "unclear", loss)


async def closeness(context: JobContext, trimmed: Files, champion: Files, share: float, seconds: float) -> Gain | None:
    """Return the trimmed snapshot's gain over the champion, if it is shown to lose no more than `share`."""
    rule = Within(context.goal, share, seconds)
    try:
        await _run(context, trimmed, champion, rule)
    except Invalid:
        return None
    return gain_or_difference(rule.pairs, context.goal) if rule.holds else None


async def gain_over(context: JobContext, later: Files, earlier: Files, seconds: float) -> Gain:
    """Measure a step's gain, for its interval."""
    rule = FixedNumber(context.goal, _PAIRS_FOR_A_STEP, fewest=FEWEST_FOR_AN_INTERVAL, seconds=seconds)
    await _run(context, later, earlier, rule)
    return gain_or_difference(rule.pairs, context.goal)
