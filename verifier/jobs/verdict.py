"""Gives a verdict, the only kind of result on which a snapshot is promoted."""

from functools import partial

from msgspec.structs import replace

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.carry_over import carry_over
from verifier.comparison.loop import compare, score_alone
from verifier.comparison.reported import beside_the_clock, unshown_saving
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.jobs.challenge import failed, vet_on_dev
from verifier.rules.better_than import BetterThan
from verifier.rules.time_limit import TimeLimit
from verifier.scoring.score import margin_over

_FOR_THE_TIME_LIMIT = 60.0
"""Seconds. A time that is too near its limit to tell by then counts as over it."""


async def verify(context: JobContext, files: Files, against: Files, trial: int, on_dev: bool = False) -> ev.Verified:
    """Decide whether the snapshot is better than the champion, on the hidden cases.

    `trial` counts the run's verdicts. With `on_dev`, the snapshot must pass the dev cases too.
    """
    candidate, champion, prepared = Side(context, files), Side(context, against), context.prepared
    metric = prepared.spec.metric
    result = ev.Verified(
        snapshot=candidate.snapshot,
        against=champion.snapshot,
        sandbox=prepared.sandbox.name,
        trust=prepared.spec.judge.trust,
        outcome="error",
    )
    try:
        dev_score, margin = await vet_on_dev(candidate, champion, on_dev), await _margin(champion)
        rule = BetterThan(metric.goal, margin, statistics.error_rate(trial), metric.max_loss, metric.margin(False))
        runs = await compare(candidate, champion, cases := context.cases("hidden"), rule, report=context.report)
        carried = await carry_over(candidate, champion, cases, runs) if rule.outcome == "better" else None
        too_slow = await _too_slow(candidate, trial) if rule.outcome == "better" and metric.peak_memory else ""
    except (Invalid, *ERRORS) as problem:
        return failed(replace(result, behaviour=candidate.behaviour), problem)
    score, reference = rule.means
    result = replace(
        result,
        behaviour=candidate.behaviour,
        score=score,
        reference=reference,
        gain=rule.gain,
        runs=len(rule.pairs),
        dev_score=dev_score,
        timing=runs.timing,
    )
    if rule.outcome != "better":
        return replace(result, outcome="not_better", reason=_why_not(context, rule, margin))
    if carried and carried.objects:
        return replace(result, outcome="not_better", reason=carried.reason)
    if objection := too_slow or unshown_saving(runs):
        return replace(result, outcome="not_better", reason=objection)
    if lost := context.measure.objection_to_gain(*runs.metrics):
        return replace(result, outcome="not_better", reason=f"it saves money by losing score: {lost}")
    candidate.keep_build()
    return replace(result, outcome="better")


async def _too_slow(candidate: Side, trial: int) -> str:
    """Return why it has not kept to the limit on time. That is the baseline's, so that losses cannot add up."""
    context, most = candidate.context, candidate.context.prepared.spec.metric.max_slowdown
    cases, limit = context.cases("hidden"), f"the limit, which is {100 * most:g}% above the baseline's"
    for some in [[case] for case in cases] if context.prepared.spec.judge.benchmarks else [cases]:
        rule = TimeLimit(most, statistics.error_rate(trial), _FOR_THE_TIME_LIMIT)
        runs = await compare(candidate, Side(context), some, rule)
        if not rule.is_fast_enough:
            how = "is over" if rule.is_fast_enough is False else "was not proved to be within"
            return f"it needs less memory, but its time {how} {limit}"
        if hidden := beside_the_clock(runs, most):
            return hidden
    return ""


async def _margin(champion: Side) -> float:
    """Return the share of the champion's noisy score that a gain must exceed."""
    context = champion.context
    if not context.measure.times_calls or context.prepared.spec.judge.plans:
        return context.prepared.spec.metric.margin(noisy=True)
    measure = partial(score_alone, champion, champion, context.cases("hidden"))
    return await margin_over(context, (await context.prepared.once(("usual", champion.snapshot), measure)).value)


def _why_not(context: JobContext, rule: BetterThan, margin: float) -> str:
    if rule.is_exact:
        return ""
    if rule.worse_case is not None:
        return f"it loses more than max_loss on {context.cases('hidden')[rule.worse_case].name}"
    is_the_drivers = margin > context.prepared.spec.metric.margin(noisy=True)
    wanted = f" of more than the {margin:.1%} that the driver takes" if is_the_drivers else ""
    return f"{len(rule.pairs)} pairs of runs did not prove a gain{wanted}"
