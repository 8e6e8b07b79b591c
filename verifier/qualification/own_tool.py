"""Checks that Waggle finds about the times that a suite's own tool does, for every benchmark."""

from anyio import to_thread

from tasks.units import show_duration
from verifier.held_out.make import some_of
from verifier.qualification.problem import Baseline, Refused
from verifier.scoring.score import score_case

_FACTOR = 2.0
"""A shared machine's speed changes by nearly this much, and a time that is further off measures something else."""
_OF_A_TIMER = 1e-6
"""The seconds that reading a timer can add to a call."""


async def differs_from_its_tool(baseline: Baseline) -> None:
    """Before it refuses, both measure again, and the closest two times count."""
    context = baseline.context
    if not (tool := context.tool):
        return
    cases = context.cases("hidden")
    ours = {case: [value] for case, value in zip(cases, baseline.runs[0].values, strict=True)}
    theirs = [tool.seconds]

    async def measure_again() -> None:
        for case in ours:
            ours[case].append((await score_case(context.aside(), baseline.built, case)).value)

    for attempt in range(4):
        if attempt == 2:
            theirs.append(await to_thread.run_sync(tool.again))
        if attempt:
            await measure_again()
        for case, times in list(ours.items()):
            if any(_agree(own, run[case.name]) for own in times for run in theirs if case.name in run):
                del ours[case]
        if not ours:
            return
    found = (
        f"{case.name} ({show_duration(min(times))} against {show_duration(tool.seconds[case.name][0])})"
        for case, times in ours.items()
    )
    raise Refused(
        "differs_from_its_tool",
        f"Waggle finds other times than {tool.name} does, so it would not measure the same: {some_of(found)}",
        "such a benchmark may depend on those before it, or be one round of under 1 ms; mend it, or leave it out with "
        "the tool's own filter in --suite",
    )


def _agree(ours: float, theirs: tuple[float, ...]) -> bool:
    """Where a few rounds take far longer than the rest, as for the garbage collector, a short run may lie between."""
    return min(theirs) <= _FACTOR * ours + _OF_A_TIMER and ours <= _FACTOR * max(theirs) + _OF_A_TIMER
