"""Gives a verdict, the only kind of result on which a snapshot is promoted.

`verify` is a candidate's whole way through the verifier: it is built, tested, run and judged in pairs with the
champion, and then the statistics decide.
"""

from msgspec.structs import replace

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier import statistics
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.scoring.contest import Contest
from verifier.scoring.pairing import Pairing
from verifier.statistics import Pair


async def verify(
    context: JobContext, candidate: Files, champion: Files, trial: int, on_dev: bool = False
) -> ev.Verified:
    """Decide whether the candidate is better than the champion, on the hidden cases.

    `trial` counts the run's verdicts. With `on_dev`, the candidate must pass the dev cases too.
    """
    contest, prepared = Contest(context, candidate, champion), context.prepared
    result = ev.Verified(
        snapshot=contest.snapshot,
        against=contest.against,
        sandbox=prepared.sandbox.name,
        trust=prepared.spec.judge.trust,
        outcome="error",
    )
    try:
        await contest.build()
        await contest.check()
        if on_dev:
            await contest.try_dev_cases()
        better, pairs = await _steady_verdict(context, contest) or await _paired_verdict(context, contest, trial)
    except (Invalid, *ERRORS) as problem:
        return contest.failed(result, problem)
    reason = "" if better or len(pairs) == 1 else f"{len(pairs)} pairs of runs did not prove a gain"
    ours = [run.metrics for run in contest.scores]
    if better and (lost := context.measure.objection_to_gain(ours, prepared.champion_metrics.get(contest.against, []))):
        better, reason = False, f"it saves money by losing score: {lost}"
    if better:
        contest.keep_build()
    mean = statistics.means(pairs)
    return replace(
        result,
        outcome="better" if better else "not_better",
        score=mean.candidate,
        reference=mean.champion,
        gain=statistics.gain(pairs, prepared.spec.metric.goal),
        runs=len(pairs),
        reason=reason,
        dev_score=contest.dev_score,
    )


async def _steady_verdict(context: JobContext, contest: Contest) -> tuple[bool, list[Pair]] | None:
    """Decide from one pair. Return None if the scores turn out to vary, so that many pairs are needed."""
    metric = context.prepared.spec.metric
    if not (pair := await contest.steady_pair()):
        return None
    better = ev.is_better(pair.candidate, pair.champion, metric.goal, metric.margin(noisy=False))
    context.noisy = better and not await contest.repeats(contest.candidate, pair.candidate)
    return None if context.noisy else (better, [pair])


async def _paired_verdict(context: JobContext, contest: Contest, trial: int) -> tuple[bool, list[Pair]]:
    """Run pairs until the statistics decide. Return whether the candidate is better, and the pairs."""
    metric, pairing = context.prepared.spec.metric, Pairing(context, contest.candidate, contest.champion)
    test = pairing.pairs, metric.goal, metric.margin(noisy=True), statistics.error_rate(trial)
    while True:
        await pairing.add()
        if outcome := statistics.decide(*test):
            return outcome == "better", pairing.pairs
        pairing.report(statistics.pairs_left(*test))
