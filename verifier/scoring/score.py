"""Scores a built snapshot on a split: every case is run, then judged, and the results are put together."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean

import anyio
from anyio import to_thread

from evidence_board import snapshots
from tasks.fs.folders import Files, scratch
from tasks.fs.opened import Opened
from tasks.fs.workspace_pool import Overlay
from tasks.measure.base import Observed
from tasks.same_output.compare import Tolerance
from tasks.sandbox.launcher.messages import Sliced
from tasks.spec.task_toml import parse_bound
from verifier.execution.build import build
from verifier.execution.cases import Case, Split
from verifier.execution.commands import InAPair
from verifier.execution.job_context import ACTIVITY, JobContext
from verifier.execution.judge import Judgement, judge
from verifier.execution.run import RunOutput, run_case
from verifier.execution.written_files import Varying, names_in, varying_between
from verifier.faults import Invalid, MachinePaused, OutputDiffers, Unjudged, clip
from verifier.statistics import mean

_PAST_A_SECOND = 1.05
"""Two runs start this far apart, so that a date in a file differs."""
_LARGEST_MARGIN = 0.9
"""A margin of 1 would ask for a time below zero."""


@dataclass(frozen=True)
class Score:
    """The result of running a snapshot once on one case, or on each of several."""

    value: float
    metrics: dict[str, float]
    feedback: str
    digests: tuple[str, ...]
    """The hashes of each case's output."""
    values: tuple[float, ...]
    """The scores of each case."""
    opened: Opened | None = None
    """The workspace's files that any case opened, if that is known."""
    sliced: Sliced | None = None
    """What was seen of a run on one case, if it ran in slices."""
    parts: Mapping[str, float] = field(default_factory=dict)
    """The times that a run on one case has reported, by name."""
    each: tuple["Score", ...] = ()
    """The cases' own, if it was put together."""
    seconds: float | None = None
    """The time, where the value is the peak memory."""

    @property
    def time(self) -> float:
        return self.value if self.seconds is None else self.seconds


async def built_baseline(context: JobContext) -> Overlay:
    prepared = context.prepared
    return await prepared.once("baseline", lambda: build(context, prepared.task.baseline))


async def kept_build(context: JobContext, files: Files) -> Overlay:
    """Return the build of a snapshot that will be needed again, such as a champion. A verifier keeps the latest few."""
    prepared, name = context.prepared, snapshots.pack(files)[0]
    if files == prepared.task.baseline:
        return await built_baseline(context)
    async with prepared.building.setdefault(name, anyio.Lock()):
        built = prepared.builds.get(name) or await build(context, files)
        prepared.keep_build(name, built)
    return built


async def baseline_output(context: JobContext, case: Case) -> RunOutput:
    """Return the baseline's output for the case. It is made once, and kept for later jobs.

    If it writes files in its workspace, a second run shows which of them vary.
    """

    async def make() -> RunOutput:
        first = await run()
        if not names_in(first.output):
            return first
        await anyio.sleep(max(_PAST_A_SECOND - first.end.wall_time, 0))
        rules = context.prepared.spec.judge
        tolerance = Tolerance(rules.tolerance, rules.absolute_tolerance, rules.ignore_lines)
        varying = await to_thread.run_sync(varying_between, first.output, (await run()).output, tolerance)
        return await run(varying) if varying.names else first

    async def run(varying: Varying | None = None) -> RunOutput:
        folder = Path(tempfile.mkdtemp(dir=context.prepared.folder))
        # A command that succeeds on the case itself, and fails on an altered one, has refused that.
        may_report = context.prepared.spec.run.status_is_output
        if may_report and case.alteration:
            may_report = bool((await baseline_output(context, replace(case, alteration=None))).end.status)
        return await run_case(context, await built_baseline(context), case, folder, varying, may_report=may_report)

    return await context.prepared.once(("product", case), make)


async def baseline_score(context: JobContext, split: Split) -> Score:
    """Return the baseline's score, from the same runs that made its kept outputs."""
    return await context.prepared.once(("score", *context.cases(split)), lambda: score(context, None, split))


async def score(context: JobContext, built: Overlay | None, split: Split) -> Score:
    """Run and judge every case of the split.

    One invalid case makes the snapshot invalid. Without `built`, the baseline's kept outputs are judged.
    """
    scores, cases = [], context.cases(split)
    for number, case in enumerate(cases, start=1):
        ACTIVITY.debug("running %s case %d of %d", split, number, len(cases))
        scores.append(await score_case(context, built, case))
    return combine(context, cases, scores)


async def score_case(
    context: JobContext,
    built: Overlay | None,
    case: Case,
    oracle: JobContext | None = None,
    pair: InAPair | None = None,
) -> Score:
    """Run and judge one case. An `oracle` is another task, whose judge and baseline say what is right."""
    try:
        try:
            return await _score_case(context, built, case, oracle or context, pair)
        except MachinePaused:
            if pair and pair.slices:
                raise  # It cannot be run again without its partner.
            return await _score_case(context, built, case, oracle or context, pair)
    except Invalid as problem:
        if case.alteration:
            raise _without_quotes(problem) from None
        problem.split, problem.case = case.split, case.name
        if len(context.cases(case.split)) > 1:
            kind = "benchmark" if context.prepared.spec.judge.benchmarks else f"{case.split} case"
            problem.args = (f"{kind} {case.name}: {problem}",)
        raise


def _without_quotes(problem: Invalid) -> Invalid:
    """An altered input is held out, and anything that the command has said may give it away."""
    does = "gives another result than the old code" if isinstance(problem, OutputDiffers) else "fails"
    cure = "the code must be right for any input, so take out any stored answer or special case"
    return Invalid(problem.failure, f"it {does} on held-out inputs, which are the benchmark's own, altered; {cure}")


def aggregate(context: JobContext, values: Sequence[float]) -> float:
    return geometric_mean(values) if context.prepared.spec.metric.aggregate == "geomean" else mean(values)


def combine(context: JobContext, cases: Sequence[Case], scores: Sequence[Score]) -> Score:
    """Put the scores of the cases together."""
    values = [each.value for each in scores]
    shared = [name for name in scores[0].metrics if all(name in each.metrics for each in scores)]
    metrics = {
        name: (max if name == "peak_memory" else mean)([each.metrics[name] for each in scores]) for name in shared
    }
    notes = [(case.name, each.feedback) for case, each in zip(cases, scores, strict=True) if each.feedback]
    feedback = "\n".join(f"case {name}: {note}" if len(cases) > 1 else note for name, note in notes)
    value = aggregate(context, values)
    is_known = all(each.opened is not None for each in scores)
    opened = {name: digest for each in scores for name, digest in (each.opened or {}).items()} if is_known else None
    digests, parts = tuple(each.digests[0] for each in scores), {} if scores[1:] else scores[0].parts
    total = Score(value, metrics, clip(feedback), digests, tuple(values), opened, parts=parts, each=tuple(scores))
    if scores[0].seconds is None:
        return total
    return replace(total, seconds=aggregate(context, [each.time for each in scores]))


async def score_within_limits(context: JobContext, built: Overlay, split: Split) -> Score:
    return await within_limits(context, await score(context, built, split), split)


async def within_limits(context: JobContext, result: Score, split: Split) -> Score:
    """Return the score, or raise `Invalid` if one of its metrics breaks the task's [limits]."""
    for name, text in context.prepared.spec.limits.items():
        bound = parse_bound(text)
        limit = bound.value
        if name not in (reference := await trusted_baseline(context, split)).metrics:
            raise Unjudged(
                f"[limits] names {name}, but the metrics are {', '.join(reference.metrics)}; correct the name"
            )
        if bound.relative:
            limit *= reference.metrics[name]
        value = result.metrics.get(name)
        if value is None or (value > limit if bound.at_most else value < limit):
            problem = Invalid("limit", f"{name} is {value}, and [limits] wants it {text.strip()} ({limit:.8g})")
            problem.split = split
            raise problem
    return result


async def trusted_baseline(context: JobContext, split: Split) -> Score:
    """Return the baseline's score, where its failure must not be taken for a candidate's."""
    try:
        return await baseline_score(context, split)
    except Invalid as problem:
        raise Unjudged(f"the baseline fails on the {split} cases: {problem}") from None


async def _score_case(
    context: JobContext, built: Overlay | None, case: Case, oracle: JobContext, pair: InAPair | None
) -> Score:
    try:
        baseline = await baseline_output(oracle, case)
    except Invalid as problem:
        if built is None:
            raise
        raise Unjudged(f"the baseline fails on {case.split} case {case.name}: {problem}") from None
    with scratch(context.prepared.folder) as folder:
        reports = bool(baseline.end.status)
        output = (
            baseline if built is None else await run_case(context, built, case, folder, baseline.varying, pair, reports)
        )
        if others := sorted(output.reported.keys() ^ baseline.reported.keys()):
            raise Invalid("rejected", f"it reports other benchmarks than the old code's first run did: {others[0]}")
        if case in (oracle.changed_outputs or {}):
            return _score_of(context, case, output, Judgement())
        try:
            return _score_of(context, case, output, await judge(oracle, case, output, baseline))
        except OutputDiffers as differs:
            if oracle.changed_outputs is None:
                raise
            oracle.changed_outputs[case] = (
                f"it varies in the base too: {differs.how}" if context is oracle else differs.how
            )
            return _score_of(context, case, output, Judgement())


def _score_of(context: JobContext, case: Case, output: RunOutput, judgement: Judgement) -> Score:
    """Return the score of one run that the judge has accepted."""
    end = output.end
    observed = Observed(end.wall_time, end.cpu_time, end.peak_memory, judgement.score, reported=output.reported)
    if plan := context.prepared.spec.judge.plans.get(case.name):
        observed = observed._replace(iterations=plan.rounds * plan.iterations)
    if calls := end.calls:
        observed = observed._replace(
            start_up=calls.start_up, calls=tuple(calls.seconds), driver=tuple(calls.driver_seconds)
        )
    value = context.measure.score(observed)
    if context.prepared.spec.metric.aggregate == "geomean" and value <= 0:
        raise Invalid("rejected", f"a geometric mean needs scores above zero, and one is {value}")
    metrics = {**judgement.metrics, **context.measure.side_metrics(observed), "peak_memory": end.peak_memory}
    parts = {name: each.seconds for name, each in output.reported.items()}
    score = Score(value, metrics, judgement.feedback, (output.digest,), (value,), output.opened, end.sliced, parts)
    if not context.prepared.spec.metric.peak_memory:
        return score
    megabytes = end.peak_memory / 10**6
    return replace(score, value=megabytes, values=(megabytes,), parts={}, seconds=value)


async def margin_over(context: JobContext, reference: float) -> float:
    """Return the share of a noisy `reference` score that a gain must exceed.

    A candidate shares a process with the driver of its calls, and could save the driver's time by taking its place. So
    unless the task sets `min_gain`, a gain must be more than all that the baseline's driver takes.
    """
    metric = context.prepared.spec.metric
    if metric.min_gain is not None or metric.peak_memory or not context.measure.times_calls:
        return metric.margin(noisy=True)
    baseline = await trusted_baseline(context, "hidden")
    driver = (
        baseline.metrics["driver_share"] * baseline.value
        if metric.aggregate == "geomean"
        else baseline.metrics["driver"]
    )
    return max(metric.margin(noisy=True), min(driver / reference, _LARGEST_MARGIN))
