"""Implements `waggle init`, which writes a task and verifies its baseline."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, read_folder, write_files
from tasks.sandbox.environment import interpreter
from waggle import scaffold
from waggle.commands.verify import verify
from waggle.config.settings import Settings
from waggle.console import note, show
from waggle.errors import BadInput
from waggle.scaffold.bridged_task import draft_example
from waggle.scaffold.draft import Draft
from waggle.scaffold.other_tools import recognise
from waggle.scaffold.project import ProjectOptions, draft_project, find_python

_QUESTIONS = {
    "edit": "Which files may agents change? Globs, such as src/**/*.py",
    "command": "Which command should get faster? It must print or write its results, as in python bench.py",
    "check": "Which command runs the tests? Leave it empty for none",
}


def init(task: Path, source: Path | None, edit: list[str], given: dict[str, str | None], settings: Settings) -> int:
    """Write the task and verify it. `given` holds, by name, the flags whose values are commands or paths."""
    if task.exists() and (not task.is_dir() or any(task.iterdir())):
        raise BadInput(f"{task} is not an empty folder; name a new one for the task.")
    if source is None and (edit or any(given.values())):
        raise BadInput("those flags describe a project; name its folder with --from PATH.")
    if source is None:
        files, notes = _starter(), list[str]()
    else:
        files, notes = _made_from(source.expanduser(), task, edit, given)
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


def _made_from(source: Path, task: Path, edit: list[str], given: dict[str, str | None]) -> tuple[Files, list[str]]:
    if not source.is_dir():
        raise BadInput(f"--from {source} is not a folder; name the project's.")
    if python := given["python"]:
        python = os.path.abspath(os.path.expanduser(python))
        if os.path.isdir(python):
            python = f"{python}/bin/python"
        interpreter(python)
    try:
        draft = _draft(source, task, edit, {**given, "python": python})
    except RefusedFile as problem:
        raise BadInput(f"in {source}, {problem}; put what the task does not need in .gitignore.") from None
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"git cannot list {source}: {problem.stderr.decode(errors='replace').strip()}") from None
    return draft.files, draft.notes


def _draft(source: Path, task: Path, edit: list[str], given: dict[str, str | None]) -> Draft:
    describes_a_project = edit or any(value for name, value in given.items() if name != "python")
    if not describes_a_project and (example := recognise(source)):
        notes: list[str] = []
        note(f"Trying {example.tool}'s evaluator on the baseline, unconfined.")
        draft = draft_example(example, source, task, given["python"] or find_python(source, notes))
        draft.notes.extend(notes)
        return draft
    asks = not (edit and given["command"])
    edit = edit or _ask("edit").split()
    command = given["command"] or _ask("command")
    check = given["check"] or (_ask("check") if asks else None)
    options = ProjectOptions(edit, command, check, given["inputs"], given["setup"], given["build"], given["python"])
    return draft_project(source, task, options)


def _ask(flag: str) -> str:
    while sys.stdin.isatty():
        try:
            if (answer := input(f"{_QUESTIONS[flag]}\n> ").strip()) or flag == "check":
                return answer
        except EOFError:
            break
    raise BadInput(f"--{flag} is missing. {_QUESTIONS[flag]}.")
