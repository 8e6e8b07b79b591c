"""Runs a task's command in the sandbox while a profiler or a tracer watches it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import copy_folder, read_regular, scratch, write_files
from tasks.fs.workspace_pool import Overlay
from tasks.sandbox.launcher.messages import Calls, Launch
from tasks.sandbox.launcher_pool import describe_failure, tail
from verifier.execution.cases import Case
from verifier.execution.commands import files_in, fresh_workspace
from verifier.execution.job_context import JobContext
from verifier.execution.run import input_of

_MOST_BYTES, _MOST_FILES = 64 * 2**20, 300
_OUR_DRIVER = re.compile("waggle_calls|waggle_suites")


class Watched(NamedTuple):
    problem: str | None
    printed: str
    said: str
    """This is the end of its standard error."""
    files: dict[str, str]
    """It left these in the folder $WAGGLE_ANALYSIS."""
    root: str
    """This is the workspace's path, as the command saw it."""
    seconds: float


async def run_watched(
    context: JobContext,
    built: Overlay,
    case: Case | None,
    command: str,
    variables: Mapping[str, str],
    timeout: float,
    *,
    alone: bool = False,
    readable: Sequence[Path] = (),
    given: Mapping[str, str] | None = None,
) -> Watched:
    """Run the command on a case, or as a check is run. `given` are files for it to find in $WAGGLE_ANALYSIS."""
    prepared, environment, run = context.prepared, context.prepared.for_candidates, context.prepared.spec.run
    with scratch(prepared.folder) as folder:
        home, results, inputs, output = (folder / name for name in ("home", "analysis", "input", "output"))
        if case:
            await to_thread.run_sync(copy_folder, await input_of(context, case), inputs)
        for each in (home, results, inputs, output):
            each.mkdir(exist_ok=True)
        write_files(results, {name: (text.encode(), False) for name, text in (given or {}).items()})
        async with fresh_workspace(context, built) as workspace:
            places = {"WAGGLE_ANALYSIS": results, "WAGGLE_ROOT": workspace.path}
            places |= {"WAGGLE_INPUT": inputs, "WAGGLE_OUTPUT": output} if case else {}
            env = environment.variables(workspace.path, home, **places)
            env |= {**(prepared.spec.judge.variables_of(case.name) if case else {}), **variables}
            # Python's drivers also run without the call protocol, whose stops and starts would confuse py-spy.
            speaks = case and context.measure.times_calls and not _OUR_DRIVER.search(run.command)
            calls = Calls([str(file) for file in files_in(inputs)], str(output)) if speaks else None
            env |= {"WAGGLE_CALLS": "1"} if speaks else {}
            out, err = str(folder / "out"), str(folder / "err")
            launch = Launch(
                run.from_the_top(command),
                str(workspace.path),
                env,
                out,
                err,
                timeout,
                run.build_memory,
                alone=alone,
                random_layout=bool(case),
                calls=calls,
            )
            writable = [workspace.path, home, results, output, *map(Path, run.devices)]
            launch = environment.confine(launch, writable, [inputs, *readable])
            end = await prepared.launchers.run(launch)
        files = await to_thread.run_sync(_read_results, results)
        return Watched(
            describe_failure(launch, end), tail(out, 2**20), tail(err, 300), files, launch.cwd, end.wall_time
        )


def _read_results(folder: Path) -> dict[str, str]:
    files, room = {}, _MOST_BYTES
    for path in sorted(folder.iterdir())[:_MOST_FILES]:
        with suppress(RefusedFile):
            content = read_regular(path, path.name, room, exactly=True)[0]
            files[path.name], room = content.decode(errors="replace"), room - len(content)
    return files
