"""Runs a built snapshot on one case, and collects its output."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import copy_folder, is_small, require_regular, walk, write_files
from tasks.fs.workspace_pool import Overlay
from tasks.sandbox.launcher.messages import Exit
from tasks.units import show_size
from verifier.execution.cases import Case, files_of
from verifier.execution.commands import fresh_workspace, run_confined, run_trusted
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid

T = TypeVar("T")

MAX_OUTPUT = 256 * 2**20
_SHOWN = 60


@dataclass(frozen=True)
class RunOutput:
    """Holds what one run of the command has left behind. No process that could change it is still alive."""

    output: Path
    stdout: Path
    end: Exit
    digest: str


async def run_case(context: JobContext, built: Overlay, case: Case | None, folder: Path) -> RunOutput:
    """Run the command on a case, or on no input, in a fresh copy of the built workspace and of that input."""
    spec = context.prepared.spec
    given, output, stdout = folder / "input", folder / "output", folder / "command.out"
    if case:
        await _on_paths(copy_folder, await input_of(context, case), given)
    given.mkdir(exist_ok=True)
    output.mkdir()
    async with fresh_workspace(context, built) as workspace:
        end = await run_confined(context, "command", spec.run.command, workspace.path, folder, None, given, output)
    if spec.judge.same_output:
        # These paths differ from run to run, and a command may well print the name of a file.
        printed = stdout.read_bytes().replace(os.fsencode(folder), b"JOB")
        stdout.write_bytes(printed.replace(os.fsencode(workspace.path), b"WORKSPACE"))
    try:
        digest = await _on_paths(check_and_hash_output, output, stdout)
    except RefusedFile as problem:
        raise Invalid("output", f"in its output, {problem}") from None
    if case:
        context.seconds["command"][-1] += await context.measure.after_command(case.name, case.source, output)
    return RunOutput(output, stdout, end, digest)


async def input_of(context: JobContext, case: Case) -> Path:
    """Return the folder with the case's original input, which no candidate can reach."""
    prepared = context.prepared

    async def make() -> Path:
        folder = Path(tempfile.mkdtemp(dir=prepared.folder))
        if case.source:
            await to_thread.run_sync(write_files, folder, files_of(prepared.task, case.source))
        elif command := prepared.spec.judge.cases:
            await run_trusted(context, "[judge] cases", command, case, {"WAGGLE_INPUT": folder}, alone=False)
        return folder

    return await prepared.once(("input", case), make)


async def _on_paths(work: Callable[[Path, Path], T], one: Path, other: Path) -> T:
    """Do the work in a thread, unless waking one would take longer than the work."""
    if is_small(one) and is_small(other):
        return work(one, other)
    return await to_thread.run_sync(work, one, other)


def check_and_hash_output(output: Path, stdout: Path) -> str:
    """Return the output's hash.

    Raise `RefusedFile` for links, special files, unreadable files or too much data, which could lead a judge elsewhere,
    block it or overwhelm it.
    """
    entries = list(walk(output))
    if sum(status.st_size for _, status in entries) > MAX_OUTPUT:
        raise RefusedFile(f"the files add up to more than {show_size(MAX_OUTPUT)}")
    digest = hashlib.sha256(hashlib.sha256(stdout.read_bytes()).digest())
    for name, status in entries:
        require_regular(name, status)
        if not status.st_mode & 0o400:
            raise RefusedFile(f"{name!r} cannot be read")
        with open(output / name, "rb") as file:
            digest.update(ascii(name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def difference(candidate: RunOutput, baseline: RunOutput) -> str:
    """Describe the first difference between a run's output and the baseline's."""
    ours, theirs = (each.stdout.read_bytes().splitlines(keepends=True) for each in (candidate, baseline))
    for number, (line, wanted) in enumerate(zip_longest(ours, theirs, fillvalue=b""), start=1):
        if line != wanted:
            shared = next((place for place, pair in enumerate(zip_longest(line, wanted)) if pair[0] != pair[1]), 0)
            start = max(shared - _SHOWN // 2, 0)
            now, then = (text[start : start + _SHOWN].decode(errors="replace") for text in (line, wanted))
            return f"line {number} has {now!r} instead of {then!r}"
    return "the files in $WAGGLE_OUTPUT differ"
