"""Forecasts from a task's baseline how fast a run will go, and how small a gain it can prove."""

import math
import time
from statistics import median
from typing import NamedTuple

from evidence_board.events import Outlook, Timing
from verifier import statistics
from verifier.comparison.loop import compare
from verifier.comparison.pairing import FEWEST_CONTROLS, why_not_in_slices
from verifier.comparison.side import Side
from verifier.execution.build import build
from verifier.qualification.problem import Baseline
from verifier.rules.better_than import pairs_to_prove
from verifier.rules.fixed_number import FixedNumber
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL, MAX_PAIRS
from verifier.scoring.score import score

_PHASES = ("setup", "build", "check", "cases", "command", "judge")
_ENOUGH_RUNS = 8
"""So many scores tell the noise to within about a quarter."""
_WORTH_SECONDS = 1.0
"""Everyone waits for the baseline, so beyond the fewest runs it gets only this long."""
_LONGEST_TO_PAIR = 2.0
"""If a run takes more seconds than this, the noise is taken from the runs that have been made. That overstates it."""
_GAINS = (0.1, 0.03)
_OTHER_PAIRS = 8
"""A screening takes about half of these, and the held-out inputs the rest."""
_TO_COMPARE_BEHAVIOUR = 6.5
"""Seconds: the median in docs/measurements.md."""


class _Pairs(NamedTuple):
    noise: float
    seconds: float
    timing: Timing | None = None


async def forecast(baseline: Baseline, margin: float) -> Outlook:
    context, spec = baseline.context, baseline.context.prepared.spec
    if spec.run.setup and spec.run.build:
        # After `setup` the baseline's own build has nothing to do, so time the build of an edit instead.
        context.seconds.pop("build", None)
        files = context.prepared.task.baseline
        await build(context, files, touching=max(files, key=lambda path: len(files[path][0])))
    phases = {phase: median(context.seconds[phase]) for phase in _PHASES if context.seconds.get(phase)}
    cases, run = len(context.cases("dev")), phases["command"] + phases.get("judge", 0)
    rate = 60 * context.runs_at_once / (phases.get("build", 0) + cases * run)
    if not context.noisy:
        return Outlook(seconds=phases, cases=cases, smallest_gain=margin, evaluations_a_minute=rate)
    pairs = await _try_pairs(baseline, run)
    before = phases.get("build", 0) + phases.get("check", 0) + _TO_COMPARE_BEHAVIOUR * spec.judge.same_output
    besides = _OTHER_PAIRS + (FEWEST_CONTROLS if pairs.timing and pairs.timing.way != "in_turns" else 0)
    needed = {gain: pairs_to_prove(gain, margin, pairs.noise, statistics.error_rate(1)) for gain in _GAINS}
    return Outlook(
        seconds=phases,
        cases=cases,
        smallest_gain=statistics.smallest_gain(pairs.noise, margin),
        evaluations_a_minute=rate,
        timing=pairs.timing,
        verdicts=tuple(
            (gain, round(before + (count + besides) * pairs.seconds))
            for gain, count in needed.items()
            if count <= MAX_PAIRS
        ),
    )


async def _try_pairs(baseline: Baseline, run_seconds: float) -> _Pairs:
    """Run the baseline against itself on one case. Over several cases, the noise partly cancels."""
    context, scores, cases = baseline.context, baseline.scores, baseline.context.cases("hidden")
    if why_not_in_slices(context) or run_seconds > _LONGEST_TO_PAIR:
        deadline = time.monotonic() + _WORTH_SECONDS
        while context.has_spare_runs and len(scores) < _ENOUGH_RUNS and time.monotonic() < deadline:
            scores.append((await score(context, baseline.built, "hidden")).value)
        return _Pairs(statistics.unpaired_noise(scores), 2 * len(cases) * run_seconds)
    rule = FixedNumber(
        context.goal, _ENOUGH_RUNS, fewest=FEWEST_FOR_AN_INTERVAL, seconds=_WORTH_SECONDS, is_a_hint=True
    )
    runs = await compare(Side(context, needs_tests=False), Side(context), cases[:1], rule)
    noise = statistics.noise_of(rule.pairs) / math.sqrt(len(cases))
    return _Pairs(noise, len(cases) * runs.seconds / len(rule.pairs), runs.timing)
