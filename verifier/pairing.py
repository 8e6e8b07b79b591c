"""Runs two snapshots in pairs, in an order drawn by a fair coin, and says how far that has come."""

import secrets
import time
from collections.abc import Awaitable, Callable

from evidence_board.events import Progressed
from tasks.trees import Changes
from verifier import statistics
from verifier.cases import Split
from verifier.runner import Runner
from verifier.scoring import Score, score_within_limits
from verifier.statistics import Pair

Measure = Callable[[], Awaitable[float]]


class Pairing:
    def __init__(self, runner: Runner, candidate: Measure, reference: Measure) -> None:
        self._runner, self._candidate, self._reference = runner, candidate, reference
        self.pairs: list[Pair] = []
        self._began, self._busy_before = time.monotonic(), runner.busy_seconds

    async def add(self) -> None:
        if secrets.randbits(1):
            self.pairs.append(Pair(await self._candidate(), await self._reference()))
        else:
            reference = await self._reference()
            self.pairs.append(Pair(await self._candidate(), reference))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def busy_seconds(self) -> float:
        return self._runner.busy_seconds - self._busy_before

    def report(self, pairs_left: int) -> None:
        gain, count = statistics.gain(self.pairs, self._runner.bench.spec.metric.goal), len(self.pairs)
        left = round(pairs_left * self.seconds / count, 1)
        self._runner.report(Progressed(pairs=count, gain=gain, pairs_left=pairs_left, seconds_left=left))


def measure_of(runner: Runner, built: Changes, split: Split, kept: list[Score]) -> Measure:
    async def measure() -> float:
        kept.append(await score_within_limits(runner, built, split))
        return kept[-1].value

    return measure


async def repeats(measure: Measure, first: float, times: int) -> bool:
    for _ in range(times):
        if await measure() != first:
            return False
    return True
