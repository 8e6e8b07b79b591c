"""Runs one version on one input, untimed, and tells whether two answers differ."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import copy_folder, read_regular, scratch, walk, write_files
from tasks.fs.opened import Opened, OpenedFiles
from tasks.same_output.formats import is_text
from tasks.sandbox.launcher.messages import Exit, Launch
from tasks.sandbox.launcher_pool import describe_failure, tail
from verifier.behaviour.version import Version
from verifier.execution.accidents import is_an_accident
from verifier.execution.cases import Case
from verifier.execution.commands import CaseFiles, confined_launch, fresh_workspace, run_launch, took_status_as_output
from verifier.execution.job_context import JobContext
from verifier.execution.judge import judge
from verifier.execution.run import RunOutput
from verifier.execution.written_files import Varying, collect, stamps_of, without_paths
from verifier.faults import OutputDiffers

How = Literal["status", "output", "files"]

LARGEST_ANSWER = 2**21
"""The old version's answers are kept in memory, about a hundred of them."""
_TRACEBACK = 2**14
"""This much of stderr holds the whole report of a crash."""


class Input(NamedTuple):
    case: Case
    files: Mapping[str, bytes]
    """They are the case, or in a task that has no inputs, they take the place of the workspace's."""
    has_the_rest: bool = False
    """The case's other files are there too, unchanged."""

    def with_file(self, name: str, content: bytes) -> "Input":
        return self._replace(files={**self.files, name: content})


class Around(NamedTuple):
    """What a run on a varied input takes from the case that it was made of."""

    rest: Path | None
    """The case's own folder, if the input has the rest of its files."""
    varying: Varying
    may_report: bool = False
    """The command reports findings by failing, so what it has printed counts then too."""


class Answer(NamedTuple):
    end: Exit
    failure: str
    """How it failed, if it did, as the rest of a sentence."""
    is_an_accident: bool = False
    printed: bytes = b""
    written: Mapping[str, bytes] = {}
    is_too_large: bool = False

    @property
    def is_behaviour(self) -> bool:
        """Return whether another version can be held to it."""
        return not (self.is_an_accident or self.is_too_large)


async def answer_of(version: Version, given: Input, around: Around, timeout: float, litter: int = 0) -> Answer:
    """With `litter`, the C library fills fresh memory with a byte, which shows up a program that reads it unset."""
    context, task = version.context, version.context.prepared.task
    built, files = version.built, {name: (content, False) for name, content in given.files.items()}
    with scratch(context.prepared.folder) as folder:
        if not task.spec.holds_out_cases:
            built = replace(built, written={**built.written, **files})
        else:
            if around.rest:
                await to_thread.run_sync(copy_folder, around.rest, folder / "input")
            write_files(folder / "input", files)
        async with fresh_workspace(context, built) as workspace:
            before = await to_thread.run_sync(stamps_of, workspace)
            launch = _untimed(context, given.case, workspace.path, folder)._replace(timeout=timeout)
            if litter:
                launch = launch._replace(env=launch.env | {"MALLOC_PERTURB_": str(litter)})
            end = await run_launch(context, context.prepared.launchers, launch)
            reports = around.may_report and took_status_as_output(launch, end)
            if not reports and (failure := describe_failure(launch, end)):
                # What was printed before a failure depends on buffers, which a right change may well add.
                is_unmeant = bool(end.limit) or is_an_accident(end.status, _stderr(launch), version.files)
                return Answer(end, failure, is_unmeant)
            try:
                if not context.measure.times_calls:
                    output = folder / "output"
                    await to_thread.run_sync(collect, workspace, before, task.workspace, around.varying, output)
                return await to_thread.run_sync(_read, version, launch, end, folder)
            except (RefusedFile, PermissionError, FileExistsError, NotADirectoryError):
                return Answer(end, "wrote what cannot be read as plain files", is_an_accident=True)


def _read(version: Version, launch: Launch, end: Exit, folder: Path) -> Answer:
    is_unmeant = is_an_accident(end.status, _stderr(launch), version.files)
    sizes = {name: status.st_size for name, status in walk(folder / "output")}
    printed = b"" if launch.calls else Path(launch.stdout).read_bytes()
    if len(printed) + sum(sizes.values()) > LARGEST_ANSWER:
        return Answer(end, "", is_unmeant, is_too_large=True)
    written = {name: read_regular(folder / "output" / name, name, LARGEST_ANSWER)[0] for name in sizes}
    written = {name: without_paths(content, Path(launch.cwd), folder) for name, content in written.items()}
    return Answer(end, "", is_unmeant, without_paths(printed, Path(launch.cwd), folder), written)


def _stderr(launch: Launch) -> str:
    return tail(launch.stderr, _TRACEBACK)


def _untimed(context: JobContext, case: Case, work: Path, folder: Path) -> Launch:
    spec = context.prepared.spec
    files = CaseFiles(folder / "input", folder / "output", case.name if spec.judge.benchmarks else None)
    files.input.mkdir(exist_ok=True)
    files.output.mkdir()
    launch = confined_launch(context, "command", spec.run.command, work, folder, files)
    return launch._replace(alone=False, throttled=False)


async def opened_by(version: Version, case: Case) -> Opened:
    """Return the workspace's files that the command opens, in a task that has no inputs."""
    context = version.context
    with scratch(context.prepared.folder) as folder:
        async with fresh_workspace(context, version.built) as workspace:
            with closing(await to_thread.run_sync(OpenedFiles, workspace.path)) as watch:
                await run_launch(context, context.prepared.launchers, _untimed(context, case, workspace.path, folder))
                return await to_thread.run_sync(watch.so_far) or {}


async def difference(context: JobContext, case: Case, old: Answer, new: Answer) -> How | None:
    """Return in what the new answer differs from the old, by more than the task allows."""
    if old.failure != new.failure:
        return "status"
    if new.is_too_large:
        return "output"
    if (old.printed, old.written) == (new.printed, new.written):
        return None
    how: How = "files" if old.printed == new.printed and not context.measure.times_calls else "output"
    if not context.prepared.spec.judge.is_lenient and all(map(is_text, old.written.values())):
        return how
    with scratch(context.prepared.folder) as folder:
        # The judge's answers are kept by the first digest alone, so that one stands for the pair.
        digest = hashlib.sha256(repr([(each.printed, each.written) for each in (old, new)]).encode()).hexdigest()
        try:
            await judge(context, case, _laid_out(new, folder / "new", digest), _laid_out(old, folder / "old", ""))
        except OutputDiffers as differs:
            is_in_a_file = differs.how.startswith(("in ", "the file")) and not context.measure.times_calls
            return "files" if is_in_a_file else how
    return None


def _laid_out(answer: Answer, folder: Path, digest: str) -> RunOutput:
    write_files(folder / "output", {name: (content, False) for name, content in answer.written.items()})
    (folder / "printed").write_bytes(answer.printed)
    return RunOutput(folder / "output", folder / "printed", answer.end, digest)
