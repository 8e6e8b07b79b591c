"""Runs the task's `setup` once on this host, so that each agent starts with a copy that builds and tests at once."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.capture import Selection
from tasks.fs.folders import NOT_SOURCE, Files, copy_folder, read_regular, remove, scratch, walk, write_files
from tasks.fs.stand_ins import stand_ins, write_workspace
from tasks.sandbox.environment import Environment
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import LauncherPool, describe_failure, tail
from tasks.spec.load import Task

logger = logging.getLogger(__name__)


class WorkspaceTemplate:
    def __init__(self, task: Task, folder: Path, environment: Environment, launchers: LauncherPool) -> None:
        self._task, self._environment, self._launchers = task, environment, launchers
        self._path = folder / "template"
        self._pending = task.spec.run.setup
        self._is_set_up = False
        self._setting_up = anyio.Lock()
        self.selection = Selection(task.spec.editable, task.workspace)

    async def fill(self, folder: Path, snapshot: Files) -> None:
        """Make a workspace that holds the snapshot."""
        async with self._setting_up:
            if self._pending:
                self._is_set_up, self._pending = await self._set_up(self._pending), None
        if self._is_set_up:
            await to_thread.run_sync(self._copy, folder, snapshot)
        else:
            await to_thread.run_sync(write_workspace, folder, self._task.with_snapshot(snapshot))

    async def _set_up(self, command: str) -> bool:
        run = self._task.spec.run
        await to_thread.run_sync(remove, self._path)
        await to_thread.run_sync(write_workspace, self._path, self._task.workspace)
        with scratch(self._path.parent) as home:
            variables, printed = self._environment.variables(self._path, home), str(home / ".printed")
            launch = Launch(
                run.from_the_top(command),
                str(self._path),
                variables,
                printed,
                printed,
                run.build_timeout,
                run.build_memory,
            )
            end = await self._launchers.run(self._environment.confine(launch, [self._path, home]))
            if problem := describe_failure(launch, end):
                logger.warning("[run] setup %s, so agents here start without it: %r", problem, tail(printed, 300))
                return False
        await to_thread.run_sync(self._take_stock)
        return True

    def _take_stock(self) -> None:
        """Note what `setup` has made, and put back the editable files that it has changed."""
        task, before = self._task, self.selection
        given = {*before.files, *before.links, *stand_ins(task.workspace, "folder")}
        given |= {str(parent) for name in given for parent in Path(name).parents}
        found = [name for name, _ in walk(self._path, NOT_SOURCE, folders=True) if name not in given]
        made = frozenset(name for name in found if (os.path.dirname(name) or ".") in given)
        self.selection = Selection(before.patterns, before.workspace, made)
        write_files(self._path, {name: file for name, file in task.baseline.items() if not self._holds(name, file)})

    def _holds(self, name: str, file: tuple[bytes, bool]) -> bool:
        with suppress(RefusedFile):
            return read_regular(self._path / name, name, len(file[0])) == file
        return False

    def _copy(self, folder: Path, snapshot: Files) -> None:
        """Only edited files get new dates, so the first build in the copy has little to do."""
        copy_folder(self._path, folder)
        baseline = self._task.baseline
        for name in baseline.keys() - snapshot.keys():
            remove(folder / name)
        write_files(folder, {name: file for name, file in snapshot.items() if file != baseline.get(name)})
