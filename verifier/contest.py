"""A candidate against a champion, on the hidden cases. When something fails, it finds out whose fault that is."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from evidence_board import snapshots
from tasks.files import Files
from tasks.trees import Changes
from verifier.cases import Split
from verifier.faults import ChampionFailed, Invalid, Unjudged
from verifier.pairing import repeats
from verifier.runner import Runner
from verifier.scoring import Score, built_baseline, kept_build, score, score_within_limits

T = TypeVar("T")
Step = Callable[[Changes], Awaitable[T]]

REPEATS = 2
"""A score must come out the same so many more times before a single run of it is believed."""


class Contest:
    def __init__(self, runner: Runner, candidate: Files, champion: Files) -> None:
        self._runner, self._files, self._champion = runner, candidate, champion
        self.snapshot, self.against = snapshots.pack(candidate)[0], snapshots.pack(champion)[0]
        self.scores: list[Score] = []
        """The candidate's, on the hidden cases."""
        self.dev_score: float | None = None
        self.failed_on_dev = False
        self._built: Changes
        self._built_champion: Changes | None = None

    async def qualify(self, check: bool, on_dev: bool) -> None:
        """Build the candidate, and put it through the steps that cost no pairs."""
        runner, bench = self._runner, self._runner.bench
        self._built = bench.builds.get(self.snapshot) or await runner.build(self._files)
        if check and self.snapshot not in bench.checked:
            await self._check()
            bench.checked.add(self.snapshot)
        if on_dev and bench.spec.holds_out_cases and not runner.children:
            try:
                self.dev_score = (await self._run_candidate("dev")).value
            except Invalid:
                self.failed_on_dev = True
                raise

    def keep_build(self) -> None:
        self._runner.bench.keep_build(self.snapshot, self._built)

    async def candidate(self) -> float:
        self.scores.append(await self._run_candidate("hidden"))
        return self.scores[-1].value

    async def champion(self) -> float:
        found = await self._try_champion(partial(score, self._runner, split="hidden"))
        if self._runner.children:
            self._runner.bench.child_runs[self.against].append(found.metrics)
        return found.value

    async def steady_reference(self) -> float | None:
        """The champion's score, or None if it varies. It is measured once for all its challengers."""

        async def measure() -> float | None:
            first = await self.champion()
            return first if await self.repeats(self.champion, first) else None

        return await self._runner.bench.once(("steady", self.against), measure)

    async def repeats(self, measure: Callable[[], Awaitable[float]], first: float) -> bool:
        return await repeats(measure, first, REPEATS if self._runner.bench.spec.metric.noisy is None else 0)

    async def _check(self) -> None:
        """A test may be flaky, so a candidate must fail twice, with the champion passing in between."""
        try:
            await self._runner.check(self._built)
        except Invalid:
            await self._try_champion(self._runner.check)
            await self._runner.check(self._built)

    async def _run_candidate(self, split: Split) -> Score:
        try:
            return await score_within_limits(self._runner, self._built, split)
        except Invalid as problem:
            # Child runs cost money, and a broken limit was measured on a run that worked.
            if not self._runner.children and problem.failure != "limit":
                await self._try_champion(partial(score, self._runner, split=split))
            raise

    async def _try_champion(self, step: Step[T]) -> T:
        """Its failure is never the candidate's. It is the champion's own if it repeats while the baseline passes."""
        runner = self._runner
        try:
            return await self._on_champion(step)
        except Invalid as problem:
            passing = Unjudged(f"the champion failed when it was run again: {problem}")
        if self._champion == runner.bench.task.baseline or runner.children:
            raise passing
        try:
            await step(await built_baseline(runner))
        except Invalid:
            raise passing from None
        try:
            await self._on_champion(step)
        except Invalid as problem:
            raise ChampionFailed(problem) from None
        raise passing

    async def _on_champion(self, step: Step[T]) -> T:
        self._built_champion = self._built_champion or await kept_build(self._runner, self._champion)
        return await step(self._built_champion)
