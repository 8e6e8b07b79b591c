"""Runs a built snapshot on one case, and collects its output."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, copy_folder, is_small, read_folder, remove, require_regular, walk, write_files
from tasks.fs.opened import Opened, OpenedFiles
from tasks.fs.source_maps import sources_behind
from tasks.fs.workspace_pool import Overlay, WorkspaceCopy
from tasks.measure import reports
from tasks.sandbox.launcher.messages import Exit
from tasks.spec.task_toml import Spec
from tasks.units import show_size
from verifier.execution.cases import Alteration, Case, Split, files_of
from verifier.execution.commands import (
    CaseFiles,
    InAPair,
    files_in,
    fresh_workspace,
    run_confined,
    run_generator,
    run_trusted,
)
from verifier.execution.job_context import JobContext
from verifier.execution.written_files import FOLDER, Varying, collect, stamps_of, without_paths
from verifier.faults import Invalid, Unjudged

T = TypeVar("T")

MAX_INPUT = MAX_OUTPUT = 256 * 2**20
MAX_CALLS = 1000


@dataclass(frozen=True)
class RunOutput:
    """What one run of the command has left behind. No process that could change it is still alive."""

    output: Path
    stdout: Path
    end: Exit
    digest: str
    opened: Opened | None = None
    """The workspace's files that it opened, if the context asked for that, and all were seen."""
    varying: Varying = Varying()  # noqa: RUF009
    """The written files that are not in `output`."""
    reported: Mapping[str, reports.Reported] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        return self.output.with_name("command-home")


async def run_case(
    context: JobContext,
    built: Overlay,
    case: Case | None,
    folder: Path,
    varying: Varying | None = None,
    pair: InAPair | None = None,
    may_report: bool = True,
) -> RunOutput:
    """Run the command on a case, or on no input, in a fresh copy of the built workspace and of that input."""
    spec, reads_a_report = context.prepared.spec, context.measure.reads_a_report
    given, output, stdout = folder / "input", folder / "output", folder / "command.out"
    if case and context.measure.times_calls:
        given = await input_of(context, case)
    elif case:
        await _on_paths(copy_folder, await input_of(context, case), given)
    given.mkdir(exist_ok=True)
    output.mkdir()
    files = CaseFiles(
        given,
        output,
        case.name if case and spec.judge.benchmarks else None,
        pair,
        may_report and spec.run.status_is_output,
    )
    alteration = (case and case.alteration) or Alteration(())
    altered = {name: (content, _is_executable(context, name)) for name, content in alteration.files}
    async with fresh_workspace(context, replace(built, written={**built.written, **altered})) as workspace:
        command = alteration.before + spec.run.command
        end, opened = await _run_in(context, command, workspace, folder, files, varying or Varying())
    if context.measure.times_calls:
        stdout.write_bytes(b"")  # It could have been printed after the clock had stopped.
    if spec.judge.same_output:
        stdout.write_bytes(without_paths(stdout.read_bytes(), workspace.path, folder))
    try:
        reported = await to_thread.run_sync(_take_report, spec, case, output, stdout) if reads_a_report else {}
        digest = await _on_paths(check_and_hash_output, output, stdout)
    except reports.Unreadable as problem:
        raise Invalid("rejected", str(problem)) from None
    except RefusedFile as problem:
        raise Invalid("output", f"in its output, {problem}") from None
    if case:
        context.seconds["command"][-1] += await context.measure.after_command(case.name, case.source, output)
    return RunOutput(output, stdout, end, digest, opened, varying or Varying(), reported)


def _take_report(spec: Spec, case: Case | None, output: Path, stdout: Path) -> dict[str, reports.Reported]:
    """Return the times, and leave of the output only what is to be compared."""
    written = {name: content for name, (content, _) in read_folder(output, MAX_OUTPUT).items()}
    times, rest = reports.read(spec.metric.report, stdout.read_text(errors="replace"), written)
    if not times:
        raise reports.Unreadable("the benchmark was skipped, or reported no time")
    stdout.write_text("" if case and case.name in spec.judge.uncompared else rest)
    remove(output)
    output.mkdir()
    return times


def _is_executable(context: JobContext, name: str) -> bool:
    return context.prepared.task.workspace.get(name, (b"", False))[1]


async def _run_in(
    context: JobContext, command: str, workspace: WorkspaceCopy, folder: Path, files: CaseFiles, varying: Varying
) -> tuple[Exit, Opened | None]:
    task = context.prepared.task
    compares_files = task.spec.judge.same_output and not (context.measure.times_calls or context.measure.reads_a_report)
    before = await to_thread.run_sync(stamps_of, workspace) if compares_files else {}
    with ExitStack() as held:
        watch = await to_thread.run_sync(OpenedFiles, workspace.path) if context.watches_opens else None
        if watch:
            held.callback(watch.close)
        end = await run_confined(context, "command", command, workspace.path, folder, None, files)
        opened = await to_thread.run_sync(watch.so_far) if watch else None
    if opened:
        sources = await to_thread.run_sync(sources_behind, workspace.path, opened.keys() - task.workspace.keys())
        opened = dict.fromkeys(sources & task.workspace.keys(), "") | opened
    if compares_files:
        try:
            if os.path.lexists(files.output / FOLDER):
                raise RefusedFile(f"the name {FOLDER!r} is Waggle's own")
            await to_thread.run_sync(collect, workspace, before, task.workspace, varying, files.output)
        except (RefusedFile, PermissionError) as problem:
            raise Invalid("output", f"in what it has written, {problem}") from None
    return end, opened


async def input_of(context: JobContext, case: Case) -> Path:
    """Return the folder with the case's original input, which no candidate can reach."""
    prepared = context.prepared

    async def make() -> Path:
        folder = Path(tempfile.mkdtemp(dir=prepared.folder))
        if case.source:
            await to_thread.run_sync(write_files, folder, files_of(prepared.task, case.source))
        elif (command := prepared.spec.judge.cases) and prepared.spec.judge.confine_cases:
            await run_generator(context, command, case, folder)
        elif command:
            await run_trusted(context, "[judge] cases", command, case, {"WAGGLE_INPUT": folder}, alone=False)
        if context.measure.times_calls and not prepared.spec.judge.benchmarks:
            await to_thread.run_sync(_check_inputs_of_calls, folder, case)
        return folder

    return await prepared.once(("input", case), make)


async def inputs_of(context: JobContext, split: Split) -> Files:
    """Return the input files of each case of the split, in a folder named after the case."""
    files: dict[str, tuple[bytes, bool]] = {}
    for case in context.cases(split):
        try:
            found = await to_thread.run_sync(read_folder, await input_of(context, case), MAX_INPUT)
        except RefusedFile as problem:
            raise Unjudged(f"in the input of {split} case {case.name}, {problem}") from None
        files |= {f"{case.name}/{path}": file for path, file in found.items()}
    return files


def _check_inputs_of_calls(folder: Path, case: Case) -> None:
    files = files_in(folder)
    if not 1 <= len(files) <= MAX_CALLS:
        raise Unjudged(f"case {case.name} has {len(files)} files; write one for each call, from 1 to {MAX_CALLS}")
    if len({hashlib.sha256(file.read_bytes()).digest() for file in files}) < len(files):
        raise Unjudged(f"case {case.name} has the same input twice, so a cache would win; make each call's different")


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
