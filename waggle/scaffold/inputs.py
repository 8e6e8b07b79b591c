"""Turns the user's own files into a task's cases."""

import glob
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import product
from pathlib import Path
from typing import get_args

from tasks.errors import RefusedFile
from tasks.fs.editable import matches
from tasks.fs.folders import Files, lies_in, read_folder, read_regular
from tasks.fs.stand_ins import Kind, follow, links_of, regular_files, stand_in, stand_ins
from tasks.spec.load import BUNDLED, MAX_FOLDER_SIZE, Task
from tasks.units import show_size
from waggle.console import note, warn
from waggle.errors import BadInput
from waggle.git import ask
from waggle.scaffold.credentials import find_credentials
from waggle.scaffold.sources import left_out, some_of

GLOB = "inputs/*"
"""Matches the inputs once they are in the task's judge/ folder."""
HARNESS = BUNDLED / "harness"
_FEWEST = 3
_EQUAL_BY_CHANCE = 16
"""Files of fewer bytes, such as a size and a version number, count as copies only if their names are the same too."""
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


def are_committed(found: list[Path], top: Path) -> bool:
    """Return whether all of these are plain files that git keeps, or folders of them."""
    kept = {top.resolve() / name for name in ask("ls-files", "-z", cwd=top).split("\0")}
    if not all(path.resolve().is_relative_to(top.resolve()) for path in found):
        return False
    inside = (each for path in found for each in (path, *path.rglob("*")))
    return all(not each.is_symlink() and (each.is_dir() or each.resolve() in kept) for each in inside)


def read_inputs(found: list[Path]) -> Files:
    files: dict[str, tuple[bytes, bool]] = {}
    names = [path.name for path in found]
    free, taken = MAX_FOLDER_SIZE, list[Files]()
    for number, path in enumerate(found):
        case = path.name if names.count(path.name) == 1 else f"{number}-{path.name}"
        try:
            some = (
                _of_a_folder(path) if path.is_dir() else {"": read_regular(path.resolve(), path.name, MAX_FOLDER_SIZE)}
            )
        except RefusedFile as problem:
            raise BadInput(f"in the input {path}, {problem}; leave it out.") from None
        if some in taken:  # Whoever may read the one would know the other.
            continue
        taken.append(some)
        if (free := free - sum(len(content) for content, _ in some.values())) < 0:
            raise BadInput(f"the inputs add up to more than {show_size(MAX_FOLDER_SIZE)}; name fewer.")
        files |= {f"inputs/{case}/{name}".rstrip("/"): file for name, file in some.items()}
    if repeated := len(found) - len(taken):
        same = f"{repeated} of the {len(found)} inputs repeat another, and so cannot be held out"
        if len(taken) < _FEWEST:
            raise BadInput(f"{same}; {_TOO_FEW} that differ.")
        warn(f"{same}; the task uses the rest")
    return files


def take_out(workspace: dict[str, tuple[bytes, bool]], root: Path, found: list[Path]) -> None:
    """Delete the inputs from a project's workspace, even those that are links, or lie behind one."""
    for link in links_of(workspace):  # In the sandbox, a folder of inputs that is a link to elsewhere leads nowhere.
        is_above = any(Path(os.path.abspath(path)).is_relative_to(os.path.abspath(root / link)) for path in found)
        if is_above and not (root / link).resolve().is_relative_to(root.resolve()):
            del workspace[stand_in("link", link)]
    real = {os.path.relpath(path.parent.resolve() / path.name, root.resolve()) for path in found}
    _delete(workspace, real)
    links = links_of(workspace)
    for folder in {follow(link, links) for link in links} & set(map(os.path.dirname, real)):
        workspace[stand_in("folder", folder)] = b"", False  # It may be empty now, and the link must still lead there.


def take_out_copies(workspace: dict[str, tuple[bytes, bool]], root: Path, found: list[Path], judge: Files) -> list[str]:
    """Delete the files that the inputs are links to, and their other copies. Return their names."""
    targets = _delete(workspace, {os.path.relpath(path.resolve(), root.resolve()) for path in found})
    copies = _copies(workspace, judge, GLOB)
    for name in copies:
        del workspace[name]
    return sorted({*targets, *copies})


def refuse_readable(found: list[Path], readable: Iterable[str]) -> None:
    for folder, path in product(readable, found):
        if path.resolve().is_relative_to(os.path.realpath(folder)):
            raise BadInput(f"agents could read the input {path} through --readable {folder}; name something narrower.")


def _delete(workspace: dict[str, tuple[bytes, bool]], paths: set[str]) -> list[str]:
    """Delete whatever is at these paths or under them, and return its names."""
    entries = {name: name for name in regular_files(workspace)}
    entries |= {name: stand_in(kind, name) for kind in get_args(Kind) for name in stand_ins(workspace, kind)}
    names = [name for name in entries if lies_in(name, paths)]
    for name in names:
        del workspace[entries[name]]
    return names


def _copies(workspace: Files, judge: Files, pattern: str) -> list[str]:
    """Return the workspace's files that give an input away. What every case holds, such as a licence, does not."""
    depth = None if "**" in pattern else pattern.count("/") + 1
    cases: defaultdict[Hashable, set[str]] = defaultdict(set)
    for path, (content, _) in judge.items():
        if matches(pattern, path) and content.strip():
            cases[_likeness(path, content)].add("/".join(path.split("/")[:depth]))
    every = set[str]().union(*cases.values())
    telling = {likeness for likeness, some in cases.items() if some != every}
    return [name for name, (content, _) in workspace.items() if _likeness(name, content) in telling]


def _likeness(path: str, content: bytes) -> Hashable:
    return content if len(content) >= _EQUAL_BY_CHANCE else (os.path.basename(path), content)


def with_inputs(task: Task, source: Path, pattern: str | None) -> Task:
    """Add the files of `--inputs` to a task that declares `inputs` and leaves it to the user to supply them.

    Refuse a task whose workspace holds a copy of an input.
    """
    wants_them = task.spec.judge.inputs == GLOB and not any(name.startswith("inputs/") for name in task.judge)
    if wants_them and pattern is None:
        raise BadInput(f"the task {task.spec.name} has no inputs of its own; name yours with --inputs GLOB.")
    if pattern is not None and not wants_them:
        raise BadInput(f'--inputs is for a task with [judge] inputs = "{GLOB}" and no such files; leave it out.')
    if pattern is not None:
        found = find_inputs(pattern, Path())
        refuse_readable(found, task.spec.run.readable)
        cases = _recordings(found) if source.resolve() == HARNESS else found
        task = Task(task.spec, task.workspace, {**task.judge, **read_inputs(cases)})
    if task.spec.judge.inputs and (copies := _copies(task.workspace, task.judge, task.spec.judge.inputs)):
        raise BadInput(
            f"the inputs are not held out, since agents can read copies of them in {source / 'workspace'}: "
            f"{some_of(sorted(copies))}; remove those."
        )
    return task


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
        files = read_folder(folder, MAX_FOLDER_SIZE)
        if secrets := find_credentials(folder, files):
            note(left_out([str(folder / name) for name in secrets]))
        hidden = {files[name][0] for name in secrets}  # A link was read as the file that it leads to.
        return {name: file for name, file in files.items() if file[0] not in hidden}
    objects = {f"objects/{name}": file for name, file in read_folder(folder / "objects", MAX_FOLDER_SIZE).items()}
    return {"events.jsonl": read_regular(folder / "events.jsonl", "events.jsonl", MAX_FOLDER_SIZE), **objects}
