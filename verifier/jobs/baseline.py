"""Qualifies a task before anything is spent, and forecasts from its baseline how a run will go."""

from functools import partial
from statistics import median

from evidence_board import snapshots
from evidence_board.events import Baselined
from verifier.execution.build import check
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid, Unjudged, clip
from verifier.jobs.forecast import forecast
from verifier.jobs.seal_size import least_seal_seconds
from verifier.qualification.checks import checks_of
from verifier.qualification.hidden_paths import hint
from verifier.qualification.problem import Problem
from verifier.qualification.qualify import explain, qualify
from verifier.scoring.machine_speed import this_machine, usual_dev_score
from verifier.scoring.score import baseline_score, built_baseline, margin_over
from verifier.statistics import mean


async def verify_baseline(context: JobContext) -> Baselined:
    """Return the baseline's score, with the task's problems as warnings, or else the reason why there is none."""
    prepared, spec = context.prepared, context.prepared.spec
    name = snapshots.pack(prepared.task.baseline)[0]
    result = partial(Baselined, snapshot=name, sandbox=prepared.sandbox.name, trust=spec.judge.trust)
    problems, baseline = await qualify(context)
    if baseline is None:
        return result(failure=problems[0].failure, reason=_reason(problems[0]))
    score, noisy = mean(baseline.scores), context.noisy
    try:
        has_one_set_of_cases = spec.metric.measure.is_a_time and spec.judge.same_output and not spec.holds_out_cases
        dev_score = median(baseline.scores) if has_one_set_of_cases else await usual_dev_score(context)
        margin = await margin_over(context, score) if noisy else spec.metric.margin(noisy)
        outlook = await forecast(baseline, margin)
    except (Invalid, *ERRORS) as failure:
        problem = explain(context, failure)
        return result(failure=problem.failure, reason=_reason(problem))
    return result(
        score=score,
        dev_score=dev_score,
        noisy=noisy,
        margin=margin,
        held_out=(spec.holds_out_cases or spec.judge.fresh_data)
        and all(each.kind != "same_inputs" for each in problems),
        warnings=tuple(map(str, problems)),
        machine=this_machine() if spec.metric.is_a_time else "",
        checks=checks_of(baseline, problems),
        outlook=outlook,
        seal_seconds=least_seal_seconds(spec, outlook, noisy) if context.has_spare_runs else None,
    )


async def try_baseline(context: JobContext) -> None:
    """Raise `Unjudged` unless the baseline, which another verifier has found valid, works on this one too."""
    try:
        context.prepared.baseline_tests = await check(context, await built_baseline(context))
        if context.has_spare_runs:
            await baseline_score(context, "dev")
    except Invalid as problem:
        raise Unjudged(f"the baseline fails on this verifier: {problem}") from None


def _reason(problem: Problem) -> str:
    if problem.kind != "baseline_fails":
        return clip(f"the task cannot be used: {problem}")
    cure = "Correct the workspace or task.toml, and try it with `waggle verify`."
    return clip(f"the baseline is invalid: {problem}\n{cure}{hint(problem.cause)}")
