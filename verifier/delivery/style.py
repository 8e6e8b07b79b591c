"""Runs the project's own formatter and linter on the files that a delivery changes."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from tasks.errors import RefusedFile
from tasks.fs.editable import MAX_FILE_SIZE
from tasks.fs.folders import Files, read_regular, scratch
from tasks.fs.places import from_folder
from tasks.fs.workspace_pool import Overlay
from verifier.execution.commands import fresh_workspace, run_confined
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid


def _changed(context: JobContext, files: Files) -> list[str]:
    return [path for path, file in files.items() if file != context.prepared.task.baseline.get(path)]


async def _run_on(context: JobContext, key: str, command: str, files: Files, paths: Collection[str]) -> Files | None:
    """Run the command with the paths as its arguments. Return those files as it leaves them, or None if it fails."""
    overlay = Overlay(tuple(context.prepared.task.baseline.keys() - files.keys()), files)
    start = context.prepared.spec.run.folder
    script = f"set -- {shlex.join(f'./{from_folder(start, path)}' for path in paths)}\n{command}"
    with suppress(Invalid, RefusedFile), scratch(context.prepared.folder) as folder:
        async with fresh_workspace(context, overlay) as workspace:
            await run_confined(context, key, script, workspace.path, folder, "check")
            return {
                path: (read_regular(workspace.path / path, path, MAX_FILE_SIZE)[0], files[path][1]) for path in paths
            }
    return None


async def formatted(context: JobContext, files: Files) -> tuple[Files, bool]:
    """Format the changed files, and say whether any could be.

    A file that the formatter would also change in the baseline is left alone, or the patch would touch other lines.
    """
    prepared, command = context.prepared, context.prepared.spec.run.format
    baseline, changed = prepared.task.baseline, _changed(context, files)
    if not command:
        return files, False

    async def is_tidy(path: str) -> bool:
        return await _run_on(context, "format", command, baseline, [path]) == {path: baseline[path]}

    tidy = [
        path for path in changed if path in baseline and await prepared.once(("tidy", path), partial(is_tidy, path))
    ]
    kinds = {PurePosixPath(path).suffix for path in tidy}
    paths = [*tidy, *(path for path in changed if path not in baseline and PurePosixPath(path).suffix in kinds)]
    result = await _run_on(context, "format", command, files, paths) if paths else None
    return {**files, **(result or {})}, result is not None


async def passes_lint(context: JobContext, files: Files) -> bool | None:
    """Return whether the changed files pass the linter, or None if there is none that the baseline's versions pass."""
    command, baseline = context.prepared.spec.run.lint, context.prepared.task.baseline
    changed = _changed(context, files)
    before = [path for path in changed if path in baseline]
    if not (command and before) or await _run_on(context, "lint", command, baseline, before) is None:
        return None
    return await _run_on(context, "lint", command, files, changed) is not None
