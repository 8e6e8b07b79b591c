"""Finds a task by folder or by name, and freezes it in memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tasks.errors import RefusedFile, TaskError
from tasks.fs.editable import check_snapshot, is_editable, only_editable
from tasks.fs.folders import Files, read_folder
from tasks.fs.stand_ins import follow, links_of, read_workspace, stand_in
from tasks.spec.old_judges import upgraded
from tasks.spec.task_toml import Judge, Metric, Plan, Run, Spec
from tasks.spec.toml_errors import explain, locate, nearest, read_toml

BUNDLED = Path(__file__).resolve().parents[1] / "bundled"
MAX_FOLDER_SIZE = 2**30

_TABLES: dict[str, type[BaseModel]] = {"": Spec, "metric": Metric, "run": Run, "judge": Judge}


@dataclass(frozen=True)
class Task:
    """A task's task.toml, with the files of its workspace and of its judge."""

    spec: Spec
    workspace: Files
    judge: Files
    """Empty on a host, because agents must never see the judge."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "judge", upgraded(self.judge))

    @cached_property
    def baseline(self) -> Files:
        return only_editable(self.workspace, self.spec.editable)

    @cached_property
    def links(self) -> dict[str, str]:
        return links_of(self.workspace)

    def with_snapshot(self, snapshot: Files) -> Files:
        """Return the whole workspace, with the snapshot as its editable files."""
        return {**{name: file for name, file in self.workspace.items() if name not in self.baseline}, **snapshot}


def bundled() -> dict[str, Path]:
    """Return the folders of the tasks that come with Waggle, by name."""
    return {file.parent.name: file.parent for file in sorted(BUNDLED.glob("*/task.toml"))}


def find_task(name: str) -> Path:
    path = Path(name).expanduser()
    if path.name == "task.toml" and path.is_file():
        return path.parent
    if (path / "task.toml").is_file():
        # A task's judge is trusted, and a clone may bring a folder with a bundled task's name.
        if name in bundled() and not path.samefile(bundled()[name]):
            raise TaskError(
                f'"{name}" is both a bundled task and a folder here. If you trust the folder\'s judge, write ./{name}; '
                f"for the bundled one, write {bundled()[name]}."
            )
        return path
    if name in bundled():
        return bundled()[name]
    if path.exists():
        raise TaskError(f"{name} holds no task.toml; name a folder with task.toml, workspace/ and judge/ in it.")
    raise TaskError(f'there is no folder and no bundled task called "{name}"; {nearest(name, bundled())}')


def as_named(folder: Path) -> str:
    """Return the name by which `find_task` finds this folder."""
    return f"./{folder}" if str(folder) in bundled() else str(folder)


def load_spec(folder: Path) -> Spec:
    file = folder / "task.toml"
    parsed = read_toml(file)
    if isinstance(version := parsed.get("format"), int) and version > 1:
        raise TaskError(f"{file} has format {version}, and this Waggle reads format 1; upgrade Waggle.")
    try:
        spec = Spec.model_validate(parsed)
    except ValidationError as problem:
        # A misspelt key is also a missing one, and the spelling is the cause.
        first = min(problem.errors(), key=lambda error: error["type"] != "extra_forbidden")
        place = first["loc"][:-1] if first["type"] == "missing" else first["loc"]
        raise TaskError(f"{locate(file, place)}: {_explain(first)}") from None

    def absolute(path: str | None) -> str | None:
        if not path:
            return path
        return os.path.abspath(folder / os.path.expanduser(path))

    run = {"python": absolute(spec.run.python), "readable": tuple(map(absolute, spec.run.readable))}
    judge = {"python": absolute(spec.judge.python)}
    return spec.model_copy(
        update={"run": spec.run.model_copy(update=run), "judge": spec.judge.model_copy(update=judge)}
    )


def load_task(folder: Path) -> Task:
    spec = load_spec(folder)
    if not (folder / "workspace").is_dir():
        raise TaskError(f"{folder} has no workspace/ folder; put the code to improve there.")
    judge = _read(folder / "judge", read_folder) if (folder / "judge").is_dir() else {}
    task = Task(spec, _with_editable_links(_read(folder / "workspace", read_workspace), spec, folder), judge)
    if not task.baseline:
        cure = nearest(spec.editable[0], list(task.workspace)[:20]) if task.workspace else "that folder is empty."
        raise TaskError(
            f"{locate(folder / 'task.toml', ['editable'])}: editable matches no file under workspace/; {cure}"
        )
    try:
        check_snapshot(task.baseline, spec.editable)
    except RefusedFile as problem:
        raise TaskError(f"{folder / 'task.toml'}: {problem}; narrow `editable`.") from None
    return task


def _with_editable_links(workspace: Files, spec: Spec, folder: Path) -> Files:
    """Make a regular file of each link that is editable while the file that it leads to is not."""
    files, links = dict(workspace), links_of(workspace)
    for link in links:
        if Path(os.path.realpath(folder / "workspace" / link)).is_relative_to(folder.resolve() / "judge"):
            raise TaskError(f"{folder / 'workspace'}: {link!r} is a symbolic link into the judge; remove it.")
        target = follow(link, links)
        if target in workspace and is_editable(link, spec.editable) and not is_editable(target, spec.editable):
            del files[stand_in("link", link)]
            files[link] = workspace[target]
    return files


def _read(folder: Path, read: Callable[[Path, int], Files]) -> Files:
    try:
        return read(folder, MAX_FOLDER_SIZE)
    except RefusedFile as problem:
        raise TaskError(f"{folder}: {problem}; remove it, or keep it elsewhere under [run] readable.") from None


def _explain(error: ErrorDetails) -> str:
    place = [part for part in error["loc"] if isinstance(part, str)]
    table = place.pop(0) if place and place[0] in (*_TABLES, "limits") else ""
    words = []
    if table:
        words.append(f"[{table}]")
    if place:
        words.append(".".join(place))
    name = " ".join(words)
    if error["type"] != "extra_forbidden":
        return explain(error, name)
    if place[1:]:
        return f"{name} is not a known key; {nearest(place[-1], Plan.model_fields)}"
    for home, model in _TABLES.items():
        if place[0] in model.model_fields:
            return f"{name} is in the wrong place; move it {f'under [{home}]' if home else 'above the first table'}."
    return f"{name} is not a known key; {nearest(place[0], _TABLES[table].model_fields)}"
