"""Chooses the way in which a comparison's pairs are run, and gives it up for the next if it proves not to be valid.

The ways are, the sharpest first: in slices on one core, in slices on all cores, and in turns.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from evidence_board.concurrency import map_concurrently
from evidence_board.events import Timing, Way
from verifier.comparison.blame import blame, running
from verifier.comparison.pairs import Slicing, in_slices, in_turns
from verifier.comparison.side import Side
from verifier.comparison.validity import Cause, Length, Objected, Seen, objection_to_runs, objection_to_times
from verifier.execution.cases import Case
from verifier.execution.cores import a_core, can_see_threads, free_cores, free_memory
from verifier.execution.job_context import JobContext
from verifier.faults import CannotSlice, Invalid
from verifier.scoring.score import Score, combine, within_limits
from verifier.statistics import Pair

_SLICES_IN_A_RUN = 64
"""Short slices are about this share of a run. With fewer, the machine's speed changes too much within each."""
_SHORTEST, _LONGEST = 0.002, 0.025
"""Below the first, switching costs much of a slice. Above the second, the two sides no longer meet the same noise."""
_LONGER = {"short": 1, "long": 4, "whole": 10**6}
_MOST_AT_ONCE = 4
"""A verdict needs few pairs, so more would mostly be left over."""
FEWEST_CONTROLS = 4
_PAIRS_FOR_A_CONTROL = 8
_FIRST_CHECK = 32
"""Times are checked at this pair, at every doubling of it, and at the end."""
_ERROR_RATE: dict[Way, float] = {"one_core": 0.5, "all_cores": 0.25, "in_turns": 0.25}
"""Each way is a test of its own, so they share a comparison's error rate."""
_WORDS: dict[Cause, str] = {
    "waits": "{} waits",
    "uses_cores": "{} uses several cores",
    "hides_cpu_time": "{} has processes whose CPU time cannot be counted",
    "does_not_stop": "{} does not stop when it is told to",
    "too_large": "there may be no room for two of {} in memory",
    "fails": "{} fails when it is stopped now and then",
    "depends_on_slices": "the ratio changes with the length of the slices, as when one side evicts the other's data or "
    "watches the clock",
}
_NAMES = {"candidate": "the new code", "reference": "the old code", "either": ""}


class ScoredPair(NamedTuple):
    ours: Score
    theirs: Score


class StartOver(Exception):
    """The pairs so far were run in a way that has proved not to be valid."""


class Pairing:
    def __init__(self, candidate: Side, reference: Side, cases: Sequence[Case], timing: Timing | None = None) -> None:
        """`timing` is that of an earlier part of the same comparison."""
        self._candidate, self._reference, self._cases = candidate, reference, cases
        why = why_not_in_slices(reference.context)
        self._can_slice = not why
        self.timing = Timing(way="in_turns", why=why) if why else timing or Timing(way="one_core")
        self._seen: list[Seen] = []
        self._count, self._next_check = 0, _FIRST_CHECK
        self._seconds: Sequence[float] = [0.0] * len(cases)
        """How long the slower side took on each case, in the latest pair."""
        self._peak = 0

    @property
    def share_of_the_error_rate(self) -> float:
        return _ERROR_RATE[self.timing.way] if self._can_slice else 1.0

    async def more(self) -> list[ScoredPair]:
        """Run as many pairs as there are free cores for, and return them in the order in which they began."""
        if self.timing.way == "in_turns":
            return [await self._in_turns()]
        if self._count >= self._next_check:
            self._next_check *= 2
            await self.check()
        first, self._count = self._count, self._count + self._at_once()
        lengths: list[Length] = ["long" if number % 2 else "short" for number in range(first, self._count)]
        return await self._in_slices(lengths)

    async def check(self) -> None:
        """Run the controls that are due. Raise `StartOver` if they, or anything else, show other times."""
        if self.timing.way == "in_turns":
            return
        due = max(FEWEST_CONTROLS, self._count // _PAIRS_FOR_A_CONTROL)
        for _ in range(due - sum(each.length == "whole" for each in self._seen)):
            await self._in_slices(["whole"])
        if objection := objection_to_times(self._seen, self.timing.way == "one_core"):
            raise self._give_way(objection)

    def _at_once(self) -> int:
        if self.timing.way != "one_core" or not self._peak:
            return 1
        return max(min(free_cores(), _MOST_AT_ONCE, room_for_a_side() // (2 * self._peak)), 1)

    async def _in_turns(self) -> ScoredPair:
        runs = []
        for case in self._cases:
            async with blame(self._reference, running(case)):
                runs.append(await in_turns(self._candidate, self._reference, case))
        return await self._scored(runs)

    async def _in_slices(self, lengths: Sequence[Length]) -> list[ScoredPair]:
        one = partial(self._one_in_slices, room_for_a_side() // len(lengths))
        found = await map_concurrently(one, lengths, len(lengths))
        pairs = []
        for length, runs in zip(lengths, found, strict=True):
            if isinstance(runs, Objected):
                raise self._give_way(runs)
            ours, theirs = pair = await self._scored(runs)
            sliced = [(new.sliced, old.sliced) for new, old in runs if new.sliced and old.sliced]
            self._seen.append(Seen(length, Pair(ours.time, theirs.time), sliced))
            self._seconds = [max(run.cpu for run in both) for both in sliced]
            self._peak = round(max(self._peak, 1, *(side.metrics["peak_memory"] for side in pair)))
            pairs.append(pair)
        if objection := objection_to_runs(self._seen):
            raise self._give_way(objection)
        return pairs

    async def _one_in_slices(self, memory: int, length: Length) -> list[tuple[Score, Score]] | Objected:
        runs, longer, is_pinned = [], _LONGER[length], self.timing.way == "one_core"
        with a_core() as core:
            for case, seconds in zip(self._cases, self._seconds, strict=True):
                short = min(max(seconds / _SLICES_IN_A_RUN, _SHORTEST), _LONGEST)
                slicing = Slicing(core, is_pinned, not is_pinned or length == "whole", longer * short, longer, memory)
                ours, theirs = await in_slices([self._candidate, self._reference], case, slicing)
                if not isinstance(theirs, Score):
                    return Objected(theirs.cause if isinstance(theirs, CannotSlice) else "fails", "reference")
                if isinstance(ours, CannotSlice):
                    return Objected(ours.cause, "candidate")
                if isinstance(ours, Invalid):
                    if ours.failure in ("crash", "rejected") and (again := await self._fails_again(case, slicing)):
                        return again  # If it fails in turns too, it is invalid.
                    raise ours  # The reference has passed in the very same instants.
                runs.append((ours, theirs))
        return runs

    async def _fails_again(self, case: Case, slicing: Slicing) -> Objected | None:
        """Code that cannot bear being stopped fails each time. Code that fails only now and then is wrong.

        If neither side can bear it, either may be the one to fail, since the survivor is stopped no more.
        """
        ours, theirs = await in_slices([self._candidate, self._reference], case, slicing)
        if isinstance(theirs, Invalid):
            return Objected("fails", "reference")
        return Objected("fails", "candidate") if isinstance(ours, Invalid) else None

    async def _scored(self, runs: Sequence[tuple[Score, Score]]) -> ScoredPair:
        context, case = self._candidate.context, self._cases[0]
        ours, theirs = (combine(context, self._cases, side) for side in zip(*runs, strict=True))
        if case.alteration:  # The limits were set for the original inputs.
            return ScoredPair(ours, theirs)
        return ScoredPair(await within_limits(context, ours, case.split), theirs)

    def _give_way(self, objection: Objected) -> StartOver:
        needs_cores = self.timing.way == "one_core" and objection.cause in ("uses_cores", "hides_cpu_time")
        way: Way = "all_cores" if needs_cores else "in_turns"
        self.timing = Timing(way=way, why=_WORDS[objection.cause].format(_NAMES[objection.who]))
        self._seen, self._count, self._next_check = [], 0, _FIRST_CHECK
        return StartOver()


def why_not_in_slices(context: JobContext) -> str:
    """Return the reason, if this task's runs can never be cut into slices on this machine."""
    if not context.measure.is_a_time:
        return "the score is not a time on Waggle's clock"
    if context.measure.reads_a_report:
        return "the times are the benchmark's own, whose clock would go on between slices"
    if context.prepared.spec.run.devices:
        return "a device goes on working while its command is stopped"
    if not context.prepared.sandbox.confines:
        return "without a sandbox, two runs at once could get in each other's way"
    return "" if can_see_threads() else "this kernel does not tell each thread's CPU time"


def room_for_a_side() -> int:
    """Return the bytes that each of two commands may use. A third of what is free is left to everything else."""
    return free_memory() // 3


async def run_once(side: Side, case: Case) -> Score:
    """Run one side with no partner. If it can be timed on one core, no other command has to pause for it."""
    if not why_not_in_slices(side.context):
        with a_core() as core:
            (found,) = await in_slices(
                [side], case, Slicing(core, True, False, math.inf, _LONGER["whole"], 2 * room_for_a_side())
            )
        if isinstance(found, Invalid):
            raise found
        if isinstance(found, Score) and found.sliced and not found.sliced.overlap:
            return found
    return await side.run(case)
