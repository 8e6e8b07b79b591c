"""The final measurement: baseline and champion afresh, since the runs that won a promotion were the lucky ones."""

import time
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board import schedule, snapshots
from evidence_board.confirmation import least_claimed, winning_verdicts
from evidence_board.state import RunState
from tasks.files import Files
from tasks.format import Spec
from verifier import statistics
from verifier.cases import SPLITS, Split
from verifier.children import loss
from verifier.faults import ERRORS, Invalid, clip
from verifier.pairing import Pairing, measure_of, repeats
from verifier.runner import Runner
from verifier.scoring import Score, baseline_score, built_baseline, kept_build
from verifier.statistics import Pair

FEWEST_PAIRS = 6
MOST_WORSE = 500
SEALED_CHILDREN = 3 + 2 * FEWEST_PAIRS
"""The most child runs that a sealed case takes."""
_NARROW_PAIRS = 30
_NARROW_SECONDS = {"sealed": 12.0, "hidden": 3.0, "dev": 3.0}
"""A gain that needs few pairs still gets up to 30 in this time, for a narrow interval."""
_SPARE_SECONDS = 60


class Size(NamedTuple):
    """Of the measurement on the sealed cases, if the score is noisy."""

    pairs: int = FEWEST_PAIRS
    seconds: float = _NARROW_SECONDS["sealed"]
    """There are fewer pairs if those would take longer."""


def size_for(state: RunState) -> Size:
    needed = statistics.pairs_to_confirm(least_claimed(state), winning_verdicts(state))
    return Size(int(min(max(needed, FEWEST_PAIRS), schedule.MOST_SEALED_PAIRS)), schedule.time_for_sealed_pairs(state))


def least_seal_seconds(spec: Spec, outlook: ev.Outlook, noisy: bool) -> float:
    """With the fewest pairs, on a machine that has become half as fast and has nothing built.

    Unless time is the score, a champion may well use all of the time that it is allowed.
    """
    seconds = outlook.seconds
    baseline = 2 * seconds["command"]
    champion = spec.run.timeout if spec.metric.source == "judge" else baseline
    runs = (len(SPLITS) if spec.holds_out_cases else 1) * (1 + FEWEST_PAIRS if noisy else 2) * outlook.cases
    once = seconds.get("setup", 0) + 2 * seconds.get("build", 0) + len(SPLITS) * outlook.cases * seconds.get("cases", 0)
    return round(_SPARE_SECONDS + 2 * once + runs * (champion + baseline + 4 * seconds.get("judge", 0)))


async def seal(runner: Runner, champion: Files, earlier: int = 0, size: Size | None = None) -> ev.Sealed:
    """`earlier` counts the run's earlier seals. The sealed cases go first, as they give the result."""
    runner.seals, spec = earlier, runner.bench.spec
    splits: dict[str, ev.Comparison] = {"sealed": await _compare(runner, champion, "sealed", size or Size())}
    runner.report = lambda progress: None
    for split in SPLITS[:-1] if spec.holds_out_cases and not runner.children else ():
        splits[split] = await _compare(runner, champion, split, Size())
    reused = "the sealed inputs were also used at an earlier end of this run, since there are no others"
    return ev.Sealed(
        snapshot=snapshots.pack(champion)[0],
        sandbox=runner.bench.sandbox,
        splits={split: splits[split] for split in SPLITS if split in splits},
        caveat=reused if earlier and spec.judge.inputs else "",
    )


async def _compare(runner: Runner, files: Files, split: Split, size: Size) -> ev.Comparison:
    bench = runner.bench
    try:
        first = await baseline_score(runner, split)
        reference = first.value
    except (Invalid, *ERRORS) as problem:
        return ev.Comparison(baseline=None, champion=None, reason=clip(f"the baseline got no score: {problem}"))
    if files == bench.task.baseline:
        return ev.Comparison(baseline=reference, champion=reference)
    ours, theirs = list[Score](), list[Score]()
    try:
        champion = measure_of(runner, await kept_build(runner, files), split, ours)
        baseline = measure_of(runner, await built_baseline(runner), split, theirs)
        began = time.monotonic()
        pairs = [Pair(await champion(), reference)]
        seconds = time.monotonic() - began
        if runner.noisy or (bench.spec.metric.noisy is None and not await repeats(champion, pairs[0].candidate, 1)):
            baseline_seconds = reference * len(first.values) if bench.spec.metric.source == "wall_time" else 0
            count = FEWEST_PAIRS if runner.children else _count(split, size, seconds + max(seconds, baseline_seconds))
            pairs = await _run_pairs(Pairing(runner, champion, baseline), count, size.seconds * schedule.OVERRUN)
    except (Invalid, *ERRORS) as problem:
        return ev.Comparison(baseline=reference, champion=None, reason=clip(f"the champion got no score: {problem}"))
    mean, gain = statistics.means(pairs), statistics.gain(pairs, bench.spec.metric.goal)
    runs = list(zip(ours[-len(pairs) :], theirs or [first], strict=True))
    after, before = (round(max(run[side].metrics["peak_memory"] for run in runs)) for side in (0, 1))
    return ev.Comparison(
        baseline=mean.champion,
        champion=mean.candidate,
        gain=gain,
        runs=len(pairs),
        cases=len(first.values),
        worse=_worse_cases(runner, split, runs),
        peak_memory=(before, after),
        reason=loss(*([run[side].metrics for run in runs] for side in (0, 1))) if runner.children else "",
    )


def _count(split: Split, size: Size, pair_seconds: float) -> int:
    """The number of pairs is fixed before the first of them, which keeps the interval honest."""
    narrow = min(round(_NARROW_SECONDS[split] / pair_seconds), _NARROW_PAIRS)
    return max(min(size.pairs, round(size.seconds / pair_seconds)), narrow, FEWEST_PAIRS)


async def _run_pairs(pairing: Pairing, count: int, most_seconds: float) -> list[Pair]:
    """Only the time can cut them short, and never what they have shown so far."""
    while (done := len(pairing.pairs)) < count and (done < FEWEST_PAIRS or pairing.seconds < most_seconds):
        await pairing.add()
        pairing.report(count - done - 1)
    return pairing.pairs


def _worse_cases(runner: Runner, split: Split, runs: list[tuple[Score, Score]]) -> dict[str, ev.Gain]:
    """Each of the `runs` has the champion's score and the baseline's."""
    worse = {}
    for index, case in enumerate(runner.cases(split)):
        pairs = [Pair(ours.values[index], theirs.values[index]) for ours, theirs in runs]
        gain = statistics.gain(pairs, runner.bench.spec.metric.goal)
        if gain and (gain.value if gain.high is None else gain.high) < 0:
            worse[case.name[:100]] = gain
    return dict(sorted(worse.items(), key=lambda each: each[1].value)[:MOST_WORSE])
