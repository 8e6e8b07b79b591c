"""Builds commits with the newest one's benchmark, and keeps the latest few ready to run."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from tasks.spec.load import Task
from verifier import api
from waggle.bisect.history import Commit
from waggle.prove.checkout import files_of
from waggle.prove.sides import Sides

_KEPT = 5
"""A stretch's ends and its middle, and the two that were next."""


class Build:
    def __init__(self, side: api.Revision, benchmark_files: set[str], held: AsyncExitStack) -> None:
        self.side, self.benchmark_files, self.held = side, benchmark_files, held
        self._first_runs: dict[tuple[api.Case, ...], api.Score] = {}

    @property
    def task(self) -> Task:
        return self.side.context.prepared.task

    async def first_run(self, cases: Sequence[api.Case]) -> api.Score:
        """It warms the build up, and shows which files the benchmark opens. It raises as `compare` does."""
        if (key := tuple(cases)) not in self._first_runs:
            with self.side.context.watching_opens():
                score = await api.vet(self.side, self.side, cases)
            assert score
            self._first_runs[key] = score
        return self._first_runs[key]


class Builds:
    """`newest` gives every commit its inputs."""

    def __init__(self, top: Path, sides: Sides, newest: api.JobContext) -> None:
        self._top, self._sides, self._newest = top, sides, newest
        self._kept: dict[str, Build] = {}

    async def of(self, commit: Commit) -> Build:
        build = self._kept.pop(commit.hash, None) or await self._open(commit)
        self._kept[commit.hash] = build
        if len(self._kept) > _KEPT:
            await self._kept.pop(next(iter(self._kept))).held.aclose()
        return build

    async def _open(self, commit: Commit) -> Build:
        task, benchmark_files = self._sides.with_our_benchmark(files_of(commit.hash, self._top))
        prepared, held = self._newest.prepared, AsyncExitStack()
        context = await held.enter_async_context(api.open_task(task, prepared.secret, prepared.sandbox))
        side = api.Revision(context, context, self._newest)
        side.needs_tests = side.needs_comparing = False
        return Build(side, benchmark_files, held)

    async def aclose(self) -> None:
        while self._kept:
            await self._kept.popitem()[1].held.aclose()
