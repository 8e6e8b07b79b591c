"""Gives a verdict, the only kind of result on which a snapshot is promoted."""

from functools import partial

from msgspec.structs import replace

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.carry_over import carry_over
from verifier.comparison.loop import compare, score_alone
from verifier.comparison.reported import unshown_saving
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.jobs.challenge import failed, vet_on_dev
from verifier.rules.better_than import BetterThan
from verifier.scoring.score import margin_over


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
    if unshown := unshown_saving(runs):
        return replace(result, outcome="not_better", reason=unshown)
    if lost := context.measure.objection_to_gain(*runs.metrics):
        return replace(result, outcome="not_better", reason=f"it saves money by losing score: {lost}")
    candidate.keep_build()
    return replace(result, outcome="better")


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
