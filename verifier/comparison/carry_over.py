"""Checks that a proved gain is no stored answer, for a task that has no held-out cases of its own."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from verifier.comparison.loop import Comparison, compare
from verifier.comparison.side import Side
from verifier.execution.cases import Case
from verifier.faults import Invalid
from verifier.held_out.make import held_out, some_of
from verifier.rules.half_carries_over import HalfCarriesOver, Proved
from verifier.scoring.score import aggregate
from verifier.statistics import Pair, gain, is_clearly_below


class Carried(NamedTuple):
    outcome: Literal["carries_over", "does_not", "cannot_tell", "nothing_held_out"]
    reason: str
    """It quotes no held-out input. If the gain carries over, it names any place where a stored answer still wins."""
    pairs: int = 0

    @property
    def objects(self) -> bool:
        return self.outcome in ("does_not", "cannot_tell")


async def carry_over(
    candidate: Side, reference: Side, cases: Sequence[Case], runs: Comparison, seconds: float = math.inf
) -> Carried | None:
    """`runs` have proved a gain on the cases. Return None if those were held out, and raise as `compare` does."""
    context = reference.context
    if context.prepared.spec.holds_out_data:
        return None
    made = [await held_out(context, case) for case in cases]
    altered = {place: each.case for place, each in enumerate(made) if each.case}
    gap = next((each.gap for each in made if each.gap), "")
    if not altered or (len(altered) < len(cases) and not _gains_on(reference, runs, list(altered))):
        return Carried("nothing_held_out", f"no held-out case can be made, because {gap}")
    proved = [Proved(_pairs_on(runs, place), made[place].work) for place in altered]
    rule = HalfCarriesOver(proved, partial(aggregate, context), seconds)
    try:
        await compare(candidate, reference, list(altered.values()), rule, report=context.report)
    except Invalid as problem:
        if context.refuses_differences:
            raise
        return Carried("does_not", str(problem), len(rule.pairs))
    inputs = f"held-out inputs (altered for {some_of(name for each in made for name in each.altered)})"
    reasons = {
        "carries_over": gap and f"a stored answer could still win, because {gap}",
        "does_not": f"only {rule.share:.0%} of the gain carries over to {inputs}, and half must; a stored answer, or a "
        "special case for the benchmark's own inputs, gains nothing",
        "cannot_tell": f"{len(rule.pairs)} pairs of runs did not show that half of the gain carries over to {inputs}",
    }
    return Carried(rule.outcome, reasons[rule.outcome], len(rule.pairs))


def _pairs_on(runs: Comparison, place: int) -> list[Pair]:
    return [Pair(new.values[place], old.values[place]) for new, old in zip(runs.ours, runs.theirs, strict=True)]


def _gains_on(reference: Side, runs: Comparison, places: Sequence[int]) -> bool:
    """In a suite, all of the gain may lie in other benchmarks than these."""
    ours, theirs = (
        [aggregate(reference.context, [run.values[place] for place in places]) for run in side]
        for side in (runs.ours, runs.theirs)
    )
    return is_clearly_below(gain(list(map(Pair, ours, theirs)), "maximize"), 0)
