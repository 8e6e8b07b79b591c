"""An evaluation, a verdict and the sealed measurement. A fault of the candidate or the judge is their result."""

import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.files import Files
from tasks.trees import Changes
from verifier import statistics
from verifier.cases import SPLITS, Split
from verifier.children import loss
from verifier.faults import ERRORS, Invalid, Unjudged, clip
from verifier.runner import Runner
from verifier.scoring import Score, baseline_score, built_baseline, built_champion, score, score_within_limits
from verifier.statistics import Pair

Measure = Callable[[], Awaitable[float]]

REPEATS = 2
"""A score must come out the same so many more times before a single run of it is believed."""
FEWEST_PAIRS, MOST_PAIRS = 6, 30
MOST_WORSE = 500
SEALED_CHILDREN = 3 + 2 * FEWEST_PAIRS
"""The most child runs that a sealed case takes."""
_SECONDS_FOR = {"sealed": 12.0, "hidden": 3.0, "dev": 3.0}


async def evaluate(runner: Runner, snapshot: Files) -> ev.Evaluated:
    result = partial(ev.Evaluated, snapshot=snapshots.pack(snapshot)[0], sandbox=runner.bench.sandbox)
    try:
        found = await score_within_limits(runner, await runner.build(snapshot), "dev")
    except Invalid as problem:
        return result(outcome="invalid", failure=problem.failure, reason=clip(problem))
    except ERRORS as problem:
        return result(outcome="error", reason=clip(problem))
    return result(outcome="valid", score=found.value, metrics=found.metrics, feedback=found.feedback)


async def verify(runner: Runner, candidate: Files, champion: Files, trial: int) -> ev.Verified:
    """Is the candidate better than the champion, on the hidden cases? `trial` counts the run's verdicts."""
    name, against = snapshots.pack(candidate)[0], snapshots.pack(champion)[0]
    bench = runner.bench
    result = partial(ev.Verified, snapshot=name, against=against, sandbox=bench.sandbox, trust=bench.spec.judge.trust)
    ours: list[Score] = []
    try:
        built = await runner.build(candidate)
        await runner.check(built)
        measures = _measure(runner, built, "hidden", ours), _champion(runner, champion, against)
        better, pairs = await _contest(runner, *measures, against, trial)
    except Invalid as problem:
        return result(outcome="invalid", failure=problem.failure, reason=clip(problem))
    except ERRORS as problem:
        return result(outcome="error", reason=clip(problem))
    reason = "" if better or len(pairs) == 1 else f"{len(pairs)} pairs of runs did not prove a gain"
    if better and runner.children and (lost := loss([run.metrics for run in ours], bench.child_runs[against])):
        better, reason = False, f"it saves money by losing score: {lost}"
    if better:
        bench.keep_winner(name, built)
    mean = statistics.means(pairs)
    return result(
        outcome="better" if better else "not_better",
        score=mean.candidate,
        reference=mean.champion,
        gain=statistics.gain(pairs, bench.spec.metric.goal),
        runs=len(pairs),
        reason=reason,
    )


async def seal(runner: Runner, champion: Files, earlier: int = 0) -> ev.Sealed:
    """Baseline and champion on all three splits, measured afresh: the runs that won a promotion were the lucky ones."""
    runner.seals = earlier
    splits = {
        split: await _compare(runner, champion, split)
        for split in SPLITS
        if split == "sealed" or (runner.bench.spec.holds_out_cases and not runner.children)
    }
    reused = earlier and runner.bench.spec.judge.inputs
    return ev.Sealed(
        snapshot=snapshots.pack(champion)[0],
        sandbox=runner.bench.sandbox,
        splits=dict(splits.items()),
        caveat="the sealed inputs were also used at an earlier end of this run, since there are no others"
        if reused
        else "",
    )


async def _contest(
    runner: Runner, candidate: Measure, champion: Measure, against: str, trial: int
) -> tuple[bool, list[Pair]]:
    metric = runner.bench.spec.metric
    repeats = REPEATS if metric.noisy is None else 0
    if not runner.noisy:
        first = await candidate()
        reference = await runner.bench.once(("steady", against), partial(_steady, champion, repeats))
        if reference is not None:
            better = ev.beats(first, reference, metric.goal, metric.margin(noisy=False))
            if not better or await _repeats(candidate, first, repeats):
                return better, [Pair(first, reference)]
        # The baseline was steady, but this candidate or this champion throws dice of its own.
        runner.noisy = True
    pairs: list[Pair] = []
    while True:
        pairs.append(await _pair(candidate, champion))
        if outcome := statistics.decide(pairs, metric.goal, metric.margin(noisy=True), statistics.error_rate(trial)):
            return outcome == "better", pairs


async def _compare(runner: Runner, files: Files, split: Split) -> ev.Comparison:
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
        champion = _measure(runner, await built_champion(runner, files), split, ours)
        baseline = _measure(runner, await built_baseline(runner), split, theirs)
        began = time.monotonic()
        pairs = [Pair(await champion(), reference)]
        seconds = 2 * (time.monotonic() - began)
        if runner.noisy or (bench.spec.metric.noisy is None and not await _repeats(champion, pairs[0].candidate, 1)):
            # The number of pairs is fixed before the first of them, which keeps the interval honest.
            most = FEWEST_PAIRS if runner.children else MOST_PAIRS
            count = min(max(round(_SECONDS_FOR[split] / seconds), FEWEST_PAIRS), most)
            pairs = [await _pair(champion, baseline) for _ in range(count)]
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


def _worse_cases(runner: Runner, split: Split, runs: list[tuple[Score, Score]]) -> dict[str, ev.Gain]:
    """Each of the `runs` has the champion's score and the baseline's."""
    worse = {}
    for index, case in enumerate(runner.cases(split)):
        pairs = [Pair(ours.values[index], theirs.values[index]) for ours, theirs in runs]
        gain = statistics.gain(pairs, runner.bench.spec.metric.goal)
        if gain and (gain.value if gain.high is None else gain.high) < 0:
            worse[case.name[:100]] = gain
    return dict(sorted(worse.items(), key=lambda each: each[1].value)[:MOST_WORSE])


def _measure(runner: Runner, built: Changes, split: Split, kept: list[Score] | None = None) -> Measure:
    async def measure() -> float:
        found = await score_within_limits(runner, built, split)
        if kept is not None:
            kept.append(found)
        return found.value

    return measure


def _champion(runner: Runner, files: Files, name: str) -> Measure:
    """It is built only if it has to run, and its failure is not the candidate's."""
    built: Changes | None = None

    async def measure() -> float:
        nonlocal built
        try:
            built = built or await built_champion(runner, files)
            found = await score(runner, built, "hidden")
        except Invalid as problem:
            raise Unjudged(f"the champion failed when it was run again: {problem}") from None
        if runner.children:
            runner.bench.child_runs[name].append(found.metrics)
        return found.value

    return measure


async def _pair(candidate: Measure, champion: Measure) -> Pair:
    if secrets.randbits(1):
        return Pair(await candidate(), await champion())
    reference = await champion()
    return Pair(await candidate(), reference)


async def _steady(measure: Measure, repeats: int) -> float | None:
    first = await measure()
    return first if await _repeats(measure, first, repeats) else None


async def _repeats(measure: Measure, first: float, times: int) -> bool:
    for _ in range(times):
        if await measure() != first:
            return False
    return True
