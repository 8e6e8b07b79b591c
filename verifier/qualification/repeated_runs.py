"""Runs the baseline a few times, to see that it is valid, and whether its output and its score are steady."""

from contextlib import suppress

from evidence_board.concurrency import map_concurrently, task_group
from tasks.fs.workspace_pool import Overlay
from verifier.execution.build import check
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid, OutputDiffers
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.rules.better_than import REPEATS
from verifier.scoring.score import Score, baseline_score, built_baseline, score_within_limits


async def run_baseline(context: JobContext, repeats: bool = True) -> Baseline:
    """Raise `Invalid` if the baseline fails. If its score varies, the context is noisy from now on.

    A suite's adapter has already seen which results repeat, so a proof does without more runs of every benchmark.
    """
    built = await built_baseline(context)
    try:
        context.prepared.baseline_tests = await check(context, built)
    except Invalid:
        context.prepared.baseline_tests = await check(context, built)  # Tests may be flaky, so they must fail twice.
    baseline = Baseline(
        context, built, [await _first_run(context), *(await _more_runs(context, built) if repeats else ())]
    )
    if objection := context.measure.objection_to_baseline([run.metrics for run in baseline.runs]):
        raise Refused("cannot_measure", objection)
    context.noisy |= len(set(baseline.scores)) > 1 and context.prepared.spec.metric.noisy is None
    return baseline


async def score_varies(baseline: Baseline) -> Problem | None:
    context, scores = baseline.context, baseline.scores
    metric = context.prepared.spec.metric
    if len(set(scores)) == 1 or metric.noisy or context.measure.is_a_time or not context.has_spare_runs:
        return None
    varies = f"the baseline's score varies (from {min(scores):.6g} to {max(scores):.6g})"
    if metric.noisy is False:
        return Problem("score_varies", f"{varies}, but noisy = false: a lucky run can be promoted")
    cure = "seed what is random, or set noisy = true"
    return Problem("score_varies", f"{varies}, so each verdict takes many runs", cure)


async def _first_run(context: JobContext) -> Score:
    """Score the baseline on the hidden cases, and meanwhile on the dev cases if a core is free."""

    async def dev() -> None:
        with suppress(Invalid, *ERRORS):  # It fails again when its score is needed.
            await baseline_score(context, "dev")

    with context.watching_opens():
        async with task_group() as tasks:
            if context.runs_at_once > 1:
                tasks.start_soon(dev)
            return await baseline_score(context, "hidden")


async def _more_runs(context: JobContext, built: Overlay) -> list[Score]:
    try:
        return await map_concurrently(
            lambda _: score_within_limits(context, built, "hidden"), range(REPEATS), context.runs_at_once
        )
    except OutputDiffers as differs:
        raise Refused(
            "output_varies",
            f"the baseline's output varies from run to run: {differs.how}",
            "leave out a printed time with ignore_lines, allow for rounding with tolerance, seed what is random, and "
            'for the order of Python\'s sets add env = { PYTHONHASHSEED = "0" }. A benchmark suite runs for a fixed '
            "time; name it with `waggle init --suite`.",
        ) from None
