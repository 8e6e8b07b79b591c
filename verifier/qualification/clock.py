"""Checks that the clock would show a gain: that the command is long enough, does a fixed work, and runs undisturbed."""

from statistics import median

from tasks.fs.folders import scratch
from tasks.sandbox.launcher.messages import Exit
from tasks.units import show_duration
from verifier.execution.run import run_case
from verifier.faults import Invalid, Unjudged
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.scoring.score import baseline_output
from verifier.statistics import mean

SHORTEST = 0.05
"""If a command takes fewer seconds than this, starting its process is a large and unsteady part of its time."""
SHORTEST_CALL = 0.001
"""Waking a stopped process and hearing back from it takes a tenth of this, or more."""
_MOSTLY_DRIVER = 0.1
"""A gain must exceed the driver's share of a call, so above this share, worthwhile gains are lost."""
_MOSTLY_FIXED = 0.6
"""If this share of a command is not the editable code's work, doing that twice as fast shows as a fifth."""
_LESS_WORK = 0.7
"""On half of the processor, a command that runs for a fixed time uses under this share of its usual CPU time."""
_TRIES_FOR_A_FIXED_TIME = 3
"""A busy machine can make one pair of runs look so, but hardly this many in a row."""
_BUSY_SECONDS = 0.1
"""With less CPU time than this, a command mostly waits, and throttling it tells nothing."""
_LONGER_THAN_START_UP = 8.0
"""A run's other processes start while its baseline is timed. In fewer seconds they would look like a busy machine."""


async def too_short(baseline: Baseline) -> Problem | None:
    measure = baseline.context.measure
    spec = baseline.context.prepared.spec
    if spec.judge.plans or measure.reads_a_report or spec.metric.peak_memory:
        return None
    if measure.times_calls:
        return _short_call(mean(baseline.scores), baseline.runs[0].metrics["driver_share"])
    return await _short_command(baseline) if measure.is_a_time else None


async def fixed_time(baseline: Baseline) -> None:
    """Stop the command for half of the time, and refuse it if it does less work and ends no later."""
    context, case = baseline.context, baseline.context.cases("hidden")[0]
    if context.measure.times_calls or context.measure.reads_a_report or not context.measure.is_a_time:
        return

    async def run(throttled: bool) -> Exit:
        trial = context.aside()
        trial.throttles = throttled
        with scratch(context.prepared.folder) as folder:
            return (await run_case(trial, baseline.built, case, folder)).end

    usual = (await baseline_output(context, case)).end
    if usual.cpu_time < _BUSY_SECONDS:
        return
    for attempt in range(_TRIES_FOR_A_FIXED_TIME):
        try:
            usual, end = await run(throttled=False) if attempt else usual, await run(throttled=True)
        except (Invalid, Unjudged):
            return
        if end.cpu_time > _LESS_WORK * usual.cpu_time or abs(end.wall_time / usual.wall_time - 1) > 1 - _LESS_WORK:
            return
    raise Refused(
        "fixed_time",
        "the command runs for a fixed time, so no change could show: on half of the processor it ended no later",
        "give it a fixed amount of work, or name a benchmark suite with `waggle init --suite`",
    )


async def busy_machine(baseline: Baseline) -> Problem | None:
    warning = baseline.context.load.warning(_LONGER_THAN_START_UP)
    return Problem("busy", warning) if warning else None


def _short_call(call: float, driver_share: float) -> Problem | None:
    if call < SHORTEST_CALL:
        cause = f"a call takes only {show_duration(call)}, so handing it over drowns small gains"
        return Problem("too_short", cause, "give it a larger input")
    if driver_share < _MOSTLY_DRIVER:
        return None
    return Problem(
        "too_short",
        f"the driver takes {driver_share:.0%} of a call to read its input and write its result, and a smaller gain "
        "does not count",
        "pass arrays or bytes instead of long lists, or set min_gain",
    )


async def _short_command(baseline: Baseline) -> Problem | None:
    context, fixed = baseline.context, baseline.seconds_before_its_code
    whole = median(context.seconds["command"])
    if whole < SHORTEST:
        cause = f"the command takes only {show_duration(whole)}, so starting it drowns small gains"
        return Problem("too_short", cause, "give it more work, such as a loop or a larger input")
    if context.prepared.spec.holds_out_cases:
        with scratch(context.prepared.folder) as folder:
            without_input = context.aside()
            try:
                await run_case(without_input, baseline.built, None, folder)
            except Invalid as problem:
                if problem.failure != "crash":
                    return None  # It waited for an input, which says nothing of its work.
        fixed = max(fixed, without_input.seconds["command"][0])
    if fixed < _MOSTLY_FIXED * whole:
        return None
    return Problem(
        "too_short",
        f"about {show_duration(min(fixed, whole))} of the command's {show_duration(whole)} pass without the editable "
        f"code's work on an input, so doing that twice as fast would show as {max(1 - fixed / whole, 0) / 2:.0%}",
        "give it more work, and see that it reads its case from $WAGGLE_INPUT",
    )
