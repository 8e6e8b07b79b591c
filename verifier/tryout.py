"""Runs a task's baseline once, for whoever is still writing the task. Nothing that is seen here counts as proof."""

from collections import Counter
from dataclasses import dataclass

from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task
from verifier.execution.commands import files_in
from verifier.execution.job_context import open_task
from verifier.execution.run import input_of
from verifier.jobs.profile import NoProfile, Taken, take_profile
from verifier.scoring.score import baseline_output, baseline_score

_NO_SECRET = b""
"""The same cases in every tryout, so that two of them can be compared."""


@dataclass(frozen=True)
class Tryout:
    score: float
    digests: tuple[str, ...]
    """The hash of each dev case's output."""
    printed: str
    """What the first dev case printed."""
    written: tuple[bytes, ...]
    """The files that the first dev case wrote. Where calls are timed, the result of each."""
    names: tuple[str, ...]
    """The paths of those files."""
    largest: int
    """The size in bytes of the largest file that the first dev case was given or wrote."""
    start_up: float
    """Where calls are timed, the seconds before the first of them. Otherwise 0, like the next two."""
    first_call: float
    driver: float
    """The seconds of a timed call that its driver takes."""


async def try_out(task: Task, sandbox: Sandbox) -> Tryout:
    """Build the baseline and run it on the dev cases. Raise `Invalid` or one of `ERRORS` if that fails."""
    async with open_task(task, _NO_SECRET, sandbox) as context:
        score, first = await baseline_score(context, "dev"), context.cases("dev")[0]
        output = await baseline_output(context, first)
        given, written = files_in(await input_of(context, first)), files_in(output.output)
        return Tryout(
            score=score.value,
            digests=score.digests,
            printed=output.stdout.read_text(errors="replace"),
            written=tuple(file.read_bytes() for file in written),
            names=tuple(str(file.relative_to(output.output)) for file in written),
            largest=max((file.stat().st_size for file in [*given, *written]), default=0),
            start_up=score.metrics.get("start_up", 0.0),
            first_call=score.metrics.get("first_call", 0.0),
            driver=score.metrics.get("driver", 0.0),
        )


async def profile_baseline(task: Task, secret: bytes, sandbox: Sandbox, times: int = 1) -> Taken:
    """Raise `NoProfile` if only the profiler fails, and what `try_out` would if the baseline itself does.

    The stacks are those of so many `times`, and the summary is that of the first.
    """
    async with open_task(task, secret, sandbox) as context:
        try:
            taken = [await take_profile(context, task.baseline) for _ in range(times)]
            return Taken(taken[0].profile, sum((each.stacks for each in taken), Counter()))
        except NoProfile:
            await baseline_output(context, context.cases("dev")[0])
            raise
