"""Builds a snapshot, and runs the task's tests on the build."""

import os
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.editable import check_blocks, check_links, check_snapshot
from tasks.fs.folders import Files, read_regular, remove, scratch, walk
from tasks.fs.stand_ins import write_workspace
from tasks.fs.workspace_pool import Overlay, WorkspacePool
from tasks.sandbox.launcher_pool import tail
from verifier.execution.build_caches import SHARED
from verifier.execution.commands import FailedAfterAPause, fresh_workspace, run_confined
from verifier.execution.job_context import JobContext
from verifier.execution.runner_output import failures_in, tests_passed
from verifier.faults import Invalid, SetupFailed

_MOST_READ = 16 * 2**20
"""Go prints two lines for each test, so this much holds the names of some 100,000."""


async def build(context: JobContext, snapshot: Files, touching: str | None = None) -> Overlay:
    """Return what the snapshot's files and their build change in the workspace.

    The built files stay on disk while the result is referred to. `touching` names a file that counts as edited.
    """
    prepared = context.prepared
    task, command = prepared.task, prepared.spec.run.build
    try:
        check_snapshot(snapshot, task.spec.editable)
        check_links(snapshot, task.links)
        if task.spec.evolve_blocks and context.keeps_to_blocks:
            check_blocks(snapshot, task.baseline)
    except RefusedFile as problem:
        raise Invalid("snapshot", str(problem)) from None
    in_place = await prepared.once("setup", lambda: _set_up(context))
    edited = {path: file for path, file in snapshot.items() if file != in_place.get(path) or path == touching}
    edits = Overlay(tuple(task.baseline.keys() - snapshot.keys()), edited)
    if not command:
        return edits
    with scratch(prepared.folder) as folder:
        async with fresh_workspace(context, edits) as workspace:
            await run_confined(context, "build", command, workspace.path, folder, "build")
            kept = Path(tempfile.mkdtemp(dir=prepared.folder))
            built = await to_thread.run_sync(workspace.save, kept)
    weakref.finalize(built, remove, kept)
    return built


async def check(context: JobContext, built: Overlay, before: str = "") -> int | None:
    """Run the task's `check`, and return how many tests passed, or None if they cannot be counted.

    A test may have a time limit, so one that fails after a pause is tried again, alone. `before` is shell that
    runs first.
    """
    if not (command := context.prepared.spec.run.check):
        return 0
    try:
        return await _check_once(context, before + command, built, alone=False)
    except FailedAfterAPause:
        return await _check_once(context, before + command, built, alone=True)


async def _check_once(context: JobContext, command: str, built: Overlay, alone: bool) -> int | None:
    with scratch(context.prepared.folder) as folder:
        try:
            async with fresh_workspace(context, built) as workspace:
                end = await run_confined(context, "check", command, workspace.path, folder, "check", alone=alone)
                context.prepared.check_seconds = context.prepared.check_seconds or end.wall_time
        except Invalid as problem:
            if problem.failure == "check" and (failed := failures_in(_printed(folder))):
                problem.args = (f"{problem}\nThese failed:\n{failed}",)
            raise
        return await to_thread.run_sync(tests_passed, _printed(folder))


def _printed(folder: Path) -> str:
    return "\n".join(tail(folder / name, _MOST_READ) for name in ("check.out", "check.err"))


def _backdate(root: Path) -> None:
    """Python knows a source by its size and the second of its date, so no edit may get the date of what `setup` saw."""
    for name, status in walk(root):
        os.utime(root / name, ns=(status.st_atime_ns, status.st_mtime_ns - 2 * 10**9), follow_symlinks=False)


async def _set_up(context: JobContext) -> Files:
    """Make the workspace that all builds start from, and return the baseline's files that `setup` left unchanged."""
    prepared = context.prepared
    folder = Path(tempfile.mkdtemp(dir=prepared.folder))
    work = folder / "workspace"
    await to_thread.run_sync(write_workspace, work, prepared.task.workspace)
    if command := prepared.spec.run.setup:
        if caches := SHARED.get():
            await to_thread.run_sync(caches.lend, work, prepared.task.workspace)
        await to_thread.run_sync(_backdate, work)
        try:
            await run_confined(context, "setup", command, work, folder, "build")
        except Invalid as problem:
            raise SetupFailed(str(problem)) from None
        if caches:
            await to_thread.run_sync(caches.keep, work, prepared.task.workspace, prepared.spec.run.folder)
    unchanged = {}
    for path, file in prepared.task.baseline.items():
        with suppress(RefusedFile):
            if read_regular(work / path, path, len(file[0])) == file:
                unchanged[path] = file
    launchers = prepared.launchers
    count_links = (lambda: launchers.links) if prepared.sandbox.confines else None
    prepared.workspaces = WorkspacePool(work, prepared.folder, count_links)
    return unchanged
