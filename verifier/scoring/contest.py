"""Runs a candidate against a champion on the hidden cases. When something fails, it finds out whose fault that is."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from evidence_board import snapshots
from evidence_board.events import Screened, Verified
from tasks.fs.folders import Files
from tasks.fs.workspace_pool import Overlay
from verifier.execution.build import build, check
from verifier.execution.cases import Split
from verifier.execution.job_context import JobContext
from verifier.faults import ChampionFailed, Invalid, Unjudged, clip
from verifier.scoring.pairing import in_random_order, repeats
from verifier.scoring.score import (
    Score,
    built_baseline,
    combine,
    kept_build,
    margin_over,
    score,
    score_case,
    within_limits,
)
from verifier.statistics import Pair

T = TypeVar("T")
Result = TypeVar("Result", Screened, Verified)
Step = Callable[[Overlay], Awaitable[T]]

REPEATS = 2
"""A score must come out the same this many more times before a single run of it is believed."""


class Contest:
    """Holds the steps that a screening and a verdict share: building, testing and scoring the two snapshots."""

    def __init__(self, context: JobContext, candidate: Files, champion: Files) -> None:
        self._context = context
        self._files, self._champion = candidate, champion
        self.snapshot, self.against = snapshots.pack(candidate)[0], snapshots.pack(champion)[0]
        self.scores: list[Score] = []
        """These are the candidate's scores on the hidden cases so far."""
        self.dev_score: float | None = None
        self.failed_on_dev = False
        self._built: Overlay
        self._built_champion: Overlay | None = None

    async def build(self) -> None:
        self._built = self._context.prepared.builds.get(self.snapshot) or await build(self._context, self._files)

    async def check(self) -> None:
        """Run the task's tests. They may be flaky, so a candidate must fail twice, and the champion pass in between."""
        context = self._context
        if self.snapshot in context.prepared.checked:
            return
        try:
            await check(context, self._built)
        except Invalid:
            await self._try_champion(partial(check, context))
            await check(context, self._built)
        context.prepared.checked.add(self.snapshot)

    async def try_dev_cases(self) -> None:
        """Run the candidate on the dev cases, since one that fails there must not become the champion."""
        if not self._context.prepared.spec.holds_out_cases or self._context.measure.costs_money:
            return
        try:
            self.dev_score = (await self._run_candidate("dev")).value
        except Invalid:
            self.failed_on_dev = True
            raise

    def keep_build(self) -> None:
        """Keep the candidate's build for later jobs on this verifier."""
        self._context.prepared.keep_build(self.snapshot, self._built)

    async def candidate(self) -> float:
        """Run the candidate once on the hidden cases, and return its score."""
        self.scores.append(await self._run_candidate("hidden"))
        return self.scores[-1].value

    async def champion(self) -> float:
        """Run the champion once on the hidden cases, and return its score."""
        return self._note_champion(await self._try_champion(partial(score, self._context, split="hidden")))

    async def pair(self) -> tuple[Pair, list[Pair]]:
        """Run both sides on each hidden case in turn, in random order. Return the total, and each case's pair."""
        context = self._context
        runs = []
        for case in context.cases("hidden"):
            step = partial(score_case, context, case=case)
            runs.append(await in_random_order(partial(self._try_candidate, step), partial(self._try_champion, step)))
        ours, theirs = (combine(context, "hidden", list(side)) for side in zip(*runs, strict=True))
        self.scores.append(await within_limits(context, ours, "hidden"))
        return Pair(ours.value, self._note_champion(theirs)), list(map(Pair, ours.values, theirs.values))

    async def margin(self) -> float:
        """Return the share of the champion's noisy score that a gain must exceed."""
        context = self._context
        if not context.measure.times_calls:
            return context.prepared.spec.metric.margin(noisy=True)
        return await margin_over(context, await context.prepared.once(("usual", self.against), self.champion))

    def _note_champion(self, found: Score) -> float:
        if self._context.measure.costs_money:
            self._context.prepared.champion_metrics[self.against].append(found.metrics)
        return found.value

    async def steady_reference(self) -> float | None:
        """Return the champion's score, or None if it varies. It is measured once for all its challengers."""

        async def measure() -> float | None:
            first = await self.champion()
            return first if await self.repeats(self.champion, first) else None

        return await self._context.prepared.once(("steady", self.against), measure)

    async def repeats(self, measure: Callable[[], Awaitable[float]], first: float) -> bool:
        """Return whether more runs give the same score. They are skipped if the task says whether it is noisy."""
        return await repeats(measure, first, REPEATS if self._context.prepared.spec.metric.noisy is None else 0)

    async def steady_pair(self) -> Pair | None:
        """Score each side once. Return None if the metric is noisy, or if this champion's score varies."""
        if self._context.noisy:
            return None
        first, reference = await self.candidate(), await self.steady_reference()
        self._context.noisy = reference is None
        return None if reference is None else Pair(first, reference)

    def failed(self, result: Result, problem: Exception) -> Result:
        """Record the problem in the result, and whose fault it is."""
        result = replace(result, reason=clip(problem))
        if isinstance(problem, Invalid):
            return replace(result, outcome="invalid", failure=problem.failure, failed_on_dev=self.failed_on_dev)
        if isinstance(problem, ChampionFailed):
            return replace(result, champion_failure=problem.failure)
        return result

    async def _run_candidate(self, split: Split) -> Score:
        result = await self._try_candidate(partial(score, self._context, split=split))
        return await within_limits(self._context, result, split)

    async def _try_candidate(self, step: Step[T]) -> T:
        """Run a step on the candidate. If it fails, the champion is tried too, unless that costs money."""
        try:
            return await step(self._built)
        except Invalid:
            if not self._context.measure.costs_money:
                await self._try_champion(step)
            raise

    async def _try_champion(self, step: Step[T]) -> T:
        """Run a step on the champion, whose failure is never the candidate's fault.

        Raise `ChampionFailed` if the failure repeats while the baseline passes, and `Unjudged` for any other.
        """
        context = self._context
        try:
            return await self._on_champion(step)
        except Invalid as problem:
            unjudged = Unjudged(f"the champion failed when it was run again: {problem}")
        if self._champion == context.prepared.task.baseline or context.measure.costs_money:
            raise unjudged
        try:
            await step(await built_baseline(context))
        except Invalid:
            raise unjudged from None
        try:
            await self._on_champion(step)
        except Invalid as problem:
            raise ChampionFailed(problem) from None
        raise unjudged

    async def _on_champion(self, step: Step[T]) -> T:
        self._built_champion = self._built_champion or await kept_build(self._context, self._champion)
        return await step(self._built_champion)
