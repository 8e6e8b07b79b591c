"""Seals a run by measuring baseline and champion afresh, since the runs that won a promotion were the lucky ones."""

import time
from collections.abc import Sequence

from evidence_board import events as ev
from evidence_board.results.account import UNTIMED
from evidence_board.state import deadlines
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.loop import Comparison, compare
from verifier.comparison.side import Side
from verifier.execution.cases import SPLITS, Case, Split
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid, ReferenceFailed, clip
from verifier.jobs.seal_size import BESIDE_THE_SEALED, FEWEST_PAIRS, SealSize
from verifier.rules.fixed_number import FixedNumber
from verifier.scoring.machine_speed import describe_machine
from verifier.scoring.score import baseline_score
from verifier.statistics import Pair

MAX_WORSE_CASES = 500
"""A seal lists at most this many cases on which the champion is worse than the baseline, to fit in an event."""


async def seal(
    context: JobContext,
    files: Files,
    earlier: int = 0,
    size: SealSize | None = None,
    delivery: Files | None = None,
    is_warm: bool = False,
) -> ev.Sealed:
    """Compare the champion with the baseline, first on the sealed cases, since those give the result.

    `earlier` counts the run's earlier seals. A `delivery` is compared with the baseline too, on the sealed cases.
    A run that `is_warm` has started from an earlier one, and has its inputs.
    """
    context.seals, spec = earlier, context.prepared.spec
    # Where runs cost money, the seal makes the fewest: on the sealed cases alone, and none to find its size.
    size = (size or SealSize()) if context.has_spare_runs else None
    champion = Side(context, files, needs_tests=False)
    began = time.monotonic()
    splits: dict[str, ev.Comparison] = {"sealed": await _against_baseline(champion, "sealed", size)}
    if size:  # The trimmed patch gets what the champion has left. Unless that confirms it, the champion is delivered.
        size = size._replace(seconds=max(size.seconds - (time.monotonic() - began), size.spare_seconds))
    trimmed = None if delivery is None else Side(context, delivery, needs_tests=False)
    of_delivery = await _against_baseline(trimmed, "sealed", size) if trimmed else None
    for split in SPLITS[:-1] if size and spec.holds_out_cases else ():
        splits[split] = await _against_baseline(champion, split, BESIDE_THE_SEALED)
    when = "at an earlier end of this run" if earlier else "by the run that this one started from"
    reused = f"the sealed inputs were also used {when}, since there are no others"
    return ev.Sealed(
        snapshot=champion.snapshot,
        sandbox=context.prepared.sandbox.name,
        splits={split: splits[split] for split in SPLITS if split in splits},
        caveat=reused if (earlier or is_warm) and spec.judge.inputs else "",
        delivery=of_delivery,
        machine=describe_machine(),
        busy=context.load.warning(),
    )


async def _against_baseline(champion: Side, split: Split, size: SealSize | None) -> ev.Comparison:
    context, cases = champion.context, champion.context.cases(split)
    try:
        reference = (await baseline_score(context, split)).value
    except (Invalid, *ERRORS) as problem:
        return _no_score(None, f"the baseline got no score: {problem}")
    if champion.is_baseline:
        return ev.Comparison(baseline=reference, champion=reference)
    baseline, report = Side(context), context.report if split == "sealed" else None
    try:
        rule = FixedNumber(context.goal, 1 if size else FEWEST_PAIRS, repeats=1, is_a_hint=True)
        runs = await compare(champion, baseline, cases, rule)
        if size and not rule.is_exact:
            # That pair only showed how long one takes. The number is fixed before the first of those that count.
            count, seconds = size.count(runs.seconds), size.seconds * deadlines.OVERRUN
            rule = FixedNumber(context.goal, count, fewest=FEWEST_PAIRS, seconds=seconds)
            runs = await compare(champion, baseline, cases, rule, report=report)
    except ReferenceFailed as problem:
        return _no_score(None, f"the baseline got no score: {problem.cause}")
    except (Invalid, *ERRORS) as problem:
        return _no_score(reference, f"the champion got no score: {problem}")
    after, before = rule.means
    return ev.Comparison(
        baseline=before,
        champion=after,
        gain=rule.gain,
        runs=len(rule.pairs),
        cases=len(cases),
        worse=_worse_cases(cases, runs, context.goal),
        peak_memory=runs.peak_memory,
        untimed={name: both for name in UNTIMED if context.measure.times_calls and (both := runs.untimed(name))},
        reason=context.measure.objection_to_gain(*runs.metrics),
        timing=runs.timing,
    )


def _no_score(baseline: float | None, reason: str) -> ev.Comparison:
    return ev.Comparison(baseline=baseline, champion=None, reason=clip(reason))


def _worse_cases(cases: Sequence[Case], runs: Comparison, goal: ev.Goal) -> dict[str, ev.Gain]:
    """Return the cases on which the champion is clearly worse than the baseline, the worst first."""
    worse = {}
    for index, case in enumerate(cases):
        pairs = [Pair(new.values[index], old.values[index]) for new, old in zip(runs.ours, runs.theirs, strict=False)]
        gain = statistics.gain(pairs, goal)
        if gain and (gain.value if gain.high is None else gain.high) < 0:
            worse[case.name[:100]] = gain
    return dict(sorted(worse.items(), key=lambda each: each[1].value)[:MAX_WORSE_CASES])
