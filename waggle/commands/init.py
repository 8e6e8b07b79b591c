"""Implements `waggle init`, which writes a task and verifies its baseline."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import anyio

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, read_folder, write_files
from tasks.sandbox.base import NO_SANDBOX, Sandbox
from tasks.sandbox.environment import interpreter
from tasks.sandbox.registry import find_sandbox
from waggle import scaffold
from waggle.commands.verify import verify
from waggle.config.settings import Settings
from waggle.console import note, show
from waggle.errors import BadInput
from waggle.scaffold.algotune import draft_algotune, reference_of
from waggle.scaffold.bridged_task import draft_example
from waggle.scaffold.draft import Draft
from waggle.scaffold.other_tools import recognise
from waggle.scaffold.project import ProjectOptions, draft_project, find_python
from waggle.scaffold.sources import read_sources
from waggle.scaffold.suites.registry import find_suite

_QUESTIONS = {
    "edit": "Which files may agents change? Globs, such as src/**/*.py",
    "command": "Which command should get faster? It must print or write its results, as in python bench.py. "
    "(To time one function, use --call and --make-input instead)",
    "check": "Which command runs the tests? Leave it empty for none",
}


def init(task: Path, source: Path | None, options: ProjectOptions, settings: Settings) -> int:
    if task.exists() and (not task.is_dir() or any(task.iterdir())):
        raise BadInput(f"{task} is not an empty folder; name a new one for the task.")
    if source is None and options != ProjectOptions():
        raise BadInput("those flags describe a project; name its folder with --from PATH.")
    if source is None:
        files, notes = _starter(), list[str]()
    else:
        files, notes = _made_from(source.expanduser(), task, options, settings)
    write_files(task, files)
    show("\n".join([f"Wrote the task to {task}.", *notes, "Verifying its baseline."]))
    name = shlex.quote(str(task))
    if verify(str(task), None, settings, json=False):
        note(f"The task is kept. Correct {task / 'task.toml'} or its workspace/, and run `waggle verify {name}`.")
        return 2
    show(f"Next: waggle run {name} {'--model PROVIDER:NAME' if source else '--time 30s'}")
    return 0


def _starter() -> Files:
    return read_folder(Path(scaffold.__file__).parent / "starter", 2**20)


def _made_from(source: Path, task: Path, options: ProjectOptions, settings: Settings) -> tuple[Files, list[str]]:
    if not source.is_dir():
        raise BadInput(f"--from {source} is not a folder; name the project's.")
    if python := options.python:
        python = os.path.abspath(os.path.expanduser(python))
        if os.path.isdir(python):
            python = f"{python}/bin/python"
        interpreter(python)
    _refuse_clashes(options)
    sandbox = NO_SANDBOX if settings.sandbox == "none" else anyio.run(find_sandbox)
    try:
        draft = _draft(source, task, replace(options, python=python), sandbox)
    except RefusedFile as problem:
        raise BadInput(f"in {source}, {problem}; put what the task does not need in .gitignore.") from None
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"git cannot list {source}: {problem.stderr.decode(errors='replace').strip()}") from None
    return draft.files, draft.notes


def _refuse_clashes(options: ProjectOptions) -> None:
    if sum(map(bool, (options.command, options.call, options.suite))) > 1:
        raise BadInput("--command, --call and --suite each say what to time; keep one.")
    if options.call and not options.make_input:
        raise BadInput("--call needs --make-input FILE.py:NAME, a function that makes the argument from a seed.")
    if options.make_input and not (options.call or options.command):
        raise BadInput("--make-input needs --call MODULE:NAME, or a --command that speaks the call protocol.")
    if options.inputs and (options.make_input or options.suite):
        raise BadInput("--inputs is for a whole --command; a generator or a suite makes its own. Leave it out.")
    if options.allow_losses and (options.command or options.call):
        raise BadInput("--allow-losses is for the benchmarks of a --suite; leave it out.")


def _draft(source: Path, task: Path, options: ProjectOptions, sandbox: Sandbox) -> Draft:
    notes: list[str] = []
    describes_a_project = options != ProjectOptions(python=options.python)
    if not describes_a_project and (reference := reference_of(source)):
        note("Trying AlgoTune's generator and reference, unconfined.")
        draft = draft_algotune(reference, task, options.python or find_python(source, notes), sandbox)
    elif not describes_a_project and (example := recognise(source)):
        note(f"Trying {example.tool}'s evaluator on the baseline, unconfined.")
        draft = draft_example(example, source, task, options.python or find_python(source, notes))
    else:
        draft = draft_project(source, task, _completed(options, source, task), sandbox)
    draft.notes.extend(notes)
    return draft


def _completed(options: ProjectOptions, source: Path, task: Path) -> ProjectOptions:
    """Find or ask for what the flags leave open."""
    if not (options.command or options.call or options.suite or options.inputs):
        options = replace(options, suite=find_suite(read_sources(source, task, [])))
    is_timed = options.command or options.call or options.suite
    if options.edit and is_timed:
        return options
    edit = options.edit or tuple(_ask("edit").split())
    command = options.command if is_timed else _ask("command")
    return replace(options, edit=edit, command=command, check=options.check or _ask("check"))


def _ask(flag: str) -> str:
    while sys.stdin.isatty():
        try:
            if (answer := input(f"{_QUESTIONS[flag]}\n> ").strip()) or flag == "check":
                return answer
        except EOFError:
            break
    raise BadInput(f"--{flag} is missing. {_QUESTIONS[flag]}.")
