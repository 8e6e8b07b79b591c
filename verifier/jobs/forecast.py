"""Forecasts from a task's baseline how fast a run will go, and how small a gain it can prove."""

import time
from statistics import median

from evidence_board.events import Outlook
from verifier import statistics
from verifier.execution.build import build
from verifier.qualification.problem import Baseline
from verifier.scoring.score import score

_PHASES = ("setup", "build", "check", "cases", "command", "judge")
_ENOUGH_RUNS = 8
"""So many scores tell the noise to within about a quarter."""
_WORTH_SECONDS = 1.0
"""Everyone waits for the baseline, so it gets only this long for those runs."""


async def forecast(baseline: Baseline, margin: float) -> Outlook:
    context, scores = baseline.context, baseline.scores
    spec, deadline = context.prepared.spec, time.monotonic() + _WORTH_SECONDS
    while context.noisy and context.has_spare_runs and len(scores) < _ENOUGH_RUNS and time.monotonic() < deadline:
        scores.append((await score(context, baseline.built, "hidden")).value)
    if spec.run.setup and spec.run.build:
        # After `setup` the baseline's own build has nothing to do, so time the build of an edit instead.
        context.seconds.pop("build", None)
        files = context.prepared.task.baseline
        await build(context, files, touching=max(files, key=lambda path: len(files[path][0])))
    phases = {phase: median(context.seconds[phase]) for phase in _PHASES if context.seconds.get(phase)}
    cases = len(context.cases("dev"))
    each = phases.get("build", 0) + cases * (phases["command"] + phases.get("judge", 0))
    return Outlook(
        seconds=phases,
        cases=cases,
        smallest_gain=statistics.smallest_gain(scores, margin) if context.noisy else margin,
        evaluations_a_minute=60 * context.runs_at_once / each,
    )
