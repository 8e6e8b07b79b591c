"""Lays a task out on this machine, with what its jobs share: the judge, the cases and the baseline's results."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread

from evidence_board.events import Witness
from tasks.fs.folders import scratch, write_files
from tasks.fs.workspace_pool import Overlay, WorkspacePool
from tasks.sandbox.base import NO_SANDBOX, Sandbox
from tasks.sandbox.environment import Environment
from tasks.sandbox.launcher_pool import LauncherPool
from tasks.spec.load import Task
from tasks.spec.task_toml import Run

T = TypeVar("T")
_BUILDS_KEPT, _RESULTS_KEPT = 8, 1000


class PreparedTask:
    """Holds a task's files on this verifier, and the builds and results that its jobs can reuse."""

    def __init__(self, task: Task, secret: bytes, folder: Path, sandbox: Sandbox) -> None:
        self.task, self.spec = task, task.spec
        self.secret, self.folder = secret, folder
        self.judge_folder = folder / "judge"
        self.sandbox = sandbox
        self.launchers, self.judge_launchers = LauncherPool(), LauncherPool(runs_scripts=True)
        self.workspaces: WorkspacePool | None = None
        self.builds: dict[str, Overlay] = {}
        self.checked: set[str] = set()
        """The snapshots that have passed `check` on this verifier."""
        self.baseline_tests: int | None = None
        """How many tests the baseline has passed on this verifier, if they could be counted."""
        self.check_seconds = 0.0
        """How long the tests took when they first passed here."""
        self.witnesses: list[Witness] = []
        """What has refused earlier candidates, on any verifier. Each is tried first on later ones."""
        self.programs: list[str] = []
        """Python that agents and reviewers have written to call the project. It is not trusted."""
        self.building = WeakValueDictionary[str, anyio.Lock]()
        self.held = AsyncExitStack()
        """What is entered here lasts as long as this task is prepared."""
        self._made: dict[Hashable, object] = {}
        self._made_lately: dict[Hashable, object] = {}
        self._making: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)

    @cached_property
    def for_candidates(self) -> Environment:
        return Environment(self.spec.run, self.spec.run.python, self.folder, self.sandbox)

    @cached_property
    def for_the_judge(self) -> Environment:
        run, judge = self.spec.run, self.spec.judge
        if not judge.command and (judge.confine_cases or not judge.cases):
            # Only Waggle's own comparison runs here, and the task's variables could have it load a project's code.
            run = Run(command=run.command, pass_env=("LD_LIBRARY_PATH",))
        return Environment(run.model_copy(update={"folder": ""}), judge.python, self.folder, NO_SANDBOX)

    def keep_build(self, snapshot: str, built: Overlay) -> None:
        """Keep a build for later jobs, dropping the oldest if there are too many."""
        self.builds.pop(snapshot, None)
        self.builds = dict([*self.builds.items(), (snapshot, built)][-_BUILDS_KEPT:])

    async def once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """Return what `make` gave for this key, calling it only if no job has yet. A failure is not kept."""
        if key not in self._made:
            async with self._making[key]:
                if key not in self._made:
                    self._made[key] = await make()
        return cast(T, self._made[key])

    async def lately(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """Work like `once`, for keys of which there is no end: the oldest results are forgotten."""
        if key not in self._made_lately:
            self._made_lately[key] = await make()
            if len(self._made_lately) > _RESULTS_KEPT:
                del self._made_lately[next(iter(self._made_lately))]
        return cast(T, self._made_lately[key])


@asynccontextmanager
async def prepare_task(task: Task, secret: bytes, sandbox: Sandbox) -> AsyncIterator[PreparedTask]:
    with scratch() as folder:
        prepared = PreparedTask(task, secret, folder, sandbox)
        await to_thread.run_sync(write_files, prepared.judge_folder, task.judge)
        try:
            yield prepared
        finally:
            await prepared.held.aclose()
            await prepared.launchers.aclose()
            await prepared.judge_launchers.aclose()
            if prepared.workspaces:
                prepared.workspaces.close()
