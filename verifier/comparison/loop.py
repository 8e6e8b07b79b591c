"""The one loop that runs two sides. It owns the retries, the blame and the progress; a rule ends it."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from statistics import median
from typing import NamedTuple

from evidence_board.events import Progressed, Timing
from tasks.measure.base import Metrics
from verifier.comparison.blame import blame, running
from verifier.comparison.pairing import Pairing, StartOver, run_once
from verifier.comparison.side import Side
from verifier.execution.cases import Case
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid
from verifier.rules.better_than import REPEATS
from verifier.rules.rule import Elapsed, Rule
from verifier.scoring.score import Score, combine, trusted_baseline, within_limits
from verifier.statistics import Pair

Turn = Callable[[], AbstractAsyncContextManager[object]]


class Comparison(NamedTuple):
    """Every run of each side. The answer is the rule's."""

    ours: list[Score]
    theirs: list[Score]
    seconds: float = 0.0
    timing: Timing | None = None
    """None unless the score is a time."""

    @property
    def metrics(self) -> tuple[list[Metrics], list[Metrics]]:
        return [run.metrics for run in self.ours], [run.metrics for run in self.theirs]

    @property
    def peak_memory(self) -> tuple[int, int]:
        """Return the most bytes that the reference held in any run, and the candidate."""
        after, before = (round(max(run["peak_memory"] for run in runs)) for runs in self.metrics)
        return before, after

    def untimed(self, name: str) -> tuple[float, float] | None:
        """Return the reference's and the candidate's usual seconds for a step outside the clock of a call."""
        ours, theirs = ([run[name] for run in runs if name in run] for runs in self.metrics)
        return (median(theirs), median(ours)) if ours and theirs else None


class Earlier(NamedTuple):
    """The pairs with which an interrupted comparison goes on."""

    pairs: Sequence[Pair]
    timing: Timing


async def compare(
    candidate: Side,
    reference: Side,
    cases: Sequence[Case],
    rule: Rule,
    *,
    report: Callable[[Progressed], None] | None = None,
    earlier: Earlier | None = None,
    turn: Turn = nullcontext,
) -> Comparison:
    """Build and test the candidate, and run it against the reference on the cases until the rule has enough.

    Raise `Invalid` if the candidate is at fault, and `Unjudged` if anything else is. Comparisons that run at once
    each wait for their `turn` before a pair.
    """
    context = reference.context
    await vet(candidate, reference)
    if not context.noisy and (exact := await _exactly(candidate, reference, cases, rule)):
        return exact
    context.noisy = True
    async with blame(reference, Side.build):
        await reference.build()
    pairing = Pairing(candidate, reference, cases, earlier and earlier.timing)
    began = Elapsed(time.monotonic(), context.busy_seconds)
    while True:
        rule.start_over(pairing.share_of_the_error_rate)
        for pair in earlier.pairs if earlier and earlier.timing.way == pairing.timing.way else ():
            rule.add(pair)
        with suppress(StartOver):
            return await _until_enough(context, pairing, rule, began, report or (lambda _: None), turn)


async def _until_enough(
    context: JobContext, pairing: Pairing, rule: Rule, began: Elapsed, report: Callable[[Progressed], None], turn: Turn
) -> Comparison:
    """The last pair is reported only after the controls, since whoever hears of it may take the rule's answer."""
    ours, theirs = list[Score](), list[Score]()
    timing, first_began = pairing.timing if context.measure.is_a_time else None, time.monotonic()
    while True:
        async with turn():
            pairs = await pairing.more()
        seconds_each = (time.monotonic() - first_began) / (len(ours) + len(pairs))
        for new, old in pairs:
            ours.append(new)
            theirs.append(old)
            if rule.is_about_the_time:
                rule.add(Pair(new.time, old.time))
            else:
                rule.add(Pair(new.value, old.value), list(map(Pair, new.values, old.values)))
            rule.add_parts({name: Pair(new.parts[name], seconds) for name, seconds in old.parts.items()})
            has_enough = rule.has_enough(Elapsed(time.monotonic() - began.wall, context.busy_seconds - began.busy))
            if has_enough and rule.needs_controls:
                async with turn():
                    await pairing.check()
            left = 0 if has_enough else rule.pairs_left()
            seconds = round(left * seconds_each, 1)
            report(
                Progressed(pairs=len(rule.pairs), gain=rule.gain, pairs_left=left, seconds_left=seconds, timing=timing)
            )
            if has_enough:
                return Comparison(ours, theirs, seconds_each * len(ours), timing)


async def vet(candidate: Side, reference: Side, cases: Sequence[Case] = ()) -> Score | None:
    """Build and test the candidate, and return its score from one run on any cases. It raises as `compare` does."""
    reference.is_kept = True
    async with blame(reference, Side.build):
        await candidate.build()
    if candidate.needs_tests:
        try:
            async with blame(reference, Side.test):
                await candidate.test()
        except Invalid:
            await candidate.test()  # Tests may be flaky, so it must fail twice, and the reference pass in between.
    score = await score_alone(candidate, reference, cases) if cases else None
    if candidate.needs_comparing:
        async with blame(reference, Side.meet_witnesses):
            await candidate.behave()
    return score


async def score_alone(side: Side, reference: Side, cases: Sequence[Case]) -> Score:
    """Run either side once on the cases."""
    scores = []
    for case in cases:
        async with blame(reference, running(case)):
            scores.append(await run_once(side, case))
    total = combine(side.context, cases, scores)
    return total if side is reference else await within_limits(side.context, total, cases[0].split)


async def _exactly(candidate: Side, reference: Side, cases: Sequence[Case], rule: Rule) -> Comparison | None:
    """Decide from one pair, or return None if either score turns out to vary."""
    first = await score_alone(candidate, reference, cases)
    if not (theirs := await _steady_scores(reference, cases)):
        return None
    pair = Pair(first.value, theirs[0].value)
    if not (ours := await _repeated(candidate, reference, cases, first, rule.repeats_for(pair))):
        return None
    rule.add_exact(pair)
    return Comparison(ours, theirs)


async def _steady_scores(reference: Side, cases: Sequence[Case]) -> list[Score] | None:
    """Return the reference's runs, unless they vary. They are made once, for all its challengers."""
    context = reference.context
    if reference.is_baseline:
        return [await trusted_baseline(context, cases[0].split)]  # `qualify` has seen it repeat.

    async def measure() -> list[Score] | None:
        return await _repeated(reference, reference, cases, await score_alone(reference, reference, cases), REPEATS)

    return await context.prepared.once(("steady", reference.snapshot, *cases), measure)


async def _repeated(side: Side, reference: Side, cases: Sequence[Case], first: Score, times: int) -> list[Score] | None:
    """Return `first` and so many more runs, or None if one differs. A task that says `noisy = false` is believed."""
    scores = [first]
    for _ in range(times if side.context.prepared.spec.metric.noisy is None else 0):
        scores.append(await score_alone(side, reference, cases))
        if scores[-1].value != first.value:
            return None
    return scores
