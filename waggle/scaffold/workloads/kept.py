"""Saves the benchmark of `waggle optimize`. A workload that a model wrote becomes a file of the project."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from tasks.fs.places import from_top
from tasks.spec.load import load_task
from waggle.config.project_flags import ProjectOptions
from waggle.console import note, warn
from waggle.errors import BadInput
from waggle.scaffold import remembered
from waggle.scaffold.sources import read_sources
from waggle.scaffold.suites.registry import find_suite
from waggle.scaffold.workloads import frozen


def keep_the_benchmark(
    name: str | None, root: Path, typed: ProjectOptions, options: ProjectOptions, task: Path
) -> None:
    """The task may have been paid for, so whatever stands in the way only gets a warning."""
    try:
        if name:
            _save(name, root, typed, options, task)
    except BadInput as problem:
        warn(str(problem))


def _save(name: str, root: Path, typed: ProjectOptions, options: ProjectOptions, task: Path) -> None:
    if not options.needs_a_workload:
        suite = None if options.says_what_to_time else find_suite(read_sources(root, task, []))
        return remembered.save(root, name, typed, replace(options, suite=options.suite or suite))
    made, path = load_task(task), f"benchmarks/{name.replace('-', '_').replace('.', '_')}_workload.py"
    if not made.spec.metric.measure.times_calls:
        raise BadInput(f"nothing was saved, because this workload is a command with frozen inputs; keep {task}.")
    if os.path.lexists(root / path):
        raise BadInput(f"nothing was saved, because {path} exists; give --save another name.")
    if not _agrees(f"Keep the model's workload, shown above, as {path}? [Y/n] "):
        return note("Nothing was saved.")
    code = made.workspace[from_top(made.spec.run.folder, frozen.FILE)][0]
    kept = replace(options, call=f"{path}:run", make_input=f"{path}:make_input")
    return remembered.save(root, name, typed, kept, {path: code})


def _agrees(question: str) -> bool:
    """Without a terminal, --save is the answer."""
    try:
        return not sys.stdin.isatty() or input(question).strip().lower() in ("", "y", "yes")
    except EOFError:
        return False
