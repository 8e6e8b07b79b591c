"""Runs commands in a built copy of a task's workspace, for whoever is still writing the task. Nothing here is timed."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tasks.fs.folders import scratch
from tasks.sandbox.base import Sandbox
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import describe_failure
from tasks.spec.load import Task
from verifier.execution.commands import fresh_workspace
from verifier.execution.job_context import open_task
from verifier.execution.prepared_task import PreparedTask
from verifier.scoring.score import kept_build

_MOST_PRINTED = 2**20


@dataclass(frozen=True)
class Shell:
    """It is confined as a candidate is. The files that a command writes are there for the next."""

    prepared: PreparedTask
    workspace: Path
    home: Path

    async def run(self, command: str, timeout: float) -> tuple[str, str | None]:
        """Return the start of what the command printed, and what went wrong, if anything did."""
        run, environment = self.prepared.spec.run, self.prepared.for_candidates
        variables = {"PYTHONUNBUFFERED": "1", **environment.variables(self.workspace, self.home)}
        with scratch(self.prepared.folder) as folder:
            launch = Launch(
                run.from_the_top('exec "$(command -v bash || echo sh)" -c "$WAGGLE_COMMAND" 2>&1'),
                str(self.workspace),
                {**variables, "WAGGLE_COMMAND": command},
                stdout=str(folder / "printed"),
                stderr=os.devnull,
                timeout=timeout,
                memory=run.build_memory,
            )
            end = await self.prepared.launchers.run(environment.confine(launch, [self.workspace, self.home], []))
            with open(folder / "printed", "rb") as printed:
                return printed.read(_MOST_PRINTED).decode(errors="replace"), describe_failure(launch, end)


@asynccontextmanager
async def open_shell(task: Task, sandbox: Sandbox) -> AsyncIterator[Shell]:
    """Raise `Invalid` or one of `ERRORS` if the baseline cannot be built."""
    async with open_task(task, b"", sandbox) as context:
        built = await kept_build(context, task.baseline)
        async with fresh_workspace(context, built) as workspace:
            with scratch(context.prepared.folder) as home:
                yield Shell(context.prepared, workspace.path, home)
