"""A task laid out on this machine, with what its jobs share: the judge, the cases and the baseline's results."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from tasks.environment import Environment
from tasks.files import scratch, write_files
from tasks.load import Task
from tasks.sandbox.client import Sandboxes
from tasks.trees import Changes, Trees

T = TypeVar("T")
_BUILDS_KEPT = 8


class Bench:
    def __init__(self, task: Task, secret: bytes, folder: Path, landlock_abi: int | None) -> None:
        self.task, self.spec, self.secret, self.folder = task, task.spec, secret, folder
        self.judge_folder = folder / "judge"
        self.sandbox = "none" if landlock_abi is None else "landlock"
        self.launchers, self.judge_launchers = Sandboxes(), Sandboxes(runs_scripts=True)
        self.trees: Trees | None = None
        self.builds: dict[str, Changes] = {}
        self.checked: set[str] = set()
        """The snapshots that have passed `check` here."""
        self.child_runs: defaultdict[str, list[dict[str, float]]] = defaultdict(list)
        """The metrics of each champion's, on the hidden cases."""
        self.building = WeakValueDictionary[str, anyio.Lock]()
        self._landlock_abi = landlock_abi
        self._made: dict[Hashable, object] = {}
        self._making: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)

    @cached_property
    def for_candidates(self) -> Environment:
        return Environment(self.spec.run, self.spec.run.python, self.folder, self._landlock_abi)

    @cached_property
    def for_the_judge(self) -> Environment:
        return Environment(self.spec.run, self.spec.judge.python, self.folder, None)

    def keep_build(self, snapshot: str, built: Changes) -> None:
        self.builds.pop(snapshot, None)
        self.builds = dict([*self.builds.items(), (snapshot, built)][-_BUILDS_KEPT:])

    async def once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """What `make` returned for this key, to this job or to an earlier one. A failure is not kept."""
        if key not in self._made:
            async with self._making[key]:
                if key not in self._made:
                    self._made[key] = await make()
        return cast(T, self._made[key])


@asynccontextmanager
async def open_bench(task: Task, secret: bytes, landlock_abi: int | None) -> AsyncIterator[Bench]:
    with scratch() as folder:
        bench = Bench(task, secret, folder, landlock_abi)
        await to_thread.run_sync(write_files, bench.judge_folder, task.judge)
        try:
            yield bench
        finally:
            await bench.launchers.aclose()
            await bench.judge_launchers.aclose()
            if bench.trees:
                bench.trees.close()
