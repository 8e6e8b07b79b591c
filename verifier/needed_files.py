"""Finds out which of some extra files a baseline opens, for whoever is still writing its task."""

import os
from contextlib import closing, suppress
from pathlib import Path

from anyio import to_thread

from tasks.fs.folders import Files, scratch, write_files
from tasks.fs.opened import OpenedFiles
from tasks.fs.stand_ins import write_workspace
from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task
from verifier.execution.commands import CaseFiles, confined_launch, run_confined, run_launch
from verifier.execution.job_context import JobContext, open_task
from verifier.execution.run import input_of
from verifier.faults import Invalid

_LONG_ENOUGH = 30.0
"""A command opens what it needs as it starts, so a suite or the tests are not waited for."""


async def needed_files(task: Task, offered: Files, sandbox: Sandbox) -> list[str]:
    """Return those of the offered files that the baseline opens, and does not make or write itself."""
    async with open_task(task, b"", sandbox) as context:
        with scratch(context.prepared.folder) as folder:
            work = folder / "workspace"
            await to_thread.run_sync(write_workspace, work, task.workspace)
            is_built = await _set_up(context, work)
            await _start(context, task.spec.run.command, work)  # It may leave its output, or a cache.
            if not (lacking := {name: file for name, file in offered.items() if _is_free(work, name)}):
                return []
            await to_thread.run_sync(write_files, work, lacking)
            stamps = {name: _stamp(work / name) for name in lacking}
            with closing(await to_thread.run_sync(OpenedFiles, work)) as watch:
                if not is_built:
                    await _set_up(context, work)
                for command in filter(None, [task.spec.run.command, task.spec.run.check]):
                    await _start(context, command, work)
                opened = await to_thread.run_sync(watch.so_far) or {}
            return sorted(name for name in lacking if name in opened and _stamp(work / name) == stamps[name])


def _stamp(path: Path) -> int | None:
    return path.lstat().st_mtime_ns if os.path.lexists(path) else None


def _is_free(work: Path, name: str) -> bool:
    """The build may have left a link or a file on the way there."""
    path = work.resolve() / name
    return os.path.realpath(path) == str(path) and not (os.path.lexists(path) or any(map(Path.is_file, path.parents)))


async def _set_up(context: JobContext, work: Path) -> bool:
    with suppress(Invalid), scratch(context.prepared.folder) as folder:
        await run_confined(context, "setup", context.prepared.spec.run.setup or ":", work, folder, "build")
        return True
    return False


async def _start(context: JobContext, command: str, work: Path) -> None:
    with scratch(context.prepared.folder) as folder:
        files = CaseFiles(await input_of(context, context.cases("dev")[0]), folder / "output")
        files.output.mkdir()
        launch = confined_launch(context, "command", command, work, folder, files)
        memory = context.prepared.spec.run.build_memory
        launch = launch._replace(timeout=_LONG_ENOUGH, memory=memory, alone=False, throttled=False)
        await run_launch(context, context.prepared.launchers, launch)
