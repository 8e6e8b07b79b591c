"""Makes a task of each revision. Both have the base's commands and the base's benchmark."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks.fs.editable import is_editable
from tasks.fs.folders import Files
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder, within
from tasks.fs.stand_ins import regular_files, stand_in
from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task
from verifier.api import ToolRun
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.prove.revisions import (
    CODE,
    Revision,
    benchmark_files,
    is_named_a_benchmark,
    shadows_a_runner,
    with_benchmark,
)
from waggle.scaffold.hot_files import named_files, own_sources
from waggle.scaffold.outside_scripts import with_outside_scripts
from waggle.scaffold.place import locate
from waggle.scaffold.project import draft_project
from waggle.scaffold.sources import read_sources, some_of
from waggle.scaffold.suites.registry import NoBenchmarks, find_suite
from waggle.scaffold.trial import TrialFailed

_FEW_FILES = 20
_SMALL_FILE = 2**20


class Sides(NamedTuple):
    base: Task
    head: Task
    head_as_it_is: Task
    """The head's tests run on this one, which has its own benchmark files."""
    notes: list[str]
    python: str
    """A sentence that says which Python runs both sides, if one does."""
    tool: ToolRun | None
    options: ProjectOptions
    """With the suite that was found, if the user named nothing to time."""
    with_our_benchmark: Callable[[Files], tuple[Task, set[str]]]
    """Makes a task like `head` of any revision's files, and says which of them are the benchmark."""


def make_sides(root: Path, base: Revision, head: Revision, options: ProjectOptions, sandbox: Sandbox) -> Sides:
    try:
        return _with_any_benchmark(root, base, head, options, sandbox)
    except TrialFailed as failure:
        cure = "" if options.command or options.call else "; mend it, or choose other benchmarks with --suite"
        raise BadInput(f"the base fails, so there is nothing to compare with{cure}: {failure.why}") from None


def _with_any_benchmark(root: Path, base: Revision, head: Revision, options: ProjectOptions, sandbox: Sandbox) -> Sides:
    try:
        return _sides(root, base, head, options, sandbox)
    except NoBenchmarks:
        # The benchmarks that the user has chosen may have come with the change, in files that the base has too.
        names = sorted(filter(is_named_a_benchmark, regular_files(head.files)))
        if not (newer := {name: head.files[name] for name in names if head.files[name] != base.files.get(name)}):
            raise
    sides = _sides(root, base._replace(files={**base.files, **newer}), head, options, sandbox)
    note = f"{base.name} has no such benchmark, so both sides use the new {some_of(list(newer))}."
    return sides._replace(notes=[note, *sides.notes])


def _sides(root: Path, base: Revision, head: Revision, options: ProjectOptions, sandbox: Sandbox) -> Sides:
    top, folder, _ = locate(root)
    options = with_outside_scripts(options, root)
    options, notes = _with_something_to_time(options, within(folder, base.files)), list[str]()
    # A benchmark that is written together with the change has no earlier version.
    known = {**read_sources(top, root / ".waggle", [] if head.commit else notes), **head.files}
    named = named_files(" ".join(filter(None, [options.command, options.suite, options.make_input])), known, folder)
    lacking = sorted(name for name in named - base.files.keys() if not shadows_a_runner(from_folder(folder, name)))
    new = {name: known[name] for name in lacking if not options.make_input}
    if new:
        notes.append(f"Both sides use the new {some_of(list(new))}, which {base.name} lacks.")
    old = {**base.files, **new}
    held = benchmark_files(options, old, head.files, folder)
    changed = [name for name in sorted(regular_files(old)) if old[name] != head.files.get(name)]
    own = [name for name in dict.fromkeys([*changed, *regular_files(old)]) if name not in held]
    own = [name for name in own if is_editable(name, ["**"]) and len(old[name][0]) < _SMALL_FILE]
    edit = tuple(_sources(old, options, own, folder))
    draft = draft_project(root, root / ".waggle", replace(options, edit=edit), sandbox, sources=old)
    draft = replace(draft, editable=(*draft.editable, *_other_code(own, named, set(changed))))
    spec = draft.spec
    notes += [*draft.about_ignored_files, *draft.left_out]
    added = {name: file for name, file in draft.workspace.items() if name not in base.files}

    def task(files: Files) -> Task:
        inputs = old.keys() - draft.workspace.keys()
        return Task(
            spec, {**added, **{name: file for name, file in files.items() if name not in inputs}}, draft.judge_files
        )

    def with_our_benchmark(files: Files) -> tuple[Task, set[str]]:
        ours = benchmark_files(options, old, files, folder)
        return task(with_benchmark(files, old, ours)), ours

    timed = with_benchmark(head.files, old, held)
    if undone := [name for name in sorted(held) if name not in new and _differs(name, timed, head.files)]:
        notes.append(
            f"These are timed as they are in {base.name}, because they are the benchmark: {some_of(undone)}. "
            "--benchmark chooses others."
        )
    return Sides(
        draft.task, task(timed), task(head.files), notes, draft.python, draft.tool, options, with_our_benchmark
    )


def _with_something_to_time(options: ProjectOptions, files: Files) -> ProjectOptions:
    if options.call and not (options.make_input or options.record):
        raise BadInput("--call needs inputs; add --make-input FILE:NAME, or --record to take them from the tests.")
    if options.command or options.call or options.suite:
        return options
    if not (suite := find_suite(files)):
        raise BadInput("the project has no benchmark suite; say what to time, as in --command 'python bench.py'.")
    return replace(options, suite=suite)


def _differs(name: str, one: Files, other: Files) -> bool:
    return any(one.get(key) != other.get(key) for key in (name, stand_in("link", name)))


def _sources(files: Files, options: ProjectOptions, own: list[str], folder: str) -> list[str]:
    """Return globs for the project's code, which tell `init` its language and so its build."""
    with suppress(BadInput):
        return own_sources(files, options.command or options.suite or "", options.call, folder=folder)
    if not own:
        raise BadInput(
            "the project has no code beside the benchmark, which is timed as it is in the base. If the command names "
            "the very program that has changed, add --benchmark ''."
        )
    return own[:_FEW_FILES]


def _other_code(own: list[str], named: set[str], changed: set[str]) -> list[str]:
    """Return some of the code that a benchmark may run instead, since `qualify` breaks the code to see that it does."""
    code = [name for name in own if name in named or (CODE.search(name) and is_the_product(name))]
    one_of_each_kind = {PurePosixPath(name).suffix: name for name in reversed(code)}.values()
    return [*[name for name in code if name in named or name in changed][:_FEW_FILES], *one_of_each_kind]
