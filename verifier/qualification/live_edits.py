"""Breaks editable files on purpose, to find out whether an edit to them would run."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from verifier.execution.build import build
from verifier.faults import Invalid, Unjudged
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.scoring.score import score

MOST_BUILDS = 8
MOST_SECONDS = 30
"""Everyone waits for the baseline, so the search for dead files ends after so many builds or seconds."""

# No language, and no data format, accepts this.
_BROKEN = b"\x01 )]} broken on purpose, to see that an edit would run\nexit 1\n"
_NOT_CODE = ("", ".md", ".rst", ".txt", ".pyi", ".typed", ".html")


async def edits_do_not_run(baseline: Baseline) -> None:
    """Break every editable file, and refuse the task if the result stays the same."""
    if (seconds := await _break(baseline, baseline.context.prepared.task.baseline)) is not None:
        baseline.seconds_before_its_code = seconds
        return
    feedback = baseline.runs[0].feedback
    raise Refused(
        "edits_do_not_run",
        "it gives the same result when every editable file is broken, so an edit would never run. An installed or "
        "prebuilt copy is probably used instead",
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
    dead: list[str] = []
    builds, deadline = 0, time.monotonic() + MOST_SECONDS
    for group in groups:
        if group[0] not in dead and builds < MOST_BUILDS and time.monotonic() < deadline:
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


async def _break(baseline: Baseline, names: Iterable[str]) -> float | None:
    """Return None if breaking the files changes nothing, and otherwise the seconds until a crash, or 0."""
    files, runs, trial = baseline.context.prepared.task.baseline, baseline.runs, baseline.context.aside()
    trial.keeps_to_blocks = False
    try:
        built = await build(trial, {**files, **{name: (_BROKEN, files[name][1]) for name in names}})
        result = await score(trial, built, "hidden")
    except (Invalid, Unjudged) as problem:
        return trial.seconds["command"][-1] if isinstance(problem, Invalid) and problem.failure == "crash" else 0.0
    for seen, now in (({run.value for run in runs}, result.value), ({run.digests for run in runs}, result.digests)):
        if len(seen) == 1 and now not in seen:
            return 0.0  # The files are data: anything is valid, but it does change the result.
    return None
