"""Gives a verdict, the only kind of result on which a snapshot is promoted.

`verify` is a candidate's whole way through the verifier: it is built, tested, run and judged in pairs with the
champion, and then the statistics decide.
"""

from typing import NamedTuple

from msgspec.structs import replace

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier import statistics
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.paired_test import PairedTest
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
        better, pairs, reason = await _steady_verdict(context, contest) or await _paired_verdict(
            context, contest, trial
        )
    except (Invalid, *ERRORS) as problem:
        return contest.failed(result, problem)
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


class _Decision(NamedTuple):
    is_better: bool
    pairs: list[Pair]
    reason: str = ""


async def _steady_verdict(context: JobContext, contest: Contest) -> _Decision | None:
    """Decide from one pair. Return None if the scores turn out to vary, so that many pairs are needed."""
    metric = context.prepared.spec.metric
    if not (pair := await contest.steady_pair()):
        return None
    better = ev.is_better(pair.candidate, pair.champion, metric.goal, metric.margin(noisy=False))
    context.noisy = better and not await contest.repeats(contest.candidate, pair.candidate)
    return None if context.noisy else _Decision(better, [pair])


async def _paired_verdict(context: JobContext, contest: Contest, trial: int) -> _Decision:
    """Run pairs until the test decides."""
    metric, margin, pairing = context.prepared.spec.metric, await contest.margin(), Pairing(context)
    test = PairedTest(metric.goal, margin, statistics.error_rate(trial), metric.max_loss)
    while True:
        total, cases = await contest.pair()
        pairing.pairs.append(total)
        if outcome := test.add(total, cases):
            break
        pairing.report(test.pairs_left())
    if outcome == "better":
        return _Decision(True, pairing.pairs)
    if test.worse_case is not None:
        case = context.cases("hidden")[test.worse_case].name
        return _Decision(False, pairing.pairs, f"it loses more than max_loss on {case}")
    wanted = f" of more than the {margin:.1%} that the driver takes" if margin > metric.margin(noisy=True) else ""
    return _Decision(False, pairing.pairs, f"{len(pairing.pairs)} pairs of runs did not prove a gain{wanted}")
