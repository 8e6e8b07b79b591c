"""Measures commits on one benchmark for the search, and nothing twice."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evidence_board.events import Gain
from tasks.errors import RefusedFile, TaskError
from verifier import api
from waggle.bisect import history
from waggle.bisect.builds import Build, Builds
from waggle.bisect.history import Commit
from waggle.bisect.journal import Journal
from waggle.bisect.search import OutOfTime, Proved
from waggle.errors import BadInput
from waggle.prove.question import ERROR_RATE
from waggle.prove.reach import same_bytes
from waggle.text.speed import show_change

_EXPECTED_PROOFS = 10
"""So many proofs share half of the error rate, and all later ones the other half."""
_FOR_A_PROOF = 120.0
_FAILURES = (api.Invalid, api.ReferenceFailed, api.SetupFailed, RefusedFile, TaskError, BadInput)


class Series(NamedTuple):
    """What is followed along the history."""

    name: str
    cases: Sequence[api.Case]
    is_one_of_several: bool
    is_a_part: bool = False
    """It is one of several times that a script prints."""


class FailedLater(Exception):
    """A commit that had run has failed in a comparison. The journal knows, so the search can start again."""


def error_rate(proof: int) -> float:
    """The shares of any number of proofs add up to less than ERROR_RATE."""
    return api.share_of_a_rate(ERROR_RATE, proof, _EXPECTED_PROOFS)


@dataclass(frozen=True)
class RealBench:
    series: Series
    builds: Builds
    journal: Journal
    root: Path
    within: float
    deadline: float

    def key(self, *commits: Commit) -> str:
        """A lone benchmark is the same one under any name that the project gives it."""
        name = self.series.name if self.series.is_one_of_several else ""
        return " ".join([name, *(each.hash for each in commits)])

    def failure_of(self, commit: Commit) -> str:
        return self.journal.entries.failures.get(self.key(commit), "")

    async def runs(self, commit: Commit) -> bool:
        if self.key(commit) not in self.journal.entries.failures:
            self._begin(f"building {commit.short}")
            try:
                build = await self.builds.of(commit)
                self._note(commit, _uses_other_code(build, await build.first_run(self.series.cases)))
            except _FAILURES as problem:
                self._note(commit, _reason(problem))
        return not self.failure_of(commit)

    async def estimate(self, old: Commit, new: Commit) -> Gain:
        estimates = self.journal.entries.estimates
        if (key := self.key(old, new)) not in estimates:
            self._begin(f"comparing {old.short} with {new.short}")
            await self._compare(old, new, rule := api.Estimate(self.within))
            estimates[key] = (rule.gain if rule.pairs else None) or Gain(value=0)
            self.journal.save()
        return estimates[key]

    async def prove(self, old: Commit, new: Commit) -> Proved:
        entries = self.journal.entries
        if (key := self.key(old, new)) not in entries.proofs:
            self._begin(f"proving {new.short} against {old.short}")
            entries.proofs_begun += 1
            self.journal.save()
            rule = api.Difference(self.within, error_rate(entries.proofs_begun), _FOR_A_PROOF)
            if not (runs := await self._compare(old, new, rule)):
                entries.proofs[key] = Proved("same", Gain(value=0), 0)
            else:
                ours, theirs = ({run.digests for run in side} for side in (runs.ours, runs.theirs))
                has_changed = len(ours) == len(theirs) == 1 and ours != theirs
                entries.proofs[key] = Proved(rule.outcome, rule.gain or Gain(value=0), len(rule.pairs), has_changed)
            self.journal.save()
            api.ACTIVITY.info("%s against %s: %s", new.short, old.short, show_change(entries.proofs[key].gain))
        return entries.proofs[key]

    def branches_of(self, merge: Commit) -> list[list[Commit]]:
        return history.branches_of(merge, self.root)

    def only_catches_up(self, commit: Commit, merge: Commit) -> bool:
        return history.only_catches_up(commit, merge, self.root)

    async def _compare(self, old: Commit, new: Commit, rule: api.Estimate | api.Difference) -> api.Comparison | None:
        """Return None if both run the very same bytes."""
        cases, culprit = self.series.cases, old
        try:
            theirs = await self.builds.of(old)
            opened = (await theirs.first_run(cases)).opened
            culprit, ours = new, await self.builds.of(new)
            if same_bytes(theirs.task, ours.task)(opened, (await ours.first_run(cases)).opened):
                return None
            of_a_run = api.Differences({self.series.name: rule}) if self.series.is_a_part else rule
            try:
                return await api.compare(ours.side, theirs.side, cases, of_a_run)
            except api.ReferenceFailed:
                culprit = old
                raise
        except _FAILURES as problem:
            self._note(culprit, _reason(problem))
            raise FailedLater from None

    def _begin(self, doing: str) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        api.ACTIVITY.debug("%s, after %d comparisons", doing, len(self.journal.entries.estimates))

    def _note(self, commit: Commit, failure: str) -> None:
        self.journal.entries.failures[self.key(commit)] = failure
        self.journal.save()


def _uses_other_code(build: Build, run: api.Score) -> str:
    """Where a commit has its code in another place, the benchmark may find an installed copy, and time that."""
    if run.opened is None or run.opened.keys() - build.benchmark_files:
        return ""
    return "the benchmark opens none of its files, so it may use an installed copy"


def _reason(problem: Exception) -> str:
    return api.clip(problem.cause if isinstance(problem, api.ReferenceFailed) else problem) or "it fails"
