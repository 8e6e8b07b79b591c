"""Turns the user's own files into a task's cases."""

import glob
import os
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, read_folder, read_regular
from tasks.spec.load import BUNDLED, MAX_FOLDER_SIZE, Task
from tasks.units import show_size
from waggle.console import warn
from waggle.errors import BadInput

GLOB = "inputs/*"
"""Matches the inputs once they are in the task's judge/ folder."""
HARNESS = BUNDLED / "harness"
_FEWEST = 3
_TOO_FEW = f"the dev, hidden and sealed cases need at least {_FEWEST}"


def require_a_pattern(pattern: str) -> str:
    if not pattern.strip():
        raise BadInput("--inputs is empty; write a glob such as 'corpus/*', or leave the flag out.")
    return pattern


def find_inputs(pattern: str, base: Path) -> list[Path]:
    """Return the paths that the glob matches under `base`. A pattern that names a folder matches what is in it."""
    pattern = os.path.expanduser(require_a_pattern(pattern))
    if (base / pattern).is_dir():
        pattern += "/*"
    found = [base / name for name in sorted(glob.glob(pattern, root_dir=base, recursive=True))]
    found = [path for path in found if path.is_file() or "**" not in pattern]
    if len(found) < _FEWEST:
        raise BadInput(
            f"--inputs {pattern} matches {len(found)} files or folders, and {_TOO_FEW}; write a wider glob, in quotes."
        )
    return found


def read_inputs(found: list[Path]) -> Files:
    files: dict[str, tuple[bytes, bool]] = {}
    names = [path.name for path in found]
    free = MAX_FOLDER_SIZE
    for number, path in enumerate(found):
        case = path.name if names.count(path.name) == 1 else f"{number}-{path.name}"
        try:
            some = (
                _of_a_folder(path) if path.is_dir() else {"": read_regular(path.resolve(), path.name, MAX_FOLDER_SIZE)}
            )
        except RefusedFile as problem:
            raise BadInput(f"in the input {path}, {problem}; leave it out.") from None
        if (free := free - sum(len(content) for content, _ in some.values())) < 0:
            raise BadInput(f"the inputs add up to more than {show_size(MAX_FOLDER_SIZE)}; name fewer.")
        files |= {f"inputs/{case}/{name}".rstrip("/"): file for name, file in some.items()}
    return files


def with_inputs(task: Task, source: Path, pattern: str | None) -> Task:
    """Add the files of `--inputs` to a task that declares `inputs` and leaves it to the user to supply them."""
    wants_them = task.spec.judge.inputs == GLOB and not any(name.startswith("inputs/") for name in task.judge)
    if wants_them and pattern is None:
        raise BadInput(f"the task {task.spec.name} has no inputs of its own; name yours with --inputs GLOB.")
    if pattern is not None and not wants_them:
        raise BadInput(f'--inputs is for a task with [judge] inputs = "{GLOB}" and no such files; leave it out.')
    if pattern is None:
        return task
    found = find_inputs(pattern, Path())
    cases = _recordings(found) if source.resolve() == HARNESS else found
    return Task(task.spec, task.workspace, {**task.judge, **read_inputs(cases)})


def _recordings(found: list[Path]) -> list[Path]:
    from waggle.savings.traces import with_requests

    usable = with_requests(found)
    if idle := [path for path in found if path not in usable]:
        lack = f"no model was asked in {len(idle)} of the {len(found)} inputs, such as {idle[0]}"
        if len(usable) < _FEWEST:
            raise BadInput(f"{lack}, and {_TOO_FEW} in which one was; name more runs that had --model.")
        warn(f"{lack}; the task uses the rest")
    return usable


def _of_a_folder(folder: Path) -> Files:
    """Read a folder as one input.

    Of a run folder, read only the log and the objects: agents can read the dev inputs, and private/ holds a judge and
    keys.
    """
    if not (folder / "events.jsonl").is_file() or not (folder / "objects").is_dir():
        return read_folder(folder, MAX_FOLDER_SIZE)
    objects = {f"objects/{name}": file for name, file in read_folder(folder / "objects", MAX_FOLDER_SIZE).items()}
    return {"events.jsonl": read_regular(folder / "events.jsonl", "events.jsonl", MAX_FOLDER_SIZE), **objects}
