"""Breaks editable files on purpose, to find out whether an edit to them would run."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from tasks.fs.folders import Files
from verifier.execution.build import build
from verifier.faults import Invalid, Unjudged
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.scoring.score import score

MOST_BUILDS = 8
MOST_SECONDS = 10
"""Everyone waits for the baseline, so the search for dead files ends after so many builds or seconds."""

# No language, and no data format, accepts this.
_BROKEN = b"\x01 )]} broken on purpose, to see that an edit would run\nexit 1\n"
_NOT_CODE = ("", ".md", ".rst", ".txt", ".pyi", ".typed", ".html")
_IN_THE_BACKGROUND = re.compile(r"(?<![&>|<])&(?!&)")
UNWATCHED = "this machine cannot watch which files the command opens, so nothing shows that it runs what was built"
MORE_WATCHES = "raise the sysctls fs.inotify.max_user_watches, max_user_instances and max_queued_events"


class _Noticed(NamedTuple):
    by_the_build: bool = False
    seconds: float = 0.0
    """The command ran for this long before it crashed, if it did."""


def broken(files: Files, names: Iterable[str]) -> Files:
    """Each gets another size, since Python keeps the bytecode of a file that has the same size within one second."""
    padded = {name: _BROKEN + b"\n" * (len(files[name][0]) == len(_BROKEN)) for name in names}
    return {**files, **{name: (content, files[name][1]) for name, content in padded.items()}}


async def edits_do_not_run(baseline: Baseline) -> Problem | None:
    """Break every editable file, and refuse the task unless the timed run notices.

    A build that fails shows only that the files are compiled. The run must then open something that the build made.
    """
    context, opened = baseline.context, baseline.runs[0].opened
    task = context.prepared.task
    noticed = await _break(baseline, task.baseline)
    if noticed is None:
        raise _not_run(baseline, "it gives the same result when every editable file is broken")
    baseline.seconds_before_its_code = noticed.seconds
    if not noticed.by_the_build:
        return None
    if opened is None:
        raise Refused("cannot_measure", UNWATCHED, MORE_WATCHES)
    if not any(name in task.baseline or name not in task.workspace for name in opened):
        raise _not_run(baseline, "the command opens no editable file, and none that the build makes")
    return None


def _not_run(baseline: Baseline, sign: str) -> Refused:
    run, feedback = baseline.context.prepared.spec.run, baseline.runs[0].feedback
    if _IN_THE_BACKGROUND.search(run.command if run.shell == "sh" else run.command.replace("&>", ">")):
        cause = f"{sign}, since `&` sends the command to the background, as `&>` does in /bin/sh"
        return Refused("in_the_background", cause, "write `> FILE 2>&1` for `&>`, or end the command with `wait`")
    return Refused(
        "edits_do_not_run",
        f"{sign}, so an edit would never run. An installed or prebuilt copy is probably used instead",
        "make [run] command use the workspace's files (for a package in a subfolder, env = { PYTHONPATH = "
        '"that/folder" }), and give compiled code a [run] build.'
        + (f" The judge's feedback may show that the baseline fails too:\n{feedback}" if feedback else ""),
    )


async def dead_files(baseline: Baseline) -> Problem | None:
    """Break each kind of editable file in turn, and then each folder of a kind. Name those that change nothing."""
    if not baseline.context.has_spare_runs:
        return None
    files = baseline.context.prepared.task.baseline
    code = [name for name in files if files[name][0].strip() and PurePosixPath(name).suffix not in _NOT_CODE]
    kinds = _grouped(code, lambda path: path.suffix)
    folders = [_grouped(kind, lambda path: str(path.parent)) for kind in kinds]
    groups = [*(kinds if kinds[1:] else ()), *(group for some in folders if some[1:] for group in some)]
    # Python compiles what it opens, so a group with such a file needs no trial.
    imported = {name for name in baseline.runs[0].opened or () if name.endswith(".py")}
    dead: list[str] = []
    builds, deadline = 0, time.monotonic() + MOST_SECONDS
    for group in groups:
        if group[0] not in dead and imported.isdisjoint(group) and builds < MOST_BUILDS and time.monotonic() < deadline:
            builds += 1
            dead += group if await _break(baseline, group) is None else []
    if not dead:
        return None
    named = ", ".join(dead[:5]) + (f" and {len(dead) - 5} more" if dead[5:] else "")
    return Problem(
        "dead_files",
        f"breaking {named} changes neither the build nor the command's result, so an edit there would not run",
        "build and use those files, or leave them out of `editable`",
    )


def _grouped(names: Iterable[str], key: Callable[[PurePosixPath], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in sorted(names):
        groups[key(PurePosixPath(name))].append(name)
    return sorted(groups.values(), key=len, reverse=True)


async def _break(baseline: Baseline, names: Iterable[str]) -> _Noticed | None:
    """Return None if breaking the files changes nothing."""
    files, runs, trial = baseline.context.prepared.task.baseline, baseline.runs, baseline.context.aside()
    trial.keeps_to_blocks = False
    try:
        built = await build(trial, broken(files, names))
    except Invalid:
        return _Noticed(by_the_build=True)
    try:
        result = await score(trial, built, "hidden")
    except (Invalid, Unjudged) as problem:
        has_crashed = isinstance(problem, Invalid) and problem.failure == "crash"
        return _Noticed(seconds=trial.seconds["command"][-1] if has_crashed else 0.0)
    for seen, now in (({run.value for run in runs}, result.value), ({run.digests for run in runs}, result.digests)):
        if len(seen) == 1 and now not in seen:
            return _Noticed()  # The files are data: anything is valid, but it does change the result.
    return None
