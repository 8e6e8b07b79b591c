"""Scores a built snapshot on a split: every case is run, then judged, and the results are put together."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import anyio

from evidence_board import snapshots
from tasks.files import Files, scratch
from tasks.format import parse_bound
from tasks.trees import Changes
from verifier.cases import Case, Split
from verifier.faults import Invalid, StoodStill, Unjudged, clip
from verifier.product import Product
from verifier.runner import Runner
from verifier.statistics import mean


@dataclass(frozen=True)
class Score:
    value: float
    metrics: dict[str, float]
    feedback: str
    digests: tuple[str, ...]
    """Of each case's output."""
    values: tuple[float, ...]
    """Of each case."""


async def built_baseline(runner: Runner) -> Changes:
    bench = runner.bench
    return await bench.once("baseline", lambda: runner.build(bench.task.baseline))


async def kept_build(runner: Runner, files: Files) -> Changes:
    """The build of a snapshot that will be needed again, such as a champion. A verifier keeps the latest few."""
    bench, name = runner.bench, snapshots.pack(files)[0]
    if files == bench.task.baseline:
        return await built_baseline(runner)
    async with bench.building.setdefault(name, anyio.Lock()):
        built = bench.builds.get(name) or await runner.build(files)
        bench.keep_build(name, built)
    return built


async def baseline_product(runner: Runner, case: Case) -> Product:
    async def make() -> Product:
        return await runner.produce(await built_baseline(runner), case, Path(tempfile.mkdtemp(dir=runner.bench.folder)))

    return await runner.bench.once(("product", case), make)


async def baseline_score(runner: Runner, split: Split) -> Score:
    """From the same runs that made the baseline's outputs."""
    return await runner.bench.once(("score", *runner.cases(split)), lambda: score(runner, None, split))


async def score(runner: Runner, built: Changes | None, split: Split) -> Score:
    """One invalid case makes the snapshot invalid. Without `built`, the baseline's kept outputs are judged."""
    spec = runner.bench.spec
    cases = runner.cases(split)
    scores = []
    for case in cases:
        try:
            try:
                scores.append(await _score_case(runner, built, case))
            except StoodStill:
                scores.append(await _score_case(runner, built, case))
        except Invalid as problem:
            raise Invalid(
                problem.failure, f"{split} case {case.name}: {problem}" if len(cases) > 1 else str(problem)
            ) from None
    values = [each.value for each in scores]
    if spec.metric.aggregate == "geomean" and min(values) <= 0:
        raise Invalid("rejected", f"a geometric mean needs scores above zero, and one is {min(values)}")
    shared = [name for name in scores[0].metrics if all(name in each.metrics for each in scores)]
    metrics = {
        name: (max if name == "peak_memory" else mean)([each.metrics[name] for each in scores]) for name in shared
    }
    notes = [(case.name, each.feedback) for case, each in zip(cases, scores, strict=True) if each.feedback]
    feedback = "\n".join(f"case {name}: {note}" if len(cases) > 1 else note for name, note in notes)
    value = geometric_mean(values) if spec.metric.aggregate == "geomean" else mean(values)
    return Score(value, metrics, clip(feedback), tuple(each.digests[0] for each in scores), tuple(values))


async def score_within_limits(runner: Runner, built: Changes, split: Split) -> Score:
    result = await score(runner, built, split)
    for name, text in runner.bench.spec.limits.items():
        bound = parse_bound(text)
        limit = bound.value
        if name not in (reference := await _trusted_baseline(runner, split)).metrics:
            raise Unjudged(
                f"[limits] names {name}, but the metrics are {', '.join(reference.metrics)}; correct the name"
            )
        if bound.relative:
            limit *= reference.metrics[name]
        value = result.metrics.get(name)
        if value is None or (value > limit if bound.at_most else value < limit):
            raise Invalid("limit", f"{name} is {value}, and [limits] wants it {text.strip()} ({limit:.8g})")
    return result


async def _trusted_baseline(runner: Runner, split: Split) -> Score:
    try:
        return await baseline_score(runner, split)
    except Invalid as problem:
        raise Unjudged(f"the baseline fails on the {split} cases: {problem}") from None


async def _score_case(runner: Runner, built: Changes | None, case: Case) -> Score:
    try:
        baseline = await baseline_product(runner, case)
    except Invalid as problem:
        if built is None:
            raise
        raise Unjudged(f"the baseline fails on {case.split} case {case.name}: {problem}") from None
    with scratch(runner.bench.folder) as folder:
        product = baseline if built is None else await runner.produce(built, case, folder)
        judgement = await runner.judge(case, product, baseline)
    source = runner.bench.spec.metric.source
    value = {"judge": judgement.score, "wall_time": product.end.wall_time, "cpu_time": product.end.cpu_time}[source]
    assert value is not None
    metrics = {**judgement.metrics, "peak_memory": product.end.peak_memory}
    return Score(value, metrics, judgement.feedback, (product.digest,), (value,))
