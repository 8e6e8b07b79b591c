"""Runs two snapshots in pairs, in an order drawn by a fair coin, and says how far that has come."""

import secrets
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evidence_board.events import Progressed
from tasks.fs.workspace_pool import Overlay
from verifier import statistics
from verifier.execution.cases import Split
from verifier.execution.job_context import JobContext
from verifier.scoring.score import Score, score_within_limits
from verifier.statistics import Pair

T = TypeVar("T")
TakeScore = Callable[[], Awaitable[float]]
"""Each call runs one snapshot again, and returns its score."""


async def in_random_order(one: Callable[[], Awaitable[T]], other: Callable[[], Awaitable[T]]) -> tuple[T, T]:
    if secrets.randbits(1):
        return await one(), await other()
    second = await other()
    return await one(), second


class Pairing:
    """Collects pairs of scores of a candidate and its reference."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self.pairs: list[Pair] = []
        self._began, self._busy_before = time.monotonic(), context.busy_seconds

    async def add(self, candidate: TakeScore, reference: TakeScore) -> None:
        """Run one more pair, in random order."""
        self.pairs.append(Pair(*await in_random_order(candidate, reference)))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def busy_seconds(self) -> float:
        return self._context.busy_seconds - self._busy_before

    def report(self, pairs_left: int) -> None:
        """Report the gain so far, and how long the remaining pairs should take."""
        gain, count = statistics.gain(self.pairs, self._context.prepared.spec.metric.goal), len(self.pairs)
        left = round(pairs_left * self.seconds / count, 1)
        self._context.report(Progressed(pairs=count, gain=gain, pairs_left=pairs_left, seconds_left=left))


def scorer_of(context: JobContext, built: Overlay, split: Split, kept: list[Score]) -> TakeScore:
    """Return a function that scores the build on the split, and appends each full score to `kept`."""

    async def measure() -> float:
        kept.append(await score_within_limits(context, built, split))
        return kept[-1].value

    return measure


async def repeats(measure: TakeScore, first: float, times: int) -> bool:
    """Return whether this many more runs all give the score `first`."""
    for _ in range(times):
        if await measure() != first:
            return False
    return True
