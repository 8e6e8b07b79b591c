"""Finds out whose fault a failure is. A candidate is blamed only if its reference passes the same step."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from verifier.comparison.side import Side
from verifier.execution.cases import Case
from verifier.faults import ChampionFailed, Invalid, ReferenceFailed

Step = Callable[[Side], Awaitable[object]]


def running(case: Case) -> Step:
    return lambda side: side.run(case)


@asynccontextmanager
async def blame(reference: Side, step: Step) -> AsyncIterator[None]:
    """Let `Invalid` out of the block only if it is the candidate's fault, and otherwise raise `ReferenceFailed`.

    `step` does to any side what the block does. Where runs cost money, none is spent on finding out.
    """
    try:
        yield
    except Invalid as problem:
        may_ask = reference.context.has_spare_runs
        if problem.culprit is reference:
            failure: Invalid | None = problem
        else:
            failure = await _failure_of(reference, step) if may_ask else None
        if failure is None:
            raise
        if reference.is_baseline:
            raise ReferenceFailed("the baseline", failure) from None
        baseline_passes = may_ask and not await _failure_of(Side(reference.context), step)
        if baseline_passes and (again := await _failure_of(reference, step)):
            raise ChampionFailed("the champion", again) from None
        raise ReferenceFailed("the champion", failure) from None


async def _failure_of(side: Side, step: Step) -> Invalid | None:
    try:
        await step(side)
    except Invalid as problem:
        return problem
    return None
