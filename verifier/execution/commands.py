"""Starts a task's commands: the candidate's and a project's generator in the sandbox, and the judge's outside it."""

import errno
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from evidence_board.events import Failure
from tasks.errors import RefusedFile
from tasks.fs import disk_space
from tasks.fs.folders import require_regular, scratch, walk, write_files
from tasks.fs.workspace_pool import Overlay, WorkspaceCopy
from tasks.sandbox.launcher.messages import Calls, Exit, Launch, Slices
from tasks.sandbox.launcher_pool import LauncherPool, SandboxError, describe_failure, tail
from verifier.execution.accidents import has_crashed
from verifier.execution.cases import Case
from verifier.execution.job_context import ACTIVITY, JobContext
from verifier.faults import CannotSlice, Invalid, MachinePaused, Unjudged


class InAPair(NamedTuple):
    """What a run shares with the other run of its pair."""

    hash_seed: int
    """The order of a Python dict's slots alone can change a time by a tenth."""
    slices: Slices | None = None


class CaseFiles(NamedTuple):
    input: Path
    output: Path
    benchmark: str | None = None
    pair: InAPair | None = None
    may_report: bool = False
    """An exit status other than 0 may be how the command reports its findings."""


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


class FailedAfterAPause(Invalid):
    """The command was paused for another job's timed run, which may be why it failed."""


@asynccontextmanager
async def fresh_workspace(context: JobContext, overlay: Overlay) -> AsyncIterator[WorkspaceCopy]:
    """Lend a copy of the workspace that holds these files, and nothing that an earlier command has left."""
    assert context.prepared.workspaces
    try:
        async with context.prepared.workspaces.use(overlay) as workspace:
            try:
                yield workspace
            except SandboxError:
                workspace.discard()  # The command's processes may have outlived their launcher.
                raise
    except RefusedFile as problem:
        raise Invalid("build", f"after the build, {problem}") from None


async def run_confined(
    context: JobContext,
    key: str,
    command: str,
    work: Path,
    folder: Path,
    failure: Failure | None,
    case: CaseFiles | None = None,
    alone: bool = False,
) -> Exit:
    """Run one of the commands under [run]. If it is given a case, it is the measured one."""
    measured = case is not None
    if not measured:
        ACTIVITY.debug("running the %s", key)
    launch = confined_launch(context, key, command, work, folder, case, alone)
    end = await run_launch(context, context.prepared.launchers, launch)
    if end.sliced and end.sliced.objection:
        raise CannotSlice(end.sliced.objection)
    context.seconds[key].append(end.wall_time)
    if measured and launch.alone and end.was_paused:
        raise MachinePaused("the machine stood still during a timed run, as in a suspend")
    if launch.alone and context.measure.is_a_time and not launch.is_pinned:
        context.load.add(end)
    if case and case.may_report and took_status_as_output(launch, end):
        return end
    if problem := describe_failure(launch, end):
        fault = FailedAfterAPause if end.was_paused else Invalid
        if case and case.may_report and _may_be_a_linter(launch, end):
            problem += " (if that is how it reports findings, end it with 2>&1)"
        raise fault(failure or end.limit or "crash", f"[run] {key} {problem}{_output(launch)}")
    return end


def took_status_as_output(launch: Launch, end: Exit) -> bool:
    """If the command has printed findings and chosen to fail, as a linter does, add its status to what it printed.

    Findings go to standard output. Whatever also complains on standard error has failed to do its work.
    """
    if not _may_be_a_linter(launch, end) or tail(launch.stderr):
        return False
    with open(launch.stdout, "r+b") as printed:
        printed.seek(-1, os.SEEK_END)
        printed.write((b"" if printed.read(1) == b"\n" else b"\n") + b"exit status %d\n" % end.status)
    return True


def _may_be_a_linter(launch: Launch, end: Exit) -> bool:
    if not end.status or end.limit or not (findings := tail(launch.stdout, 2**20)):
        return False
    return not has_crashed(end.status, f"{findings}\n{tail(launch.stderr, 2**20)}")


def confined_launch(
    context: JobContext, key: str, command: str, work: Path, folder: Path, case: CaseFiles | None, alone: bool = False
) -> Launch:
    """Return how such a command is started. Its home and what it prints go into `folder`."""
    run, environment = context.prepared.spec.run, context.prepared.for_candidates
    home = folder / f"{key}-home"
    home.mkdir()
    variables, measured = environment.variables(work, home), case is not None
    writable, readable, calls = [work, home, *map(Path, run.devices)], [], None
    if case and case.benchmark:
        variables |= context.prepared.spec.judge.variables_of(case.benchmark)
    if case and context.measure.times_calls:
        # The command gets neither folder: it could read an input before its time, or write a result after it.
        variables["WAGGLE_CALLS"] = "1"
        of_a_benchmark = [os.devnull] * (2 if context.prepared.spec.judge.plans else 1)
        calls = Calls([str(file) for file in files_in(case.input)] or of_a_benchmark, str(case.output))
    elif case:
        variables |= {"WAGGLE_INPUT": str(case.input), "WAGGLE_OUTPUT": str(case.output)}
        writable, readable = [*writable, case.output], [case.input]
    slices = None
    if case and case.pair:
        variables = {"PYTHONHASHSEED": str(case.pair.hash_seed), **variables}
        slices = case.pair.slices
        variables |= {"WAGGLE_SLICED": "1"} if slices and case.benchmark else {}
    launch = Launch(
        run.from_the_top(command),
        str(work),
        variables,
        stdout=str(folder / f"{key}.out"),
        stderr=str(folder / f"{key}.err"),
        timeout=run.timeout if measured else run.build_timeout,
        memory=run.memory if measured else run.build_memory,
        alone=slices.alone if slices else alone or (measured and context.noisy),
        count_cpu=measured and context.measure.needs_exact_cpu_time,
        calls=calls,
        random_layout=measured,
        throttled=measured and context.throttles,
        slices=slices,
    )
    return environment.confine(launch, writable, readable)


async def run_generator(context: JobContext, command: str, case: Case, inputs: Path) -> None:
    """Run [judge] cases in the sandbox. It gets a copy of the judge's files, since the judge would run what it left."""
    prepared, name = context.prepared, "[judge] cases"
    run, environment = prepared.spec.run, prepared.for_candidates

    async def copy() -> Path:
        await to_thread.run_sync(write_files, prepared.folder / "generator", prepared.task.judge)
        (prepared.folder / "generator" / run.folder).mkdir(parents=True, exist_ok=True)
        return prepared.folder / "generator"

    work = await prepared.once("generator", copy)
    with scratch(prepared.folder) as folder:
        home = folder / "home"
        home.mkdir()
        env = environment.variables(work, home, WAGGLE_INPUT=inputs) | case.variables
        out, err = str(folder / "out"), str(folder / "err")
        launch = Launch(
            run.from_the_top(command), str(work), env, out, err, prepared.spec.judge.timeout, run.build_memory
        )
        launch = environment.confine(launch, [work, home, inputs, *map(Path, run.devices)])
        end = await run_launch(context, prepared.launchers, launch)
        context.seconds["cases"].append(end.wall_time)
        if problem := describe_failure(launch, end):
            raise Unjudged(f"{name} {problem}{_output(launch)}")
    try:
        # The inputs are read outside the sandbox, where a link could lead to any of the user's files.
        for file, status in walk(inputs):
            require_regular(file, status)
    except RefusedFile as problem:
        raise Unjudged(f"in what {name} wrote, {problem}") from None


async def run_trusted(
    context: JobContext, name: str, command: str, case: Case, variables: Mapping[str, object], alone: bool
) -> tuple[str, str]:
    """Run one of the commands under [judge]. Return what it printed, and its output as an error would show it."""
    prepared = context.prepared
    with scratch(prepared.folder) as home:
        env = prepared.for_the_judge.variables(prepared.judge_folder, home) | case.variables
        env |= {key: str(value) for key, value in variables.items()}
        script = prepared.for_the_judge.as_script(command)
        out, err = str(home / ".out"), str(home / ".err")
        timeout = prepared.spec.judge.timeout
        launch = Launch(command, str(prepared.judge_folder), env, out, err, timeout, alone=alone, script=script)
        end = await run_launch(context, prepared.judge_launchers if script else prepared.launchers, launch)
        context.seconds[name.split()[-1]].append(end.wall_time)
        if problem := describe_failure(launch, end):
            raise Unjudged(f"{name} {problem}{_output(launch)}")
        return tail(launch.stdout, 2**20), _output(launch)


async def run_launch(context: JobContext, launchers: LauncherPool, launch: Launch) -> Exit:
    end = await launchers.run(launch)
    # A command may not notice that its writes failed, so look at the disk before anything is cleared away.
    if disk_space.is_full():
        raise OSError(errno.ENOSPC, f"the disk of {context.prepared.folder} is full")
    return end


def _output(launch: Launch) -> str:
    text = "\n".join(filter(None, [tail(launch.stdout, 1500), tail(launch.stderr, 1500)]))
    return f". Its output ends:\n{text}" if text else ""
