"""An evaluation, a screening and a verdict. A fault of the candidate or the judge is their result."""

from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.files import Files
from verifier import screening, statistics
from verifier.children import loss
from verifier.contest import Contest
from verifier.faults import ERRORS, ChampionFailed, Invalid, clip
from verifier.pairing import Pairing, measure_of
from verifier.runner import Runner
from verifier.scoring import Score, kept_build, score
from verifier.statistics import Pair

Result = TypeVar("Result", ev.Screened, ev.Verified)

_FEWEST_PAIRS, _MOST_PAIRS, _WORTH_SECONDS = 4, 12, 3.0
"""Of an evaluation on a clock."""


async def evaluate(runner: Runner, snapshot: Files, start: Files | None = None) -> ev.Evaluated:
    """With the snapshot that the agent started from, the two run in a few pairs."""
    result = partial(ev.Evaluated, snapshot=snapshots.pack(snapshot)[0], sandbox=runner.bench.sandbox)
    runs: list[Score] = []
    try:
        measure = measure_of(runner, await runner.build(snapshot), "dev", runs)
        if start is not None:
            pairing = Pairing(runner, measure, partial(_score_start, runner, start))
            with suppress(_StartFailed):
                while (count := len(pairing.pairs)) < _MOST_PAIRS and (
                    count < _FEWEST_PAIRS or pairing.busy_seconds < _WORTH_SECONDS
                ):
                    await pairing.add()
                gain = statistics.gain(pairing.pairs, runner.bench.spec.metric.goal)
                result = partial(result, against=snapshots.pack(start)[0], gain=gain, runs=count)
        if not runs:
            await measure()
    except Invalid as problem:
        return result(outcome="invalid", failure=problem.failure, reason=clip(problem))
    except ERRORS as problem:
        return result(outcome="error", reason=clip(problem))
    value = statistics.mean([run.value for run in runs])
    return result(outcome="valid", score=value, metrics=runs[-1].metrics, feedback=runs[-1].feedback)


class _StartFailed(Exception):
    """An agent may start from a snapshot that does not work. Its evaluation then has no pairs."""


async def _score_start(runner: Runner, start: Files) -> float:
    try:
        return (await score(runner, await kept_build(runner, start), "dev")).value
    except Invalid:
        raise _StartFailed from None


async def screen(
    runner: Runner, candidate: Files, champion: Files, glance: bool = False, removal: bool = False, on_dev: bool = False
) -> ev.Screened:
    """Is the candidate worth a verdict? For a `removal` it is the champion without a passenger, and is only ranked."""
    contest, bench = Contest(runner, candidate, champion), runner.bench
    result = ev.Screened(snapshot=contest.snapshot, against=contest.against, sandbox=bench.sandbox, outcome="error")
    outcome: screening.Outcome
    try:
        await contest.qualify(check=not removal, on_dev=on_dev and not removal)
        if pair := await _steady_pair(runner, contest):
            # A gain below the task's margin is still promising, since with others it may exceed it.
            gain = statistics.unpaired_gain([pair.candidate], [pair.champion], bench.spec.metric.goal)
            outcome = "promising" if gain.value > 0 else "not_better"
        else:
            outcome, gain = await screening.rank(runner, contest, glance, removal)
    except (Invalid, *ERRORS) as problem:
        return _failed(result, contest, problem)
    if outcome != "not_better":
        contest.keep_build()
    return replace(result, outcome=outcome, gain=gain, runs=len(contest.scores), dev_score=contest.dev_score)


async def verify(runner: Runner, candidate: Files, champion: Files, trial: int, on_dev: bool = False) -> ev.Verified:
    """Is the candidate better than the champion, on the hidden cases? `trial` counts the run's verdicts."""
    contest, bench = Contest(runner, candidate, champion), runner.bench
    result = ev.Verified(
        snapshot=contest.snapshot,
        against=contest.against,
        sandbox=bench.sandbox,
        trust=bench.spec.judge.trust,
        outcome="error",
    )
    try:
        await contest.qualify(check=True, on_dev=on_dev)
        better, pairs = await _steady_verdict(runner, contest) or await _paired_verdict(runner, contest, trial)
    except (Invalid, *ERRORS) as problem:
        return _failed(result, contest, problem)
    reason = "" if better or len(pairs) == 1 else f"{len(pairs)} pairs of runs did not prove a gain"
    ours = [run.metrics for run in contest.scores]
    if better and runner.children and (lost := loss(ours, bench.child_runs[contest.against])):
        better, reason = False, f"it saves money by losing score: {lost}"
    if better:
        contest.keep_build()
    mean = statistics.means(pairs)
    return replace(
        result,
        outcome="better" if better else "not_better",
        score=mean.candidate,
        reference=mean.champion,
        gain=statistics.gain(pairs, bench.spec.metric.goal),
        runs=len(pairs),
        reason=reason,
        dev_score=contest.dev_score,
    )


async def _steady_pair(runner: Runner, contest: Contest) -> Pair | None:
    """None on a noisy metric, or if the baseline was steady and this champion throws dice of its own."""
    if runner.noisy:
        return None
    first, reference = await contest.candidate(), await contest.steady_reference()
    runner.noisy = reference is None
    return None if reference is None else Pair(first, reference)


async def _steady_verdict(runner: Runner, contest: Contest) -> tuple[bool, list[Pair]] | None:
    metric = runner.bench.spec.metric
    if not (pair := await _steady_pair(runner, contest)):
        return None
    better = ev.beats(pair.candidate, pair.champion, metric.goal, metric.margin(noisy=False))
    runner.noisy = better and not await contest.repeats(contest.candidate, pair.candidate)
    return None if runner.noisy else (better, [pair])


async def _paired_verdict(runner: Runner, contest: Contest, trial: int) -> tuple[bool, list[Pair]]:
    metric, pairing = runner.bench.spec.metric, Pairing(runner, contest.candidate, contest.champion)
    test = pairing.pairs, metric.goal, metric.margin(noisy=True), statistics.error_rate(trial)
    while True:
        await pairing.add()
        if outcome := statistics.decide(*test):
            return outcome == "better", pairing.pairs
        pairing.report(statistics.pairs_left(*test))


def _failed(result: Result, contest: Contest, problem: Exception) -> Result:
    result = replace(result, reason=clip(problem))
    if isinstance(problem, Invalid):
        return replace(result, outcome="invalid", failure=problem.failure, failed_on_dev=contest.failed_on_dev)
    return replace(result, champion_failure=problem.failure) if isinstance(problem, ChampionFailed) else result
